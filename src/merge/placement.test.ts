import { describe, expect, it } from 'vitest'
import { dataset, seeds } from '../../test/support/packages.js'
import { factsOf, rowOf, STATUS, tenant } from '../fixtures.js'
import { isMatchable, placeMissing, settleMatch, valuesToMatch } from './placement.js'

const version = (records, more) => seeds(dataset('status', records, more))
const TRASHED = { deleted_at: 'then' }

it.each([
  ['is new', 'merge', undefined, [], 'insert'],
  ['is new', 'update', undefined, [], 'skip'],
  ['has its row', 'replace', { row: {} }, ['A'], undefined],
  ['the customer deleted', 'upsert', {}, [], undefined],
  ['the customer deleted', 'replace', {}, [], 'insert'],
  ['is reseeded', 'merge', {}, ['A'], 'insert'],
  ['Seedkeep removed', 'merge', { entry: { status: 'removed' } }, [], 'insert'],
  ['is in the trash', 'merge', { row: TRASHED }, [], undefined],
  ['is in the trash', 'replace', { row: TRASHED }, [], 'undelete'],
])('places a record that %s, under %s', (_, mode, A, restore, expected) => {
  const { rows } = placeMissing(tenant([version({ A: {} }, { mode })], { A }, { restore }))
  expect(rows[0].placement?.kind).toBe(expected)
})

const COUNTED = { ...STATUS, columns: STATUS.columns.with(0, { ...STATUS.columns[0], sequence: 'ids' }) }
it.each([
  ['a name', {}, {}, 2, true],
  ['a label', { $key: 'a' }, { externalId: '$key' }, 1, false],
  ['a counted id, at the first install', { id: '1' }, { externalId: 'id' }, 1, true],
  ['a counted id, later', { id: '1' }, { externalId: 'id' }, 2, false],
  ['a counted id, under update', { id: '1' }, { externalId: 'id', mode: 'update' }, 2, true],
])('knows whether to look for a row by %s', (_, A, settings, versions, expected) => {
  const facts = placeMissing(tenant(Array(versions).fill(version({ A }, settings)), {}, { tables: [COUNTED] }))
  expect(isMatchable(facts, facts.rows[0])).toBe(expected)
})

it.each([
  ['is there', { row: {} }, ['T', 'a']],
  ['is new', undefined, undefined],
])('matches by a link whose target %s', (_, A, expected) => {
  const linked = seeds(dataset('status', { A: {} }), dataset('ticket', { T: { status: 'A' } }))
  const facts = placeMissing(tenant([linked], { A }))
  expect(valuesToMatch(facts, factsOf(facts, 'T').task.record, [1, 2])).toEqual(expected)
})

describe('a new record whose key', () => {
  const row = (id, more) => rowOf(STATUS, { id, name: 'A', ...more })
  const unique = (columns, more) => [{ ...STATUS, uniqueKeys: [{ name: 'unique', columns, ...more }] }]
  const told = ({ row, isMatch, placement }) =>
    [isMatch && `match ${row[0]}`, placement?.kind, placement?.blocker].filter(Boolean).join(' ')
  function settle(free, more) {
    const facts = placeMissing(tenant([version({ A: {} })], {}, more))
    return told(settleMatch(facts, facts.rows[0], { free, held: [] }))
  }

  it.each([
    ['no row has', [], [], 'insert'],
    ['one row has', [row('x')], [], 'match x'],
    ['a trashed and a live row have', [row('x', TRASHED), row('y')], [], 'match y'],
    ['a trashed row has', [row('x', TRASHED)], [], 'match x skip'],
    ['a trashed row has, in a reseed', [row('x', TRASHED)], ['A'], 'match x undelete'],
  ])('%s', (_, free, restore, expected) => {
    expect(settle(free, { restore })).toBe(expected)
  })

  it('two rows have fails the tenant', () => {
    expect(() => settle([row('x'), row('y')])).toThrow('2 rows have its key: "x", "y"')
  })

  it.each([
    ['no unique index', {}, {}, 'insert'],
    ['a unique index', { tables: unique([1]) }, {}, 'skip b'],
    ['a unique index per tenant', { tables: unique([5, 1]) }, {}, 'skip b'],
    ['a wider unique index', { tables: unique([1, 2]) }, {}, 'insert'],
    ['a mode that takes the key back', { tables: unique([1]), mode: 'upsert' }, {}, 'insert'],
    ['that row about to be deleted', { tables: unique([1]), yielding: new Map([[0, null]]) }, {}, 'insert'],
    ['that row in the trash', { tables: unique([1]) }, TRASHED, 'skip b'],
    ['that row outside a partial index', { tables: unique([1], { partial: true }) }, TRASHED, 'insert'],
  ])('the customer gave to a seeded row, with %s', (_, { mode = 'merge', ...more }, cells, expected) => {
    const versions = [version({ B: {} }), version({ A: {}, B: {} }, { mode })]
    const facts = placeMissing(tenant(versions, { B: { row: { name: 'A', ...cells } } }, more))
    const [one, holder] = facts.rows
    expect(told(settleMatch(facts, one, { free: [], held: [{ row: holder.row, holder }] }))).toBe(expected)
  })
})
