import { dataset, seeds } from './support/packages.js'
import {
  beyondMysql,
  codes,
  counts,
  describe,
  either,
  expect,
  failure,
  isPostgres,
  isSqlite,
  it,
  onPostgres,
  onSqlite,
  SERIAL,
} from './support/suite.js'

describe('ids', () => {
  const version = (statuses, tickets = {}) =>
    seeds(dataset('status', statuses, { externalId: 'id' }), dataset('ticket', tickets))
  const SCHEMA = `create table status (id ${SERIAL}, name text); create table ticket (id ${SERIAL}, name text, status_id integer references status (id))`

  it("leave the customer's row that took a shipped id, and references follow the free one", async ({
    site,
    db,
    sql,
  }) => {
    await db.exec(SCHEMA)
    const three = [1, 2, 3].map((id) => ({ id, name: `s${id}` }))
    await site.apply(version(three))
    await sql`insert into status (name) values ('mine')`
    await site.apply(version([...three, { id: 4, name: 's4' }], { T: { status_id: 4 } }))
    await site.apply(version([...three, { id: 4, name: 'fixed' }], { T: { status_id: 4 } }))
    expect(await sql`select id, name from status where id > 3 order by id`).toEqual([
      { id: 4, name: 'mine' },
      { id: 5, name: 'fixed' },
    ])
    expect(await sql`select status_id from ticket`).toEqual([{ status_id: 5 }])
  })

  const COUNTERS = either({
    sqlite: [['id integer primary key autoincrement', "insert into sqlite_sequence values ('status', 900)"]],
    mysql: [['id integer primary key autoincrement', 'alter table status auto_increment = 901']],
    postgres: [
      ['id serial primary key', "select setval('status_id_seq', 900)"],
      ['id bigint generated always as identity primary key', "select setval('status_id_seq', 900)"],
      ["id integer primary key default nextval('free')", "select setval('free', 900)"],
    ],
  })

  it.for(
    COUNTERS.flatMap(([id, jump]) => [
      [id, 50, '', 51],
      [id, 50, jump, 901],
      [id, 5_000_000, '', 5_000_001],
    ]),
  )('move %s past %i, and never back (%s)', async ([id, highest, jump, next], { site, db, column }) => {
    await db.exec(`${isPostgres ? 'create sequence free;' : ''} create table status (${id}, name text); ${jump}`)
    await site.apply(
      seeds(
        dataset(
          'status',
          Array.from({ length: 50 }, (_, at) => ({ id: highest - at, name: `s${at}` })),
        ),
      ),
    )
    await db.exec("insert into status (name) values ('mine')")
    expect(await column`select id from status where name = 'mine'`).toEqual([next])
  })

  it.for([
    [undefined, /^[\da-f]{8}-[\da-f-]{27}$/],
    ['cuid2', /^[a-z][a-z\d]{23}$/],
    ['ulid', /^[\dA-Z]{26}$/],
    [() => `role_${Math.random()}`, /^role_0\./],
  ])('are made here where the database has no default: %s', async ([id, pattern], { open, db, column }) => {
    await db.exec('create table role (id text primary key, name text)')
    await (await open({ tables: { Role: { id } } })).apply(seeds(dataset('role', { a: {}, b: {} })))
    expect(await column`select id from role`).toEqual([expect.stringMatching(pattern), expect.stringMatching(pattern)])
  })

  it("come from the database's default where it has one", async ({ site, db, column }) => {
    await db.exec(
      `create table role (id text primary key default (${either({ sqlite: "'r' || hex(randomblob(8))", postgres: "'r' || gen_random_uuid()", mysql: "concat('r', uuid())" })}), name text, parent text references role (id))`,
    )
    await site.apply(seeds(dataset('role', { a: { parent: 'b' }, b: {} })))
    expect(await column`select p.id from role r join role p on p.id = r.parent`).toEqual([
      expect.stringMatching(/^r.{16}/),
    ])
  })
})

