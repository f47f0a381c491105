import { randomBytes, randomUUID } from 'node:crypto'
import { cel, dataset, pack, seeds } from './support/packages.js'
import { codes, counts, describe, either, expect, failure, it, onPostgres, SERIAL } from './support/suite.js'

const SETTINGS = {
  tenantColumn: 'workspaceId',
  tenantSource: { table: 'Workspace', where: 'active = 1', locale: 'language' },
}

const schema = (type = 'integer') => `
  create table workspace (id ${type} primary key, name text, language text, active integer default 1);
  create table role (id ${SERIAL}, workspace_id ${type} references workspace on delete cascade, name text, label text, rank integer, deleted_at timestamp, unique (workspace_id, rank));
  create table permission (id ${SERIAL}, workspace_id ${type} not null references workspace on delete cascade, name text);
  create table "grant" (role_id integer not null references role on delete cascade, permission_id integer not null references permission on delete cascade, primary key (role_id, permission_id));`

const withWorkspaces = (db) => db.exec(`${schema()} insert into workspace (id, name) values (1, 'One'), (2, 'Two')`)
const roles = (records, more) => seeds(dataset('role', records, more))

describe("the app's table of tenants", () => {
  it.for([
    ['integer', [2, 10]],
    ['text', ['a', 'b']],
    ['uuid', [randomUUID(), randomUUID()]],
  ])(
    'may have %s ids, and gives expressions its rows and tenants their locale',
    async ([type, ids], { open, db, sql }) => {
      await db.exec(schema(type))
      await sql`insert into workspace (id, name, language) values (${ids[0]}, 'One', 'de'), (${ids[1]}, 'Two', null)`
      const site = await open(SETTINGS)
      const label = (word) => ({ admin: { label: cel(`"${word} " + os.org.name`), rank: cel('os.org.active + 1') } })
      await site.apply(
        seeds(dataset('role', label('Chef'), { locale: 'de' }), dataset('role', label('Boss'), { locale: 'en' })),
      )
      expect(await sql`select workspace_id, label, rank from role order by label desc`).toEqual([
        { workspace_id: ids[0], label: 'Chef One', rank: 2 },
        { workspace_id: ids[1], label: 'Boss Two', rank: 2 },
      ])
      expect((await failure(site.addTenant('nobody'))).code).toBe('UNKNOWN_TENANT')
    },
  )

  it('makes the ledger forget a deleted tenant, but not one that `where` only hides', async ({
    open,
    db,
    sql,
    column,
  }) => {
    await withWorkspaces(db)
    const site = await open(SETTINGS)
    await site.apply(roles({ admin: {}, guest: {} }))
    await db.exec(
      "delete from role where name = 'guest'; delete from workspace where id = 1; update workspace set active = 0",
    )
    expect((await site.apply()).tenants).toBe(0)
    await db.exec('insert into workspace (id) values (1); update workspace set active = 1')
    await site.apply()
    expect(await column`select name from role where workspace_id = 1 order by name`).toEqual(['admin', 'guest'])
    expect(await sql`select name from role where workspace_id = 2`).toEqual([{ name: 'admin' }])
  })

  it('must be there, with the columns that the settings name', async ({ open, db }) => {
    await withWorkspaces(db)
    for (const wrong of [
      { tenantSource: { table: 'tenant' } },
      { tenantSource: { table: 'workspace', locale: 'lang' } },
      { tables: { role: { secret: ['lable'] } } },
    ]) {
      expect((await failure((await open(wrong)).apply(roles({})))).code).toBe('INVALID_SETTINGS')
    }
    expect((await (await open({ ...SETTINGS, tables: { rol: {} } })).apply(roles({}))).warnings).toMatchObject([
      { code: 'UNUSED_SETTING' },
    ])
  })
})

