import { randomUUID } from 'node:crypto'
import mysql from 'mysql2/promise'
import { createMysql } from './support/mysql-database.js'
import { startMariaDb } from './support/mysql-server.js'
import { dataset, seeds } from './support/packages.js'
import { codes, counts, describe, expect, failure, onMysql as it, planAndApply } from './support/suite.js'

const ID = 'id int auto_increment primary key'
const things = (records, more) => seeds(dataset('thing', records, more))

/** A pool whose connections have the app's `settings`. */
function poolWith(db, settings, onTestFinished) {
  const pool = mysql.createPool({ uri: db.url, connectionLimit: 1 })
  pool.pool.on('connection', (connection) => connection.query(`set ${settings}`))
  onTestFinished(() => pool.end())
  return pool
}

describe('a column of each type', () => {
  /** The type, two values to ship, the first as the server shows it, and a customer's edit. */
  const TYPES = [
    ['tinyint(1)', true, false, '1', '2'],
    ['bit(1)', true, false, '1', null],
    ['bit(64)', 2n ** 64n - 1n, 5, '18446744073709551615', '6'],
    ['tinyint unsigned', 255, 0, '255', '1'],
    ['int(5) zerofill', 42, 7, '42', '8'],
    ['bigint unsigned', 2n ** 64n - 1n, 2n ** 63n, '18446744073709551615', '9223372036854775809'],
    ['decimal(10,2)', '1.005', 2.5, '1.01', '2.51'],
    ['float', 0.1, 1.2345678, '0.1', '1.2345679e0 + 1e-7'],
    ['double', 0.1 + 0.2, 1e300, '0.30000000000000004', '0.3'],
    ['year', 2026, 1901, '2026', '1999'],
    ["enum('2', '1', 'it''s')", '1', "it's", '1', "'2'"],
    ["set('a', 'b', 'c')", ['c', 'a'], [], 'a,c', "'b'"],
    ['char(5)', 'ab ', 'AB', 'ab', "'Ab'"],
    ['varchar(5) collate utf8mb4_general_ci', 'é', 'E', 'é', "'e'"],
    ['varchar(5) character set latin1', 'é€', 'x', 'é€', "'x '"],
    ['date', '1000-01-01', '9999-12-31', '1000-01-01', "'2026-01-01'"],
    ['time(3)', '04:05:06.789', '23:59:59', '04:05:06.789', "'100:00:00'"],
    ['datetime', '2026-03-29T03:30:00+02:00', '2026-01-01T00:00:00.7Z', '2026-03-29 01:30:00', "'2026-01-02'"],
    ['timestamp(3) null', '2026-03-29T01:30:00.123Z', '2027-01-01T00:00:00Z', '2026-03-29 01:30:00.123', 'now()'],
    ['json', ['é'], { b: 1, a: [1.5, null] }, '["é"]', `'{"b": 2}'`],
    ['blob', '\\x6162', '\\x00ff', 'ab', "x'00'"],
    ['binary(4)', '\\x61626364', '\\x00', 'abcd', "x'01'"],
  ]

  it('takes values, then fixes, and keeps edits, under any zone and mode of the app', async ({
    db,
    open,
    onTestFinished,
  }) => {
    await db.raw(`create table thing (${ID}, name varchar(9), ${TYPES.map(([type], at) => `v${at} ${type}`)})`)
    const site = await open({ database: poolWith(db, "time_zone = '-07:00', sql_mode = 'ANSI'", onTestFinished) })
    const version = (which) => things({ a: Object.fromEntries(TYPES.map((row, at) => [`v${at}`, row[which]])) })
    const shown = TYPES.map(
      ([type], at) => `convert(v${at}${/^bit|zerofill/.test(type) ? ' + 0' : ''} using utf8mb4) as v${at}`,
    )
    const stored = async () => Object.values((await db.raw(`select ${shown} from thing`))[0])

    await planAndApply(site, version(1))
    expect(await stored()).toEqual(TYPES.map((row) => row[3]))
    expect((await site.drift()).rows).toEqual([])
    expect(counts(await planAndApply(site, version(2)))).toEqual({ updated: 1 })
    expect((await site.drift()).rows).toEqual([])

    await db.raw(`update thing set ${TYPES.map((row, at) => `v${at} = ${row[4]}`)}`)
    const edited = await stored()
    expect((await planAndApply(site, version(1))).totals).toMatchObject({ updated: 0, conflicts: 1 })
    expect(await stored()).toEqual(edited)
  })

  it.for([
    ['varchar(3)', 'long'],
    ['tinytext', 'é'.repeat(200)],
    ['varchar(9) character set latin1', '😀'],
    ['varchar(9) character set utf8mb3', '😀'],
    ['tinyint', 128],
    ['int unsigned', -1],
    ['decimal(3,1)', 100],
    ["enum('a')", 'b'],
    ["set('a')", ['a', 'b']],
    ['timestamp null', '1960-01-01T00:00:00Z'],
    ['varbinary(1)', '\\x0000'],
    ['int not null', null],
  ])('%s refuses what a lax sql_mode would cut or replace', async ([type, value], { db, open, onTestFinished }) => {
    await db.raw(`create table thing (${ID}, name varchar(9), v ${type})`)
    const site = await open({ database: poolWith(db, "sql_mode = ''", onTestFinished) })
    const refusal = await failure(site.apply(things({ fine: {}, bad: { v: value } })))
    expect(refusal.message).toMatch(/records\[1\]/)
    expect(await db.raw('select * from thing')).toEqual([])
  })

  it.for([
    ['tinyint', 127, 128],
    ['tinyint', -128, -129],
    ['tinyint(1)', 127, 128],
    ['tinyint(1) unsigned', 255, -1],
  ])('%s takes %i, and its plan refuses %i', async ([type, fine, bad], { db, site }) => {
    await db.raw(`create table thing (${ID}, name varchar(9), v ${type})`)
    const refusal = await failure(site.apply(things({ fine: { v: fine }, bad: { v: bad } }), { dryRun: true }))
    expect(refusal.problems).toMatchObject([{ code: 'INVALID_VALUE', path: 'data[0].records[1]' }])
  })
})

