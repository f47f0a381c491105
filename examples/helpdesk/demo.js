import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import Database from 'better-sqlite3'

const here = fileURLToPath(new URL('.', import.meta.url))
const folder = mkdtempSync(join(tmpdir(), 'seedkeep-demo-'))
const file = join(folder, 'helpdesk.db')

function seedkeep(...args) {
  console.log(`\n$ seedkeep ${args.join(' ')}`)
  execFileSync(process.execPath, [join(here, '../../dist/cli/main.js'), ...args, '--db', file], {
    cwd: here,
    stdio: 'inherit',
  })
}

function show(db, tenant) {
  console.log(`\n${tenant} now has`)
  const rows = db.prepare('select name, color, description from ticket_status where organization_id = ? order by rowid')
  for (const { name, color, description } of rows.all(tenant))
    console.log(`  ${name.padEnd(10)} ${color}  ${description}`)
  const reply = db.prepare("select body from canned_reply where organization_id = ? and name = 'Thanks'").pluck()
  console.log(`  and the reply "Thanks":\n${reply.get(tenant).replace(/^/gm, '    | ')}`)
}

try {
  seedkeep('tenant', 'add', 'acme', 'globex')
  seedkeep('apply', 'v1.json')

  const db = new Database(file)
  console.log('\nacme renames "New" to "Inbox", rewords "Solved" and deletes "On hold".')
  console.log('It also starts the reply "Thanks" with "Howdy". globex changes nothing.')
  db.exec(`
    update ticket_status set name = 'Inbox' where organization_id = 'acme' and name = 'New';
    update ticket_status set description = 'We are finished here' where organization_id = 'acme' and name = 'Solved';
    update canned_reply set body = replace(body, 'Hi', 'Howdy') where organization_id = 'acme';
    delete from ticket_status where organization_id = 'acme' and name = 'On hold'`)
  console.log('The next version recolours "New", rewords "Solved", fixes a typo in "On hold" and adds "Escalated".')
  console.log('It also mends the link in the last line of "Thanks".')

  seedkeep('apply', 'v2.json')
  show(db, 'acme')
  show(db, 'globex')
  db.close()
} finally {
  rmSync(folder, { recursive: true })
}
