import Database from 'better-sqlite3'
import pg from 'pg'
import { appPool } from './support/databases.js'
import { dataset, object, pack, statuses } from './support/packages.js'
import { counts, expect, isPostgres, it } from './support/suite.js'

it("gives the same results however the app has set its driver's types", async ({ db, open, sql }) => {
  const { TEXT, INT2, INT4, INT8 } = pg.types.builtins
  const parsers = { [TEXT]: String, [INT2]: BigInt, [INT4]: BigInt, [INT8]: BigInt }
  const database = isPostgres
    ? appPool(db.url, { types: { getTypeParser: (oid) => parsers[oid] ?? (() => 'mangled') } })
    : new Database(db.url).defaultSafeIntegers(true)
  const site = await open({ database })
  await site.apply(statuses({ Open: { rate: 1.5, active: true, label: 'a' } }))
  await sql`update status set label = 'mine'`
  const report = await site.apply(statuses({ Open: { rate: 2, active: false, label: 'b' } }))
  expect(counts(report)).toEqual({ updated: 1, kept: 1, conflicts: 1 })
  expect((await site.history())[0].totals).toEqual(report.totals)
  expect(await sql`select rate, active, label from status`).toEqual([{ rate: 2, active: 0, label: 'mine' }])
  await site.close()
  await (isPostgres ? database.end() : database.close())
})

it('seeds a table with more columns than a function takes arguments, under the longest names', async ({
  site,
  column,
}) => {
  const names = Array.from({ length: 1100 }, (_, at) => `${'c'.repeat(58)}${String(at).padStart(5, '0')}`)
  const filled = (value) => Object.fromEntries(names.map((name) => [name, value]))
  const table = 't'.repeat(63)
  const version = (value) =>
    pack({
      objects: [object(table, { name: { type: 'text', unique: true }, ...filled('boolean') })],
      data: [dataset(table, { a: filled(value), b: filled(value) })],
    })
  await site.apply(version(true))
  expect(counts(await site.apply(version(false)))).toEqual({ updated: 2 })
  expect(await column(`select ${names.at(-1)} from ${table}`)).toEqual([0, 0])
})
