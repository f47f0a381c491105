import { expect, it } from 'vitest'
import { table } from '../fixtures.js'
import { formerId, isCurrentShape } from './id-shape.js'

/** A table with the columns id, role, perm and org, keyed by some of them. Only `id` is not text. */
function keyed(names, kind = 'integer') {
  const plain = table('may', 'id role perm')
  const id = names.split(' ').map((name) => plain.columns.findIndex((column) => column.name === name))
  return { ...plain, id, columns: plain.columns.with(0, { name: 'id', type: { kind, bits: 32 } }) }
}
const shape = (text) => text?.split(' ').map((part) => part.split(':'))

it.each([
  ['the same', keyed('id'), 'id:integer', true],
  ['a column that is gone', keyed('id'), 'number:integer', false],
  ['another type', keyed('id', 'uuid'), 'id:integer', false],
  ['one more column', keyed('org id'), 'id:integer', false],
  ['another column', keyed('role'), 'perm:text', false],
  ['another order', keyed('role perm'), 'perm:text role:text', false],
])('tells whether old ids still hold: %s', (_, now, before, expected) => {
  expect(isCurrentShape(now, shape(before))).toBe(expected)
})

it.each([
  // the table now, the old id and its shape: the columns to look in, and whether finding nothing there means deleted
  [keyed('id'), '7', 'id:integer', undefined],
  [keyed('id'), '7', undefined, undefined],
  [keyed('org id'), '7', 'id:integer', { columns: [0], values: ['7'], isWhole: true }],
  [keyed('org id'), '7', undefined, { columns: [0], values: ['7'], isWhole: true }],
  [keyed('id'), '7', 'number:integer', { columns: [], isWhole: false, ifRenamed: ['7'] }],
  [keyed('id', 'uuid'), '7', 'id:integer', { columns: [], isWhole: false }],
  [keyed('id', 'text'), '7', 'id:integer', { columns: [0], isWhole: false }],
  [keyed('id'), '["a","b"]', 'role:text perm:text', { columns: [1, 2], values: ['a', 'b'], isWhole: true }],
  [keyed('id'), '["a","b"]', 'role:text gone:text', { columns: [1], values: ['a'], isWhole: false }],
  [keyed('id'), '["a","b"]', undefined, { columns: [], isWhole: false }],
])('finds what is left of an id: %#', (now, row, before, expected) => {
  expect(formerId(now, row, shape(before))).toEqual(expected && expect.objectContaining(expected))
})
