import { runWorker, startRollout } from 'seedkeep/fleet'
import { dataset, seeds, statuses } from './support/packages.js'
import { counts, describe, either, expect, failure, it, onPostgres, onSqlite, SERIAL } from './support/suite.js'

const roles = (label) => seeds(dataset('role', { Admin: { label } }))

describe('two ledgers in one database', () => {
  const SCHEMA = `
    create table workspace (id ${SERIAL});
    create table project (id ${SERIAL}, workspace_id integer not null references workspace);
    create table role (id ${SERIAL}, workspace_id integer not null references workspace, name text, label text);
    create table state (id ${SERIAL}, project_id integer not null references project, name text, label text)`
  const WORKSPACES = { tenantColumn: 'workspace_id', tenantSource: { table: 'workspace' } }
  const PROJECTS = { ledger: 'projects', tenantColumn: 'project_id', tenantSource: { table: 'project' } }
  const states = (label) => seeds(dataset('state', { Todo: { label } }))

  it("seed workspaces and projects, both signing up in the app's transaction", async ({ db, open, sql, column }) => {
    await db.exec(SCHEMA)
    const [workspaces, projects] = [await open(WORKSPACES), await open(PROJECTS)]
    await workspaces.boot(roles('a'))
    await projects.boot(states('a'))
    const transaction = db.connect()
    for (const [id, end] of [
      [1, 'commit'],
      [2, 'rollback'],
    ]) {
      await sql`begin`
      await sql`insert into workspace values (${id})`
      await workspaces.addTenant(id, { transaction })
      for (const project of [id, id + 10]) {
        await sql`insert into project values (${project}, ${id})`
        await projects.addTenant(project, { transaction })
      }
      await sql(end)
    }
    await sql`update state set label = 'own' where project_id = 11`
    expect(counts(await workspaces.boot(roles('b')))).toEqual({ updated: 1 })
    expect(counts(await projects.boot(states('b')))).toMatchObject({ updated: 1, conflicts: 1 })
    expect(await column`select workspace_id || label from role`).toEqual(['1b'])
    expect(await column`select project_id || label from state order by project_id`).toEqual(['1b', '11own'])
    expect(
      await column(`select count(*) from projects${either({ sqlite: '_', postgres: '.' })}standing where tenant <> ''`),
    ).toEqual([2])
  })

  it('cannot both describe one table, since the second would know no deletions', async ({ db, open, sql, column }) => {
    await db.exec(`${SCHEMA}; insert into workspace values (1)`)
    await (await open(WORKSPACES)).apply(roles('a'))
    await sql`delete from role`
    const error = await failure((await open({ ...WORKSPACES, ledger: 'other' })).apply(roles('a')))
    expect(error.problems).toMatchObject([
      { code: 'INVALID_SETTINGS', object: 'role', hint: "To reach it, set ledger: 'seedkeep'." },
    ])
    expect(await column`select name from role`).toEqual([])
  })

  it('cannot both claim a table at the same moment', async ({ db, open }) => {
    await db.exec(`${SCHEMA}; insert into workspace values (1)`)
    const sites = [await open(WORKSPACES), await open({ ...WORKSPACES, ledger: 'other' })]
    const outcomes = await Promise.allSettled(sites.map((site) => site.apply(roles('a'))))
    expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected'])
  })

  onPostgres('have a queue each', async ({ db, open, column }) => {
    await db.exec(`${SCHEMA}; insert into workspace values (1), (2); insert into project values (1, 1), (2, 1)`)
    await startRollout(await open(WORKSPACES), roles('a'))
    await startRollout(await open(PROJECTS), states('a'))
    await runWorker(await open({ ledger: 'projects' }), { untilIdle: true })
    expect(await column`select count(*) from role union all select count(*) from state`).toEqual([0, 2])
  })

  it.for(['Projects', 'a-b', 'pg_x', 'public', ''])('cannot be named %j', async (ledger, { open }) => {
    expect((await failure(open({ ledger }))).problems).toMatchObject([{ path: 'ledger' }])
  })
})

