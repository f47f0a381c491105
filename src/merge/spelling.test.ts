import { expect, it } from 'vitest'
import { isSameValue } from './spelling.js'

const [REAL, DOUBLE] = ['real', 'double precision'].map((storage) => ({ type: { kind: 'float' }, storage }))
const [JSONB, MONEY, OTHER] = [{ kind: 'json' }, { kind: 'decimal', precision: 6, scale: 2 }, { kind: 'other' }].map(
  (type) => ({ type }),
)

it.each([
  // the column, what it holds, what was shipped. Undefined: only the database can tell
  [DOUBLE, '0.10000000149011612', '0.1', true],
  [DOUBLE, '0.1000000001', '0.1', false],
  [DOUBLE, '100000000', '99999999', false],
  [DOUBLE, '16777216', '16777217', false],
  [REAL, '0.12345679', '0.123456789012', true],
  [REAL, '0.1234', '0.123456789012', false],
  [JSONB, '{"a":1,"b":2}', '"{\\"b\\": 2, \\"a\\": 1}"', true],
  [JSONB, '{"a":1}', '{"a":2}', false],
  [MONEY, '1.01', '1.005', undefined],
  [MONEY, '1.01', '1.02', false],
  [OTHER, '01:30:00', '90 minutes', undefined],
])('compares in %j %s with %s', (column, stored, shipped, expected) => {
  expect(isSameValue(column, stored, shipped)).toBe(expected)
})
