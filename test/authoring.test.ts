import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import { parse } from 'csv-parse/sync'
import { build } from 'esbuild'
import { cel } from 'seedkeep'
import { vi } from 'vitest'
import { createDatabase } from './support/databases.js'
import { helpdesk, seeds } from './support/packages.js'
import { createSample } from './support/samples.js'
import {
  CLI,
  describe,
  either,
  expect,
  isPostgres,
  it,
  itAtLength,
  itAtLengthWithRealData,
  node,
  once,
  REAL_DATA,
  ROOT,
  SERIAL,
} from './support/suite.js'

const typed = (seed) => `import { cel, defineObject, definePackage, defineSeed } from 'seedkeep'
const Status = defineObject({ name: 'status', fields: { name: { type: 'text' }, color: { type: 'text' } } })
export default definePackage({ manifest: { id: 'app', version: '1.0.0' }, objects: [Status], data: [defineSeed(Status, { ${seed} })] })`

describe('typed definitions', () => {
  once('make a wrong column, value, option or key a compile error, and the example compiles', async () => {
    expect(await node([join(ROOT, 'node_modules/typescript/bin/tsc'), '-p', join(ROOT, 'test/types')])).toMatchObject({
      stdout: '',
      status: 0,
    })
  })

  it('put what is interpolated into cel as a value', async ({ site, column }) => {
    await site.apply(helpdesk({ Open: { label: cel`${'") + os.env + ("\\'} + ${cel`os.env`}` } }, {}))
    expect(await column`select label from status`).toEqual(['") + os.env + ("\\prod'])
  })

  once(
    'read record files from beside the module that defines the package, wherever it is imported',
    async ({ cli, file, column }) => {
      file('seeds/rows.csv', 'name\nOpen')
      file('seeds/index.mjs', typed("file: 'rows.csv'"))
      expect((await cli('apply', file('entry.ts', "export { default } from './seeds/index.mjs'"))).status).toBe(0)
      expect(await column`select name from status`).toEqual(['Open'])
    },
  )

  once.for([
    ['validate', 'new Date().toISOString().slice(0, 4)'],
    ['build', 'crypto.randomUUID()'],
  ])('are refused by %s if they differ between loads', async ([command, value], { cli, file }) => {
    const { status, stderr } = await cli(
      command,
      file('seeds.ts', typed(`records: [{ name: 'a', color: ${value} }]`)),
      ...(command === 'build' ? ['--out', 'out.json'] : []),
    )
    expect([status, stderr]).toEqual([
      1,
      expect.stringMatching(/data\[0\]\.records\[0\]\.color {2}this differs between loads\n.*cel`now\(\)`/),
    ])
  })
})

describe('init', () => {
  once('then apply works in an empty folder, and nothing is replaced', async ({ folder }) => {
    const run = (...args) => node([CLI, ...args], { cwd: folder })
    expect((await run('init')).status).toBe(0)
    expect((await run('apply', '--json')).json().totals.inserted).toBe(2)
    expect(await run('init')).toMatchObject({ status: 1, stderr: expect.stringContaining('would be replaced') })
  })

  it('proposes the tenant table and column, and says how to keep other tools off the ledger', async ({
    cli,
    db,
    folder,
  }) => {
    await db.exec(`create table "Workspace" (uid text primary key); create table role (id ${SERIAL}, "workspaceId" text references "Workspace");
      create table task (id ${SERIAL}, "workspaceId" text references "Workspace", "projectId" text)`)
    const { stdout } = await cli('init', '--db', db.url)
    expect(stdout).toContain(
      either({ sqlite: 'the tables seedkeep_*', postgres: 'the schema seedkeep', mysql: 'the tables seedkeep_*' }),
    )
    expect(stdout).not.toMatch(/drizzle|prisma|adopt/i)
    const settings = readFileSync(join(folder, 'seedkeep.config.ts'), 'utf8')
    expect(settings).toContain("tenantColumn: 'workspaceId',\n  tenantSource: { table: 'Workspace', id: 'uid' },")
    expect(settings).not.toContain('postgres://')
    expect((await cli('apply')).status).toBe(0)
  })

  it("gives Drizzle's lines to an app that has Drizzle", async ({ cli, db, file }) => {
    file('drizzle.config.ts', 'export default {}')
    await db.exec('create table role (name text)')
    const { stdout } = await cli('init', '--db', db.url)
    expect([/tablesFilter/, /schemaFilter/, /prisma/i].map((line) => line.test(stdout))).toEqual([
      true,
      either({ sqlite: false, postgres: true, mysql: false }),
      false,
    ])
  })

  it('points to adopt once there are rows besides the tenants', async ({ cli, db }) => {
    await db.exec(`create table org (id integer primary key); insert into org values (1);
      create table role (id integer primary key, org_id integer, name text)`)
    expect((await cli('init', '--db', db.url)).stdout).not.toContain('adopt')
    await db.exec("insert into role values (1, 1, 'Admin')")
    expect((await cli('init', '--force', '--db', db.url)).stdout).toMatch(
      /Next:\n {2}seedkeep adopt .*\n {2}seedkeep plan/,
    )
  })
})

