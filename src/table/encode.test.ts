import { expect, it } from 'vitest'
import { encode, encodeStored, encodeText } from './encode.js'
import { parseJson } from './json.js'

const list = (kind) => ({ kind: 'array', element: { kind } })
const TYPES = {
  'varchar(2)': { kind: 'text', maxLength: 2 },
  'char(2)': { kind: 'text', maxLength: 2, padded: true },
  'text for JSON': { kind: 'text', holdsJson: true },
  smallint: { kind: 'integer', bits: 16 },
  bigint: { kind: 'integer', bits: 64 },
  seconds: { kind: 'integer', bits: 64, epoch: 'seconds' },
  milliseconds: { kind: 'integer', bits: 64, epoch: 'milliseconds' },
  'numeric(4,2)': { kind: 'decimal', precision: 4, scale: 2 },
  'numeric(2,2)': { kind: 'decimal', precision: 2, scale: 2 },
  unrounded: { kind: 'decimal', precision: 4, scale: 2, neverRounds: true },
  'tinyint unsigned': { kind: 'integer', bits: 8, unsigned: true },
  'tinyint(1)': { kind: 'boolean', holdsIntegers: true },
  'finite date': { kind: 'date', isFinite: true },
  set: { kind: 'array', element: { kind: 'enum', labels: ['b', 'a'] }, isSet: true },
  inexact: { kind: 'decimal', inexact: true },
  enum: { kind: 'enum', labels: ['open', 'done'] },
  'text[]': list('text'),
  'decimal[]': list('decimal'),
  'json[]': list('json'),
}
const typeOf = (name) => TYPES[name] ?? { kind: name }
const refused = (reason) => expect.objectContaining({ reason: expect.stringContaining(reason) })
const UUID = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'

