import { expect, it } from 'vitest'
import { formatProblem } from './problem.js'

it.for([
  ['Open', 'stage "Open": it stays'],
  ['[draft]', 'stage "[draft]": it stays'],
  ['["X",null,"B"]', 'stage ["X",null,"B"]: it stays'],
])('quotes the key %s once', ([key, text]) => {
  expect(formatProblem({ code: 'ROW_SPARED', object: 'stage', key, message: 'it stays' })).toBe(text)
})
