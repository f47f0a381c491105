import mysql from 'mysql2/promise'
import { openSite } from 'seedkeep'
import { createMysql } from './support/mysql-database.js'
import { startMariaDb } from './support/mysql-server.js'
import { dataset, object, pack } from './support/packages.js'
import { describe, expect, failure, onMysql as it, NOT_UNIQUE } from './support/suite.js'

const FIRST = pack({
  objects: [object('item', { name: 'text', label: 'text', qty: 'text' })],
  data: [dataset('item', { A: { label: 'a', qty: '1' }, B: { label: 'b', qty: '2' } })],
})
/** It has every kind of schema step. */
const SECOND = pack({
  version: '2.0.0',
  objects: [
    object('item', {
      name: { type: 'text', unique: true },
      title: { type: 'text', renamedFrom: 'label' },
      qty: { type: 'number', convertedFrom: 'text', defaultValue: 5 },
      hint: { type: 'text', defaultValue: "it's new" },
    }),
    object('note', { name: 'text' }),
  ],
  data: [
    dataset('item', { A: { title: 'fixed', qty: 10 }, B: { title: 'fixed', qty: 20 } }),
    dataset('note', { N: {} }),
  ],
})
const EDIT = "update item set label = 'mine', qty = '7' where name = 'A'"
const UPGRADED = [
  { name: 'A', title: 'mine', qty: 7 },
  { name: 'B', title: 'fixed', qty: 20 },
]
const ITEMS = 'select name, title, qty from item order by name'

/** Applies `source` over a connection that is cut just before or after its nth statement of DDL. False if it has fewer. */
async function applyUntil(db, source, moment) {
  const pool = mysql.createPool(db.url)
  let moments = 0
  pool.pool.on('connection', (connection) => {
    const query = connection.query.bind(connection)
    const cut = (done) => {
      connection.destroy()
      connection.query = (_options, _values, done) => done(Object.assign(new Error('cut'), { code: 'ECONNRESET' }))
      connection.query({}, [], done)
    }
    connection.query = (options, values, done) => {
      if (!/^(create|alter|drop) /.test(options.sql) || options.sql.includes('rehearsal'))
        return query(options, values, done)
      if (++moments === moment) return cut(done)
      return query(options, values, (...answer) => (++moments === moment ? cut(done) : done(...answer)))
    }
  })
  const site = await openSite({ database: pool })
  const outcome = await site.apply(source, { confirm: true }).catch((error) => error)
  await pool.end()
  if (moments >= moment) expect(outcome.code).toBe('DATABASE_UNAVAILABLE')
  return moments >= moment
}

async function empty(db) {
  await db.dropLedger()
  await db.raw('drop table if exists item, note')
}

describe('a run that dies between two statements of DDL is finished by the next', () => {
  it('in a first install', async ({ db, open, column }) => {
    let moment = 1
    // Every other moment, since what follows one statement is what comes before the next.
    for (; await applyUntil(db, FIRST, moment); moment += 2) {
      expect((await (await open()).boot(FIRST)).ok).toBe(true)
      expect(await column`select label from item order by name`).toEqual(['a', 'b'])
      await empty(db)
    }
    expect(moment).toBeGreaterThan(20)
  })

  it('in an upgrade, with the edits kept', async ({ db, open, sql, column }) => {
    let moment = 1
    for (; ; moment++) {
      const site = await open()
      await site.apply(FIRST)
      await db.exec(EDIT)
      if (!(await applyUntil(db, SECOND, moment))) break
      expect((await site.boot(SECOND, { confirm: true })).ok, `moment ${moment}`).toBe(true)
      expect([await sql(ITEMS), await column`select name from note`], `moment ${moment}`).toEqual([UPGRADED, ['N']])
      await sql`insert into item (id, organization_id, name) values ('own', 'default', 'C')`
      expect(await sql`select qty, hint from item where id = 'own'`).toEqual([{ qty: 5, hint: "it's new" }])
      await expect(sql`update item set name = 'C'`).rejects.toThrow(NOT_UNIQUE)
      await site.close()
      await empty(db)
    }
    expect(moment).toBeGreaterThan(10)
  })

  it('and until then a plan says so, and writes nothing', async ({ db, site, sql }) => {
    await site.apply(FIRST)
    await db.exec(EDIT)
    await applyUntil(db, SECOND, 4)
    expect(await failure(site.apply(SECOND, { dryRun: true }))).toMatchObject({ code: 'SCHEMA_UNFINISHED' })
    await site.addTenant('default')
    await site.apply()
    expect(await sql(ITEMS)).toEqual(UPGRADED)
  })
})

