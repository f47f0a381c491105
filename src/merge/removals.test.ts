import { describe, expect, it } from 'vitest'
import { dataset, seeds } from '../../test/support/packages.js'
import { deletion, insert, STATUS, table, tenant, update } from '../fixtures.js'
import { decideRows } from './decide.js'
import { spareReferenced, withRemovals } from './removals.js'

const version = (records, more) => seeds(dataset('status', records, more))
const [DELETE, REPLACE] = [{ onRemove: 'delete' }, { mode: 'replace' }]
const RED = { row: { color: 'red' } }

function dropping(settings, A, more) {
  const facts = tenant([version({ A: { color: 'red' } }), version({}, settings)], { A }, more)
  return { facts, rows: withRemovals(facts, decideRows(facts)) }
}

it.each([
  ['an unedited row stays by default', {}, RED, 'unchanged seeded'],
  ['an unedited row goes', DELETE, RED, 'delete removed'],
  ['an edited row is spared', DELETE, { row: { color: 'mine' } }, 'unchanged seeded ROW_SPARED'],
  [
    'so is one with another column filled in',
    DELETE,
    { row: { color: 'red', note: 'mine' } },
    'unchanged seeded ROW_SPARED',
  ],
  ['a matched row is never removed', DELETE, { ...RED, entry: { status: 'matched' } }, 'unchanged matched'],
  ['an uncertain row stays', DELETE, { ...RED, presence: 'uncertain' }, 'unchanged seeded ROW_UNCERTAIN'],
  ['a row in the trash stays', DELETE, { row: { color: 'red', deleted_at: 'then' } }, 'unchanged seeded'],
  ["a deleted row stays the customer's doing", DELETE, {}, 'unchanged deleted'],
  ['replace deletes an edited row', REPLACE, { row: { color: 'mine' } }, 'delete removed'],
])('when a record is dropped, %s', (_, settings, A, expected) => {
  const [{ kind, entry, warning }] = dropping(settings, A).rows
  expect([kind, entry.status, warning?.code].join(' ').trim()).toBe(expected)
})

it("deletes strays as the customer's rows", () => {
  const { rows } = dropping(REPLACE, RED, { strays: [{ table: STATUS, row: ['x'] }] })
  expect(rows).toMatchObject([{ isCustomerData: false }, { kind: 'delete', row: ['x'], isCustomerData: true }])
})

describe('spareReferenced', () => {
  const NODE = table('node', 'id parent')
  const drop = (id, parent = null) => deletion(NODE, [id, parent], { otherwise: { kind: 'unchanged', table: NODE } })
  const relink = (from, to) => update(NODE, ['x', from], [undefined, to])
  const inbound = (target, counts, many) => [{ table: NODE, columns: [1], target, targetColumns: [0], many, counts }]

  it.each([
    // The numbers say how many rows refer to each deleted one before the run.
    ['no referrer', [drop('a')], [0], 'delete'],
    ['a referrer that stays', [drop('a')], [1], 'spared'],
    ['a referrer that goes too', [drop('a'), drop('b', 'a')], [1, 0], 'delete delete'],
    ['one of two that goes', [drop('a'), drop('b', 'a')], [2, 0], 'spared delete'],
    ['a cycle that goes', [drop('a', 'b'), drop('b', 'a')], [1, 1], 'delete delete'],
    ['referrers that are spared', [drop('a'), drop('b', 'a'), drop('c', 'b')], [1, 1, 1], 'spared spared spared'],
    ['a referrer that lets go', [drop('a'), relink('a', null)], [1], 'late update'],
    ['a referrer that goes late', [drop('a'), drop('b', 'a'), relink('b', null)], [1, 1], 'late late update'],
    ['an update that links to it', [drop('a'), relink(null, 'a')], [0], 'spared update'],
    ['a new referrer', [drop('a'), insert(NODE, ['x', 'a'])], [0], 'spared insert'],
    ['a list that loses one', [drop('a'), drop('b'), relink('["a","b"]', '["b"]')], [1, 1], 'late spared update'],
  ])('with %s', (name, rows, referrers, expected) => {
    const counts = new Map(referrers.map((count, at) => [rows[at], count]))
    const after = spareReferenced({ facts: {}, rows }, inbound(NODE, counts, name.includes('list')), false).rows
    expect(after.map(({ kind, spared, isLate }) => (spared ? 'spared' : isLate ? 'late' : kind)).join(' ')).toBe(
      expected,
    )
  })

  it.each([
    [DELETE, false, 'reported', 'the row stays, because rows of node refer to it'],
    [DELETE, true, 'deferred', undefined],
    [REPLACE, true, 'reported', 'the row stays, because rows of node refer to it'],
  ])('tries a dropped record again, with %j and defers %s', (settings, defers, ...expected) => {
    const changes = dropping(settings, RED)
    const [change] = spareReferenced(changes, inbound(STATUS, new Map([[changes.rows[0], 1]])), defers).rows
    expect([change.spared, change.warning?.message]).toEqual(expected)
    expect(change).toMatchObject({ kind: 'unchanged', isPending: true, entry: { status: 'seeded' } })
  })
})
