import { expect, it } from 'vitest'
import { finder, table } from '../fixtures.js'
import { inLayers } from './layers.js'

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
