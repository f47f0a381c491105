import { existsSync } from 'node:fs'
import { loadPackage, SeedkeepError } from 'seedkeep'
import { cel, dataset, helpdesk, lookup, object, pack, STATUS, statuses, TICKET } from './support/packages.js'
import {
  codes,
  counts,
  describe,
  either,
  expect,
  failure,
  isMysql,
  isPostgres,
  it,
  NOT_UNIQUE,
  once,
} from './support/suite.js'

const one = (fields, records, more) =>
  pack({ objects: [object('thing', { name: 'text', ...fields })], data: [dataset('thing', records, more)] })

describe('a package with faults', () => {
  const faulty = pack({
    objects: [STATUS, TICKET],
    data: [
      dataset(
        'status',
        [{ name: 'Open', colour: 'red' }, { name: 'Open' }, { label: 'nameless' }, { name: 'Done', rate: 'much' }],
        { mode: 'merg', onRemov: 'keep' },
      ),
      dataset('ticket', { T: { status: 'Opne' } }),
      dataset('tickets', { T: {} }),
    ],
  })

  it('is refused with every problem, its place and a way out, before anything is written', async ({ site, db }) => {
    const error = await failure(site.apply(faulty))
    expect(error).toBeInstanceOf(SeedkeepError)
    expect(error.code).toBe('INVALID_PACKAGE')
    expect(error.problems.map(({ code, path, hint }) => [code, path, hint]).sort()).toEqual([
      ['DUPLICATE_KEY', 'data[0].records[1]', expect.any(String)],
      ['INVALID_SHAPE', 'data[0].mode', 'Did you mean "merge"?'],
      ['INVALID_SHAPE', 'data[0].onRemov', 'Did you mean "onRemove"?'],
      ['INVALID_VALUE', 'data[0].records[3]', undefined],
      ['MISSING_KEY', 'data[0].records[2]', expect.any(String)],
      ['UNKNOWN_COLUMN', 'data[0].records[0]', 'Did you mean "color"?'],
      ['UNKNOWN_OBJECT', 'data[2]', 'Did you mean "ticket"?'],
      ['UNRESOLVED_REFERENCE', 'data[1].records[0]', 'Did you mean "Open"?'],
    ])
    if (isPostgres)
      expect(await db.sql`select tablename from pg_tables where schemaname in ('public', 'seedkeep')`).toEqual([])
    else expect(existsSync(db.url)).toBe(false)
  })

  once('is refused by loadPackage too, with its file named, for all that needs no database', async ({ file }) => {
    const path = file('faulty.json', faulty)
    const { problems } = await failure(loadPackage(path))
    expect(problems).toHaveLength(7)
    expect(problems.every((problem) => problem.file === path)).toBe(true)
  })

  once.for([
    ['{\n  "manifest": {},\n}', /x\.json:3 {2}it is not valid JSON/],
    ['', /it is empty/],
    ['[1, 2]', /this is not a package/],
    ['{ "name": "left-pad", "version": "1.0.0" }', /"manifest" is missing/],
    ['{ "manifest": { "id": "a" } }', /manifest\.version {2}"version" is missing/],
    [Buffer.from([0x7b, 0x81, 0x8d, 0x7d]), /not UTF-8/],
    [
      `{ "manifest": { "id": "a", "version": "1" }, "views": ${'['.repeat(5000)}${']'.repeat(5000)} }`,
      /nested more than 100/,
    ],
  ])('is no package when the file holds %#', async ([content, message], { file }) => {
    const error = await failure(loadPackage(file('x.json', content)))
    expect(error.code).toBe('INVALID_PACKAGE')
    expect(error.message).toMatch(message)
  })

  it.for([
    [{ on: 'date' }, { on: '2026-02-30' }, /is not a date/],
    [{ on: 'datetime' }, { on: '03/04/2026' }, /day or its month first/],
    [{ on: 'boolean' }, { on: 'maybe' }, /is not true or false/],
    [{ on: 'text' }, { on: 'a\u0000b' }, /NUL/],
    [{ on: 'json' }, { on: { text: 'a\u0000b' } }, /NUL/],
    [{ on: 'text' }, { on: { a: 1 } }, /is an object/],
    [{ on: 'formula' }, { on: 1 }, /is computed/],
    [{ on: 'date' }, { on: cel('yesterday()') }, /is no valid expression/],
    [{ on: 'number' }, { on: cel('today()') }, /is not a number/],
    [{ on: lookup('user') }, { on: 'someone' }, /no user has the key "someone"/],
    [{ on: 'txt' }, {}, /Did you mean "text"/],
    [{ on: { type: 'number', defaultValue: 'many' } }, {}, /the default is not a number/],
    [{ Name: 'text' }, {}, /only in case/],
    [{ ['x'.repeat(64)]: 'text' }, {}, /longer than 63 bytes/],
    [{}, { organization_id: 'other' }, /each tenant's own id/],
  ])('is refused for %j with %j', async ([fields, record, message], { site }) => {
    expect((await failure(site.apply(one(fields, { A: record })))).message).toMatch(message)
  })
})

describe('warnings', () => {
  const sloppy = pack({
    objects: [
      object('task', {
        name: 'text',
        due: { type: 'date', required: true },
        kind: { type: 'select', options: [{ value: 'work' }] },
      }),
      object('remote', { name: 'text' }, { external: { remoteName: 'r' } }),
    ],
    data: [dataset('task', { A: { kind: 'Work' } }), dataset('sys_unit', { HQ: {} }), dataset('remote', { R: {} })],
  })

  it('let the rows land', async ({ site, sql }) => {
    expect(codes((await site.apply(sloppy)).warnings).sort()).toEqual([
      'MISSING_REQUIRED',
      'OBJECT_SKIPPED',
      'OBJECT_SKIPPED',
      'UNKNOWN_OPTION',
    ])
    expect(await sql`select name, due, kind from task`).toEqual([{ name: 'A', due: null, kind: 'Work' }])
  })

  it('are errors under strict, also for a package that is installed', async ({ site }) => {
    await site.apply(sloppy)
    expect((await failure(site.apply(sloppy, { strict: true }))).problems).toHaveLength(4)
  })

  it('end for a sys_ object once it has a table, and its rows land then', async ({ site, db, column }) => {
    await site.apply(sloppy)
    await db.exec('create table sys_unit (id text primary key, organization_id text, name text)')
    await site.apply(sloppy)
    expect(await column`select name from sys_unit`).toEqual(['HQ'])
  })
})

describe('declared objects', () => {
  it('take defaults from fields and options, and fields from extensions', async ({ site, sql }) => {
    const fields = {
      size: { type: 'number', defaultValue: 3 },
      tier: { type: 'select', required: true, options: [{ value: 'a' }, { value: 'b', default: true }] },
      since: { type: 'date', defaultValue: 'TODAY()' },
      by: lookup('user', { defaultValue: 'current_user' }),
    }
    const report = await site.apply({
      ...one(fields, { A: { extra: 'x' } }),
      objectExtensions: [{ extend: 'thing', fields: { extra: { type: 'text' } } }],
    })
    const [row] = await sql`select size, tier, since, "by", extra, created_at from thing`
    expect(row).toMatchObject({
      size: 3,
      tier: 'b',
      since: new Date(row.created_at).toISOString().slice(0, 10),
      by: null,
      extra: 'x',
    })
    expect(report.warnings).toEqual([])
  })

  it("accept the app's plain insert, and hold unique per tenant", async ({ site, sql }) => {
    await site.apply(
      one({ code: { type: 'text', unique: true, required: true }, size: { type: 'number', defaultValue: 3 } }, {}),
    )
    await sql`insert into thing (id, organization_id, code) values ('1', 'a', 'x'), ('2', 'b', 'x'), ('3', 'b', null)`
    expect(await sql`select id from thing where size = 3 and created_at is not null`).toHaveLength(3)
    await expect(sql`insert into thing (id, organization_id, code) values ('4', 'a', 'x')`).rejects.toThrow(NOT_UNIQUE)
  })

  it('have indexes on keys, lookups and what the package asks for', async ({ site, column }) => {
    await site.apply(
      pack({ ...helpdesk({}, {}), objects: [{ ...STATUS, indexes: [{ fields: ['color', 'rate'] }] }, TICKET] }),
    )
    const indexes = await column(
      either({
        sqlite: "select sql from sqlite_schema where type = 'index'",
        postgres: 'select indexdef from pg_indexes',
        mysql: `select concat('(', group_concat(column_name order by seq_in_index separator ', '), ')')
          from information_schema.statistics where table_schema = database() group by table_name, index_name`,
      }),
    )
    expect(indexes.map((sql) => /\((.*)\)/.exec(sql ?? '')?.[1].replaceAll('"', ''))).toEqual(
      expect.arrayContaining(['organization_id, name', 'status', 'organization_id, color, rate']),
    )
  })

  it("keep users' text as text, in names and in values", async ({ site, sql }) => {
    const odd = `a'b"; drop table x; -- $1 ? \\ {} 😀`
    // MySQL takes no emoji in a name.
    const field = isMysql ? odd.replace('😀', 'é') : odd
    const version = (value) =>
      pack({
        objects: [object('case', { name: 'text', [field]: { type: 'text', defaultValue: odd }, group: 'text' })],
        data: [dataset('case', { [odd]: { group: value }, NULL: { group: 'NULL' } })],
      })
    await site.addTenant(odd)
    await site.apply(version(''))
    await site.apply(version(odd))
    expect(await sql`select * from "case" order by length(name)`).toMatchObject([
      { name: 'NULL', group: 'NULL' },
      { name: odd, organization_id: odd, group: odd, [field]: odd },
    ])
  })

  it("refuse to take over the app's own table", async ({ site, db }) => {
    await db.exec('create table status (id text primary key, name text)')
    expect((await failure(site.apply(statuses({})))).code).toBe('SCHEMA_CONFLICT')
  })
})

describe('values', () => {
  it('are compared in their storage form', async ({ site, sql }) => {
    const version = (record) =>
      one(
        { price: 'currency', data: 'json', at: 'datetime', day: 'date', time: 'time', note: 'text' },
        { A: record },
        { mode: 'upsert' },
      )
    await site.apply(
      version({
        price: '1.50',
        data: { a: 1, b: [1.0] },
        at: '2026-01-01T12:00:00Z',
        day: '2026-01-01T23:30:00-02:00',
        time: '09:05',
        note: '',
      }),
    )
    expect(await sql`select day from thing`).toEqual([{ day: '2026-01-02' }])
    await sql`update thing set price = 1.500, data = '{ "b": [1.00], "a": 1 }', at = ${isMysql ? '2026-01-01 12:00:00' : '2026-01-01 14:00:00+02:00'}`
    const same = {
      price: 1.5,
      data: { b: [1], a: 1 },
      at: '2026-01-02T01:00:00+13:00',
      day: '2026-01-02',
      time: '09:05:00',
    }
    expect(counts(await site.apply(version({ ...same, note: '' })))).toEqual({ unchanged: 1 })
    expect(counts(await site.apply(version({ ...same, note: null })))).toEqual({ updated: 1 })
  })

  it('come from an expression once, from one reading of the clock, and again only when its source changes', async ({
    site,
    sql,
  }) => {
    const version = (source) =>
      one(
        { at: 'datetime', due: 'datetime', who: 'text' },
        {
          A: { at: cel('now()'), due: cel(source), who: cel('coalesce(null, os.org.id) + "/" + os.env') },
          B: { at: cel('now()') },
        },
        { mode: 'upsert' },
      )
    const read = async () =>
      (await sql`select at, due, who from thing order by name`).map(({ at, due, who }) => ({
        at: +new Date(at),
        due: +new Date(due),
        who,
      }))
    await site.apply(version('daysAgo(2) + duration("13h40m")'))
    const [a, b] = await read()
    const day = 86_400_000
    expect(a).toEqual({ at: b.at, due: Math.floor(a.at / day) * day - 2 * day + 820 * 60_000, who: 'default/prod' })
    expect(counts(await site.apply())).toEqual({ unchanged: 2 })
    await site.apply(version('daysFromNow(30)'))
    expect((await read())[0]).toEqual({
      ...a,
      due: expect.toSatisfy((due) => due % day === 0 && due > a.at + 29 * day),
    })
  })
})

once('an expression that 1.0 cannot work out moves the ledger to format 2, and no other does', async ({ site }) => {
  const warnings = async (source) => {
    const report = await site.apply(statuses({ Open: { label: { dialect: 'cel', source } } }), { dryRun: true })
    return report.warnings.map(({ code }) => code)
  }
  await site.apply(statuses({ Open: {} }))
  expect(await warnings("coalesce(os.org.id, 'x')")).toEqual([])
  for (const source of ["upper('x')", 'os.user.id']) expect(await warnings(source)).toEqual(['LEDGER_FORMAT'])
})
