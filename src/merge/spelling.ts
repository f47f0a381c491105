import { type ShippedRecord, shippedOrDefault } from '../catalog/catalog.js'
import { encodeText, tryJson } from '../table/encode.js'
import type { Column, ValueType } from '../table/table.js'
import type { RowFacts } from './facts.js'

// Values are compared as canonical text. For some types, and after some migrations, two texts can still be one value.

const TYPED_DIGITS = 11

const digitsIn = (number: string): number => number.replace(/\D/g, '').replace(/^0+|0+$/g, '').length

/** Whether two different texts in a column may be one value. */
export function hasSpellings(type: ValueType): boolean {
  if (type.kind === 'array') return type.element.kind === 'other'
  return type.kind === 'decimal' ? type.precision !== undefined : ['other', 'float', 'json'].includes(type.kind)
}

/** The texts that a cell is about to be compared with, its base first. */
export function expectedTexts(
  { entry, isMatch }: RowFacts,
  column: number,
  versions: readonly ShippedRecord[],
): string[] {
  const [base, retired] = isMatch ? [] : [entry?.bases?.get(column), entry?.retired?.get(column)]
  const expected = [
    retired?.set,
    base?.stored,
    base?.shipped,
    ...versions.map((version) => shippedOrDefault(version, column)),
  ]
  return [...new Set(expected.filter((value) => typeof value === 'string'))]
}

/** Whether what a cell holds is the value `expected`. Undefined where only the database can tell. */
export function isSameValue({ type, storage }: Column, stored: string, expected: string): boolean | undefined {
  switch (type.kind) {
    // A `real` that has become a `double` has gained digits, and a `double` that has become a `real` has lost some.
    case 'float':
      if (storage === 'real') return Math.fround(Number(expected)) === Math.fround(Number(stored))
      // A short number is one that somebody typed, as 100000000 for 99999999.
      return Math.fround(Number(expected)) === Number(stored) && digitsIn(stored) > TYPED_DIGITS
    // A text column that has become JSON was shipped as a string.
    case 'json': {
      const text = expected.startsWith('"') ? tryJson(expected) : undefined
      return typeof text === 'string' && encodeText(type, text) === stored
    }
    case 'decimal':
      return (expected.split('.')[1]?.length ?? 0) > (type.scale ?? 0) ? undefined : false
    default:
      return undefined
  }
}