describe('a table that reuses ids', () => {
  const version = (color, more = {}) =>
    seeds(dataset('status', { A: { color }, B: { color }, ...more }, { onRemove: 'delete' }))
  const create = (db, more = '') =>
    db.exec(`create table status (id integer primary key, name text, color text, owner_id text${more})`)

  onSqlite.for(['', ', created_at datetime default current_timestamp', ', created_at integer default (unixepoch())'])(
    "never passes the customer's row for the seeded one (%s)",
    async (more, { site, db, sql }) => {
      await create(db, more)
      await site.apply(version('red'))
      await db.exec("delete from status where name = 'B'; insert into status (name, color) values ('Mine', 'red')")
      expect(codes((await site.apply(version('blue', { C: {} }))).warnings)).toEqual(['ROW_UNCERTAIN'])
      await site.apply(version('green', { C: {} }))
      await site.claim('admin')
      await site.purge('app', { confirm: true })
      expect(await sql`select id, name, color, owner_id from status`).toEqual([
        { id: 2, name: 'Mine', color: 'red', owner_id: null },
      ])
    },
  )

  onSqlite.for([
    ['A', ''],
    ['B', ', created_at datetime'],
  ])(
    'follows a renamed %s where a higher id or its creation time vouches for it',
    async ([name, more], { site, db, sql, column }) => {
      await create(db, more)
      await site.apply(version('red'))
      await sql`update status set name = 'Renamed' where name = ${name}`
      await site.apply(version('blue'))
      expect(await column`select color from status`).toEqual(['blue', 'blue'])
    },
  )

  onSqlite("does not hand a deleted row's entry to the new record that takes its id", async ({ site, db, sql }) => {
    await create(db)
    await site.apply(version('red'))
    await sql`delete from status where name = 'B'`
    await site.apply(version('red', { C: { color: 'red' } }))
    await site.apply(version('blue', { C: { color: 'red' } }))
    expect(await sql`select name, color from status`).toEqual([
      { name: 'A', color: 'blue' },
      { name: 'C', color: 'red' },
    ])
  })
})

describe('keys', () => {
  it('follow the column in ignoring case', async ({ site, db, sql }) => {
    await db.exec(
      `${either({ sqlite: 'create table currency (code text collate nocase unique', postgres: 'create extension citext; create table currency (code citext unique', mysql: 'create table currency (code text collate utf8mb4_general_ci unique' })}, id ${SERIAL}); insert into currency (code) values ('eur')`,
    )
    const version = (...list) =>
      seeds(
        dataset(
          'currency',
          list.map((code) => ({ code })),
          { externalId: 'code' },
        ),
      )
    expect(codes((await failure(site.apply(version('usd', 'USD')))).problems)).toEqual(['DUPLICATE_KEY'])
    await site.apply(version('EUR'))
    expect(await sql`select code from currency`).toEqual([{ code: 'eur' }])
  })

  it.for(['unique (country, region)', 'check (rate >= 0)'])(
    'serve as the id where the table has only %s',
    async (constraint, { site, db, sql }) => {
      await db.exec(`create table tax (country text not null, region text, rate integer, ${constraint})`)
      const version = (...records) =>
        seeds(dataset('tax', records, { externalId: ['country', 'region'], onRemove: 'delete' }))
      await site.apply(
        version(
          { country: 'US', region: null, rate: 1 },
          { country: 'US', region: '', rate: 1 },
          { country: 'CA', region: null },
        ),
      )
      await site.apply(version({ country: 'US', region: null, rate: 2 }, { country: 'US', region: '', rate: 1 }))
      expect(await sql`select region, rate from tax order by rate`).toEqual([
        { region: '', rate: 1 },
        { region: null, rate: 2 },
      ])
    },
  )

  it('that are the primary key are renamed by $was, and references follow by their ON UPDATE rule', async ({
    site,
    db,
    sql,
  }) => {
    await db.exec(`create table tax (code text primary key, label text, rate integer);
      create table invoice (tax text references tax on update cascade);
      create table rule (tax text not null references tax on update cascade, kind text not null, note text, primary key (tax, kind))`)
    const version = (code, was, note) =>
      seeds(
        dataset('tax', [{ code, $was: was, label: 'VAT', rate: note.length }], { externalId: 'code' }),
        dataset('rule', [{ tax: code, kind: 'k', note }], { externalId: ['tax', 'kind'] }),
      )
    await site.apply(version('vat_std', undefined, 'a'))
    await db.exec("update tax set label = 'mine'; insert into invoice values ('vat_std')")
    await site.apply(version('vat_standard', 'vat_std', 'bb'))
    expect(await sql`select note from rule`).toEqual([{ note: 'bb' }])
    await site.apply(version('vat_standard', undefined, 'ccc'))
    expect(
      await sql`select code, label, rate, note from tax join invoice i on i.tax = code join rule r on r.tax = code`,
    ).toEqual([{ code: 'vat_standard', label: 'mine', rate: 3, note: 'ccc' }])
  })

  it("leave a tenant's own row to them, and skip a record whose key a renamed row holds", async ({ site, db, sql }) => {
    await db.exec(
      `create table status (id ${SERIAL}, organization_id text not null, name text, color text, owner_id text, unique (organization_id, name))`,
    )
    for (const tenant of ['made', 'renamed']) await site.addTenant(tenant)
    await site.apply(seeds(dataset('status', { Todo: {} })))
    await db.exec(
      "insert into status (organization_id, name, color) values ('made', 'Triage', 'mine'); update status set name = 'Triage' where organization_id = 'renamed'",
    )
    const report = await site.apply(seeds(dataset('status', { Todo: {}, Triage: { color: 'red' } })))
    expect([report.ok, codes(report.warnings)]).toEqual([true, ['KEY_TAKEN']])
    await site.claim('admin')
    await site.purge('app', { confirm: true })
    expect(await sql`select organization_id, color, owner_id from status`).toEqual([
      { organization_id: 'made', color: 'mine', owner_id: null },
    ])
  })
})