describe('ids', () => {
  it.for([
    ['binary(16)', 'hex(id)'],
    ["binary(16) default (unhex(replace(uuid(), '-', '')))", 'hex(id)'],
    ['char(36) character set ascii', 'id'],
    ['varchar(36) character set latin1', 'id'],
  ])('of %s are made, linked, updated and deleted', async ([type, shown], { db, site }) => {
    await db.raw(`create table thing (id ${type} primary key, name varchar(9), label text,
      parent ${type.replace(/ default.*/, '')}, foreign key (parent) references thing (id))`)
    const version = (records) => things(records, { onRemove: 'delete' })
    await planAndApply(site, version({ leaf: { parent: 'root', label: 'a' }, root: {}, old: { parent: 'root' } }))
    const next = version({ leaf: { parent: 'root', label: 'b' }, root: {} })
    expect(counts(await planAndApply(site, next))).toEqual({ updated: 1, removed: 1, unchanged: 1 })
    const [{ id }] = await db.raw(
      `select ${shown} as id from thing where id = (select parent from thing where label = 'b')`,
    )
    expect((await site.idOf('thing', 'root')).replaceAll('-', '')).toBe(id.toLowerCase().replaceAll('-', ''))
  })

  it('of tenants may be BINARY(16)', async ({ db, open }) => {
    const tenant = randomUUID()
    await db.raw(`create table org (id binary(16) primary key); insert into org values (x'${tenant.replaceAll('-', '')}');
      create table thing (${ID}, org binary(16) not null, name varchar(9), label text, foreign key (org) references org (id))`)
    const site = await open({ tenantColumn: 'org', tenantSource: { table: 'org' } })
    for (const label of ['a', 'b']) await planAndApply(site, things({ one: { label } }))
    expect(await db.raw('select label from thing')).toEqual([{ label: 'b' }])
    expect((await site.tenants()).map(({ id }) => id)).toEqual([tenant])
  })
})

describe('a collation that ignores case, accents and trailing spaces', () => {
  const SCHEMA = `alter database collate utf8mb4_general_ci;
    create table thing (${ID}, organization_id varchar(20) collate utf8mb4_bin, name varchar(20), label varchar(20), unique (organization_id, name))`

  it.for(['CAFE', 'café', 'cafe  '])('makes %j the same key as "cafe"', async (name, { db, site, column }) => {
    await db.raw(SCHEMA)
    await site.addTenant('a')
    expect(codes((await failure(site.apply(things({ cafe: {}, [name]: {} })))).problems)).toEqual(['DUPLICATE_KEY'])
    await db.sql`insert into thing (organization_id, name, label) values ('a', ${name}, 'mine')`
    expect((await planAndApply(site, things({ cafe: { label: 'shipped' } }))).totals.inserted).toBe(0)
    expect(await column`select concat(name, label) from thing`).toEqual([`${name}mine`])
  })

  it('hides no edit, and holds back no fix', async ({ db, site, column }) => {
    await db.raw(SCHEMA)
    await site.addTenant('a')
    const version = (label) => things({ w: { label }, x: { label }, y: { label }, z: { label } })
    await site.apply(version('cafe'))
    await db.raw(
      "update thing set label = case name when 'x' then 'CAFE' when 'y' then 'café' when 'z' then 'cafe ' else label end",
    )
    expect((await planAndApply(site, version('Cafe'))).totals).toMatchObject({ updated: 1, conflicts: 3 })
    expect(await column`select label from thing order by name`).toEqual(['Cafe', 'CAFE', 'café', 'cafe '])
  })

  it("applies to no key of the ledger's or of a declared table's", async ({ db, site, column }) => {
    await db.raw('alter database collate utf8mb4_general_ci')
    const alike = ['cafe', 'CAFE', 'café', 'cafe ']
    for (const tenant of alike) await site.addTenant(tenant)
    const version = (label) => ({
      ...things(alike.map((name) => ({ name, label }))),
      objects: [{ name: 'thing', fields: { name: { type: 'text', unique: true }, label: { type: 'text' } } }],
    })
    await site.apply(version('old'))
    await site.apply(version('new'), { tenants: ['CAFE'] })
    expect(await column`select count(*) from thing`).toEqual([16])
    expect(await column`select organization_id from thing where label = 'new'`).toEqual(Array(4).fill('CAFE'))
    expect((await site.status()).packages[0].counts).toMatchObject({ current: 1, lagging: 3 })
  })
})

