import { expect, it } from 'vitest'
import { dataset, seeds } from '../../test/support/packages.js'
import { deletion, insert, STATUS, table, tenant, update } from '../fixtures.js'
import { checkUniques } from './uniques.js'

/** "+1A" inserts row 1 with the code A, "-1A" deletes it, and "~1AB" changes its code to B. A dot is null. */
function check(tenants, { key, column } = {}) {
  const codes = table('code', 'id code', { primaryKey: [], uniqueKeys: [{ name: 'one_code', columns: [1], ...key }] })
  Object.assign(codes.columns[1], column)
  const changeOf = (word) => {
    const [sign, id, code, next] = [...word].map((letter) => (letter === '.' ? null : letter))
    return sign === '~'
      ? update(codes, [id, code], [undefined, next])
      : (sign === '+' ? insert : deletion)(codes, [id, code])
  }
  return checkUniques(
    tenants.map((text, at) => ({
      facts: { tenant: `t${at}` },
      rows: text.split(' ').map((word) => ({ ...changeOf(word), tenant: `t${at}` })),
    })),
  )
}
const idOf = ({ row, values }) => (row ?? values)[0]

it.each([
  ['a new value', '+1A ~2BC', {}, 'open 1, open 2'],
  ['nulls', '+1. +2. ~3A.', {}, ''],
  ['a value that stays', '~1AA', {}, ''],
  ['one value twice', '+1A ~2BA', {}, 'clash 2, open 1'],
  ["a deleted row's value", '+1A -2A', {}, '1 from 2'],
  ["an updated row's value", '+1A ~2AB', {}, '1 from 2, open 2'],
  ['a swap', '~1AB ~2BA', {}, '1 from 2, 2 from 1'],
  ['a swap under a deferrable key', '~1AB ~2BA', { key: { deferrable: true } }, ''],
  ['one value twice under a partial key', '+1A +2A', { key: { partial: true } }, ''],
  ['a transfer under a partial key', '+1A -2A', { key: { partial: true } }, '1 from 2'],
  ['two cases', '+1A +2a', {}, 'open 1, open 2'],
  [
    'two cases in a caseless column',
    '+1A +2a',
    { column: { type: { kind: 'text', caseless: 'ascii' } } },
    'clash 2, open 1',
  ],
  ['a constant default', '+1 +2', { column: { default: { value: 'A' } } }, 'clash 2, open 1'],
  ['a computed default', '+1 +2', { column: { default: { sql: 'random()' } } }, ''],
])('checks %s', (_, writes, settings, expected) => {
  const { transfers, clashes, open } = check([writes], settings)
  const found = [
    ...transfers.map(({ taker, giver }) => `${idOf(taker)} from ${idOf(giver)}`),
    ...clashes.map(({ claim }) => `clash ${idOf(claim.change)}`),
    ...open.map(({ change }) => `open ${idOf(change)}`),
  ]
  expect(found.join(', ')).toBe(expected)
})

it.each([
  [['+1A +2A'], 't0', 'row "1"'],
  [['+1A', '+2A'], 't1', "another tenant's row"],
])('blames the later of %j', (tenants, tenant, rival) => {
  const message = `row "2" would have the same code as ${rival}, which one_code forbids`
  expect(check(tenants).clashes).toMatchObject([{ problem: { code: 'UNIQUE_VIOLATION', tenant, message } }])
})

it.each([
  ['the key, per tenant', [5, 1], 0],
  ['the key, across tenants', [1], 1],
  ['another column', [5, 2], 1],
])("asks the table only what a new record's lookup has not told, for an index on %s", (_, columns, expected) => {
  const status = { ...STATUS, uniqueKeys: [{ name: 'unique', columns }] }
  const facts = tenant([seeds(dataset('status', { A: {} }))], {}, { tables: [status] })
  const change = { ...insert(status, ['a', 'A', 'red', null, null, 't1']), facts: facts.rows[0] }
  expect(checkUniques([{ facts, rows: [change] }]).open).toHaveLength(expected)
})
