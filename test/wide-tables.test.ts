import { dataset, object, pack } from './support/packages.js'
import { counts, expect, isMysql, it } from './support/suite.js'

it('seeds a table with more columns than a function takes arguments, under the longest names', async ({
  site,
  column,
}) => {
  // MariaDB describes a table in 64 kB.
  const names = Array.from(
    { length: isMysql ? 700 : 1100 },
    (_, at) => `${'c'.repeat(58)}${String(at).padStart(5, '0')}`,
  )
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
