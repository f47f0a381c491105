import { expect, it } from 'vitest'
import { canonicalNumber, fitsDouble, fitsInteger, isInteger } from './numbers.js'

it.each([
  ['0', '0'],
  ['-0', '0'],
  ['-0.00e5', '0'],
  ['+7', '7'],
  ['007', '7'],
  ['100', '100'],
  ['100.00', '100'],
  ['-1.50', '-1.5'],
  ['.5', '0.5'],
  ['5.', '5'],
  [' 12\t', '12'],
  ['1e3', '1000'],
  ['1.25E+1', '12.5'],
  ['12.5e-1', '1.25'],
  ['5e-1', '0.5'],
  ['-15e-4', '-0.0015'],
  ['0.001e3', '1'],
  ['1e999', `1${'0'.repeat(999)}`],
  ['09007199254740993.10', '9007199254740993.1'],
])('the number %j is spelled canonically', (text, canonical) => {
  expect(canonicalNumber(text)).toBe(canonical)
})

it.each(['', ' ', '.', '-', 'e5', '1e', '1e1000', '--1', '1.2.3', '1,5', '1 000', '0x10', 'NaN', 'Infinity', '１'])(
  '%j is no number',
  (text) => {
    expect(canonicalNumber(text)).toBeUndefined()
  },
)

it.each([
  ['0', true],
  ['-12', true],
  ['1.5', false],
  ['1e3', false],
  ['', false],
])('%j is an integer: %s', (text, is) => {
  expect(isInteger(text)).toBe(is)
})

it.each([
  ['32767', 16, true],
  ['32768', 16, false],
  ['-32768', 16, true],
  ['-32769', 16, false],
  ['127', 8, true],
  ['128', 8, false],
  ['2147483647', 32, true],
  ['2147483648', 32, false],
  ['-2147483648', 32, true],
  ['9223372036854775807', 64, true],
  ['9223372036854775808', 64, false],
  ['-9223372036854775808', 64, true],
  ['-9223372036854775809', 64, false],
  ['1.5', 64, false],
])('%s fits in %i bits: %s', (text, bits, fits) => {
  expect(fitsInteger(text, bits)).toBe(fits)
})

it.each([
  ['0.1', true],
  ['999999999999999', true],
  ['9007199254740992', true],
  ['9007199254740993', false],
  ['0.30000000000000004', true],
  ['0.30000000000000001', false],
  ['1000000000000000000000', true],
])('a double keeps the digits of %s: %s', (text, fits) => {
  expect(fitsDouble(text)).toBe(fits)
})

it.each(['1e309', '1e-400'])('%s is out of the range of a double', (text) => {
  expect(fitsDouble(canonicalNumber(text))).toBe(false)
})