describe('tenants of existing tables', () => {
  const version = (...grants) =>
    seeds(
      dataset(
        'grant',
        grants.map((permission) => ({ roleId: 'admin', permissionId: permission })),
        { externalId: ['roleId', 'permissionId'] },
      ),
      dataset('role', { admin: {} }),
      dataset('permission', { read: {}, write: {}, export: {} }),
    )
  const granted = (column, tenant) =>
    column`select p.name from "grant" join role r on r.id = role_id join permission p on p.id = permission_id and p.workspace_id = r.workspace_id where r.workspace_id = ${tenant} order by 1`

  it('each get their own links, and a revoked one stays revoked', async ({ open, db, sql, column }) => {
    await withWorkspaces(db)
    const site = await open(SETTINGS)
    await site.apply(version('read', 'write'))
    await sql`delete from "grant" where permission_id in (select id from permission where name = 'write' and workspace_id = 1)`
    await site.apply(version('read', 'write', 'export'))
    expect((await site.apply(version('read', 'write', 'export'))).changed).toBe(false)
    expect([await granted(column, 1), await granted(column, 2)]).toEqual([
      ['export', 'read'],
      ['export', 'read', 'write'],
    ])
  })

  it('get back the links that went with a row when it is reseeded, but not one that was seen revoked before', async ({
    open,
    db,
    sql,
    column,
  }) => {
    await withWorkspaces(db)
    const site = await open(SETTINGS)
    await site.apply(version('read', 'write'))
    await sql`delete from "grant" where permission_id in (select id from permission where name = 'write')`
    await site.apply(seeds(...version('read', 'write').data.map((dataset) => ({ ...dataset, mode: 'ignore' }))))
    await sql`delete from role`
    await site.reseed('app', { object: 'role', key: 'admin', tenants: [1] })
    expect([await granted(column, 1), await granted(column, 2)]).toEqual([['read'], []])
  })

  it("share the rows of a dataset with scope: 'global'", async ({ open, db, sql }) => {
    await db.exec(
      `${schema()} insert into workspace (id) values (1), (2); alter table role add column parent integer references role`,
    )
    const site = await open(SETTINGS)
    const pkg = seeds(
      dataset('role', { custom: { parent: 'system' } }),
      dataset('role', { system: {} }, { scope: 'global' }),
    )
    expect(counts(await site.apply(pkg, { dryRun: true }))).toEqual({ inserted: 3 })
    await site.apply(pkg)
    expect(await sql`select workspace_id, parent from role order by id`).toEqual([
      { workspace_id: null, parent: null },
      { workspace_id: 1, parent: 1 },
      { workspace_id: 2, parent: 1 },
    ])
    expect((await failure(site.apply(seeds(dataset('permission', {}, { scope: 'global' }))))).message).toContain(
      'NOT NULL',
    )
  })

  it('have a soft-deleted row counted as deleted, until the app or a reseed brings it back', async ({
    open,
    db,
    sql,
  }) => {
    await withWorkspaces(db)
    const site = await open(SETTINGS)
    await site.apply(roles({ admin: { label: 'a' } }))
    const [{ id }] = await sql`select id from role where workspace_id = 1`
    await sql`update role set deleted_at = '2026-01-01 00:00:00'`
    expect(counts(await site.apply(roles({ admin: { label: 'b' } })))).toEqual({ skipped: 2 })
    await site.reseed('app', { tenants: [1] })
    expect(await sql`select id, label from role where deleted_at is null`).toEqual([{ id, label: 'b' }])
    await sql`update role set deleted_at = null`
    await site.apply(roles({ admin: { label: 'b' }, other: {} }))
    expect(await sql`select label from role where name = 'admin'`).toEqual([{ label: 'b' }, { label: 'b' }])
  })

  it.for(['', "create unique index one_lead on role (workspace_id, lower(label)) where name <> 'x'"])(
    'fail alone when a row of theirs breaks a unique index (%s)',
    async (index, { open, db, sql, column }) => {
      await db.exec(`${schema()} insert into workspace (id) values (1), (2), (3); ${index}`)
      const site = await open(SETTINGS)
      await site.apply(roles({ admin: { label: 'a' } }))
      await sql`insert into role (workspace_id, name, label, rank) values (2, 'own', 'LEAD', ${index ? null : 7})`
      const [own] = await column`select id from role where name = 'own'`
      const v2 = roles({ admin: { label: 'b' }, lead: { label: 'lead', rank: 7 } })
      expect((await site.apply(v2)).failures).toMatchObject([
        { tenant: '2', error: { key: 'lead', message: expect.stringContaining(index ? 'one_lead' : `row "${own}"`) } },
      ])
      expect(await column`select label from role where name = 'admin' order by workspace_id`).toEqual(['b', 'a', 'b'])
      await sql`update role set rank = 8, label = 'mine' where name = 'own'`
      expect(await site.apply(v2)).toMatchObject({ ok: true, totals: { inserted: 1, updated: 1 } })
    },
  )

  onPostgres('are not taken to have deleted the rows that row-level security hides', async ({ open, db, column }) => {
    await withWorkspaces(db)
    const site = await open(SETTINGS)
    await site.apply(roles({ admin: { label: 'a' } }))
    const role = `app_${randomBytes(4).toString('hex')}`
    await db.exec(`create role ${role} login password 'app'; grant usage on schema seedkeep to ${role}; grant all on all tables in schema public, seedkeep to ${role};
      alter table role enable row level security; create policy own on role using (workspace_id = 1)`)
    const limited = await open({
      ...SETTINGS,
      database: Object.assign(new URL(db.url), { username: role, password: 'app' }).href,
    })
    expect(await failure(limited.apply(roles({ admin: { label: 'b' } })))).toMatchObject({
      code: 'ROW_SECURITY',
      problems: [{ object: 'role' }],
    })
    await limited.close()
    await db.exec(`drop owned by ${role}; drop role ${role}`)
    await site.apply(roles({ admin: { label: 'b' } }))
    expect(await column`select label from role`).toEqual(['b', 'b'])
  })
})

