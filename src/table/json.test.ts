import { LosslessNumber } from 'lossless-json'
import { expect, it } from 'vitest'
import { canonicalJson, isJsonObject, parseJson } from './json.js'

const exact = (digits) => new LosslessNumber(digits)

it.each([
  ['1.50', 1.5],
  ['1e100', 1e100],
  ['9007199254740992', 2 ** 53],
  ['1.0000000000000000000', 1],
  ['9007199254740993', exact('9007199254740993')],
  ['[1,-0.30000000000000001]', [1, exact('-0.30000000000000001')]],
  ['{"a":1e400}', { a: exact('1e400') }],
  ['[\n1E-400]', [exact('1E-400')]],
  ['" 9007199254740993"', ' 9007199254740993'],
  ['{"a":1,"a":2}', { a: 2 }],
  ['{"a":1,"a":9007199254740993}', { a: exact('9007199254740993') }],
])('%j keeps its value', (text, value) => {
  expect(parseJson(text)).toStrictEqual(value)
})

it.each(['', '[1,]', '{a:1}', "'a'", '01', 'NaN', '1 // one', '"\n"'])('%j is no JSON', (text) => {
  expect(() => parseJson(text)).toThrow(SyntaxError)
})

it.each([
  ['{ "b": 1, "a": { "d": [], "c": {} } }', '{"a":{"c":{},"d":[]},"b":1}'],
  ['{"a":1,"B":2,"9":3,"10":4}', '{"10":4,"9":3,"B":2,"a":1}'],
  ['[{"a":1,"9":3,"10":4}]', '[{"10":4,"9":3,"a":1}]'],
  ['[{"b":1},{"c":null,"a":2},{}]', '[{"b":1},{"a":2,"c":null},{}]'],
  ['[3,{"b":[1],"a":2},null]', '[3,{"a":2,"b":[1]},null]'],
  ['[{"constructor":1,"toString":2},{}]', '[{"constructor":1,"toString":2},{}]'],
  ['[{"__proto__":1},{}]', '[{"__proto__":1},{}]'],
  ['{"n":9007199254740993,"__proto__":{"a":1}}', '{"__proto__":{"a":1},"n":9007199254740993}'],
  ['[1.50,1e2,-0]', '[1.5,100,0]'],
  ['[1000000000000000000000,0.0000001]', '[1e+21,1e-7]'],
  ['[{"n":9.0071992547409930e15}]', '[{"n":9007199254740993}]'],
  ['"\\u00e9\\/\\u000a"', '"é/\\n"'],
])('%s is canonically %s', (text, canonical) => {
  expect(canonicalJson(parseJson(text))).toBe(canonical)
})

it.each([
  [undefined, 'null'],
  [{ a: undefined, b: 1 }, '{"b":1}'],
  [[{ a: undefined }], '[{}]'],
])('what is undefined is left out or null: %#', (value, canonical) => {
  expect(canonicalJson(value)).toBe(canonical)
})

it.each([199, 200, 201, 401])('a list of %i records has no seam between its pieces', (length) => {
  expect(canonicalJson([...Array(length).fill({ b: 1, a: 2 }), 0])).toBe(`[${'{"a":2,"b":1},'.repeat(length)}0]`)
})

it.each([
  [{}, true],
  [{ isLosslessNumber: true }, true],
  [[], false],
  [null, false],
  [exact('1'), false],
])('%o is an object: %s', (value, is) => {
  expect(isJsonObject(value)).toBe(is)
})
