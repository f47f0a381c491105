import { expect, it } from 'vitest'
import { formatArrayLiteral, parseArrayLiteral } from './array-literal.js'

it.each([
  ['{}', []],
  ['{ }', []],
  ['{a,b}', ['a', 'b']],
  [' { a b , "c" } ', ['a b', 'c']],
  ['{""," a "}', ['', ' a ']],
  ['{NULL,null,"NULL",nulls}', [null, null, 'NULL', 'nulls']],
  ['{\\NULL}', ['NULL']],
  ['{"a,b","{c}"}', ['a,b', '{c}']],
  ['{"a\\"b","c\\\\d"}', ['a"b', 'c\\d']],
  ['{a\\,b}', ['a,b']],
  ['{"a\nb"}', ['a\nb']],
  ['{"\\n"}', ['n']],
  [
    '{{1,2},{3,NULL}}',
    [
      ['1', '2'],
      ['3', null],
    ],
  ],
])('%j is read as %j', (literal, elements) => {
  expect(parseArrayLiteral(literal)).toEqual(elements)
})

it.each([
  '',
  'a',
  '"a"',
  '{',
  '}',
  '{a',
  '{a}}',
  '{a,}',
  '{,a}',
  '{a,,b}',
  '{"a}',
  '{"a"b}',
  '{a"b"}',
  '{a}{b}',
  '{a},{b}',
  '{a}b',
  '{a\\}',
  '["a"]',
])('%j is no array', (literal) => {
  expect(parseArrayLiteral(literal)).toBeUndefined()
})

it.each([
  [[], '{}'],
  [['a', '', 'b, c'], '{"a","","b, c"}'],
  [[null, 'NULL'], '{null,"NULL"}'],
  [['[é]', '{}'], '{"[é]","{}"}'],
  [['a"b', 'c\\d', null], '{"a\\"b","c\\\\d",NULL}'],
  [['a\n\tb'], '{"a\n\tb"}'],
  [[['1'], ['2']], '{{"1"},{"2"}}'],
])('%j is written as %j, and read back', (elements, literal) => {
  expect(formatArrayLiteral(elements)).toBe(literal)
  expect(parseArrayLiteral(literal)).toEqual(elements)
})
