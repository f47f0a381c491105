import fc from 'fast-check'
import { expect, it } from 'vitest'
import { mergeInside } from './inside.js'
import { unmerge } from './unmerge.js'

const seed = Number(process.env.SEEDKEEP_TEST_SEED ?? 1)
const effort = Number(process.env.SEEDKEEP_TEST_EFFORT ?? 1)

const mergerOf = (strategy) => ({ strategy, type: { kind: 'text' } })

it.each([
  ["takes out the author's line", 'lines', 'A\nb\nC', 'a\nb\nC', 'a\nb\nc', 'A\nb\nc', true],
  ['leaves a line that the customer has changed since', 'lines', 'A\nb\nX', 'a\nb\nC', 'a\nb\nc', 'A\nb\nX', false],
  ['takes out the keys that it can', 'json', '{"a":3,"b":2}', '{"a":2,"b":2}', '{"a":1,"b":1}', '{"a":3,"b":1}', false],
  ['puts back an element', 'set', '[9,2]', '[2]', '[1]', '[9,1]', true],
  ['leaves a value that is no JSON any more', 'json', 'text', '{"a":2}', '{"a":1}', 'text', false],
  ['gives an unedited cell the earlier value, also null', 'lines', 'a', 'a', null, null, true],
])('by the shipped values alone, it %s', (_, strategy, current, origin, target, value, isWhole) => {
  expect(unmerge(mergerOf(strategy), { current, origin, target, merges: [] })).toEqual({ value, isWhole })
})

it('keeps an element that the customer had added before the author did', () => {
  const merges = [{ from: '[]', to: '[1,2]', before: '[1]', after: '[1,2]' }]
  expect(unmerge(mergerOf('set'), { current: '[1,2,3]', origin: '[1,2]', target: '[]', merges }).value).toBe('[1,3]')
})

const places = fc.array(fc.nat(2), { minLength: 4, maxLength: 4 })

// Each writes a cell from a number for each place. The last place is the customer's alone.
it.each([
  ['lines', (numbers) => numbers.map((number, at) => `heading ${at}\nline ${at}.${number}\n`).join('')],
  [
    'json',
    (numbers) => JSON.stringify(Object.fromEntries(numbers.map((number, at) => [`key${at}`, number || undefined]))),
  ],
  ['set', (numbers) => JSON.stringify(numbers.flatMap((number, at) => (number ? [`${at}.${number}`] : [])))],
])('under %s, it takes out any series of upgrades, and keeps an edit made since', (strategy, written) => {
  const merger = mergerOf(strategy)
  const sorted = (text) =>
    strategy === 'lines'
      ? text
      : Object.entries(JSON.parse(text))
          .map((entry) => `${strategy === 'set' ? entry[1] : entry}`)
          .sort()
  const property = fc.property(
    places,
    places,
    fc.array(places, { minLength: 1, maxLength: 3 }),
    (first, own, releases) => {
      const [target, start] = [written([...first, 1, 1]), written([...own, 1, 1])]
      let [origin, current] = [target, start]
      const merges = releases.map((release) => {
        const { value, ancestor } = mergeInside(merger, {
          ancestor: origin,
          current,
          shipped: written([...release, 1, 1]),
        })
        const merge = { from: origin, to: ancestor, before: current, after: value }
        ;[origin, current] = [ancestor, value]
        return merge
      })
      expect(unmerge(merger, { current, origin, target, merges })).toEqual({ value: start, isWhole: true })
      const edited = (text) => text.replace(/(5\.|"key5":)1/, '$19')
      const { value, isWhole } = unmerge(merger, { current: edited(current), origin, target, merges })
      expect([sorted(value), isWhole]).toEqual([sorted(edited(start)), true])
    },
  )
  fc.assert(property, { seed, numRuns: 150 * effort })
})