it('statements stay within max_allowed_packet, and a value that cannot is refused by name', async ({
  open,
  skip,
  onTestFinished,
}) => {
  const server = (await startMariaDb('--max-allowed-packet=256K')) ?? skip()
  onTestFinished(server.stop)
  const db = await createMysql(server.url)
  await db.raw(`create table thing (${ID}, name varchar(9), body longtext)`)
  const site = await open({ database: db.url })
  const version = (letter) =>
    things(
      Array.from({ length: 300 }, (_, at) => ({ name: `n${at}`, body: letter.repeat(2000) })),
      { mode: 'upsert' },
    )
  expect(counts(await site.apply(version('é')))).toEqual({ inserted: 300 })
  await db.raw("update thing set body = concat(body, '!')")
  const { run } = await site.apply(version('😀'), { confirm: true })
  expect(counts(await site.undo(run))).toMatchObject({ updated: 300 })

  expect((await failure(site.apply(things({ big: { body: 'x'.repeat(300_000) } })))).message).toContain(
    'max_allowed_packet',
  )
  expect(await db.raw("select count(*) as n from thing where body like '%!'")).toEqual([{ n: 300 }])
})

it("a merge that would outgrow a TEXT column is a conflict, and the customer's text stays whole", async ({
  db,
  site,
  column,
}) => {
  await db.raw(`create table thing (${ID}, name varchar(9), body text)`)
  const version = (top) =>
    things({ a: { body: `${top}\none\ntwo\nthree\nend\n` } }, { columns: { body: { merge: 'lines' } } })
  await site.apply(version('Hello'))
  await db.raw("update thing set body = concat(body, repeat('é', 32000))")
  const before = await column`select body from thing`
  expect((await planAndApply(site, version('x'.repeat(3000)))).totals).toMatchObject({ updated: 0, conflicts: 1 })
  expect(await column`select body from thing`).toEqual(before)
})

it.for(['tinytext', 'tinytext character set utf16', 'tinyblob'])(
  'an update that %s cannot hold is refused',
  async (type, { db, site, column }) => {
    await db.raw(`create table thing (${ID}, name varchar(9), v ${type})`)
    await site.apply(things({ a: { v: '\\x00' } }))
    const before = await column`select hex(v) from thing`
    await failure(site.apply(things({ a: { v: `\\x${'00'.repeat(300)}` } })))
    expect(await column`select hex(v) from thing`).toEqual(before)
  },
)

it('ON UPDATE CURRENT_TIMESTAMP takes neither a shipped time nor an edit of it', async ({ db, site, column }) => {
  const stamped = 'datetime default current_timestamp on update current_timestamp'
  await db.raw(`create table thing (${ID}, name varchar(9), label text, ends ${stamped}, touched ${stamped},
    next int, foreign key (next) references thing (id))`)
  const version = (label) =>
    things(['a', 'b'].map((name) => ({ name, label, next: name, ends: '2090-01-01T00:00:00Z' })))
  await site.apply(version('old'))
  await db.raw("update thing set ends = if(name = 'a', '2095-01-01', ends), touched = '2001-01-01'")
  await planAndApply(site, version('new'))
  expect(await column`select year(ends) from thing where touched > '2002-01-01' order by name`).toEqual([2095, 2090])
})

it('a zero date in deleted_at is no deletion', async ({ db, site }) => {
  await db.raw(
    `create table thing (${ID}, name varchar(9), label text, deleted_at datetime not null default '0000-00-00 00:00:00')`,
  )
  await site.apply(things({ a: { label: 'old' } }))
  expect(counts(await site.apply(things({ a: { label: 'new' } })))).toEqual({ updated: 1 })
})

it('a reference may join columns of different collations', async ({ db, open }) => {
  await db.raw(`create table role (id char(36) collate utf8mb4_unicode_ci primary key, organization_id varchar(9), name varchar(9));
    create table thing (${ID}, role_id char(36) collate utf8mb4_general_ci not null, name varchar(9))`)
  const site = await open({ tables: { thing: { references: { role_id: 'role' } } } })
  await site.addTenant('a')
  await planAndApply(site, seeds(dataset('role', { r: {} }), dataset('thing', { p: { role_id: 'r' } })))
  expect(counts(await site.purge('app'))).toEqual({ removed: 2 })
})