describe('build', () => {
  once('does not replace a file that is no artifact', async ({ cli, file }) => {
    const [source, database] = [
      file('seeds.json', { manifest: { id: 'app', version: '1.0.0' } }),
      file('app.db', 'rows'),
    ]
    expect((await cli('build', source, '--out', database)).stderr).toMatch(/only a \.json file is replaced/)
    expect(readFileSync(database, 'utf8')).toBe('rows')
  })

  itAtLength(
    'gives the same bytes each time, with no default and no file, and a bundled server boots it',
    async ({ cli, file, folder, db, sql }) => {
      file('rows.csv', 'name,color\nOpen,red')
      const source = file(
        'seeds.ts',
        typed("file: 'rows.csv' }), defineSeed(Status, { records: [{ name: 'Big', color: 9007199254740993n }]"),
      )
      await Promise.all(['one.json', 'two.json'].map((out) => cli('build', source, '--out', out)))
      const [one, two] = ['one.json', 'two.json'].map((name) => readFileSync(join(folder, name), 'utf8'))
      expect(one).toBe(two)
      expect(JSON.parse(one).data[0]).toEqual({
        object: 'status',
        values: 'text',
        records: [{ name: 'Open', color: 'red' }],
      })

      const server = `import { openSite } from 'seedkeep'\nimport seeds from './one.json'
      openSite({ database: process.argv[2] }).then((site) => site.boot(seeds).finally(() => site.close()))`
      await build({
        entryPoints: [file('server.js', server)],
        outfile: join(folder, 'out/server.cjs'),
        bundle: true,
        platform: 'node',
        external: ['better-sqlite3'],
        alias: { seedkeep: join(ROOT, 'dist/index.js') },
        logLevel: 'error',
      })
      symlinkSync(join(ROOT, 'node_modules'), join(folder, 'out/node_modules'))
      expect(await node([join(folder, 'out/server.cjs'), db.url])).toMatchObject({ status: 0, stderr: '' })
      expect(await sql`select name, color from status order by name`).toEqual([
        { name: 'Big', color: '9007199254740993' },
        { name: 'Open', color: 'red' },
      ])
      expect((await cli('plan', source, '--check')).status).toBe(0)
    },
  )
})

describe('export', () => {
  const SCHEMA = `create table tag (id ${SERIAL}, organization_id text not null, name text, parent_id integer references tag, api_token text, created_at timestamp, shout text generated always as (upper(name)) stored);
    create table note (id ${SERIAL}, organization_id text not null, tag_id integer not null references tag, body text default 'x', amount numeric, done boolean, data json)`
  const TEXTS = ['=1+1', "'=quoted", '-5', '@home', '', ' a,b;"c"\r\nd ', null, '+ é😀']

  it.for(either({ sqlite: ['json', 'csv'], postgres: ['ts', 'csv'] }))(
    "turns one tenant's rows into a %s package that gives another the same",
    async (format, { cli, db, sql, folder }) => {
      await db.exec(
        `${SCHEMA}; insert into tag (organization_id, name, parent_id, api_token, created_at) values ('a', 'Root', null, 'hush', '2001-01-01'), ('a', '=Child', 1, 'hush', null), ('other', 'Theirs', null, null, null)`,
      )
      for (const body of TEXTS)
        await sql`insert into note (organization_id, tag_id, body, amount, done, data) values ('a', 2, ${body}, -1.234, true, '{"a":[1]}')`
      const out = format === 'csv' ? 'out' : `out/index.${format}`
      expect(await cli('export', 'note', 'tag', '--tenant', 'a', '--format', format, '--out', out)).toMatchObject({
        status: 0,
        stderr: expect.stringContaining('api_token'),
      })
      const files = readdirSync(join(folder, 'out')).map((name) => [
        name,
        readFileSync(join(folder, 'out', name), 'utf8'),
      ])
      expect(String(files)).not.toMatch(/hush|Theirs|2001|shout|organization_id/)
      const cells = files
        .filter(([name]) => name.endsWith('.csv'))
        .flatMap(([, text]) => parse(text, { bom: true }).flat())
      expect(cells.filter((cell) => /^[=+@]|^-\D/.test(cell))).toEqual([])

      await cli('tenant', 'add', 'b')
      expect((await cli('apply', `out/index.${format === 'ts' ? 'ts' : 'json'}`)).status).toBe(0)
      const notes = (tenant) =>
        sql`select body, amount, done, data, t.name, p.name as parent from note n join tag t on t.id = tag_id join tag p on p.id = t.parent_id where t.organization_id = ${tenant} order by n.id`
      expect([await notes('b'), (await notes('b')).length]).toEqual([await notes('a'), TEXTS.length])
    },
  )

  it('takes declared objects along, with lists of references as keys', async ({ site, cli }) => {
    await site.apply(helpdesk({ Open: {}, Done: {} }, { T: { status: 'Open', watchers: ['Done', 'Open'] } }))
    const exported = (await cli('export', 'ticket', 'status')).json()
    expect([exported.objects.length, exported.data[0].records]).toEqual([
      2,
      [{ name: 'T', status: 'Open', watchers: ['Done', 'Open'] }],
    ])
  })

  itAtLengthWithRealData.for([either({ sqlite: 'csv', postgres: 'json' })])(
    'of Chinook as %s, applied to an empty database, gives equal data',
    async (format, { site, cli, db, folder }) => {
      const path = (name) => join(REAL_DATA, 'chinook', name)
      const tables = readdirSync(path('.'))
        .filter((name) => name.endsWith('.csv'))
        .map((name) => name.slice(0, -4))
      const copy = await createDatabase(folder)
      for (const one of [db, copy]) await createSample(one, 'chinook')
      await site.apply(
        seeds(
          ...tables.map((object) => ({
            object,
            file: path(`${object}.csv`),
            externalId: object === 'playlist_track' ? ['playlist_id', 'track_id'] : `${object}_id`,
          })),
        ),
      )
      await cli('export', ...tables, '--format', format, '--out', format === 'csv' ? 'out' : 'out/index.json')
      expect(await cli('apply', 'out/index.json', '--db', copy.url)).toMatchObject({
        status: 0,
        stderr: expect.stringMatching(/^database: .*\n$/),
      })
      const rowsOf = (one, table) =>
        one.sql(
          `select * from ${isPostgres ? table : table.replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase())}`,
        )
      for (const table of tables) {
        // MySQL gives managers their ids before those who report to them, so employees are compared by name.
        const dump = async (one) => {
          const names = new Map((await rowsOf(one, 'employee')).map((row) => Object.values(row).slice(0, 2)))
          const named = (key, value) =>
            /^(employee_?id|reports_?to|support_?rep)/i.test(key) ? names.get(value) : value
          return String((await rowsOf(one, table)).map((row) => JSON.stringify(row, named)).sort())
        }
        expect((await dump(copy)) === (await dump(db)), `${table} is the same`).toBe(true)
      }
      await copy.drop()
    },
  )
})