it("a call that needs DDL inside the caller's transaction is refused, and commits nothing", async ({
  db,
  site,
  column,
}) => {
  await db.exec('create table log (line text)')
  for (const source of [FIRST, SECOND]) {
    await db.exec("begin; insert into log values ('undone')")
    expect(await failure(site.apply(source, { transaction: db.connect(), confirm: true }))).toMatchObject({
      code: 'INVALID_REQUEST',
      message: expect.stringContaining('Nothing was written'),
    })
    await db.exec('rollback')
    expect(await column`select line from log`).toEqual([])
    await site.apply(FIRST)
  }
  expect(await column`select label from item order by name`).toEqual(['a', 'b'])
})

it('a step that the server would refuse stops the run before any other is taken', async ({ site, sql }) => {
  await site.apply(FIRST)
  const [item, note] = SECOND.objects
  const refused = { ...SECOND, objects: [item, { ...note, fields: { ...note.fields, '😀': { type: 'text' } } }] }
  expect(await failure(site.apply(refused, { confirm: true }))).toMatchObject({ code: 'DATABASE_ERROR' })
  expect((await site.status()).packages).toMatchObject([{ version: '1.0.0' }])
  expect(await sql`select label, qty from item where name = 'A'`).toEqual([{ label: 'a', qty: '1' }])
})

it('a version with schema steps stays installed when its only tenant fails, and the report says that something changed', async ({
  db,
  site,
  sql,
}) => {
  await site.apply(FIRST)
  await db.raw(`${EDIT}; alter table item add constraint refuse check (name <> 'C')`)
  const next = structuredClone(SECOND)
  next.data[0].records.push({ name: 'C' })
  expect(await site.apply(next, { confirm: true })).toMatchObject({ ok: false, changed: true })
  expect((await site.status()).packages).toMatchObject([{ version: '2.0.0', counts: { failed: 1 } }])
  await db.raw('alter table item drop constraint refuse')
  await site.apply()
  expect(await sql(ITEMS)).toEqual([...UPGRADED, { name: 'C', title: null, qty: 5 }])
})

it("a conversion leaves the app's child rows alone", async ({ db, site, column }) => {
  await site.apply(FIRST)
  const [{ collation }] = await db.raw('select collation(id) as collation from item limit 1')
  await db.raw(`create table child (item varchar(255) collate ${collation}, foreign key (item) references item (id) on delete cascade);
    insert into child select id from item`)
  await site.apply(SECOND, { confirm: true })
  expect(await column`select count(*) from child join item on item = id`).toEqual([2])
})

it.for([
  ['number', '1e40'],
  ['number', '1e-40'],
  ['datetime', 'infinity'],
  ['datetime', '9999-12-31T23:59:59.9999999Z'],
  ['json', `${'['.repeat(33)}${']'.repeat(33)}`],
])('a conversion to %s knows beforehand that %s will not fit', async ([type, value], { site, sql, column }) => {
  const version = (qty) =>
    pack({ objects: [object('item', { name: 'text', qty })], data: [dataset('item', { A: {} })] })
  await site.apply(version('text'))
  await sql`update item set qty = ${value}`
  const next = version({ type, convertedFrom: 'text' })
  expect((await site.apply(next, { dryRun: true })).hazards).toMatchObject([{ object: 'item', rows: 1 }])
  expect((await site.apply(next, { confirm: true })).ok).toBe(true)
  expect(await column`select qty from item`).toEqual([null])
})

it.for([
  ['create trigger mine after update on item for each row set @seen = 1', 'would fire'],
  ['create trigger mine before insert on item for each row set new.`label` = 1', 'old name'],
  [
    'create table size (qty varchar(9) primary key); insert into size values (1), (2); alter table item modify qty varchar(9) collate utf8mb4_bin, add constraint mine foreign key (qty) references size (qty)',
    'needs its type',
  ],
])('a change that would stop half way is refused beforehand: %s', async ([obstacle, words], { db, site }) => {
  await site.apply(FIRST)
  await db.raw(obstacle)
  expect(await failure(site.apply(SECOND, { confirm: true }))).toMatchObject({
    code: 'SCHEMA_CONFLICT',
    message: expect.stringMatching(new RegExp(`"mine".*${words}`)),
  })
  expect((await site.addTenant('new')).totals.inserted).toBe(2)
})

it('a declared name keeps its capitals on a server that folds them', async ({ open, skip, onTestFinished }) => {
  const server = (await startMariaDb('--lower-case-table-names=1')) ?? skip()
  onTestFinished(server.stop)
  const db = await createMysql(server.url)
  const site = await open({ database: db.url })
  const renamed = (source) => JSON.parse(JSON.stringify(source).replaceAll('"item"', '"Item"'))
  await site.apply(renamed(FIRST))
  await db.raw(`${EDIT}; create table child (item varchar(255) collate utf8mb4_nopad_bin, foreign key (item) references Item (id) on delete cascade);
    insert into child select id from item where name = 'B'`)
  await site.apply(renamed(SECOND), { confirm: true })
  expect(await db.sql(ITEMS)).toEqual(UPGRADED)
  await site.purge('app', { confirm: true })
  expect(await db.sql('select name from item')).toEqual([{ name: 'B' }])
})
