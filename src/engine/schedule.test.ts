import { expect, it } from 'vitest'
import { batchesOf, schedule, trialTenants } from './schedule.js'

const size = { tenants: 2, rows: 10, bytes: 100 }
const busyOf = (rows) => rows.map((rows, at) => ({ scope: 'abcdef'[at], rows, bytes: 0 }))
const scheduleOf = (globalRows, tenants, busy) =>
  schedule({ global: 'G', globalRows, tenants, busy: busyOf(Array(busy).fill(1)), size })
const told = (passes) => passes.map(({ kind, scopes }) => (kind === 'tenants' ? scopes.join('') : kind)).join(' ')

it.each([
  // global rows, tenants, busy tenants: the first transaction, the batches, and what waits for them
  ['first', 3, 3, 'global', 'ab c', 'sweep'],
  ['last', 3, 3, '', 'ab c', 'global'],
  [undefined, 3, 3, '', 'ab c', ''],
  ['first', 2, 1, 'global', 'a', 'sweep'],
  ['first', 1, 1, 'global a sweep', '', ''],
  ['last', 1, 1, 'a global', '', ''],
  [undefined, 1, 1, 'a', '', ''],
  ['first', 3, 0, 'global sweep', '', ''],
  ['last', 3, 0, 'global', '', ''],
  ['first', 0, 0, 'global', '', ''],
  [undefined, 0, 0, '', '', ''],
])(
  'orders the passes with global rows %s and %i tenants, %i of them busy',
  (globalRows, tenants, busy, ...expected) => {
    const { first, batches, last } = scheduleOf(globalRows, tenants, busy)
    expect([first, batches, last].map(told)).toEqual(expected)
  },
)

it.each([
  ['first', 0, { defersDeletions: [], precedesGlobal: [], isAllOrNothing: [] }],
  ['first', 1, { defersDeletions: ['global'], precedesGlobal: [], isAllOrNothing: ['a'] }],
  ['first', 3, { defersDeletions: ['global'], precedesGlobal: [], isAllOrNothing: [] }],
  ['last', 1, { defersDeletions: [], precedesGlobal: ['a'], isAllOrNothing: ['a'] }],
  ['last', 3, { defersDeletions: [], precedesGlobal: ['ab', 'c'], isAllOrNothing: [] }],
])('marks the passes with global rows %s and %i tenants', (globalRows, tenants, expected) => {
  const passes = Object.values(scheduleOf(globalRows, tenants, tenants)).flat()
  for (const [mark, names] of Object.entries(expected))
    expect(told(passes.filter((pass) => pass[mark])), mark).toBe(names.join(' '))
})

it.each([
  [[], undefined, ''],
  [[1, 1, 1, 1, 1], undefined, 'ab cd e'],
  [[5, 5], undefined, 'ab'],
  [[5, 6], undefined, 'a b'],
  [[6, 6, 4], undefined, 'a bc'],
  [[1, 99, 1, 1], undefined, 'a b cd'],
  [[1, 1, 1, 1], 1, 'a bc d'],
  [[1, 1, 1, 1], 2, 'ab cd'],
  [[1, 1, 1, 1, 1], 3, 'ab c de'],
  [[9, 1, 9], 1, 'a bc'],
  [[1, 1, 1], 0, 'ab c'],
  [[1, 1, 1], 9, 'ab c'],
])('cuts tenants with %j rows and a canary of %s into "%s"', (rows, canary, expected) => {
  expect(told(batchesOf({ busy: busyOf(rows), size, canary }))).toBe(expected)
})

it.each([
  [[50, 50], 'ab'],
  [[50, 51, 49], 'a bc'],
  [[1, 500, 1], 'a b c'],
])('cuts tenants with %j bytes into "%s"', (sizes, expected) => {
  const busy = sizes.map((bytes, at) => ({ scope: 'abc'[at], rows: 1, bytes }))
  expect(told(batchesOf({ busy, size }))).toBe(expected)
})

it.each([
  // tenants, the rows of the busy ones, those that a version is tried on
  [1, [1], ''],
  [2, [1], 'a'],
  [3, [1, 1, 1], 'abc'],
  [2, [1, 11], ''],
  [5, [], ''],
])('with %i tenants and work of %j, tries a version on "%s"', (tenants, rows, expected) => {
  expect(trialTenants({ tenants, busy: busyOf(rows), size }).join('')).toBe(expected)
})

it('spreads the tenants that a version is tried on over a large fleet', () => {
  const busy = Array.from({ length: 100 }, (_, scope) => ({ scope, rows: 1, bytes: 0 }))
  expect(trialTenants({ tenants: 100, busy, size })).toEqual(Array.from({ length: 20 }, (_, at) => at * 5))
})