describe('adopt', () => {
  const v1 = roles({ admin: { label: 'Admn' }, guest: { label: 'Guest' }, old: {} })
  const v2 = roles({ admin: { label: 'Admin' }, visitor: { $was: 'guest', label: 'Guest' }, late: {} })
  const v3 = roles(
    { admin: { label: 'Administrator' }, visitor: { label: 'Visitor' }, late: {} },
    { onRemove: 'delete' },
  )
  const seededByScript = (db) =>
    db.exec(`${schema()} insert into workspace (id) values (1), (2), (3);
      insert into role (workspace_id, name, label) values (1, 'admin', 'Admn'), (1, 'guest', 'Guest'), (1, 'old', null), (2, 'admin', 'Mine'), (2, 'own', null)`)
  const rolesOf = async (sql, tenant) =>
    (await sql`select name, label from role where workspace_id = ${tenant} order by name`).map(
      ({ name, label }) => `${name}=${label}`,
    )

  it('shows what it would find, writes no row, and lets the next upgrade tell edits from old values', async ({
    open,
    db,
    sql,
  }) => {
    await seededByScript(db)
    const site = await open(SETTINGS)
    const before = await sql`select * from role`
    expect((await site.adopt([v1, v2], { dryRun: true })).datasets).toMatchObject([
      { object: 'role', adopted: { unedited: 3, edited: 1, missing: 3 } },
    ])
    expect((await site.status()).packages).toEqual([])
    await site.adopt([v1, v2])
    expect(await sql`select * from role`).toEqual(before)

    expect(codes((await site.apply(v3)).warnings)).toEqual([])
    expect(await rolesOf(sql, 1)).toEqual(['admin=Administrator', 'late=null', 'old=null', 'visitor=Visitor'])
    expect(await rolesOf(sql, 2)).toEqual(['admin=Mine', 'late=null', 'own=null'])
    expect(await rolesOf(sql, 3)).toEqual(['admin=Administrator', 'late=null', 'visitor=Visitor'])
    expect(await site.seededRecordIds('role', { tenant: 2 })).toContain('4')
  })

  it("counts every missing row as deleted with missing: 'deleted'", async ({ open, db, sql }) => {
    await seededByScript(db)
    const site = await open(SETTINGS)
    await site.adopt([v1, v2], { missing: 'deleted' })
    await site.apply(v2)
    expect(await rolesOf(sql, 2)).toEqual(['admin=Mine', 'own=null'])
  })

  it('can run at every boot: it installs nothing on an empty database, undoes no upgrade, and takes up a late tenant', async ({
    open,
    db,
    sql,
  }) => {
    await db.exec(`${schema()} insert into workspace (id) values (1)`)
    const site = await open(SETTINGS)
    expect(await site.adopt([v1, v2])).toMatchObject({ changed: false })
    expect((await site.status()).packages).toEqual([])
    await site.boot(v3)
    await db.exec(
      "insert into workspace (id) values (2); insert into role (workspace_id, name, label) values (2, 'guest', 'Guest')",
    )
    await site.adopt([v1, v2])
    await site.boot(v3)
    expect(await rolesOf(sql, 2)).toEqual(['late=null', 'visitor=Visitor'])
    expect(await site.adopt([v1, v2])).toMatchObject({ changed: false })
  })

  it('finds links and global rows, from the command line', async ({ cli, db, file, sql }) => {
    await db.exec(`create table tag (id ${SERIAL}, name text); create table pair (a integer references tag, b integer references tag, primary key (a, b));
      insert into tag (name) values ('y'), ('x'); insert into pair values (2, 1)`)
    const path = file(
      'v1.json',
      seeds(
        dataset(
          'pair',
          [
            { a: 'x', b: 'y' },
            { a: 'y', b: 'x' },
          ],
          { externalId: ['a', 'b'] },
        ),
        dataset('tag', { x: {}, y: {} }),
      ),
    )
    expect((await cli('adopt', path)).stdout).toMatch(/pair +1 +· +1\n +tag +2 +· +·/)
    await cli('apply', path)
    expect(await sql`select * from pair`).toEqual([{ a: 2, b: 1 }])
  })

  it("takes the settings' package where the command names none", async ({ db, cli, file }) => {
    await db.exec("create table tag (id integer primary key, name text); insert into tag values (1, 'x')")
    file('seeds.json', pack({ data: [dataset('tag', { x: {} })] }))
    expect(await cli('adopt')).toMatchObject({ status: 1, stderr: expect.stringContaining('Name a package') })
    file('seedkeep.config.json', { packages: ['seeds.json', 'other.json'] })
    expect(await cli('adopt')).toMatchObject({ status: 1, stderr: expect.stringContaining('name the one to adopt') })
    file('seedkeep.config.json', { packages: ['seeds.json'] })
    expect((await cli('adopt')).stdout).toMatch(/tag +1 +· +·/)
  })
})

