import { isDeepStrictEqual as isEqual } from 'node:util'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { LIMITS } from '../../package/limits.js'
import { byKeys } from './json.js'

const seed = Number(process.env.SEEDKEEP_TEST_SEED ?? 1)
const effort = Number(process.env.SEEDKEEP_TEST_EFFORT ?? 1)

const merge = (ancestor, current, shipped) => byKeys.merge({ ancestor, current, shipped })

it.each([
  ['changes to two keys', '{"a":1,"b":1}', '{"a":2,"b":1}', '{"a":1,"b":3}', '{"a":2,"b":3}'],
  ['changes inside one key', '{"o":{"a":1}}', '{"o":{"a":2}}', '{"o":{"a":1,"b":3}}', '{"o":{"a":2,"b":3}}'],
  ['a deletion by each', '{"a":1,"b":1,"c":1}', '{"b":1,"c":1}', '{"a":1,"b":1}', '{"b":1}'],
  ['an object that both added', '{}', '{"o":{"a":1}}', '{"o":{"b":2}}', '{"o":{"a":1,"b":2}}'],
  ['null, which is a value', '{"a":1,"b":1}', '{"a":null,"b":1}', '{"a":1,"b":null}', '{"a":null,"b":null}'],
  [
    'a value that is only spelled anew',
    '{"a":1,"b":"é"}',
    '{"a":1.0,"b":"\\u00e9"}',
    '{"a":2,"b":"é"}',
    '{"a":2,"b":"\\u00e9"}',
  ],
  [
    'a change to the last digit',
    '{"a":9007199254740992}',
    '{"a":9007199254740992,"b":1.10}',
    '{"a":9007199254740993}',
    '{"a":9007199254740993,"b":1.10}',
  ],
  ['keys that are numbers', '{"1":1}', '{"z":0,"2":2,"1":1}', '{"0":0,"1":5}', '{"z":0,"2":2,"1":5,"0":0}'],
  [
    '`__proto__`',
    '{"__proto__":1,"n":1e400}',
    '{"n":1e400,"__proto__":1}',
    '{"__proto__":2,"n":1e400}',
    '{"n":1e400,"__proto__":2}',
  ],
  ['into a layout', '{"a":1,"b":1}', ' {\n\t"a": 1,\n\t"b": 2\n}\n', '{"b":1,"c":3}', ' {\n\t"b": 2,\n\t"c":3\n}\n'],
])('merges %s', (_, ancestor, current, shipped, value) => {
  expect(merge(ancestor, current, shipped)).toEqual({ value, overlaps: [], ancestor: shipped })
})

it.each([
  ['a key', '{"o":{"a":1}}', '{"o":{"a":2}}', '{"o":{"a":3}}', 'o.a'],
  ['a list', '{"a":[1]}', '{"a":[0,1]}', '{"a":[1,2]}', 'a'],
  ['a key that the customer deleted', '{"o":{"a":1}}', '{}', '{"o":{"a":2}}', 'o'],
  ['a key that the author deleted', '{"a":1}', '{"a":2}', '{}', 'a'],
  ['a new key', '{}', '{"a":1}', '{"a":2}', 'a'],
  ['an object that has a key twice', '{"o":{"a":1}}', '{"o":{"a":1,"a":2}}', '{"o":{"a":1,"b":1}}', 'o'],
  ['a value that is no object', '[1]', '[2]', '[3]', 'the whole value'],
])("keeps the customer's value and its ancestor where both changed %s", (_, ancestor, current, shipped, path) => {
  expect(merge(ancestor, current, shipped)).toEqual({ value: current, overlaps: [path], ancestor })
})

it.each(['', 'text', '{"a":1', '{"a":1,}', '{a:1}', '{"a":1} // note', '{}{}'])('does not merge %j', (text) => {
  expect([merge(text, '{}', '{}'), merge('{}', text, '{}'), merge('{}', '{}', text)]).toEqual(Array(3).fill(undefined))
})

it('merges as deep as the limit, and no deeper', () => {
  const nested = (depth, members) => `${'{"k":'.repeat(depth - 1)}{${members}}${'}'.repeat(depth - 1)}`
  const mergeAt = (depth) => merge(nested(depth, ''), nested(depth, '"a":1'), nested(depth, '"b":2'))?.value
  expect(mergeAt(LIMITS.nesting)).toBe(nested(LIMITS.nesting, '"a":1,"b":2'))
  expect([mergeAt(LIMITS.nesting + 1), mergeAt(30_000)]).toEqual([undefined, undefined])
})

