import { loadPackage } from 'seedkeep'
import { dataset, seeds } from './support/packages.js'
import {
  CLI,
  codes,
  counts,
  describe,
  either,
  expect,
  failure,
  it,
  node,
  once,
  onPostgres,
  onSqlite,
  SERIAL,
  trigger,
} from './support/suite.js'

const fromCsv = (file, object, csv, more) => {
  file('seeds/rows.csv', csv)
  return file('seeds/index.json', seeds({ object, mode: 'upsert', file: 'rows.csv', ...more }))
}

describe('CSV files', () => {
  it("are typed by the column, whatever the values look like, and tell null from ''", async ({
    site,
    db,
    file,
    sql,
  }) => {
    await db.exec(`create table zip (id ${SERIAL}, code text, note text, size integer, active boolean)`)
    await site.apply(
      fromCsv(
        file,
        'zip',
        '\ufeffcode,note,size,active\r\n\r\n00501,"",007,t\r\n000,,,f\r\n0,"a ""b"",\r\nc",1,TRUE\r\n',
        { externalId: 'code' },
      ),
    )
    expect(await sql`select code, note, size, active from zip order by id`).toEqual([
      { code: '00501', note: '', size: 7, active: 1 },
      { code: '000', note: null, size: null, active: 0 },
      { code: '0', note: 'a "b",\r\nc', size: 1, active: 1 },
    ])
  })

  it('give the file and line of a bad value, also after loadPackage', async ({ site, db, file }) => {
    await db.exec(`create table zip (id ${SERIAL}, name text, size integer)`)
    const error = await failure(
      site.apply(await loadPackage(fromCsv(file, 'zip', 'name,size\n"two\nlines",1\n\nb,1.5\n'))),
    )
    expect(error.message).toMatch(/rows\.csv:5 {2}zip\.size: "1\.5" is not a whole number/)
  })

  once.for([
    ['name,size\na,1,2\n', /rows\.csv:2 {2}the line has 3 fields, and the header has 2/],
    ['name,size\na,1\n"b,2\n', /rows\.csv:3 {2}a quote is never closed/],
    ['name,name\n', /two columns are called "name"/],
    ['', /it is empty/],
  ])('refuse %j', async ([csv, message], { file }) => {
    expect((await failure(loadPackage(fromCsv(file, 'zip', csv)))).message).toMatch(message)
  })

  onPostgres("read PostgreSQL's own spellings", async ({ site, db, file, sql }) => {
    await db.exec(
      `create table t (id ${SERIAL}, name text, tags text[], grid integer[], at timestamptz, data jsonb, raw bytea)`,
    )
    await site.apply(
      fromCsv(
        file,
        't',
        'name,tags,grid,at,data,raw\na,"{x,""y, z"",NULL,""NULL"",""q\\""""}","{{1,2},{3,4}}",2022-02-15 10:02:19.123456+05:30,"{""a"": [1]}",\\x00ff\n',
      ),
    )
    expect(await sql`select tags, grid, (at at time zone 'utc')::text as at, data, raw from t`).toEqual([
      {
        tags: ['x', 'y, z', null, 'NULL', 'q"'],
        grid: [
          [1, 2],
          [3, 4],
        ],
        at: '2022-02-15 04:32:19.123456',
        data: '{"a":[1]}',
        raw: Buffer.from([0, 255]),
      },
    ])
    expect((await site.apply()).changed).toBe(false)
  })
})

