import { spawnSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { chmodSync, readdirSync, readFileSync } from 'node:fs'
import Database from 'better-sqlite3'
import { dataset, object, pack } from './support/packages.js'
import { findProgram } from './support/programs.js'
import { CLI, codes, counts, describe, expect, it, once, onPostgres, onSqlite } from './support/suite.js'

const v1 = pack({
  objects: [object('item', { name: 'text', qty: 'text', note: 'text' })],
  data: [dataset('item', { A: { qty: '1', note: 'n' } })],
  views: [{ name: 'all' }],
})
const v2 = pack({
  version: '2.0.0',
  objects: [object('item', { name: 'text', qty: 'number', remark: 'text' })],
  data: [dataset('item', { A: { qty: 2 }, '<b>|B': {} })],
})

describe('plan', () => {
  it('shows the differences, the readings, the rows and the hazards', async ({ cli, site, file }) => {
    await site.apply(v1)
    const { status, stdout } = await cli('plan', file('v2.json', v2), '--check')
    expect(status).toBe(2)
    expect(stdout).toContain(
      '? field item.note: its column stays; perhaps renamed to remark; 1 row with a value  [breaking]',
    )
    expect(stdout).toContain('~ field item.qty: text → number (needs_confirm); 1 row with a value  [breaking]')
    expect(stdout).toMatch(/Inserted\n {2}item: <b>\|B\nUpdated\n {2}item: A/)
    expect(stdout).toMatch(/seedkeep apply \S+v2\.json --confirm \w{16}\n/)
    expect((await cli('plan', file('v1.json', v1), '--check')).status).toBe(0)
  })

  it('gives null and a warning for a reading that fails', async ({ site, sql }) => {
    await site.apply(v1)
    await sql`alter table item drop column note`
    const plan = await site.apply(v2, { dryRun: true })
    expect(plan.environment.fields).toMatchObject([
      { field: 'note', rows: null },
      { field: 'qty', rows: 1 },
    ])
    expect(codes(plan.warnings)).toEqual(['READING_FAILED'])
  })

  onSqlite('works on a read-only file, and leaves every byte as it was', async ({ site, open, db, folder }) => {
    await site.apply(v1)
    chmodSync(db.url, 0o444)
    const before = [readdirSync(folder), readFileSync(db.url)]
    const readOnly = new Database(db.url, { readonly: true })
    for (const database of [db.url, readOnly])
      expect(counts(await (await open({ database })).apply(v2, { dryRun: true }))).toEqual({ inserted: 1, updated: 1 })
    readOnly.close()
    expect([readdirSync(folder), readFileSync(db.url)]).toEqual(before)
  })

  onPostgres(
    'works as a role that can only select, before and after the first install',
    async ({ site, open, db, column }) => {
      const role = `reader_${randomBytes(4).toString('hex')}`
      await db.exec(`create role ${role} login password 'reader'`)
      const reader = await open({
        database: Object.assign(new URL(db.url), { username: role, password: 'reader' }).href,
      })
      expect(counts(await reader.apply(v1, { dryRun: true }))).toEqual({ inserted: 1 })
      expect(await column`select count(*) from pg_namespace where nspname = 'seedkeep'`).toEqual([0])
      await site.apply(v1)
      await db.exec(
        `grant usage on schema seedkeep to ${role}; grant select on all tables in schema public, seedkeep to ${role}`,
      )
      expect(counts(await reader.apply(v2, { dryRun: true }))).toEqual({ inserted: 1, updated: 1 })
      await reader.close()
      await db.exec(`drop owned by ${role}; drop role ${role}`)
    },
  )
})

describe('a hazard at the command line', () => {
  it('exits with 3 when there is no terminal, and prints a command that confirms it', async ({
    cli,
    site,
    file,
    sql,
  }) => {
    await site.apply(v1)
    const path = file('v2.json', v2)
    const { status, stderr } = await cli('apply', path)
    expect(status).toBe(3)
    expect(await sql`select qty from item`).toEqual([{ qty: '1' }])
    expect((await cli('apply', path, '--json')).json()).toMatchObject({
      ok: false,
      error: { code: 'CONFIRMATION_REQUIRED' },
      hazards: [{}, {}],
      token: expect.any(String),
    })
    expect((await cli(.../seedkeep (apply .*)/.exec(stderr)[1].split(' '))).status).toBe(0)
    expect(await sql`select qty from item where name = 'A'`).toEqual([{ qty: 2 }])
  })

  it('is settled by --rename and --yes', async ({ cli, site, file, sql }) => {
    await site.apply(v1)
    expect((await cli('apply', file('v2.json', v2), '--rename', 'item.note=remark', '--yes')).status).toBe(0)
    expect(await sql`select remark from item where name = 'A'`).toEqual([{ remark: 'n' }])
  })

  once.for([
    ['n', 3, '1'],
    ['y', 0, 2],
  ])(
    'shows the plan on a terminal and asks, and is answered %s',
    async ([answer, status, qty], { site, db, file, column, skip }) => {
      skip(process.platform !== 'linux' || !findProgram('script'), "a terminal comes from util-linux's script")
      await site.apply(v1)
      const command = [process.execPath, CLI, 'apply', file('v2.json', v2), '--db', db.url]
        .map((word) => `'${word}'`)
        .join(' ')
      const run = spawnSync('script', ['-qec', command, '/dev/null'], { input: `${answer}\n`, encoding: 'utf8' })
      expect(run.stdout).toMatch(/Needs confirming.*Go ahead\?/s)
      expect([run.status, await column`select qty from item where name = 'A'`]).toEqual([status, [qty]])
    },
  )
})

describe('diff', () => {
  once('marks what is breaking, and needs no database', async ({ cli, file, folder }) => {
    const files = [file('v1.json', v1), file('v2.json', v2)]
    const all = await cli('diff', ...files)
    expect(all.status).toBe(0)
    expect(all.stdout.split('\n')).toEqual([
      'app 1.0.0 → 2.0.0: 5 changes, 2 breaking',
      '  + field item.remark: text',
      '  ? field item.note: its column stays; perhaps renamed to remark  [breaking]',
      '  ~ field item.qty: text → number (needs_confirm)  [breaking]',
      '  ~ dataset item: merge; 1 added: <b>|B; 1 changed: A; columns changed',
      '      ~ "A" qty: "1" → 2',
      '      ~ "A" note: "n" → (not set)',
      '      + "<b>|B"',
      '  - views: all',
      '',
    ])
    const breaking = await cli('diff', ...files, '--breaking-only', '--check', '--json')
    expect([breaking.status, breaking.json()]).toMatchObject([
      2,
      { breaking: true, fields: { added: [], removed: [{ field: 'note' }] } },
    ])
    expect((await cli('diff', files[0], files[0], '--check')).status).toBe(0)
    expect((await cli('diff', ...files, '--markdown')).stdout).toContain(
      '|  | changed | dataset item | merge; 1 added: &#60;b&#62;&#124;B; 1 changed: A; columns changed |',
    )
    expect(readdirSync(folder)).toEqual(['v1.json', 'v2.json'])
  })
})
