import { dataset, lookup, object, pack, STATUS, seeds, TICKET } from './support/packages.js'
import { codes, counts, describe, expect, failure, it, onPostgres, onSqlite, SERIAL } from './support/suite.js'

/** Runs an operation after its dry run, and checks that the two count the same. */
async function asPlanned(operation) {
  const plan = await operation({ dryRun: true })
  const report = await operation({ confirm: plan.token })
  expect(report.totals).toEqual(plan.totals)
  return report
}

describe("the app's own migrations", () => {
  const lived = async ({ site, db }, migration) => {
    await db.exec(`create table role (id ${SERIAL}, name text, label text)`)
    await site.apply(
      seeds(dataset('role', { admin: { label: 'Admn' }, editor: { label: 'Editor' }, guest: { label: 'Guest' } })),
    )
    await db.exec(
      `delete from role where name = 'guest'; update role set label = 'mine' where name = 'editor'; ${migration}`,
    )
  }
  const records = (key, label) => ['admin', 'editor', 'guest'].map((name) => ({ [key]: name, [label]: 'Fixed' }))

  it.for([
    ['by the package', { columns: { slug: { renamedFrom: 'name' }, title: { renamedFrom: 'label' } } }, {}],
    ['by the operator', {}, { rename: ['role.name=slug', 'role.label=title'] }],
  ])(
    'may rename columns, which is a hazard until they are linked %s',
    async ([, settings, options], { site, db, sql }) => {
      await lived(
        { site, db },
        'alter table role rename column name to slug; alter table role rename column label to title',
      )
      const version = (more) => seeds(dataset('role', records('slug', 'title'), { externalId: 'slug', ...more }))
      expect((await failure(site.apply(version()))).hazards).toMatchObject([
        { kind: 'suspected_rename', field: 'label' },
        { field: 'name' },
      ])
      await asPlanned((more) => site.apply(version(settings), { ...options, ...more }))
      expect((await site.apply(version(settings), options)).changed).toBe(false)
      expect(await sql`select slug, title from role order by id`).toEqual([
        { slug: 'admin', title: 'Fixed' },
        { slug: 'editor', title: 'mine' },
      ])
    },
  )

  it('may rename a table, which is a hazard until the dataset says so', async ({ site, db, column }) => {
    await lived({ site, db }, 'alter table role rename to job')
    const version = (more) => seeds(dataset('job', records('name', 'label'), more))
    expect((await failure(site.apply(version()))).hazards).toMatchObject([{ kind: 'suspected_rename', object: 'role' }])
    expect((await site.apply(version({ renamedFrom: 'role' }))).hazards).toEqual([])
    await site.apply(version())
    expect(await column`select label from job order by id`).toEqual(['Fixed', 'mine'])
  })

  it('is planned as the rename that it will be, before it has run', async ({ site, db }) => {
    await db.exec(`create table role (id ${SERIAL}, name text, label text);
      create table rule (id ${SERIAL}, name text, role_id integer references role)`)
    const rules = dataset('rule', { read: { role_id: 'admin' } })
    await site.apply(seeds(dataset('role', { admin: { label: 'Admin' } }), rules))
    const renames = { renamedFrom: 'role', columns: { title: { renamedFrom: 'label' } } }
    const next = seeds(dataset('job', { admin: { title: 'Admin' } }, renames), rules)
    const { plan, warnings } = await site.apply(next, { dryRun: true })
    expect(warnings.map(({ code }) => code)).toEqual(['PENDING_MIGRATION'])
    expect(plan.datasets).toMatchObject({
      added: [],
      removed: [],
      changed: [{ object: 'job', previousObject: 'role', changes: ['object'] }],
    })
  })

  onPostgres('may change a default, and rows from before and after stay unedited', async ({ site, db, column }) => {
    await db.exec(`create table role (id ${SERIAL}, organization_id text, name text, color text default 'grey')`)
    await site.addTenant('before')
    await site.apply(seeds(dataset('role', { a: {} })))
    await db.exec("alter table role alter column color set default 'blue'")
    await site.addTenant('after')
    await site.apply(seeds(dataset('role', { a: { color: 'red' } })))
    expect(await column`select color from role`).toEqual(['red', 'red'])
  })
})