describe('foreign keys', () => {
  beyondMysql.for(['', 'deferrable initially deferred'])(
    'load in any order, NOT NULL cycles too (%s), and go again',
    async (deferral, { site, db, sql }) => {
      await db.exec(`create table team (id ${SERIAL}, name text, parent integer references team, lead integer not null ${isPostgres ? '' : `references person ${deferral}`});
      create table person (id ${SERIAL}, name text, team integer not null references team ${deferral});
      ${isPostgres ? `alter table team add foreign key (lead) references person ${deferral}` : ''}`)
      await site.apply(
        seeds(
          dataset('team', { Child: { parent: 'Root', lead: 'Lead' }, Root: { lead: 'Lead' } }),
          dataset('person', { Lead: { team: 'Child' } }),
        ),
      )
      expect(
        await sql`select r.name from person p join team t on t.id = p.team and t.lead = p.id join team r on r.id = t.parent`,
      ).toEqual([{ name: 'Root' }])
      expect(counts(await site.purge('app'))).toEqual({ removed: 3 })
    },
  )

  it('may be composite, or lead to a column that is no primary key', async ({ site, db, sql }) => {
    await db.exec(`create table country (id ${SERIAL}, name text, code text not null unique);
      create table region (country text references country (code) on update cascade, code text, name text, primary key (country, code));
      create table city (id ${SERIAL}, name text, country varchar(9) not null, region varchar(9) not null, foreign key (country, region) references region (country, code))`)
    const version = (...cities) =>
      seeds(
        dataset('city', cities),
        dataset(
          'region',
          [
            { country: 'Canada', code: 'ON' },
            { country: 'Canada', code: 'QC' },
          ],
          { externalId: ['country', 'code'] },
        ),
        dataset('country', { Canada: { code: 'CA' } }),
      )
    const toronto = { name: 'Toronto', country: 'Canada', region: 'ON' }
    await site.apply(version(toronto))
    await sql`delete from region where code = 'QC'`
    expect(
      counts(await site.apply(version(toronto, { name: 'Laval', country: 'Canada', region: 'QC' }))),
    ).toMatchObject({ skipped: 1 })
    expect(await sql`select name, country, region from city`).toEqual([
      { name: 'Toronto', country: 'CA', region: 'ON' },
    ])
  })

  it.for(['restrict', 'cascade', 'set null'])(
    'keep a dropped row that orders use, under ON DELETE %s',
    async (rule, { site, db, sql, column }) => {
      await db.exec(
        `create table status (id ${SERIAL}, name text, color text); create table "order" (status integer references status on delete ${rule})`,
      )
      await site.apply(seeds(dataset('status', { Used: {}, Unused: {}, Stays: { color: 'red' } })))
      await sql`insert into "order" values (1)`
      const report = await site.apply(seeds(dataset('status', { Stays: { color: 'blue' } }, { onRemove: 'delete' })))
      expect(report.warnings).toMatchObject([
        { code: 'ROW_SPARED', key: 'Used', message: expect.stringContaining('order') },
      ])
      expect(await sql`select name, color from status order by id`).toEqual([
        { name: 'Used', color: null },
        { name: 'Stays', color: 'blue' },
      ])
      expect(await column`select status from "order"`).toEqual([1])
    },
  )

  it('that SET NULL make no edit, and the link comes back with its target', async ({ site, db, sql }) => {
    await db.exec(
      `create table status (id ${SERIAL}, name text); create table ticket (id ${SERIAL}, name text, note text, status integer references status on delete set null)`,
    )
    const version = (note) =>
      seeds(dataset('status', { Open: {} }), dataset('ticket', { T: { status: 'Open', note } }, { mode: 'upsert' }))
    await site.apply(version('a'))
    await sql`delete from status`
    expect(counts(await site.apply(version('b')))).toEqual({ updated: 1, unchanged: 1 })
    await site.reseed('app', { object: 'status' })
    expect(await sql`select status from ticket`).toEqual([{ status: 1 }])
  })
})