describe('numbers', () => {
  const SCHEMA = `create table amount (name text primary key, big bigint, exact ${either({ sqlite: 'text', postgres: 'numeric(19, 2)' })}, small numeric(4, 2))`

  it.for(['json', 'csv'])(
    'are exact in %s, down to a change in the last digit',
    async (format, { site, db, file, sql }) => {
      await db.exec(SCHEMA)
      for (const [big, exact] of [
        ['9007199254740993', '12345678901234567.89'],
        ['9007199254740992', '12345678901234567.88'],
      ]) {
        const json = JSON.stringify(seeds(dataset('amount', { a: { big: 'BIG', exact: 'EXACT' } })))
          .replace('"BIG"', big)
          .replace('"EXACT"', exact)
        await site.apply(
          format === 'json' ? file('seeds.json', json) : fromCsv(file, 'amount', `name,big,exact\na,${big},${exact}`),
        )
        expect(await sql`select cast(big as text) as big, cast(exact as text) as exact from amount`).toEqual([
          { big, exact },
        ])
      }
    },
  )

  it.for([{ big: '9223372036854775808' }, { small: '12345678901234567.89' }])(
    'are refused where the column cannot hold them: %j',
    async (record, { site, db }) => {
      await db.exec(SCHEMA)
      expect(codes((await failure(site.apply(seeds(dataset('amount', { a: record }))))).problems)).toEqual([
        'INVALID_VALUE',
      ])
    },
  )

  it('that the column rounds make no false edit', async ({ site, db, column }) => {
    await db.exec(SCHEMA)
    await site.apply(seeds(dataset('amount', { a: { small: 1.005 } })))
    expect(counts(await site.apply(seeds(dataset('amount', { a: { small: 2 } }))))).toEqual({ updated: 1 })
    expect(await column`select small from amount`).toEqual([2])
  })
})

describe('types', () => {
  it('give an empty plan in another time zone, to the microsecond', async ({ db, file, sql }) => {
    await db.exec(
      'create table moment (name text primary key, day date, clock time, local timestamp, instant timestamptz)',
    )
    const record = {
      day: '2026-04-05',
      clock: '02:30:00.000001',
      local: '2026-09-27 02:30:00.123456',
      instant: '2026-04-05T02:30:00.654321+13:00',
    }
    const path = file('seeds.json', seeds(dataset('moment', { a: record }, { mode: 'upsert' })))
    const run = (TZ, options, ...args) =>
      node([CLI, ...args, path, '--db', db.url], { env: { TZ, PGOPTIONS: `-c TimeZone=${TZ} ${options}` } })
    expect((await run('UTC', '', 'apply')).status).toBe(0)
    expect((await run('Pacific/Auckland', '-c DateStyle=German', 'plan', '--check')).status).toBe(0)
    expect(await sql`select cast(local as text) as local from moment`).toEqual([{ local: record.local }])
  })

  onPostgres(
    'load enum arrays, domains, JSON and bytes, and see no change in reordered keys',
    async ({ site, db, sql }) => {
      await db.exec(`create type mood as enum ('sad', 'so-so'); create domain year as integer check (value > 1900); create domain feeling as mood;
      create table t (name feeling primary key, moods mood[], none text[], list jsonb, object json, raw bytea, born year, padded char(5), span interval, ip inet, ratio real)`)
      const record = {
        moods: ['so-so'],
        none: [],
        list: [1, 'a'],
        raw: Buffer.from([1, 2]),
        born: 1999,
        padded: 'ab ',
        span: '90 minutes',
        ip: '10.0.0.1',
        ratio: 0.1234567891,
      }
      const version = (object) => seeds(dataset('t', { sad: { ...record, object } }, { mode: 'upsert' }))
      await site.apply(version({ b: 1, a: 2 }))
      expect(counts(await site.apply(version({ a: 2, b: 1 })))).toEqual({ unchanged: 1 })
      expect(await sql`select moods::text, none, list, raw, born from t`).toEqual([
        { moods: '{so-so}', none: [], list: '[1,"a"]', raw: record.raw, born: 1999 },
      ])
      const error = await failure(site.apply(seeds(dataset('t', { sad: { moods: ['soso'], padded: 'too long' } }))))
      expect(error.problems).toMatchObject([{ field: 'moods', hint: 'Did you mean "so-so"?' }, { field: 'padded' }])
    },
  )

  onSqlite('follow the ways in which apps keep what SQLite has no type for', async ({ open, db, sql }) => {
    await db.exec(
      'create table t (name text primary key, flag integer, at integer, data text, doc json, raw blob); create table prisma (name text primary key, at datetime, created_at integer)',
    )
    const site = await open({ tables: { prisma: { timestamps: 'milliseconds' } } })
    const at = '2026-01-01T00:00:00Z'
    const version = (doc) =>
      seeds(
        dataset('t', { a: { flag: true, at, data: ['x'], doc, raw: '\\x01ff' } }, { mode: 'upsert' }),
        dataset('prisma', { a: { at } }, { mode: 'upsert' }),
      )
    await site.apply(version({ b: 1, a: [] }))
    expect(await sql`select * from t`).toEqual([
      { name: 'a', flag: 1, at: 1767225600, data: '["x"]', doc: '{"a":[],"b":1}', raw: Buffer.from([1, 255]) },
    ])
    expect(await sql`select at, created_at > 1e12 as in_ms from prisma`).toEqual([{ at: 1767225600000, in_ms: 1 }])
    expect(counts(await site.apply(version({ a: [], b: 1 })))).toEqual({ unchanged: 2 })
  })
})