describe('other settings than the site was seeded with', () => {
  const SETTINGS = { tenantColumn: 'ws_id', tenantSource: { table: 'ws' } }
  const SCHEMA = `create table ws (id integer primary key, slug text); insert into ws values (1, 'one'); create table tpl (id ${SERIAL}, ws_id integer, name text)`
  const pkg = seeds(dataset('tpl', { kept: {}, deleted: {} }))

  it('are refused by every operation, and cost the ledger nothing', async ({ open, db, sql, column }) => {
    await db.exec(SCHEMA)
    const site = await open(SETTINGS)
    await site.apply(pkg)
    await sql`delete from tpl where name = 'deleted'`
    for (const wrong of [
      {},
      { ...SETTINGS, tenantSource: { table: 'ws', id: 'slug' } },
      { ...SETTINGS, tenantColumn: 'ws' },
    ]) {
      const other = await open(wrong)
      for (const error of [await failure(other.apply(pkg, { confirm: true })), await failure(other.drift())])
        expect(error.message).toContain('not those that this site was seeded with')
    }
    await site.apply(pkg)
    expect(await column`select name from tpl`).toEqual(['kept'])
  })

  it('are taken on with changeTenancy', async ({ open, db }) => {
    await db.exec(SCHEMA)
    const listed = await open({ tenantColumn: 'ws_id' })
    for (const tenant of [1, 2]) await listed.addTenant(tenant)
    await listed.apply(pkg)
    const site = await open(SETTINGS)
    expect(await site.apply(pkg, { changeTenancy: true })).toMatchObject({
      totals: { inserted: 0 },
      warnings: [{ code: 'TENANTS_FORGOTTEN' }],
    })
    expect((await site.status()).packages[0].counts.current).toBe(1)
  })

  it('include a tenant column that no table has, even on a first install', async ({ open, db }) => {
    await db.exec(SCHEMA)
    expect((await failure((await open({ ...SETTINGS, tenantColumn: 'sw_id' })).apply(pkg))).problems).toMatchObject([
      { path: 'tenantColumn', hint: 'Did you mean "ws_id"?' },
    ])
  })
})

describe("a customer's rows", () => {
  it('follow their target through a swap of the unique values that they refer to', async ({ site, db, column }) => {
    await db.exec(
      `create table tax (id ${SERIAL}, name text, code text unique); create table invoice (id ${SERIAL}, tax text references tax (code) on update cascade)`,
    )
    await site.apply(seeds(dataset('tax', { a: { code: 'X' }, b: { code: 'Y' } })))
    await db.exec("insert into invoice (tax) values ('X'), ('Y')")
    await site.apply(seeds(dataset('tax', { a: { code: 'Y' }, b: { code: 'X' } })))
    expect(await column`select tax from invoice order by id`).toEqual(['Y', 'X'])
  })

  onSqlite('keep a row that they refer to in another case', async ({ site, db, column }) => {
    await db.exec(
      'create table currency (name text collate nocase primary key); create table invoice (currency text references currency on delete cascade)',
    )
    await site.apply(seeds(dataset('currency', { DEM: {} })))
    await db.exec("insert into invoice values ('dem')")
    expect(codes((await site.apply(seeds(dataset('currency', {}, { onRemove: 'delete' })))).warnings)).toEqual([
      'ROW_SPARED',
    ])
    expect(await column`select currency from invoice`).toEqual(['dem'])
  })

  onSqlite('include the links of their own row that took a reused id', async ({ site, db, sql }) => {
    await db.exec(
      `create table role (id integer primary key, name text); create table may (role_id integer not null references role on delete cascade, name text not null, primary key (role_id, name))`,
    )
    const version = (grants) =>
      seeds(
        dataset('role', { admin: {}, guest: {} }),
        dataset('may', grants, { externalId: ['role_id', 'name'], onRemove: 'delete' }),
      )
    await site.apply(version([{ role_id: 'guest', name: 'read' }]))
    await db.exec(
      "delete from role where name = 'guest'; insert into role (name) values ('mine'); insert into may values (2, 'read')",
    )
    await site.apply(version([]))
    expect(await sql`select * from may`).toEqual([{ role_id: 2, name: 'read' }])
  })

  it('include one whose only edit is in a column that the database filled in', async ({ site, db, sql, column }) => {
    await db.exec(`create table tpl (id ${SERIAL}, name text, since date default current_date)`)
    await site.apply(seeds(dataset('tpl', { edited: {}, plain: {} })))
    await sql`update tpl set since = '2020-01-01' where name = 'edited'`
    await site.apply(seeds(dataset('tpl', {}, { onRemove: 'delete' })))
    expect(await column`select name from tpl`).toEqual(['edited'])
  })
})

