import { expect, it } from 'vitest'
import { MODES } from '../package/modes.js'
import { mergeCell } from './cell.js'

/** Each is a base, a current value and a shipped one. */
const CELLS = {
  untouched: 'aaa',
  'changed by the author': 'aab',
  edited: 'axa',
  'changed by both': 'axb',
  'changed by both alike': 'abb',
}

// For each of those cells: the decision, then the cell's value and its base afterwards.
const LEAVES = ['leave aa', 'leave aa', 'keep xa', 'keep xa', 'leave ba']
const OVERWRITES = ['unchanged aa', 'deliver bb', 'overwrite aa', 'overwrite bb', 'unchanged bb']
const TABLE = {
  ignore: LEAVES,
  merge: ['unchanged aa', 'deliver bb', 'keep xa', 'conflict xb', 'unchanged bb'],
  upsert: OVERWRITES,
  update: OVERWRITES,
  replace: OVERWRITES,
  insert: LEAVES,
  fixed: ['leave aa', 'leave aa', 'leave xa', 'leave xa', 'leave ba'],
}

it.each(Object.entries(TABLE).flatMap(([mode, row]) => Object.keys(CELLS).map((cell, at) => [mode, cell, row[at]])))(
  '%s, with a cell that is %s: %s',
  (mode, cell, expected) => {
    const [base, current, shipped] = CELLS[cell]
    const { decision, write, nextBase = base } = mergeCell(MODES[mode]?.cells ?? mode, { base, current, shipped })
    expect(`${decision} ${write ?? current}${nextBase}`).toBe(expected)
    expect(write).not.toBe(current)
  },
)

it.each([
  ['a', 'a', null, { decision: 'deliver', write: null, nextBase: null }],
  [null, null, '', { decision: 'deliver', write: '', nextBase: '' }],
  ['', null, '', { decision: 'keep', nextBase: '' }],
  [null, '', 'b', { decision: 'conflict', nextBase: 'b' }],
])('takes null for a value of its own: base %j, current %j, shipped %j', (base, current, shipped, expected) => {
  expect(mergeCell('merge', { base, current, shipped })).toEqual(expected)
})