describe('what the database does by itself', () => {
  it.for(['merge', 'upsert'])(
    "makes no false edit under %s when it is a trigger's",
    async (mode, { site, db, column }) => {
      const shout = {
        sqlite: 'update status set label = upper(label), last_update = random() where id = new.id',
        postgres: 'new.label = upper(new.label); new.last_update = random()',
        mysql: 'set new.label = upper(new.label), new.last_update = rand()',
      }
      await db.exec(
        `create table status (id ${SERIAL}, name text, label text, last_update text); ${trigger('a', 'insert', 'status', shout)} ${trigger('b', 'update', 'status', shout)}`,
      )
      const version = (label) => seeds(dataset('status', { s: { label, last_update: 'never' } }, { mode }))
      await site.apply(version('draft'))
      expect(counts(await site.apply(version('pending')))).toEqual({ updated: 1 })
      expect(await column`select label from status`).toEqual(['PENDING'])
      expect((await site.apply()).changed).toBe(false)
      expect(counts(await site.apply(seeds(dataset('status', {}, { onRemove: 'delete' }))))).toEqual({ removed: 1 })
    },
  )

  it('is left to it, and the rest is filled in and quoted', async ({ site, db, sql }) => {
    await db.exec(`create table "UserRole" (id text primary key, "group" text, "default" integer, "displayName" text, kind text not null default 'plain',
      twice integer generated always as ("default" * 2) stored, "createdAt" timestamp not null, "updatedAt" timestamp not null)`)
    const version = (record) =>
      seeds(dataset('user_role', [{ group: 'g', display_name: 'G', ...record }], { externalId: 'group' }))
    expect((await failure(site.apply(version({ twice: 2 })))).message).toContain('the database generates this column')
    await site.apply(version({ default: 1 }))
    await sql`update "UserRole" set "updatedAt" = '2001-01-01 00:00:00'`
    await site.apply(version({ default: 2, kind: 'special' }))
    expect(await sql`select twice, kind, "displayName" from "UserRole" where "updatedAt" >= "createdAt"`).toEqual([
      { twice: 4, kind: 'special', displayName: 'G' },
    ])
  })

  it('is reported, when it rejects a row, with the tenant, the place and the reason', async ({
    open,
    db,
    file,
    column,
  }) => {
    const refuse = {
      sqlite: "select raise(abort, 'no loud roles for b') where new.name = 'LOUD' and new.organization_id = 'b'",
      postgres:
        "if new.name = 'LOUD' and new.organization_id = 'b' then raise 'no loud roles for b: %', new.pin; end if",
      mysql:
        "if new.name = 'LOUD' and new.organization_id = 'b' then signal sqlstate '45000' set message_text = 'no loud roles for b: hush'; end if",
    }
    await db.exec(
      `create table role (id ${SERIAL}, organization_id text, name text, pin text, rank integer constraint positive check (rank > 0)); ${trigger('quiet', 'insert', 'role', refuse)}`,
    )
    const site = await open({ tables: { role: { secret: ['pin'] } } })
    for (const tenant of ['a', 'b', 'c']) await site.addTenant(tenant)
    const report = await site.apply(fromCsv(file, 'role', 'name,pin,rank\nx,,1\ny,,1\nLOUD,hush,1\nz,,1\n'))
    expect(report.failures).toMatchObject([
      {
        tenant: 'b',
        error: { code: 'ROW_REJECTED', line: 4, key: 'LOUD', message: expect.stringContaining('no loud roles for b') },
      },
    ])
    expect(JSON.stringify(report)).not.toContain('hush')
    expect(await column`select count(*) from role group by organization_id`).toEqual([4, 4])
    const { failures } = await site.apply(fromCsv(file, 'role', 'name,rank\nx,2\ny,0\nz,2\n'), { tenants: ['a'] })
    expect(failures).toMatchObject([{ tenant: 'a', error: { line: 3, message: expect.stringContaining('positive') } }])
  })
})