describe('a deleted child', () => {
  const schema = (parentScope = '') => `create table cat (id ${SERIAL}, ${parentScope} name text, deleted_at text);
    create table item (id ${SERIAL}, organization_id text not null, name text, label text, cat_id integer not null references cat on delete cascade);
    create table menu (id ${SERIAL}, organization_id text not null, name text, cat_id integer references cat on delete set null)`
  const version = (cats, items, menus = {}) =>
    seeds(
      ...Object.entries({ cat: cats, item: items, menu: menus }).map(([name, records]) =>
        dataset(name, records, { onRemove: 'delete' }),
      ),
    )
  const SCOPES = ['', 'organization_id text not null,']

  it.for(SCOPES)(
    'stays deleted when the author moves it, or drops and ships its parent again (%s)',
    async (scope, { site, db, sql }) => {
      await db.exec(schema(scope))
      await site.addTenant('a')
      await site.apply(version({ P: {}, Q: {}, R: {} }, { Moved: { cat_id: 'P' }, Dropped: { cat_id: 'R' } }))
      await db.exec("delete from item; delete from cat where name = 'P'")
      await site.apply(version({ P: {}, Q: {} }, { Moved: { cat_id: 'P', label: '2' } }))
      await site.apply(version({ P: {}, Q: {}, R: {} }, { Moved: { cat_id: 'Q' }, Dropped: { cat_id: 'R' } }))
      expect(await sql`select * from item`).toEqual([])
    },
  )

  it.for(SCOPES)(
    'comes back when the parent that it went with is reseeded, and so does a nulled link (%s)',
    async (scope, { site, db, column }) => {
      await db.exec(schema(scope))
      await site.addTenant('a')
      await site.apply(version({ P: {} }, { C: { cat_id: 'P' } }, { M: { cat_id: 'P' } }))
      await db.exec('delete from cat')
      await asPlanned((options) => site.reseed('app', { object: 'cat', ...options }))
      expect(await column`select cat_id from item union all select cat_id from menu`).toEqual([1, 1])
    },
  )

  it('that was skipped while its parent was in the trash arrives with the next upgrade after', async ({
    site,
    db,
    column,
  }) => {
    await db.exec(schema())
    await site.addTenant('a')
    await site.apply(version({ P: {} }, {}))
    await db.exec("update cat set deleted_at = '2026-01-01'")
    await site.apply(version({ P: {} }, { C: { cat_id: 'P' } }, { M: { cat_id: 'P' } }))
    await db.exec('update cat set deleted_at = null')
    await site.apply(version({ P: {}, Q: {} }, { C: { cat_id: 'P' } }, { M: { cat_id: 'P' } }))
    expect(await column`select cat_id from item union all select cat_id from menu`).toEqual([1, 1])
  })

  it("is not put back by undo under a parent's id that another tenant has now, nor beside a row with its key", async ({
    site,
    db,
    sql,
    column,
  }) => {
    await db.exec(schema(SCOPES[1]))
    await site.addTenant('a')
    await site.apply(version({ P: {}, Q: {} }, { C: { cat_id: 'P' } }))
    const { run } = await site.purge('app')
    await sql`insert into cat (id, organization_id, name) values (1, 'b', 'Theirs'), (9, 'a', 'Q')`
    expect(codes((await site.undo(run)).warnings)).toEqual(Array(3).fill('UNDO_SKIPPED'))
    expect([await column`select count(*) from item`, await column`select count(*) from cat`]).toEqual([[0], [2]])
  })
})

