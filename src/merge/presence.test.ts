import { expect, it } from 'vitest'
import { dataset, seeds } from '../../test/support/packages.js'
import { factsOf, nameOf, rowOf, STATUS, TICKET, tenant } from '../fixtures.js'
import { currentId, doubtReusedIds, withFoundRow } from './presence.js'

const statuses = seeds(dataset('status', { A: {}, B: {} }))
const retired = { retired: new Map([[4, { before: null, set: 'then' }]]) }

it.each([
  ['no row', undefined, {}, 'gone'],
  ['a row', {}, {}, 'present'],
  ['a time of deletion', { deleted_at: 'then' }, {}, 'softDeleted'],
  ['a flag that is off', { deleted_at: 'false' }, {}, 'present'],
  ['a mark that onRemove set', { deleted_at: 'then' }, retired, 'present'],
  ['a mark that the customer set since', { deleted_at: 'later' }, retired, 'softDeleted'],
])('finds %s', (_, row, entry, expected) => {
  const [one] = tenant([statuses], { A: { entry } }).rows
  expect(withFoundRow(one, row && rowOf(STATUS, row)).presence).toBe(expected)
})

it.each([
  ['seeded', ['a']],
  ['matched', ['a']],
  ['deleted', undefined],
  ['withdrawn', undefined],
  ['removed', undefined],
])('looks for the row of a %s entry under %j', (status, expected) => {
  const facts = tenant([statuses], { A: { entry: { status } } })
  expect(currentId(facts, facts.rows[0])).toEqual(expected)
})

const born = (id, run, row, at = null) => ({ row: { id, ...row }, entry: { birth: { run, at } } })
const RENAMED = { name: 'mine' }
const [REUSING, DATED] = [{ reusesIds: true }, { reusesIds: true, createdAt: 3 }]
const doubted = (facts) =>
  doubtReusedIds(facts)
    .rows.flatMap(({ task, presence }) => (presence === 'uncertain' ? nameOf(task.record) : []))
    .join('')

it.each([
  ['ids are not reused', {}, { A: born('1', 'r1', RENAMED) }, ''],
  ['it has its key', REUSING, { A: born('1', 'r1', { color: 'mine' }) }, ''],
  ['it has another key', REUSING, { A: born('1', 'r1', RENAMED) }, 'A'],
  ['a row as old is above it', REUSING, { A: born('9', 'r1', RENAMED), B: born('10', 'r1') }, ''],
  ['a younger row is above it', REUSING, { A: born('1', 'r1', RENAMED), B: born('2', 'r2') }, 'A'],
  ['a row as old is below it', REUSING, { A: born('2', 'r1', RENAMED), B: born('1', 'r1') }, 'A'],
  ['the row above is in doubt', REUSING, { A: born('1', 'r1', RENAMED), B: born('2', 'r1', RENAMED) }, 'AB'],
  ['it has its creation time', DATED, { A: born('1', 'r1', { ...RENAMED, note: 'noon' }, 'noon') }, ''],
  ['it has its key but another creation time', DATED, { A: born('1', 'r1', { note: 'night' }, 'noon') }, 'A'],
])('knows whether to doubt a row if %s', (_, more, states, expected) => {
  expect(doubted(tenant([statuses, statuses], states, { tables: [{ ...STATUS, ...more }] }))).toBe(expected)
})

const linked = (records, status, more) => seeds(dataset('status', records, more), dataset('ticket', { T: { status } }))

it.each([
  ['its id', [2], 'AT'],
  ['another column', [0], 'A'],
])('passes the doubt on only through an id: a link in %s', (_, id, expected) => {
  const tables = [
    { ...STATUS, ...REUSING },
    { ...TICKET, id },
  ]
  const states = { A: born('1', 'r1', RENAMED), T: { row: { status: '1' } } }
  expect(doubted(tenant(Array(2).fill(linked({ A: {} }, 'A')), states, { tables }))).toBe(expected)
})

it.each([
  [true, 'new'],
  [false, 'old'],
])('looks for a row whose id links to a renamed id, where cascades is %s', (cascades, expected) => {
  const tables = [{ ...TICKET, id: [2], references: [{ columns: [2], object: 'status', enforced: true, cascades }] }]
  const byId = { externalId: 'id' }
  const versions = [linked({ A: { id: 'old' } }, 'old', byId), linked({ A: { id: 'new', $was: 'old' } }, 'new', byId)]
  const facts = tenant(versions, { A: { row: { id: 'new' } }, T: { entry: { row: 'old' } } }, { tables })
  expect(currentId(facts, factsOf(facts, 'T'))).toEqual([expected])
})
