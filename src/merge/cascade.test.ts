import { expect, it } from 'vitest'
import { finder, table } from '../fixtures.js'
import { cascadeOf } from './cascade.js'

const to = (object, columns, more) => ({ references: [{ object, columns, enforced: true, cascades: true, ...more }] })
const TABLES = [
  table('country', 'code name'),
  table('region', 'country code', to('country', [0])),
  table('city', 'id country region', to('region', [1, 2], { targetColumns: ['country', 'code'] })),
  table('label', 'id country', to('country', [1], { targetColumns: ['name'] })),
  table('note', 'id country', to('country', [1], { cascades: false })),
  table('node', 'id parent', to('node', [1])),
  table('stray', 'id other', to('unknown', [1])),
]
const find = finder(...TABLES)
const move = (name, before, after) => ({ table: find(name), before: before.split(' '), after: after.split(' ') })
const UK = move('country', 'UK Britain', 'GB Albion')

it.each([
  ['follows an id', [UK], 'region', ['UK', 'n'], ['GB', 'n']],
  ['follows another column', [UK], 'label', ['1', 'Britain'], ['1', 'Albion']],
  ['follows through a table between', [UK], 'city', ['1', 'UK', 'n'], ['1', 'GB', 'n']],
  ['follows a composite key', [move('region', 'UK n', 'FR s')], 'city', ['1', 'UK', 'n'], ['1', 'FR', 's']],
  ['follows a row of its own table', [move('node', 'a z', 'b z')], 'node', ['c', 'a'], ['c', 'b']],
  ['follows one step of a swap', [UK, move('country', 'GB x', 'UK x')], 'region', ['UK', 'n'], ['GB', 'n']],
  ["leaves another row's child", [UK], 'region', ['FR', 'n'], ['FR', 'n']],
  ['leaves a key with a null part', [UK], 'city', ['1', 'UK', null], ['1', 'UK', null]],
  ['leaves a key that does not cascade', [UK], 'note', ['1', 'UK'], ['1', 'UK']],
  ['leaves a link to an unknown table', [UK], 'stray', ['1', 'UK'], ['1', 'UK']],
  ['ignores the same id in another table', [UK], 'node', ['a', 'UK'], ['a', 'UK']],
  ['ends at a row that links to itself', [UK], 'node', ['a', 'a'], ['a', 'a']],
])('%s', (_, moves, name, row, expected) => {
  expect(cascadeOf(moves, find)(find(name), row)).toEqual(expected)
})