describe('names', () => {
  it('must be exact where two differ only in style', async ({ site, db, sql }) => {
    await db.exec(
      'create table t (name text primary key, first_name text, "firstName" text); create table a_b (name text primary key); create table "aB" (name text primary key)',
    )
    expect(
      (await failure(site.apply(seeds(dataset('t', { a: { FirstName: 'x' } }), dataset('AB', {}))))).problems.map(
        ({ message }) => message,
      ),
    ).toEqual([expect.stringContaining('could mean'), expect.stringContaining('could mean')])
    await site.apply(seeds(dataset('t', { a: { firstName: 'x' } }), dataset('aB', { a: {} })))
    expect(await sql`select first_name, "firstName" from t join "aB" using (name)`).toEqual([
      { first_name: null, firstName: 'x' },
    ])
  })

  onPostgres('reach other schemas and partitioned tables', async ({ site, db, sql }) => {
    await db.exec(`create schema billing; create table plan (name text primary key); create table billing.plan (id serial primary key, name text);
      create table billing.price (plan_id integer references billing.plan, year integer, amount integer, primary key (plan_id, year)) partition by range (year);
      create table billing.price_2026 partition of billing.price for values from (2026) to (2027)`)
    const version = (amount) =>
      seeds(
        dataset('billing.price', [{ planId: 'pro', year: 2026, amount }], { externalId: ['planId', 'year'] }),
        dataset('billing.plan', { pro: {} }),
        dataset('public.plan', { other: {} }),
      )
    for (const amount of [1, 2]) await site.apply(version(amount))
    expect(
      await sql`select p.name, amount, (select name from plan) as other from billing.price_2026 join billing.plan p on p.id = plan_id`,
    ).toEqual([{ name: 'pro', amount: 2, other: 'other' }])
  })

  it('that a migration has yet to add are pending in a plan, and refused by apply', async ({ site, db }) => {
    await db.exec(`create table role (id ${SERIAL}, name text)`)
    const ahead = seeds(dataset('role', { admin: { rank: 1 } }), dataset('badge', { gold: {} }))
    const plan = await site.apply(ahead, { dryRun: true })
    expect(plan).toMatchObject({
      ok: true,
      totals: { inserted: 1 },
      warnings: [
        { code: 'PENDING_MIGRATION', field: 'rank' },
        { code: 'PENDING_MIGRATION', object: 'badge' },
      ],
    })
    expect((await failure(site.apply(ahead))).problems).toMatchObject([
      { code: 'UNKNOWN_COLUMN', field: 'rank' },
      { code: 'UNKNOWN_OBJECT', object: 'badge' },
    ])
  })

  it("survive the app's migration of a shipped column, and no table is ever altered", async ({ site, db, sql }) => {
    await db.exec(`create table role (id ${SERIAL}, name text, old text, label text)`)
    await site.apply(seeds(dataset('role', { admin: { old: 'x', label: 'a' } })))
    await db.exec('alter table role drop column old')
    const schema = () =>
      sql(
        either({
          sqlite: "select sql from sqlite_schema where tbl_name = 'role'",
          postgres: "select indexdef from pg_indexes where tablename = 'role'",
          mysql: 'show create table role',
        }),
      )
    const before = await schema()
    await site.apply(seeds(dataset('role', { admin: { label: 'b' } })))
    expect([await sql`select * from role`, await schema()]).toEqual([[{ id: 1, name: 'admin', label: 'b' }], before])
  })
})

it('an edit of a double to the nearest four-byte float is an edit', async ({ db, site, column }) => {
  await db.exec(`create table quota (id ${SERIAL}, name text, most double precision)`)
  await site.apply(seeds(dataset('quota', { a: { most: 99_999_999 } })))
  await db.exec('update quota set most = 100000000')
  expect((await site.apply(seeds(dataset('quota', { a: { most: 5 } })))).totals.conflicts).toBe(1)
  expect(await column`select most from quota`).toEqual([100_000_000])
})
