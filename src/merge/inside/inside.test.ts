import { expect, it } from 'vitest'
import { LIMITS } from '../../package/limits.js'
import { isRespelling, mergeInside, strategyFor } from './inside.js'

const TEXT = { kind: 'text' }
const JSONB = { kind: 'json' }
const ARRAY = { kind: 'array', element: TEXT }

const merge = (strategy, type, ancestor, current, shipped) =>
  mergeInside({ strategy, type }, { ancestor, current, shipped })

it.each([
  ['json', TEXT, '{}', '{"z": 1.0}', '{"a":2}', '{"z": 1.0,"a":2}'],
  ['json', JSONB, '{}', '{"z":1}', '{"a":2}', '{"a":2,"z":1}'],
  ['set', ARRAY, '["a"]', '["z","a"]', '["b"]', '["z","b"]'],
])('gives what %s merges as a column of %j holds it', (strategy, type, ancestor, current, shipped, value) => {
  expect(merge(strategy, type, ancestor, current, shipped)).toEqual({ value, overlaps: [], ancestor: shipped })
})

it('gives the ancestor of a conflict in the same form', () => {
  expect(merge('json', JSONB, '{"a":1,"b":1}', '{"a":2,"b":1}', '{"b":2}')).toEqual({
    value: '{"a":2,"b":2}',
    overlaps: ['a'],
    ancestor: '{"a":1,"b":2}',
  })
})

it.each([
  ['a side is null', 'lines', TEXT, 'a', null, 'b'],
  ['there is no ancestor', 'lines', TEXT, undefined, 'a', 'b'],
  ['a side is no JSON', 'json', TEXT, '{}', 'text', '{"a":1}'],
  ['an array has two dimensions', 'set', ARRAY, '[]', '[["a"]]', '["b"]'],
  ['the result is too long for the column', 'lines', { ...TEXT, maxLength: 4 }, 'b', 'a\nb', 'b\nc'],
])('takes the cell for one value where %s', (_, ...cell) => {
  expect(merge(...cell)).toBeUndefined()
})

it('merges as many characters as the limit, and no more', () => {
  const mergeOf = (length) => merge('set', TEXT, '[]', '[1]'.padEnd(length), '[2]')?.value.trim()
  expect([mergeOf(LIMITS.mergedCharacters), mergeOf(LIMITS.mergedCharacters + 1)]).toEqual(['[1,2]', undefined])
})

it.each([
  ['lines', 'a\nb\n', 'a\r\nb', true],
  ['lines', 'a\nb\n', 'a\nb\n', false],
  ['lines', '', null, false],
  ['json', '{"a":1,"b":2}', '{ "b": 2, "a": 1 }', true],
  ['set', '[1,2]', '[1, 2]', true],
  ['set', '[1,2]', '[2,1]', false],
])('under %s, %j held as %j is a respelling: %s', (strategy, value, current, expected) => {
  expect(isRespelling({ strategy, type: TEXT }, value, current)).toBe(expected)
})

it.each([
  [TEXT, 'a\nb', 'lines'],
  [TEXT, '{{name}},\nhello', 'lines'],
  [TEXT, 'a\n', undefined],
  [TEXT, ' {\n"a":1}', 'json'],
  [JSONB, '[1]', 'set'],
  [JSONB, '1', undefined],
  [ARRAY, '["a"]', 'set'],
  [TEXT, null, undefined],
])('in a column of %j, %j calls for %s', (type, shipped, strategy) => {
  expect(strategyFor(type, shipped)).toBe(strategy)
})
