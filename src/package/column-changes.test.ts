import { expect, it } from 'vitest'
import { convert, traceColumn } from './column-changes.js'
import { valueTypeOf } from './field-types.js'

const rename = (column, renamedTo, more) => ({ column, renamedTo, ...more })
const retype = (column) => ({ column, from: 'text', to: 'decimal' })

it.each([
  ['no change', 'a', [], 'a', []],
  ["another column's changes", 'a', [rename('b', 'c'), retype('c')], 'a', []],
  ['a chain of renames', 'a', [rename('a', 'b'), rename('b', 'c')], 'c', []],
  ['a rename that came too early', 'a', [rename('b', 'c'), rename('a', 'b')], 'b', []],
  ['a rename and its reverse', 'a', [rename('a', 'b'), rename('b', 'a')], 'a', []],
  ['a new type under the new name', 'a', [rename('a', 'b'), retype('b')], 'b', [retype('b')]],
  ['a new column under the old name', 'a', [rename('a', 'b'), retype('a')], 'b', []],
  ['another spelling', 'fullName', [rename('full_name', 'b')], 'fullName', []],
  ['another spelling, if loose', 'fullName', [rename('full_name', 'b', { loose: true })], 'b', []],
])('a column is traced through %s', (_, column, changes, name, conversions) => {
  expect(traceColumn(column, changes)).toEqual({ name, conversions })
})

const MOMENT = '2026-03-31T14:30:05.250Z'

it.each([
  ['text', 'decimal', ' 1.50', '1.5'],
  ['text', 'decimal', 'many', null],
  ['text', 'decimal', '', null],
  ['text', 'boolean', 'Yes', 'true'],
  ['text', 'date', '2026-02-30', null],
  ['text', 'json', null, null],
  ['text', 'json', 'a', '"a"'],
  ['text', 'json', '12', '"12"'],
  ['text', 'json', ' {"b":1, "a":2}', '{"a":2,"b":1}'],
  ['text', 'json', '[draft]', '"[draft]"'],
  ['text', 'list', 'a, b', '["a, b"]'],
  ['text', 'list', '[ "a" ]', '["a"]'],
  ['decimal', 'text', '1.5', '1.5'],
  ['decimal', 'boolean', '0', 'false'],
  ['decimal', 'boolean', '2', null],
  ['decimal', 'json', '9007199254740993', '9007199254740993'],
  ['decimal', 'list', '1.5', '[1.5]'],
  ['decimal', 'date', '2026', null],
  ['boolean', 'decimal', 'true', '1'],
  ['boolean', 'decimal', 'false', '0'],
  ['boolean', 'json', 'false', 'false'],
  ['date', 'timestamp', '2026-03-31', '2026-03-31T00:00:00.000Z'],
  ['date', 'time', '2026-03-31', null],
  ['date', 'list', '2026-03-31', '["2026-03-31"]'],
  ['time', 'timestamp', '14:30:00', null],
  ['timestamp', 'date', MOMENT, '2026-03-31'],
  ['timestamp', 'time', MOMENT, '14:30:05.25'],
  ['timestamp', 'time', 'infinity', null],
  ['json', 'text', '"a"', 'a'],
  ['json', 'text', '{"a":1}', '{"a":1}'],
  ['json', 'text', '[1,2]', '[1,2]'],
  ['json', 'decimal', '9007199254740993', '9007199254740993'],
  ['json', 'decimal', '{"a":1}', null],
  ['json', 'boolean', 'false', 'false'],
  ['json', 'list', '[1]', '[1]'],
  ['json', 'list', '{"a":1}', '[{"a":1}]'],
  ['list', 'text', '["a"]', 'a'],
  ['list', 'text', '["a","b"]', null],
  ['list', 'text', '[]', null],
  ['list', 'text', '[null]', null],
  ['list', 'decimal', '["1.50"]', '1.5'],
  ['list', 'json', '["a"]', '["a"]'],
])('from %s to %s, %j becomes %j', (from, to, value, expected) => {
  expect(convert(value, [{ from, to }], valueTypeOf)).toBe(expected)
})

it.each([
  ['007', '7'],
  ['many', null],
])('from text to a number and back, %j becomes %j', (value, expected) => {
  const conversions = [
    { from: 'text', to: 'decimal' },
    { from: 'decimal', to: 'text' },
  ]
  expect(convert(value, conversions, valueTypeOf)).toBe(expected)
})
