import { access, dump, GOOD, ROLES, rollBack, SCHEMA } from './support/access.js'
import { dataset, lookup, object, pack } from './support/packages.js'
import { codes, describe, expect, it, onSqlite, SERIAL, siteOn } from './support/suite.js'

const SAME = { Admin: { label: 'Admin' }, Viewer: { label: 'Viewer' } }
const OWN = `insert into role (organization_id, name, label) values ('a', 'Own', 'Own')`

describe('a rollback and the repairs around it', () => {
  it('does not bring back again a row that undo put back and the customer then deleted', async ({
    db,
    open,
    column,
  }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(GOOD)
    await db.exec(OWN)
    const { run } = await site.apply(access(2, SAME, { mode: 'replace' }), { confirm: true })
    await site.undo(run)
    expect(await column(ROLES)).toContain('a Own Own')
    await db.exec(`delete from role where name = 'Own'`)
    await rollBack(site)
    expect(await column(ROLES)).not.toContain('a Own Own')
  })

  it("brings a customer's row back once where two packages had replaced its table", async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const both = (number, mode) =>
      ['one', 'two'].map((id) =>
        pack({ id, version: `${number}.0.0`, data: [dataset('role', { [id]: { label: id } }, { mode })] }),
      )
    await site.apply(both(1, 'merge'))
    await db.exec(OWN)
    await site.apply(both(2, 'replace'), { confirm: true })
    expect((await site.rollback(['one', 'two'], { confirm: true })).ok).toBe(true)
    expect(await column(ROLES)).toContain('a Own Own')
  })

  it('leaves undo nothing to bring back that the customer has deleted since', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(GOOD)
    await db.exec(OWN)
    const { run } = await site.apply(access(2, SAME, { mode: 'replace' }), { confirm: true })
    await rollBack(site)
    await db.exec(`delete from role where name = 'Own'`)
    expect(codes((await site.undo(run)).warnings)).toContain('UNDO_SKIPPED')
    expect(await column(ROLES)).not.toContain('a Own Own')
  })

  it('does not put back an edit that undo put back and the customer then gave up', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(GOOD)
    await db.exec(`update role set label = 'Ours' where name = 'Viewer'`)
    const { run } = await site.apply(access(2, SAME, { mode: 'upsert' }), { confirm: true })
    await site.undo(run)
    await db.exec(`update role set label = 'Viewer' where name = 'Viewer'`)
    await rollBack(site)
    expect(await column`select label from role where name = 'Viewer'`).toEqual(['Viewer', 'Viewer'])
  })

  it('does not put back an overwritten edit in a cell that an operator has reverted since', async ({
    db,
    open,
    column,
  }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(GOOD)
    await db.exec(`update role set label = 'First' where name = 'Viewer'`)
    await site.apply(access(2, SAME, { mode: 'upsert' }), { confirm: true })
    await site.apply(access(3, SAME))
    await db.exec(`update role set label = 'Second' where name = 'Viewer' and organization_id = 'a'`)
    await site.revert('app', { object: 'role', key: 'Viewer', tenants: ['a'], confirm: true })
    await rollBack(site, { to: '1.0.0' })
    expect(await column`select label from role where name = 'Viewer' order by organization_id`).toEqual([
      'Viewer',
      'First',
    ])
  })

  it('leaves a dropped row that undo had put back before the release', async ({ db, open, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(GOOD)
    await site.undo((await site.apply(access(2, { Admin: SAME.Admin }, { onRemove: 'delete' }))).run)
    const before = await dump(sql)
    await site.apply(access(3, SAME))
    await rollBack(site)
    expect(await dump(sql)).toEqual(before)
  })

  it('is marked finished on the runs that it withdrew when a second call finishes it', async ({ db, open }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(GOOD)
    const { run } = await site.apply(access(2, { ...SAME, Junk: { label: 'Junk' } }))
    await rollBack(site, { tenants: ['a'] })
    await site.rollback('app', { confirm: true })
    expect((await site.history({ operation: 'rollback' })).map(({ undid }) => undid)).toEqual([[run], [run]])
  })
})

