import { describe, expect, it } from 'vitest'
import { deletion, finder, insert, named, table, update } from '../fixtures.js'
import { layersOfMoves, orderWrites } from './order.js'
import { checkUniques } from './uniques.js'

describe('layersOfMoves', () => {
  /** In `waits`, "ab" says that a waits for b. Capitals are a group of their own. */
  function layersOf(moves, waits) {
    const waitsFor = new Map((waits.match(/\S+/g) ?? []).map(([move, ...others]) => [move, others]))
    return layersOfMoves([...moves], waitsFor, (move) => move < 'a')
  }

  it.each([
    ['nothing', '', '', []],
    ['free moves', 'abc', '', ['abc']],
    ['a chain', 'abc', 'ab bc', ['c', 'b', 'a']],
    ['two chains', 'abcd', 'ab cd', ['bd', 'ac']],
    ['a move that waits for two', 'abc', 'abc bc', ['c', 'b', 'a']],
    ['a diamond', 'abcd', 'abc bd cd', ['d', 'bc', 'a']],
  ])('parks nothing for %s', (_, moves, waits, expected) => {
    const layers = layersOf(moves, waits)
    expect(layers.map(({ moved }) => moved.toSorted().join(''))).toEqual(expected)
    expect(layers.flatMap(({ parked }) => parked)).toEqual([])
  })

  // Any move of a cycle may be the one to park, so the rows give only how many do, layer by layer.
  it.each([
    ['a swap', 'ab', 'ab ba', [1, 0]],
    ['a rotation', 'abc', 'ab bc ca', [1, 0, 0]],
    ['a free move and a swap', 'abc', 'ab ba', [0, 1, 0]],
    ['a move that waits for a swap', 'abc', 'ab ba cab', [1, 0]],
    ['two swaps in one group', 'abcd', 'ab ba cd dc', [1, 0, 1, 0]],
    ['a swap in each of two groups', 'abAB', 'ab ba AB BA', [2, 0]],
  ])('breaks %s', (_, moves, waits, expected) => {
    const layers = layersOf(moves, waits)
    expect(layers.map(({ parked }) => parked.length)).toEqual(expected)
    expect(layers.flatMap(({ moved }) => moved).sort()).toEqual([...moves].sort())
    const layerOf = (move) => layers.findIndex(({ moved }) => moved.includes(move))
    const hasRoom = (move, other) =>
      layerOf(other) < layerOf(move) || layers.slice(0, layerOf(move) + 1).some(({ parked }) => parked.includes(other))
    for (const [move, ...others] of waits.split(' '))
      for (const other of others) expect(hasRoom(move, other)).toBe(true)
  })
})

describe('orderWrites', () => {
  const nodes = (enforced, unique) =>
    table('node', 'id name parent', {
      uniqueKeys: [{ name: 'unique', columns: unique }],
      references: [{ columns: [2], object: 'node', enforced }],
    })
  const [NODE, LOOSE, ONE_CHILD] = [nodes(true, [1]), nodes(false, [1]), nodes(true, [1, 2])]
  const add = (id, name, table = NODE) => insert(table, [id, name, null])
  const set = (id, name, values, table = NODE) =>
    update(table, [id, name, null], [undefined, values.name, values.parent])
  const drop = (id, name, more) => deletion(NODE, [id, name, null], more)

  function stepsOf(rows) {
    const tenants = [{ facts: { cohort: { choices: [] } }, rows }]
    const told = ({ change, values }) =>
      change?.kind === 'update' ? `${change.row[0]}.${Object.keys(named(NODE, values))}` : (change?.row ?? values)[0]
    return orderWrites(tenants, checkUniques(tenants).transfers, finder(rows[0].table)).flatMap(
      ({ step, change, inserts, writes = inserts }) =>
        change ? `park ${change.row[0]}` : writes.length > 0 ? `${step} ${writes.map(told).join(' ')}` : [],
    )
  }

  it.each([
    [
      'what gives values up first',
      [add('1', 'A'), set('2', 'A', { name: 'B' }), drop('3', 'B')],
      'delete 3; update 2.name; insert 1',
    ],
    [
      'a chain of renames from its end',
      [set('1', 'A', { name: 'B' }), set('2', 'B', { name: 'C' })],
      'update 2.name; update 1.name',
    ],
    ['a link after its new target', [set('1', 'A', { parent: '2' }), add('2', 'B')], 'insert 2; update 1.parent'],
    ['a link to an old row early', [set('1', 'A', { parent: '9' }), add('2', 'B')], 'update 1.parent; insert 2'],
    [
      'a link that only the settings declare after its target too',
      [set('1', 'A', { parent: '2' }, LOOSE), add('2', 'B', LOOSE)],
      'insert 2; update 1.parent',
    ],
    [
      'a row twice, to free its name',
      [set('1', 'A', { name: 'B', parent: '2' }), add('2', 'A')],
      'update 1.name; insert 2; update 1.parent',
    ],
    [
      'a row once, if its link is in the unique key',
      [set('1', 'A', { name: 'B', parent: '2' }, ONE_CHILD), add('2', 'C', ONE_CHILD)],
      'insert 2; update 1.name,parent',
    ],
    [
      'a late deletion last',
      [drop('3', 'C', { isLate: true }), set('1', 'A', { parent: '2' }), add('2', 'B')],
      'insert 2; update 1.parent; delete 3',
    ],
    [
      'a spare name into a row that goes late',
      [drop('1', 'A', { isLate: true }), add('2', 'A')],
      'park 1; insert 2; delete 1',
    ],
  ])('writes %s', (_, rows, expected) => {
    expect(stepsOf(rows).join('; ')).toBe(expected)
  })

  it('parks one row of a swap, and moves it last', () => {
    expect(['park 1; update 2.name; update 1.name', 'park 2; update 1.name; update 2.name']).toContain(
      stepsOf([set('1', 'A', { name: 'B' }), set('2', 'B', { name: 'A' })]).join('; '),
    )
  })
})