describe('a schema', () => {
  const tables = (...schemas) =>
    schemas
      .map(
        (name) =>
          `create schema if not exists ${name}; create table ${name}.role (id serial primary key, name text, label text);`,
      )
      .join(' ')
  const withPath = (db, schema) => `${db.url}?options=${encodeURIComponent(`-c search_path=${schema}`)}`
  const LABELS = `select 'a ' || label from a.role union all select 'b ' || label from b.role order by 1`

  onPostgres('that a search path picks cannot share the ledger of another', async ({ db, open, column }) => {
    await db.exec(`${tables('a', 'b')} insert into b.role (name, label) values ('Own', 'v1')`)
    await (await open({ database: withPath(db, 'a') })).apply(roles('v1'))
    const error = await failure((await open({ database: withPath(db, 'b') })).apply(roles('v2')))
    expect(error).toMatchObject({ code: 'INVALID_SETTINGS', message: expect.stringContaining("schema: 'b'") })
    expect(await column(LABELS)).toEqual(['a v1', 'b v1'])
    await (await open({ schema: 'b' })).apply(roles('v2'))
    expect(await column(LABELS)).toEqual(['a v1', 'b v1', 'b v2'])
  })

  onPostgres(
    'holds its own ledger and declared tables, and can be renamed with them',
    async ({ db, open, sql, column }) => {
      await db.exec(tables('a', '"B b"', 'public'))
      for (const schema of ['a', 'B b'])
        await (await open({ schema })).apply([
          roles(schema),
          { ...statuses({ Open: {} }), manifest: { id: 'own', version: '1.0.0' } },
        ])
      expect(
        await column`select schemaname from pg_tables where tablename in ('seedkeep_site', 'status', 'site') order by 1`,
      ).toEqual(['B b', 'B b', 'a', 'a'])
      await db.exec(`delete from a.role; alter schema "B b" rename to b`)
      for (const schema of ['a', 'b']) await (await open({ schema })).apply(roles('v2'))
      expect(await column(LABELS)).toEqual(['b v2'])
      expect(await sql`select * from public.role`).toEqual([])
    },
  )

  onPostgres("is used inside the caller's transaction, whose search path stays", async ({ db, open, sql, column }) => {
    await sql`begin`
    await db.exec(tables('a'))
    await (await open({ schema: 'a' })).apply(roles('v1'), { transaction: db.connect() })
    expect(await column`show search_path`).toEqual(['"$user", public'])
    await sql`commit`
    expect(await column`select label from a.role`).toEqual(['v1'])
  })

  onPostgres("in Prisma's URL says where the tables are, and leaves the ledger", async ({ db, open, column }) => {
    await db.exec(tables('shop', 'public'))
    await (await open({ database: `${db.url}?schema=shop` })).apply(roles('v1'))
    expect(
      await column`select count(*) from shop.role union all select count(*) from public.role union all select count(*) from seedkeep.entry`,
    ).toEqual([1, 0, 1])
    await db.exec('alter schema shop rename to store')
    expect(counts(await (await open({ database: `${db.url}?schema=store` })).apply(roles('v2')))).toEqual({
      updated: 1,
    })
  })

  onPostgres('gets no new ledger while another describes its tables', async ({ db, open }) => {
    await db.exec(tables('shop'))
    await (await open({ database: `${db.url}?schema=shop` })).apply(roles('v1'))
    expect((await failure((await open({ schema: 'shop' })).apply(roles('v1')))).message).toContain(
      "set ledger: 'seedkeep'",
    )
    expect((await (await open({ schema: 'shop', ledger: 'seedkeep' })).apply(roles('v1'))).changed).toBe(false)
  })

  onPostgres('that was renamed gets no new ledger either', async ({ db, open }) => {
    await db.exec(tables('shop'))
    await (await open({ schema: 'shop', ledger: 'kept' })).apply(roles('v1'))
    await db.exec('alter schema shop rename to store')
    expect((await failure((await open({ schema: 'store' })).apply(roles('v1')))).message).toContain(
      "set ledger: 'kept'",
    )
  })

  onPostgres('in a URL that lacks the table leaves a site working, with a warning', async ({ db, open }) => {
    await db.exec(`${tables('public')} create schema shop`)
    await (await open()).apply(roles('v1'))
    const report = await (await open({ database: `${db.url}?schema=shop` })).boot(roles('v2'))
    expect(report).toMatchObject({ totals: { updated: 1 }, warnings: [{ code: 'SETTING_IGNORED', object: 'role' }] })
  })

  onPostgres('that does not exist is named, and nothing lands elsewhere', async ({ db, open, column }) => {
    await db.exec(tables('public'))
    expect((await failure((await open({ schema: 'shop' })).apply(roles('v1')))).code).toBe('INVALID_PACKAGE')
    expect(await column`select count(*) from role`).toEqual([0])
  })

  onSqlite('is refused on SQLite', async ({ open }) => {
    expect((await failure(open({ schema: 'shop' }))).problems).toMatchObject([{ path: 'schema' }])
  })
})
