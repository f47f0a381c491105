import { readFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { prismaCli } from './support/prisma.js'
import { expect, node, onPostgres, ROOT } from './support/suite.js'

const APP = join(ROOT, 'examples/prisma-app')

onPostgres(
  'the Prisma example takes over, signs up, upgrades and changes a plan, and is seeded again after a reset',
  async ({ db, column }) => {
    const env = { DATABASE_URL: db.url, PATH: join(ROOT, 'node_modules/.bin') + delimiter + process.env.PATH }
    const run = (program, ...args) => node([join(ROOT, 'node_modules', program), ...args], { cwd: APP, env })
    const tables = readFileSync(join(APP, 'prisma/tables.sql'), 'utf8')
    await Promise.all([db.exec(tables), prismaCli(['generate'], { cwd: APP })])
    const [story, types] = await Promise.all([run('tsx/dist/cli.mjs', 'story.ts'), run('typescript/bin/tsc')])
    expect(types).toMatchObject({ stdout: '', status: 0 })
    expect([story.stderr, ...story.stdout.trimEnd().split('\n')]).toEqual([
      '',
      'Upgrade: 3 inserted, 3 updated',
      'Acme (FREE)',
      '  Administrator, FULL: export, read, write',
      '  Reviewer, LIMITED: read',
      'Globex (PRO)',
      '  Administrator, FULL: export, read, write',
      '  Auditor, LIMITED: export, read',
      '  Content editor, LIMITED: read, write',
    ])

    // As `migrate reset` leaves it: empty tables, and the ledger's schema untouched.
    await db.exec(`drop schema public cascade; create schema public; ${tables}`)
    await prismaCli(['db', 'seed'], { cwd: APP, env })
    expect(await column('select name from permissions order by name')).toEqual(['export', 'read', 'write'])
  },
)