describe('what the withdrawn releases did to rows', () => {
  it("a customer's row comes back although a later one shipped its key", async ({ db, open, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(GOOD)
    await db.exec(OWN)
    const before = await dump(sql)
    await site.apply(access(2, SAME, { mode: 'replace' }), { confirm: true })
    await site.apply(access(3, { ...SAME, Own: { label: 'Theirs' } }))
    await rollBack(site, { to: '1.0.0' })
    expect(await dump(sql)).toEqual(before)
  })

  it("a customer's row that one matched and the next filled in is as it was", async ({ db, open, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(GOOD)
    await db.exec(OWN)
    const before = await dump(sql)
    await site.apply(access(2, { ...SAME, Own: { label: 'Own' } }))
    await site.apply(access(3, { ...SAME, Own: { label: 'Own', token: 'bad' } }))
    await rollBack(site, { to: '1.0.0' })
    expect(await dump(sql)).toEqual(before)
  })

  it('a record that moved to another package comes back as it was, one package at a time', async ({
    db,
    open,
    sql,
  }) => {
    const roles = (id, number, records) => pack({ id, version: `${number}.0.0`, data: [dataset('role', records)] })
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply([roles('app', 1, SAME), roles('extra', 1, { Editor: {} })])
    const before = await dump(sql)
    await site.apply([
      roles('app', 2, { Admin: SAME.Admin }),
      roles('extra', 2, { Editor: {}, Viewer: { label: 'bad', token: 'bad' } }),
    ])
    for (const id of ['extra', 'app']) await rollBack(site, {}, id)
    expect(await dump(sql)).toEqual(before)
  })

  it('a link goes whose earlier target the customer had deleted, and so does the new target', async ({
    db,
    open,
    sql,
  }) => {
    const site = await siteOn(
      { db, open },
      `${SCHEMA}; alter table role add parent_id integer references role on delete set null`,
    )
    await site.apply(access(1, { ...SAME, Editor: { parent_id: 'Viewer' } }))
    await db.exec(`update role set parent_id = null; delete from role where name = 'Viewer'`)
    const before = await dump(sql)
    await site.apply(access(2, { ...SAME, Junk: {}, Editor: { parent_id: 'Junk' } }))
    await rollBack(site)
    expect(await dump(sql)).toEqual(before)
  })

  it('rows go that the earlier mode would not have inserted', async ({ db, open, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(access(1, SAME, { mode: 'update', grants: [] }))
    const before = await dump(sql)
    await site.apply(access(2, SAME, { mode: 'upsert', grants: [] }))
    await rollBack(site)
    expect(await dump(sql)).toEqual(before)
  })

  it('links go that came back with a row that replace put back', async ({ db, open, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(GOOD)
    await db.exec(`delete from may; delete from role where name = 'Admin'`)
    const before = await dump(sql)
    await site.apply(access(2, SAME, { mode: 'replace' }), { confirm: true })
    await rollBack(site)
    expect(await dump(sql)).toEqual(before)
  })

  it('a key that only a withdrawn release gave a record is free for a new one', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(GOOD)
    await site.apply(access(2, { Admin: SAME.Admin, Guest: { $was: 'Viewer', label: 'Viewer' } }))
    await rollBack(site)
    await site.apply(access(3, { ...SAME, Guest: { label: 'Guest' } }))
    expect((await column(ROLES)).slice(0, 3)).toEqual(['a Admin Admin', 'a Guest Guest', 'a Viewer Viewer'])
  })
})

describe('a tenant that signed up under the withdrawn release of declared objects', () => {
  const plans = (number, fields, record) =>
    pack({
      version: `${number}.0.0`,
      objects: [object('plan', { name: 'text', ...fields })],
      data: [dataset('plan', { Free: record })],
    })

  it('gets the earlier secret and the earlier default', async ({ site, sql }) => {
    const fields = (seats) => ({ token: 'secret', seats: { type: 'number', defaultValue: seats } })
    await site.addTenant('old')
    await site.apply(plans(1, fields(1), { token: 'one' }))
    await site.apply(plans(2, fields(2), { token: 'two' }))
    await site.addTenant('new')
    await rollBack(site)
    expect(await sql`select distinct token, seats from plan`).toEqual([{ token: 'one', seats: 1 }])
  })
})

it('a field that an extension renamed is renamed back, and a list of links converts back to one', async ({
  site,
  sql,
}) => {
  const base = pack({
    id: 'base',
    objects: [object('plan', { name: 'text' })],
    data: [dataset('plan', { Free: {}, Pro: {} })],
  })
  const extra = (number, fields, offers, next) =>
    pack({
      id: 'extra',
      version: `${number}.0.0`,
      objectExtensions: [{ extend: 'plan', fields }],
      objects: [object('offer', { name: 'text', next })],
      data: [dataset('offer', offers)],
    })
  await site.apply([base, extra(1, { note: { type: 'text' } }, { One: { next: 'Free' } }, lookup('plan'))])
  await sql`update plan set note = 'Ours'`
  const before = await sql`select next from offer`
  await site.apply(
    extra(
      2,
      { remark: { type: 'text', renamedFrom: 'note' } },
      { One: { next: ['Free', 'Pro'] } },
      lookup('plan', { multiple: true }),
    ),
    { confirm: true },
  )
  await rollBack(site, {}, 'extra')
  expect(await sql`select distinct note from plan`).toEqual([{ note: 'Ours' }])
  expect(await sql`select next from offer`).toEqual(before)
})

it.for([['first'], ['third', 'first']])(
  'a rollback writes nothing to a held-back cell whose old value was shipped again: %s',
  async (withdrawn, { db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    for (const [at, label] of ['first', 'second', ...withdrawn].entries())
      await site.apply(
        pack({ version: `${at + 1}.0.0`, data: [dataset('role', { Admin: { label } }, { mode: 'ignore' })] }),
      )
    await rollBack(site, { to: '2.0.0' })
    expect(await column(ROLES)).toEqual(['a Admin first', 'b Admin first'])
  },
)

it("a rollback gives no record the row of another package's withdrawn one", async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, SCHEMA)
  const release = (number, one, two) =>
    Object.entries({ one, two }).map(([id, records]) =>
      pack({ id, version: `${number}.0.0`, data: [dataset('role', records, { onRemove: 'delete' })] }),
    )
  const forB = { label: 'old', $when: "os.org.id == 'b'" }
  await site.apply(release(1, {}, { Admin: { label: 'old' } }))
  await site.apply(release(2, { Admin: forB }, {}))
  await site.apply(release(3, { Boss: { ...forB, $was: 'Admin' }, Admin: { label: 'bad' } }, {}))
  await rollBack(site, { to: '1.0.0' }, ['one', 'two'])
  expect(await column(ROLES)).toEqual(['a Admin old', 'b Admin old'])
})

it.for(['one package', 'two packages'])(
  'a row that replace put back goes again, with the links that followed it: %s',
  async (layout, { db, open, sql }) => {
    const site = await siteOn(
      { db, open },
      `${SCHEMA}; create table rule (id ${SERIAL}, organization_id text not null, name text not null,
        role_id integer references role on delete set null)`,
    )
    const roles = (mode) => dataset('role', { Admin: {}, Viewer: {} }, { mode })
    const rules = dataset('rule', { Escalate: { role_id: 'Admin' } })
    const apart = layout === 'two packages'
    const version = (version, mode) => pack({ version, data: apart ? [roles(mode)] : [roles(mode), rules] })
    await site.apply([version('1.0.0', 'merge'), ...(apart ? [pack({ id: 'rules', data: [rules] })] : [])])
    await db.exec("delete from role where name = 'Admin'")
    const rows = async () => [await sql`select * from role order by id`, await sql`select * from rule order by id`]
    const before = await rows()
    await site.apply(version('2.0.0', 'replace'), { confirm: true })
    expect(await sql`select * from rule where role_id is null`).toEqual([])
    expect((await rollBack(site)).totals.kept).toBe(0)
    expect(await rows()).toEqual(before)
    await site.reseed('app', { tenants: ['a'] })
    expect(await sql`select * from rule where role_id is null and organization_id = 'a'`).toEqual([])
  },
)

describe("another package's row that came only with the bad release goes with it, where", () => {
  const roles = (version, more) => pack({ version, data: [dataset('role', { Admin: {}, Viewer: {} }, more)] })
  const grants = pack({
    id: 'grants',
    data: [
      dataset('perm', [{ code: 'read' }], { externalId: 'code' }),
      dataset('may', [{ role_id: 'Admin', code: 'read' }], { externalId: ['role_id', 'code'], onRemove: 'keep' }),
    ],
  })
  it.for([
    ['replace put its role back', {}, { mode: 'replace' }],
    ['a condition was lifted', { when: "os.org.id == 'b'", onRemove: 'keep' }, {}],
  ])('%s', async ([, good, bad], { db, open, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply([roles('1.0.0', good), grants])
    await db.exec("delete from role where name = 'Admin' and organization_id = 'a'")
    const before = await dump(sql)
    await site.apply(roles('2.0.0', bad), { confirm: true })
    expect(await sql`select * from may`).toHaveLength(2)
    await rollBack(site)
    expect(await dump(sql)).toEqual(before)
  })
})

it.for([
  ["a record's row and a customer's", { Own: { $was: 'Viewer' } }, OWN, '', null],
  ['a row that the customer made twice', {}, OWN, OWN.replace(", 'Own')", ", 'Again')"), 'Again'],
])(
  'a rollback brings back one of two rows with the same key, and says so: %s',
  async ([, roles, first, second, label], { db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const version = (number, roles, more) => access(number, { Admin: {}, ...roles }, { grants: [], ...more })
    await site.apply(version(1, { Viewer: {} }))
    await db.exec(first)
    await site.apply(version(2, roles))
    for (const doing of ['', second]) {
      if (doing) await db.exec(doing)
      await site.apply(version(3, {}, { mode: 'replace' }), { confirm: true })
    }
    expect(codes((await rollBack(site)).warnings)).toContain('UNDO_SKIPPED')
    expect(await column`select label from role where name = 'Own' and organization_id = 'a'`).toEqual([label])
  },
)

describe('a rollback of two packages, and a row that has moved to one of them', () => {
  const roles = (id, number, records) => pack({ id, version: `${number}.0.0`, data: [dataset('role', records)] })

  it.for([
    ['no other package', []],
    ['a third package on the table', [roles('three', 1, { Guest: {} })]],
  ])('deletes it if it was new in the other, with %s', async ([, others], { db, open, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply([roles('one', 1, { Admin: {} }), roles('two', 1, { Viewer: {} }), ...others])
    const before = await dump(sql)
    await site.apply(roles('one', 2, { Admin: {}, Junk: {} }))
    await site.apply([roles('one', 3, { Admin: {} }), roles('two', 3, { Viewer: {}, Junk: {} })])
    await rollBack(site, { to: '1.0.0' }, ['one', 'two'])
    expect(await dump(sql)).toEqual(before)
  })

  it('keeps it if it was new in a package that is not rolled back', async ({ db, open, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply([roles('one', 1, { Admin: {} }), roles('two', 1, { Viewer: {} })])
    await site.apply(roles('one', 2, { Admin: { label: 'Bad' } }))
    await site.apply(roles('three', 1, { Guest: {}, Shared: {} }))
    await site.apply([roles('three', 2, { Guest: {} }), roles('two', 2, { Viewer: {}, Shared: {} })])
    await rollBack(site, { to: '1.0.0' }, ['one', 'two'])
    expect(await sql`select organization_id as tenant from role where name = 'Shared' order by 1`).toEqual([
      { tenant: 'a' },
      { tenant: 'b' },
    ])
  })
})

// Where SQLite reuses ids and no creation time tells rows apart, a row is known by the key that it was last given.
it('a moved record counts as back in its package once that one alone has rolled a tenant back', async ({
  db,
  open,
}) => {
  const site = await siteOn({ db, open }, SCHEMA.replace(' autoincrement', '').replace('created_at', 'seen_at'))
  const roles = (id, number, records) =>
    pack({ id, version: `${number}.0.0`, data: records ? [dataset('role', records)] : [] })
  await site.apply([roles('one', 1), roles('two', 1, { Admin: {} })])
  await site.apply([roles('one', 2, { Boss: { $was: 'Admin' } }), roles('two', 2)])
  await site.rollback(['one', 'two'], { tenants: ['b'], confirm: true })
  await site.reseed('two', { tenants: ['a'] })
  expect((await site.drift({ tenant: 'a' })).rows).toEqual([])
})

// There are more ways through these links than could ever be walked one by one.
onSqlite(
  'upgrades and rolls back beside a package whose new rows each need the two before',
  async ({ db, open, column }) => {
    const site = await open()
    await db.exec(`create table role (id text primary key, name text, label text);
    create table step (id text primary key, name text, one text not null references step, other text not null references step)`)
    const step = (_, at) => ({ name: `s${at}`, one: `s${Math.max(at - 1, 0)}`, other: `s${Math.max(at - 2, 0)}` })
    const both = (version, length) => [
      pack({ id: 'roles', version, data: [dataset('role', { Admin: { label: version } })] }),
      pack({ id: 'steps', version, data: [dataset('step', Array.from({ length }, step))] }),
    ]
    await site.apply(both('1.0.0', 1))
    expect((await site.apply(both('2.0.0', 80))).totals).toMatchObject({ inserted: 79, updated: 1 })
    await site.rollback(['roles', 'steps'], { confirm: true })
    expect(await column`select name from step union all select label from role`).toEqual(['s0', '1.0.0'])
  },
)