describe('ids that a column holds equal', () => {
  const CASELESS = either({
    sqlite: 'text collate nocase',
    postgres: 'citext',
    mysql: 'varchar(20) collate utf8mb4_general_ci',
  })
  const prepare = (db) => db.exec(either({ sqlite: '', postgres: 'create extension citext' }))

  it.for([
    [CASELESS, 'aB3', 'Ab3'],
    ['integer', '7', '007'],
  ])(
    "in a tenant column of %s never give one tenant another's row",
    async ([type, first, twin], { db, site, column }) => {
      await prepare(db)
      await db.exec(`create table role (id ${SERIAL}, organization_id ${type}, name text, label text)`)
      await site.addTenant(first)
      await site.apply(roles({ admin: { label: 'shipped' } }, { mode: 'upsert' }))
      await db.exec("update role set label = 'mine'")
      expect((await failure(site.addTenant(twin))).problems).toMatchObject([
        { code: 'AMBIGUOUS_MATCH', tenant: twin, message: expect.stringContaining(`"${first}"`) },
      ])
      expect(await column`select label from role`).toEqual(['mine'])
    },
  )

  it('in the table of tenants are one tenant, whose deleted rows stay deleted', async ({ db, open, column }) => {
    await prepare(db)
    await db.exec(`create table org (id ${CASELESS} primary key); insert into org values ('acme');
      create table role (id ${SERIAL}, organization_id ${CASELESS}, name text, label text)`)
    const site = await open({ tenantSource: { table: 'org' } })
    await site.apply(roles({ admin: { label: 'old' }, gone: {} }))
    await db.exec(
      "delete from role where name = 'gone'; update org set id = 'Acme'; update role set organization_id = 'Acme'",
    )
    expect((await site.apply(roles({ admin: { label: 'new' }, gone: {} }))).warnings).toEqual([])
    expect(await column`select name || label from role`).toEqual(['adminnew'])
  })
})

it('a time that every new row gets in deleted_at is no deletion', async ({ db, site, column }) => {
  await db.exec(
    `create table role (id ${SERIAL}, name text, label text, deleted_at timestamp not null default '1970-01-01 00:00:00')`,
  )
  await site.apply(roles({ kept: { label: 'old' }, trashed: { label: 'old' } }))
  await db.exec("update role set deleted_at = '2026-01-01 00:00:00' where name = 'trashed'")
  await site.apply(roles({ kept: { label: 'new' }, trashed: { label: 'new' } }))
  expect(await column`select label from role order by name`).toEqual(['new', 'old'])
})