describe('dev', () => {
  /** Starts `dev`, and gives a way to save a file and wait until it has been dealt with. */
  async function startDev({ folder, db, file, onTestFinished }, ...args) {
    const session = { output: '' }
    const rounds = () => session.output.split('Watching for changes').length - 1
    const ended = node([CLI, 'dev', ...args], {
      cwd: folder,
      env: { DATABASE_URL: db.url },
      started(child) {
        session.stop = () => child.kill('SIGINT') && ended
        onTestFinished(() => void child.kill('SIGKILL'))
        child.stdout.on('data', (text) => {
          session.output += text
        })
      },
    })
    session.save = async (name, content) => {
      const before = rounds()
      if (name) file(name, content)
      await vi.waitFor(() => expect(rounds()).toBeGreaterThan(before), 30_000)
    }
    await session.save()
    return session
  }

  once(
    'applies each save of the package, its imports and its files in env dev, and survives a broken one',
    async ({ folder, db, file, column, onTestFinished }) => {
      const source = `import { color } from './color.mjs'\n${typed("mode: 'merge', env: 'dev', records: [{ name: 'A', color }] }), defineSeed(Status, { file: '../rows.csv'")}`
      file('rows.csv', 'name\nB')
      file('seeds/color.mjs', "export const color = 'red'")
      const dev = await startDev({ folder, db, file, onTestFinished }, file('seeds/index.ts', source))
      await dev.save('seeds/index.ts', 'export default {')
      await dev.save('seeds/index.ts', source)
      await dev.save('seeds/color.mjs', "export const color = 'blue'")
      await dev.save('rows.csv', 'name,color\nB,\nC,green')
      expect(await column`select color from status order by name`).toEqual(['blue', null, 'green'])
      expect(await dev.stop()).toMatchObject({ status: 0, stderr: expect.stringContaining('fails to load') })
    },
  )

  once("--fresh leaves out the schema of the settings' database", async ({ folder, db, file, onTestFinished }) => {
    file('seedkeep.config.json', { schema: 'app' })
    const source = file('seeds.ts', typed("records: [{ name: 'A' }]"))
    const dev = await startDev({ folder, db, file, onTestFinished }, source, '--fresh')
    expect(await dev.stop()).toMatchObject({ status: 0, stdout: expect.stringContaining('Done') })
  })

  once(
    '--fresh uses a throwaway database, and never the configured one',
    async ({ folder, db, file, onTestFinished }) => {
      const dev = await startDev(
        { folder, db, file, onTestFinished },
        file('seeds.json', helpdesk({ Open: {} }, {})),
        '--fresh',
      )
      const throwaway = /throwaway database (.*)/.exec(dev.output)[1]
      const handle = new Database(throwaway, { readonly: true })
      expect(handle.prepare('select name from status').all()).toEqual([{ name: 'Open' }])
      handle.close()
      await dev.stop()
      expect([existsSync(throwaway), existsSync(db.url)]).toEqual([false, false])
    },
  )
})
