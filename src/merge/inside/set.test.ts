import fc from 'fast-check'
import { expect, it } from 'vitest'
import { byElements } from './set.js'

const seed = Number(process.env.SEEDKEEP_TEST_SEED ?? 1)
const effort = Number(process.env.SEEDKEEP_TEST_EFFORT ?? 1)

const merge = (ancestor, current, shipped) => byElements.merge({ ancestor, current, shipped })

it.each([
  ["each side's additions", '[1]', '[2,1]', '[3,1]', '[2,1,3]'],
  ["each side's removals", '[1,2,3]', '[3,2]', '[1,2]', '[2]'],
  ['the same addition', '[]', '[1]', '[1,2]', '[1,2]'],
  ['the removal of all', '[1,2]', '[1]', '[2]', '[]'],
  ['elements that the customer has twice', '[1,2]', '[1,2,1,2]', '[1]', '[1,1]'],
  ['an element that the author has twice', '[]', '[1]', '[2,2]', '[1,2]'],
  ['elements that are spelled anew', '[1,{"a":1,"b":2}]', '[1.0,{"b":2,"a":1},"1"]', '[]', '["1"]'],
  ['into a layout', '[1,2]', '[\n  1,\n  2\n]\n', '[2,3]', '[\n  2,\n  3\n]\n'],
])('merges %s', (_, ancestor, current, shipped, value) => {
  expect(merge(ancestor, current, shipped)).toEqual({ value, overlaps: [], ancestor: shipped })
})

it.each(['', 'a,b', '[1,]', '{}', '"[]"', 'null', '['.repeat(101) + ']'.repeat(101)])('does not merge %j', (text) => {
  expect([merge(text, '[]', '[]'), merge('[]', text, '[]'), merge('[]', '[]', text)]).toEqual(Array(3).fill(undefined))
})

it("counts each side's additions and removals in any lists, in the customer's order and without a conflict", () => {
  const elements = [
    '"a"',
    '"],\\""',
    '1',
    '"1"',
    'null',
    '9007199254740992',
    '9007199254740993',
    '[1]',
    '{"__proto__":1}',
  ]
  const side = fc.tuple(fc.array(fc.constantFrom(...elements), { maxLength: 7 }), fc.constantFrom('', ' ', '\n\t'))
  const written = ([list, blank]) => `${blank}[${list.map((element) => blank + element + blank)}${blank}]`
  const property = fc.property(side, side, side, (...sides) => {
    const [[ancestor], [current], [shipped]] = sides
    const kept = current.filter((element) => shipped.includes(element) || !ancestor.includes(element))
    const added = new Set(shipped.filter((element) => !ancestor.includes(element) && !current.includes(element)))
    const { value, overlaps } = merge(...sides.map(written))
    expect(() => JSON.parse(value)).not.toThrow()
    expect([value.replace(/\s/g, ''), overlaps]).toEqual([`[${[...kept, ...added]}]`, []])
  })
  fc.assert(property, { seed, numRuns: 500 * effort })
})
