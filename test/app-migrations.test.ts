import { dataset, seeds } from './support/packages.js'
import {
  codes,
  counts,
  describe,
  either,
  expect,
  it,
  onPostgres,
  planAndApply,
  SERIAL,
  siteOn,
} from './support/suite.js'

describe("the app's migration changes a primary key", () => {
  const SCHEMA = `
    create table role (id ${SERIAL}, organization_id text not null, name text not null, label text);
    create table may (role_id integer not null references role, name text not null, label text, primary key (role_id, name))`
  const version = (label) =>
    seeds(
      dataset('role', { Admin: { label }, Editor: { label }, Guest: { label } }),
      dataset('may', [{ role_id: 'Admin', name: 'read', label }], { externalId: ['role_id', 'name'] }),
    )
  /** Makes both tables again, as a migration on SQLite must. */
  const rebuilt = (role, may, id = 'id', roleId = 'role_id') => `
    create table role2 (${role}); create table may2 (${may});
    insert into role2 (id, organization_id, name, label) select ${id}, organization_id, name, label from role;
    insert into may2 (role_id, name, label) select ${roleId}, name, label from may;
    drop table may; drop table role; alter table role2 rename to role; alter table may2 rename to may`
  const REST = 'organization_id text not null, name text not null, label text'
  const asUuid = (name) => either({ sqlite: `'uuid-' || ${name}`, postgres: `md5(${name}::text)::uuid` })
  const UUID = either({ sqlite: 'text', postgres: 'uuid' })
  const may = (type = 'integer') => `role_id ${type} not null references role2 (id), name text not null, label text`
  const MIGRATIONS = {
    'id to (org, id)': rebuilt(
      `id integer not null unique, ${REST}, primary key (organization_id, id)`,
      `${may()}, primary key (role_id, name)`,
    ),
    'integer to uuid': rebuilt(
      `id ${UUID} primary key, ${REST}`,
      `${may(UUID)}, primary key (role_id, name)`,
      asUuid('id'),
      asUuid('role_id'),
    ),
    'a pair to a new id': rebuilt(`id ${SERIAL}, ${REST}`, `id ${SERIAL}, ${may()}`),
  }

  it.for(Object.keys(MIGRATIONS))(
    '%s: rows keep their edits and deletions, and get fixes',
    async (name, { db, open, column }) => {
      const site = await siteOn({ db, open }, SCHEMA)
      await site.apply(version('v1'))
      await db.exec(`update role set label = 'own' where organization_id = 'a' and name = 'Admin';
      delete from role where organization_id = 'a' and name = 'Guest'; ${MIGRATIONS[name]}`)
      expect((await site.drift()).rows.map(({ tenant, key }) => `${tenant} ${key}`)).toEqual(['a Admin', 'a Guest'])
      for (const label of ['v2', 'v3']) {
        expect(counts(await planAndApply(site, version(label)))).toMatchObject({ updated: 6, conflicts: 1, skipped: 1 })
        expect(await column`select label from role order by organization_id, name`).toEqual([
          'own',
          label,
          label,
          label,
          label,
        ])
        expect(await column`select label from may`).toEqual([label, label])
      }
    },
  )

  it.for([
    ['id to (org, id)', [], 'v2'],
    ['integer to uuid', ['ROW_UNCERTAIN'], 'v1'],
  ])(
    '%s: a row that the customer renamed is found by what is left of its id, or reported',
    async ([name, warnings, label], { db, open, column }) => {
      const site = await siteOn({ db, open }, SCHEMA)
      await site.apply(version('v1'))
      await db.exec(
        `update role set name = 'Writer' where organization_id = 'a' and name = 'Editor'; ${MIGRATIONS[name]}`,
      )
      expect(codes((await planAndApply(site, version('v2'))).warnings)).toEqual(warnings)
      expect(await column`select label from role where organization_id = 'a' and name in ('Writer', 'Editor')`).toEqual(
        [label],
      )
    },
  )

  it('rows that were noted at the first boot afterwards can be renamed later', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.boot(version('v1'))
    await db.exec(MIGRATIONS['integer to uuid'])
    await site.boot(version('v1'))
    await db.exec(`update role set name = 'Writer' where name = 'Editor'`)
    await site.boot(version('v2'))
    expect(await column`select label from role where name = 'Writer'`).toEqual(['v2', 'v2'])
  })
})

