import { expect, it } from 'vitest'
import { eachAfter } from './round-trips.js'

it.for([
  ['select $1, $2', ["it's \\ $2", null], "select E'it''s \\\\ $2', null"],
  ['select "a$1", $1', [7], `select "a$1", E'7'`],
  ["select E'\\\\', '$1', E'''$1', $1", ['x'], "select E'\\\\', '$1', E'''$1', E'x'"],
] as const)('puts the parameters of %s into its text', async ([sql, params, expected]) => {
  const [sent] = await eachAfter('set', async (text) => [{ text }])(sql, params)
  expect(sent).toEqual({ text: `set; ${expected}` })
})