describe('a renamed key', () => {
  it("of a global row takes the tenants' links along, also a lagging tenant's", async ({ site, db, sql }) => {
    await db.exec(`create table perm (code text primary key); create table role (id ${SERIAL}, organization_id text not null, name text, main text references perm on update cascade);
      create table may (role_id integer not null references role, perm text not null references perm on update cascade, level integer, primary key (role_id, perm))`)
    for (const tenant of ['a', 'late']) await site.addTenant(tenant)
    const version = (code, level) => ({
      ...seeds(
        dataset('perm', [{ code, $was: code === 'read' ? undefined : 'read' }], { externalId: 'code' }),
        dataset('role', { admin: { main: code } }, { mode: 'upsert' }),
        dataset('may', [{ role_id: 'admin', perm: code, level }], { externalId: ['role_id', 'perm'] }),
        dataset('note', { n: { perm: code } }),
      ),
      objects: [object('note', { name: 'text', perm: lookup('perm') })],
    })
    await site.apply(version('read', 1))
    expect(
      counts(await asPlanned((options) => site.apply(version('view', 1), { ...options, tenants: ['a'] }))),
    ).toEqual({ updated: 2, unchanged: 2 })
    await asPlanned((options) => site.apply(version('view', 2), options))
    expect(await sql`select m.perm, level, main from may m join role r on r.id = role_id`).toEqual(
      Array(2).fill({ perm: 'view', level: 2, main: 'view' }),
    )
    expect(await sql`select perm from note`).toEqual(Array(2).fill({ perm: 'view' }))
  })

  it('in one locale leaves the other locale alone', async ({ site, sql }) => {
    const version = (de, label) =>
      pack({
        objects: [STATUS],
        data: [
          dataset('status', { Open: { label }, Test: {} }, { locale: 'en' }),
          dataset('status', de, { locale: 'de' }),
        ],
      })
    for (const locale of ['en', 'de']) await site.addTenant(locale, { locale })
    await site.apply(version({ Open: {}, Test: {} }, 'a'))
    await sql`delete from status where name = 'Test'`
    await site.apply(version({ Offen: { $was: 'Open' }, Probe: { $was: 'Test' } }, 'a'))
    await site.apply(version({ Offen: { label: 'c' }, Probe: {} }, 'b'))
    expect(await sql`select name, label from status order by organization_id`).toEqual([
      { name: 'Offen', label: 'c' },
      { name: 'Open', label: 'b' },
    ])
  })

  it('in another package breaks no sign-up, and changes no link when this one follows', async ({ site, sql }) => {
    const base = (records) => pack({ id: 'base', objects: [STATUS], data: [dataset('status', records)] })
    const addOn = (status) =>
      pack({
        id: 'add-on',
        objects: [TICKET],
        data: [
          dataset(
            'ticket',
            ['kept', 'deleted'].map((name) => ({ name, status })),
            { externalId: ['name', 'status'], onRemove: 'delete' },
          ),
        ],
      })
    await site.apply([base({ Open: {} }), addOn('Open')])
    await sql`delete from ticket where name = 'deleted'`
    await site.apply(base({ New: { $was: 'Open' } }))
    expect(counts(await site.addTenant('late'))).toEqual({ inserted: 3 })
    expect(counts(await site.apply(addOn('New')))).toEqual({ unchanged: 3, skipped: 1 })
  })
})

it.for([[['a']], [['a', 'b']]])(
  'a global row that is dropped with the rows that refer to it goes in the same run, for tenants %j',
  async ([tenants], { site, db, column }) => {
    await db.exec(
      `create table perm (id ${SERIAL}, name text); create table may (id ${SERIAL}, organization_id text not null, name text, perm_id integer references perm)`,
    )
    for (const tenant of tenants) await site.addTenant(tenant)
    const version = (perms, grants) =>
      seeds(dataset('perm', perms, { onRemove: 'delete' }), dataset('may', grants, { onRemove: 'delete' }))
    await site.apply(
      version(
        { stays: {}, granted: {}, left: {}, used: {}, free: {} },
        { dropped: { perm_id: 'granted' }, moved: { perm_id: 'left' } },
      ),
    )
    await db.exec("insert into may (organization_id, name, perm_id) values ('a', 'own', 4)")
    const report = await asPlanned((options) =>
      site.apply(version({ stays: {} }, { moved: { perm_id: 'stays' } }), options),
    )
    expect([counts(report), codes(report.warnings)]).toEqual([
      { removed: 3 + tenants.length, updated: tenants.length, unchanged: 1, kept: 1 },
      ['ROW_SPARED'],
    ])
    expect(await column`select name from perm order by id`).toEqual(['stays', 'used'])
    await site.undo(report.run)
    expect(await column`select count(*) from perm`).toEqual([5])
  },
)

it('a record that moves to another package in one run keeps its row', async ({ site, db, sql }) => {
  await db.exec(`create table role (id ${SERIAL}, name text)`)
  const shipping = (id, records) => pack({ id, data: [dataset('role', records, { onRemove: 'delete' })] })
  await site.apply(shipping('a', { billing: {} }))
  await site.apply([shipping('a', {}), shipping('b', { billing: {} })])
  expect(await sql`select id from role`).toEqual([{ id: 1 }])
})

it("adopt leaves an onRemove for the next apply, and takes no other locale's record for deleted", async ({
  site,
  db,
  sql,
}) => {
  await db.exec(
    `create table plan (id ${SERIAL}, name text, active integer); insert into plan (name, active) values ('old', 1), ('pro', 1)`,
  )
  const version = (records, locale) =>
    seeds(dataset('plan', records, { onRemove: { set: { active: 0 } } }), dataset('plan', { local: {} }, { locale }))
  await site.adopt([version({ old: { active: 1 }, pro: {} }, 'de'), version({ pro: {} }, 'de')])
  await site.apply(version({ pro: {} }, 'en'))
  expect(await sql`select name, active from plan order by id`).toEqual([
    { name: 'old', active: 0 },
    { name: 'pro', active: 1 },
    { name: 'local', active: null },
  ])
})