it.each([
  ['{"a":1,"b":[1e2]}', ' { "b": [100.0], "\\u0061": 1 }\n', true],
  ['{"a":1,"a":2}', '{"a":2}', true],
  [' "a" ', '"a"', true],
  ['[1,2]', '[2,1]', false],
  ['1', '"1"', false],
  ['{"__proto__":1,"n":12345678901234567890}', '{"__proto__":2,"n":12345678901234567890}', false],
  ['no JSON', 'no  JSON', false],
])('%j and %j are the same value: %s', (one, other, isSame) => {
  expect(byKeys.isSame(one, other)).toBe(isSame)
})

describe('random edits', () => {
  // An object is a Map, which keeps any key in its order. Any other value is its text, and no two of these are equal.
  const key = fc.constantFrom('a', 'b', '10', '2', '__proto__', '', 'x":,{\\')
  const leaf = fc.constantFrom(
    ...['null', 'true', '1.10', '"1.10"', '9007199254740992', '9007199254740993', '0.1234567890123456789012', '1e400'],
    ...['"}],\\"\\\\"', '[]', '[1, 2]', '[2, 1]', '[{"a": 1}]'],
  )
  const objectOf = (value) => fc.array(fc.tuple(key, value), { maxLength: 5 }).map((entries) => new Map(entries))
  const inner = fc.oneof(leaf, objectOf(leaf))
  const edits = fc.array(
    fc.tuple(fc.array(key, { minLength: 1, maxLength: 3 }), fc.option(inner, { nil: undefined, freq: 3 })),
    { maxLength: 4 },
  )
  const histories = fc
    .tuple(objectOf(fc.oneof(leaf, objectOf(inner))), edits, edits)
    .map(([ancestor, own, next]) => [ancestor, own.reduce(edited, ancestor), next.reduce(edited, ancestor)])
  const blank = fc.constantFrom('', ' ', '\r\n\t')
  const check = (holds) =>
    fc.assert(fc.property(histories, fc.tuple(blank, blank, blank), holds), { seed, numRuns: 400 * effort })

  function edited(object, [[key, ...path], value]) {
    const [copy, old] = [new Map(object), object.get(key)]
    if (path.length > 0 && old instanceof Map) copy.set(key, edited(old, [path, value]))
    else if (value === undefined) copy.delete(key)
    else copy.set(key, value)
    return copy
  }

  function written(value, blank = '') {
    if (!(value instanceof Map)) return value
    const members = [...value].map(([key, member]) =>
      ['', JSON.stringify(key), ':', written(member, blank), ''].join(blank),
    )
    return `{${members.join(',')}}`
  }

  /** The rules, for values that are read already. */
  function expected([ancestor, current, shipped], path = []) {
    const before = ancestor ?? new Map()
    if ([before, current, shipped].every((side) => side instanceof Map)) {
      const merges = [...new Set([...current.keys(), ...shipped.keys(), ...before.keys()])].map((key) => ({
        key,
        ...expected([before.get(key), current.get(key), shipped.get(key)], [...path, key]),
      }))
      const part = (name) => new Map(merges.flatMap((one) => (one[name] === undefined ? [] : [[one.key, one[name]]])))
      return { value: part('value'), ancestor: part('ancestor'), overlaps: merges.flatMap(({ overlaps }) => overlaps) }
    }
    if (isEqual(ancestor, shipped) || isEqual(current, shipped))
      return { value: current, ancestor: shipped, overlaps: [] }
    if (isEqual(ancestor, current)) return { value: shipped, ancestor: shipped, overlaps: [] }
    return { value: current, ancestor, overlaps: [path.join('.')] }
  }

  const mergeAll = (history, blanks) => merge(...history.map((side, at) => written(side, blanks[at])))
  const withoutBlanks = (text) => text.replace(/\s/g, '')

  it("merge key by key into valid JSON, with every digit and in the customer's order", () => {
    check((history, blanks) => {
      const [{ value, overlaps }, model] = [mergeAll(history, blanks), expected(history)]
      expect(() => JSON.parse(value)).not.toThrow()
      expect([withoutBlanks(value), overlaps]).toEqual([withoutBlanks(written(model.value)), model.overlaps])
    })
  })

  it('advance the ancestor for each key that is not in conflict, so that the same release changes nothing more', () => {
    check((history, blanks) => {
      const first = mergeAll(history, blanks)
      expect(byKeys.isSame(first.ancestor, written(expected(history).ancestor))).toBe(true)
      const again = merge(first.ancestor, first.value, written(history[2]))
      expect([again.value, again.overlaps.toSorted()]).toEqual([first.value, first.overlaps.toSorted()])
    })
  })

  it("leave the customer's text as it is where the author changed only the layout", () => {
    check(([ancestor, current], blanks) => {
      expect(mergeAll([ancestor, current, ancestor], blanks).value).toBe(written(current, blanks[1]))
    })
  })
})
