import { expect, it } from 'vitest'
import { shareText } from './share.js'

it.for([
  [0, 0, '0%'],
  [1, 1000, '<1%'],
  [1, 3, '33%'],
  [99, 100, '99%'],
  [999, 1000, '>99%'],
  [7, 7, '100%'],
])('%d of %d is %s', ([part, whole, text]) => {
  expect(shareText(part, whole)).toBe(text)
})