describe('what the database holds equal is no edit', () => {
  const table = (type) => `create table item (id ${SERIAL}, organization_id text, name text, value ${type})`
  const item = (value) => seeds(dataset('item', { one: { value } }))
  const arrives = async (site, value) => {
    expect((await site.drift()).rows).toEqual([])
    expect(counts(await planAndApply(site, item(value)))).toEqual({ updated: 2 })
  }

  onPostgres.for([
    ['text', 'jsonb', '{"b": 1,  "a": [2]}', { a: 3 }],
    ['json', 'jsonb', { b: 1, a: 2 }, { a: 3 }],
    ['real', 'double precision', 0.1, 0.2],
    ['double precision', 'real', 0.123456789012, 0.2],
    ['numeric', 'numeric(6, 2)', '1.005', 2],
    ['integer', 'numeric(6, 2)', 1, 2],
    ['text', 'interval', '90 minutes', '2 hours'],
    ['text', 'inet', '10.0.0.1/32', '10.0.0.2'],
    ['text', 'uuid', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 'b0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'],
    ['timestamp', 'timestamptz', '2026-03-31 14:30', '2027-01-01'],
  ])('after a migration from %s to %s', async ([from, to, first, second], { db, open }) => {
    const site = await siteOn({ db, open }, table(from))
    await site.apply(item(first))
    await db.exec(`set timezone = 'UTC'; alter table item alter value type ${to} using value::${to}`)
    await arrives(site, second)
  })

  onPostgres.for([
    ['IntervalStyle=iso_8601', 'interval', '90 minutes', '2 hours'],
    ['IntervalStyle=sql_standard', 'interval[]', ['1 day 2 hours'], ['3 days']],
    ['DateStyle=German', 'daterange', '[2026-01-02,2026-03-04)', '[2026-01-02,2026-03-05)'],
    ['TimeZone=Asia/Tokyo', 'tstzrange', '[2026-01-02 00:00Z,2026-03-04 00:00Z)', '[2026-01-02 00:00Z,)'],
    ['extra_float_digits=-3', 'double precision', 0.1234567890123456, 1],
    ['extra_float_digits=-3', 'point', '(0.1234567890123456,1)', '(1,1)'],
    ['bytea_output=escape', 'bytea', '\\x00ff41', '\\x01'],
  ])('in a session with %s, for %s', async ([setting, type, first, second], { db, open }) => {
    await (await siteOn({ db, open }, table(type))).apply(item(first))
    await arrives(await open({ database: `${db.url}?options=${encodeURIComponent(`-c ${setting}`)}` }), second)
  })

  onPostgres('for adopt, where a script spelled it in its own way', async ({ db, open }) => {
    const site = await siteOn(
      { db, open },
      `${table('interval')}; insert into item (organization_id, name, value) values ('a', 'one', '1.5 hours'), ('b', 'one', '90 minutes')`,
    )
    expect((await site.adopt([item('90 minutes')])).datasets[0].adopted).toEqual({ unedited: 2, edited: 0, missing: 0 })
    await arrives(site, '2 hours')
  })

  onPostgres('while a real difference still is one', async ({ db, open }) => {
    const site = await siteOn({ db, open }, table('interval'))
    await site.apply(item('90 minutes'))
    await db.exec(`update item set value = '91 minutes' where organization_id = 'a'`)
    expect(counts(await site.apply(item('2 hours')))).toMatchObject({ updated: 1, conflicts: 1 })
  })
})

it('a link row that got an id is found although its permission is renamed in the same run', async ({
  db,
  open,
  column,
}) => {
  const links =
    'role_id integer not null references role, code text not null references perm on update cascade, label text'
  const site = await siteOn(
    { db, open },
    `create table perm (code text primary key); create table role (id ${SERIAL}, organization_id text not null, name text);
    create table may (${links}, primary key (role_id, code))`,
  )
  const version = (perm) =>
    seeds(
      dataset('perm', [perm], { externalId: 'code' }),
      dataset('role', { Admin: {} }),
      dataset('may', [{ role_id: 'Admin', code: perm.code, label: perm.code }], { externalId: ['role_id', 'code'] }),
    )
  await site.apply(version({ code: 'old' }))
  await db.exec(`create table may2 (id ${SERIAL}, ${links}); insert into may2 (role_id, code, label) select * from may;
    drop table may; alter table may2 rename to may`)
  await planAndApply(site, version({ code: 'new', $was: 'old' }))
  expect(await column`select label from may`).toEqual(['new', 'new'])
})