it.each([
  ['text', ' é ', ' é '],
  ['text', '', ''],
  ['unrounded', '1.250', '1.25'],
  ['unrounded', '1.255', refused('does not fit')],
  ['tinyint unsigned', '255', '255'],
  ['tinyint unsigned', '-1', refused('')],
  ['tinyint(1)', '1', 'true'],
  ['tinyint(1)', '2', '2'],
  ['finite date', 'infinity', refused('not a date')],
  ['set', '["a","b","a"]', '["b","a"]'],
  ['text', 'a\0', refused('NUL')],
  ['other', '\ud800', refused('surrogate')],
  ['varchar(2)', '😀😀', '😀😀'],
  ['varchar(2)', 'abc', refused('2 characters')],
  ['char(2)', ' a   ', ' a'],
  ['char(2)', '  ', ''],
  ['smallint', '+1.20e2', '120'],
  ['smallint', '1.5', refused('whole number')],
  ['smallint', '32768', refused('16-bit')],
  ['smallint', 'true', refused('whole number')],
  ['smallint', '', refused('whole number')],
  ['seconds', 'Yes', '1'],
  ['seconds', 'off', '0'],
  ['seconds', '1970-01-02', '86400'],
  ['seconds', '1969-12-31T23:59:59.5Z', '-1'],
  ['milliseconds', '1970-01-01T01:00:01.25+01', '1250'],
  ['decimal', '0.10000000000000000010', '0.1000000000000000001'],
  ['decimal', 'NaN', refused('not a number')],
  ['numeric(4,2)', '-99.99', '-99.99'],
  ['numeric(4,2)', '100', refused('numeric(4,2)')],
  ['numeric(2,2)', '-.5', '-0.5'],
  ['numeric(2,2)', '1', refused('numeric(2,2)')],
  ['inexact', '9223372036854775807', '9223372036854775807'],
  ['inexact', '0.30000000000000001', refused('more digits')],
  ['float', '0.30000000000000001', '0.3'],
  ['float', '1e-7', '0.0000001'],
  ['float', '-Infinity', '-Infinity'],
  ['float', '1e309', refused('float')],
  ['float', '', refused('float')],
  ['float', '0x10', refused('float')],
  ['boolean', ' T ', 'true'],
  ['boolean', '0', 'false'],
  ['boolean', '2', refused('true or false')],
  ['date', '2026-03-31T10:00Z', '2026-03-31'],
  ['date', 'infinity', 'infinity'],
  ['date', '2026-02-29', refused('date')],
  ['timestamp', '2026-03-31 1:00+01', '2026-03-31T00:00:00.000Z'],
  ['timestamp', '-infinity', '-infinity'],
  ['timestamp', 'now', refused('timestamp')],
  ['time', '9:05', '09:05:00'],
  ['time', 'infinity', refused('time of day')],
  ['uuid', 'A0EEBC999C0B4EF8BB6D6BB9BD380A11', UUID],
  ['uuid', UUID.slice(1), refused('UUID')],
  ['enum', 'open', 'open'],
  ['enum', 'Open', refused('enum')],
  ['bytes', '\\x00FF', '\\x00ff'],
  ['bytes', '\\x', '\\x'],
  ['bytes', '\\x0', refused('bytes')],
  ['bytes', '00', refused('bytes')],
  ['json', '{ "b": 1.0, "a": null }', '{"a":null,"b":1}'],
  ['json', 'null', 'null'],
  ['json', 'a', refused('not JSON')],
  ['json', '"\\u0000"', refused('NUL')],
  ['json', '"\\\\u0000"', '"\\\\u0000"'],
  ['json', '"\\ud83d\\ude00"', '"😀"'],
  ['json', '"\\ud83d"', refused('surrogate')],
  ['text[]', '{a,NULL,""}', '["a",null,""]'],
  ['text[]', 'a,b', refused('not a list')],
  ['decimal[]', ' [1.50, "2"]', '["1.5","2"]'],
  ['decimal[]', '{{1.0},{2}}', '[["1"],["2"]]'],
  ['decimal[]', '{1,x}', refused('has an element that is not a number')],
  ['json[]', '{"[1, 2]"}', '["[1,2]"]'],
])('%s, spelled %j', (type, text, expected) => {
  expect(encodeText(typeOf(type), text)).toEqual(expected)
})

it.each([
  ['text', 'null', null],
  ['json', 'null', null],
  ['text', '1.5', '1.5'],
  ['text', 'true', 'true'],
  ['text', '[1]', refused('is a list')],
  ['date', '{}', refused('is an object')],
  ['text for JSON', '{"b":1,"a":2}', '{"a":2,"b":1}'],
  ['text for JSON', '"a"', 'a'],
  ['bigint', '9007199254740993', '9007199254740993'],
  ['decimal', '1e21', '1000000000000000000000'],
  ['boolean', '1', 'true'],
  ['seconds', 'true', '1'],
  ['json', '"[1]"', '"[1]"'],
  ['text[]', '["a",1,null]', '["a","1",null]'],
  ['text[]', '"{a}"', '["a"]'],
  ['text[]', '1', refused('not a list')],
  ['json[]', '[[1],"a"]', '["[1]","\\"a\\""]'],
])('%s, given the JSON %s', (type, json, expected) => {
  expect(encode(typeOf(type), parseJson(json))).toEqual(expected)
})

it('refuses JSON that is nested deeper than the stack', () => {
  const deep = Array.from({ length: 100_000 }).reduce((inner) => [inner], [])
  expect(encode(typeOf('json'), deep)).toEqual(refused('nested too deeply'))
})

it.each([
  ['decimal', '1.50', '1.5'],
  ['decimal', 'n/a', 'n/a'],
  ['boolean', 't', 'true'],
  ['varchar(2)', 'abc ', 'abc '],
  ['char(2)', 'a ', 'a'],
  ['json', '{oops', '{oops'],
])('%s, stored as %j, is %j', (type, stored, expected) => {
  expect(encodeStored(typeOf(type), stored)).toBe(expected)
})
