import { expect, it } from 'vitest'
import { finder, table } from '../fixtures.js'
import { edgesAmong, inLayers, untangled } from './layers.js'

const NODE = table('node', 'id parent', { references: [{ columns: [1], object: 'node' }] })

it.each([
  // "ba" is the row b, whose parent is a
  ['a b', 'ab'],
  ['cb ba a', 'a b c'],
  ['ca ba a', 'a cb'],
  ['bz a', 'ba'],
  ['aa ba', 'a b'],
  ['ab ba ca d', 'd abc'],
])('puts parents first in "%s"', (given, expected) => {
  const rows = given.split(' ').map(([id, parent = null]) => ({ table: NODE, values: [id, parent] }))
  const layers = inLayers(rows, ({ values }) => values, finder(NODE))
  expect(layers.map((layer) => layer.map(({ values }) => values[0]).join('')).join(' ')).toBe(expected)
})

it.each([
  // the rows, whether a parent may be null, and then the layers, the rows that wait for their parent, and the stuck ones
  ['ba a', true, 'a b', '', ''],
  ['aa ba', true, 'a b', 'a', ''],
  ['ab ba ca', true, 'ab c', 'ab', ''],
  ['ab ba ca d', false, 'd abc', '', 'ab'],
])('breaks the cycles of "%s" (%s)', (given, nullable, ...expected) => {
  const columns = NODE.columns.map((column) => ({ ...column, nullable }))
  const node = { ...NODE, columns, references: [{ ...NODE.references[0], enforced: true }] }
  const rows = given.split(' ').map(([id, parent = null]) => ({ table: node, values: [id, parent] }))
  const { layers, emptied, stuck } = untangled(
    rows,
    edgesAmong(rows, ({ values }) => values, finder(node)),
  )
  const ids = (some) =>
    some
      .map(({ values }) => values[0])
      .sort()
      .join('')
  expect([layers.map(ids).join(' '), ids([...emptied.keys()]), ids(stuck)]).toEqual(expected)
})
