import fc from 'fast-check'
import { expect, it } from 'vitest'
import { marked, spelledOut } from './marks.js'

/** A side as it is shown: marks in square brackets, and signs in angle brackets. */
const shown = (stretches) =>
  stretches
    .map((stretch) => {
      const text = spelledOut(stretch).reduce((all, { text, sign }) => all + (sign ? `<${sign}>` : text), '')
      return stretch.isChanged ? `[${text}${stretch.codes ? `<${stretch.codes}>` : ''}]` : text
    })
    .join('')

it.for([
  ['Hello dear customer', 'Howdy dear customer', '[Hello] dear customer', '[Howdy] dear customer'],
  ['a b', 'a b ', 'a b', 'a b[<·>]'],
  ['a b', 'a  b', 'a b', 'a [<·>]b'],
  ['a', 'a and more', 'a', 'a[<·>and more]'],
  ['a b', 'a\u00a0b', 'a[<·>]b', 'a[<NBSP>]b'],
  ['a\nb', 'a\r\nb', 'a\nb', 'a[<CR>]\nb'],
  ['a', 'a\n', 'a', 'a[<↵>]'],
  ['a', '\ufeffa\t', 'a', '[<U+FEFF>]a[<→>]'],
  ['\u202eab', '\u202eac', '<U+202E>[ab]', '<U+202E>[ac]'],
  ['Admin', '\u0410dmin', '[Admin<U+0041>]', '[\u0410dmin<U+0410>]'],
  ['é', 'e\u0301', '[é<U+00E9>]', '[e\u0301<U+0065 U+0301>]'],
  ['grün', 'grau', '[grün]', '[grau]'],
  ['👨‍👩‍👧 one', '👨‍👩‍👧 two', '👨‍👩‍👧 [one]', '👨‍👩‍👧 [two]'],
])('marks %j against %j', ([one, other, ...expected]) => {
  expect(marked(one, other).map(shown)).toEqual(expected)
})

it('keeps both texts whole, and marks something wherever they differ', () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'b', ' ', '\n', '\u200b', '😀', '\u0301'), maxLength: 12 })
  const holds = (one, other) => {
    const sides = marked(one, other)
    const pieces = sides.map((side) => side.flatMap(spelledOut).map(({ text }) => text))
    expect(pieces.map((side) => side.join(''))).toEqual([one, other])
    expect(sides.flat().some(({ isChanged }) => isChanged)).toBe(one !== other)
  }
  fc.assert(fc.property(text, text, holds), { seed: 1, numRuns: 300 })
})

it('marks all between the first and the last edit where there are too many', () => {
  const text = (letter) => `start ${Array.from({ length: 2000 }, (_, at) => letter + at).join(' ')} end`
  expect(marked(text('a'), text('b'))[1].map(({ isChanged }) => isChanged)).toEqual([false, true, false])
})
