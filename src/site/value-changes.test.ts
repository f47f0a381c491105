import { expect, it } from 'vitest'
import { valueChange } from './value-changes.js'

const shown = (from, to, full = false) => {
  const { summary, lines } = valueChange(from, to, full)
  return summary ?? lines.map(({ sign, text }) => sign + text)
}
const page = (word, length = 9) => Array.from({ length }, (_, at) => `${word}${at + 1}`).join('\n')

it.for([
  [false, true, 'false → true'],
  [null, 'null', 'null → "null"'],
  [undefined, ' ', '(not set) → " "'],
  [{ dialect: 'cel', source: 'now()' }, { dialect: 'ref', object: 'o', key: 'k' }, 'cel`now()` → ref("o", "k")'],
  [['a'], ['a', 'b'], '["a"] → ["a","b"]'],
  [page('l'), page('l').replace('l5', 'five'), [' @@ line 3', ' l3', ' l4', '-l5', '+five', ' l6', ' l7']],
  ['a\nb', 'a\nb\n', [' a', ' b', '+']],
  [null, 'a\nb', ['-null', '+a', '+b']],
  [{ a: { b: 1 }, c: 1 }, { a: { b: 2 }, 'd e': null }, ['~a.b: 1 → 2', '-c: 1', '+"d e": null']],
  [{}, { constructor: 1 }, ['+constructor: 1']],
  [{ l: [1, 2, { x: 1 }] }, { l: [0, 1, 2, { x: 2 }] }, ['+l[0]: 0', '~l[3].x: 1 → 2']],
  ['{"a":1,"b":2}', '{"a":1,"b":3}', ['~b: 2 → 3']],
  ['{"a":1}', '{ "a": 1 }', ['-{"a":1}', '+{ "a": 1 }']],
])('%j to %j', ([from, to, expected]) => {
  expect(shown(from, to)).toEqual(expected)
})

it('cuts a long line around its change', () => {
  const [from, to] = ['old', 'new'].map((word) => `${'x'.repeat(500)}${word}${'y'.repeat(500)}`)
  expect(shown(from, to)).toEqual([
    expect.stringMatching(/^-…x+oldy+… \(1,003 characters\)$/),
    expect.stringMatching(/^\+…x+newy+…/),
  ])
  expect(shown(from, to, true)).toEqual([`-${from}`, `+${to}`])
})

it('cuts a long diff with a count, also where the texts have too little in common to search', () => {
  const [from, to] = [page('a', 2000), page('b', 2000)]
  expect(shown(from, to).slice(29)).toEqual(['-a30', ' …and 3,970 more lines'])
  expect(shown(from, to, true)).toHaveLength(4000)
})