describe('unique values that change hands', () => {
  const version = (positions, more) =>
    seeds(
      dataset(
        'stage',
        Object.fromEntries(Object.entries(positions).map(([name, position]) => [name, { position }])),
        more,
      ),
    )
  const create = (db, type) =>
    db.exec(
      `create table stage (id ${SERIAL}, name text, position ${type}); create table deal (id ${SERIAL}, name text, stage integer references stage)`,
    )

  it.for([
    ['a swap', 'integer not null unique', { a: 2, b: 1, c: 3 }],
    ['a rotation', 'integer not null unique check (position between 1 and 4)', { a: 2, b: 3, c: 1 }],
    [
      'a shift with no room to spare',
      'integer not null unique check (position between 1 and 4)',
      { a: 2, b: 3, c: 4, d: 1 },
    ],
    ['a swap of text', 'varchar(1) not null unique', { a: '2', b: '1', c: '3' }],
  ])('apply in %s, with the same ids and no placeholder left', async ([, type, positions], { site, db, sql }) => {
    await create(db, type)
    await site.apply(version({ a: 1, b: 2, c: 3 }))
    await site.apply(version(positions))
    expect(await sql`select id, name, position from stage order by id`).toEqual(
      Object.entries(positions).map(([name, position], at) => ({ id: at + 1, name, position })),
    )
  })

  it('pass from a dropped row to the new one that its children move to', async ({ site, db, sql }) => {
    await create(db, 'integer not null unique')
    const withDeal = (stage) =>
      seeds(...version({ [stage]: 1 }, { onRemove: 'delete' }).data, dataset('deal', { D: { stage } }))
    await site.apply(withDeal('old'))
    await site.apply(withDeal('new'))
    expect(await sql`select s.name, position from stage s left join deal d on d.stage = s.id`).toEqual([
      { name: 'new', position: 1 },
    ])
  })

  it('fail clearly where the table leaves no room at all', async ({ site, db, column }) => {
    await create(db, 'integer not null unique check (position between 1 and 2)')
    await site.apply(version({ a: 1, b: 2 }))
    expect((await failure(site.apply(version({ a: 2, b: 1 })))).message).toContain('leave one value free')
    expect(await column`select position from stage order by id`).toEqual([1, 2])
  })

  onPostgres('need no room under a deferrable constraint', async ({ site, db, column }) => {
    await create(db, 'integer not null unique deferrable check (position between 1 and 2)')
    await site.apply(version({ a: 1, b: 2 }))
    await site.apply(version({ a: 2, b: 1 }))
    expect(await column`select position from stage order by id`).toEqual([2, 1])
  })
})

it('a part of a primary key that has a plain default gets it', async ({ db, site, sql }) => {
  await db.exec(
    `create table rate (code varchar(9), region varchar(40) default 'eu', revision integer default 1, primary key (code, region, revision))`,
  )
  await site.apply(seeds(dataset('rate', [{ code: 'a' }, { code: 'b' }], { externalId: 'code' })))
  expect(await sql`select region, revision from rate`).toEqual(Array(2).fill({ region: 'eu', revision: 1 }))
  expect((await site.drift()).rows).toEqual([])
})

it('an id of 32 characters is a UUID without its dashes', async ({ db, site, column }) => {
  await db.exec('create table role (id char(32) primary key, name text)')
  await site.apply(seeds(dataset('role', { a: {} })))
  expect(await column`select id from role`).toEqual([
    expect.stringMatching(isSqlite ? /^[\da-f-]{32,36}$/ : /^[\da-f]{32}$/),
  ])
})
