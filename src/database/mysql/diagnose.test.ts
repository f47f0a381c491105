import { expect, test } from 'vitest'
import { diagnose, withoutValues } from './diagnose.js'

test.for([
  ['1062', 'rejected'],
  ['1213', 'deadlock'],
  ['1205', 'timeout'],
  ['1142', 'denied'],
  ['1045', 'unavailable'],
  ['ECONNRESET', 'unavailable'],
])('%s is %s', ([code, kind]) => {
  expect(diagnose(code).kind).toBe(kind)
})

test.for([
  ["Duplicate entry 'a' for key 'b' for key 'name'", "Duplicate entry for key 'name'"],
  ["Incorrect integer value: 'hush' for column 'n' at row 1", "Incorrect integer value for column 'n' at row 1"],
  ["Truncated incorrect DOUBLE value: 'hush'", 'Truncated incorrect DOUBLE value'],
])("a customer's value is left out of: %s", ([message, shown]) => {
  expect(withoutValues(message)).toBe(shown)
})
