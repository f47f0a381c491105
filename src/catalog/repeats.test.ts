import { expect, it } from 'vitest'
import { possibleRepeats } from './repeats.js'

it('finds every item whose text is repeated, in order, and hardly any other', () => {
  const texts = ['', 'é', ...Array.from({ length: 5000 }, (_, at) => `key ${at}`), 'key 7', 'é', '', 'key 7']
  expect(possibleRepeats(texts, String)).toEqual(['', 'é', 'key 7', 'key 7', 'é', '', 'key 7'])
})

it('gives different texts with one hash too, for the caller to tell apart', () => {
  expect(possibleRepeats(['costarring', 'other', 'liquid'], String)).toEqual(['costarring', 'liquid'])
})
