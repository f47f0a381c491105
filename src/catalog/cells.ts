import { asValues, asWritten, unformatted } from '../package/literal.js'
import { isKeyWrapper } from '../package/written-keys.js'
import { parseArrayLiteral } from '../table/array-literal.js'
import { encode, encodeText, isRefusal, type Refusal, tryJson } from '../table/encode.js'
import { isExactNumber, type Json } from '../table/json.js'
import { canonicalNumber } from '../table/numbers.js'
import type { Value, ValueType } from '../table/table.js'
import { isNumeric, type Notation, respell } from './notation.js'

export interface Spelling {
  /** The cell is a list, and a single value stands for a list of one. */
  list: boolean
  notation?: Notation
}

export function encodeField(type: ValueType, authored: Json, { list, notation }: Spelling): Value | Refusal {
  if (list) return authored === null ? null : encode(type, asElements(asWritten(authored), notation?.isText))
  if (type.kind === 'text' && typeof authored === 'string') return encodeText(type, authored)
  const plain = type.kind === 'text' || type.kind === 'json' ? undefined : unformatted(authored)
  if (plain !== undefined) {
    const value = encodeText(type, plain)
    // Only what is shown makes a date of 20260331 in the format 0000-00-00.
    if (!isRefusal(value) || isNumeric(type)) return value
  }
  const isSpelled =
    notation &&
    typeof authored === 'string' &&
    (notation.isText || (authored !== '' && ['date', 'timestamp', 'time'].includes(type.kind)))
  if (!isSpelled) return encode(type, type.kind === 'json' ? asValues(authored) : asWritten(authored))
  const text = respell(type, authored, notation)
  return typeof text === 'string' ? encodeText(type, text) : text
}

/** In a spreadsheet's cell a list is most often written with commas or semicolons. */
function asElements(authored: Json, spelled = false): Json[] {
  if (spelled && typeof authored === 'string' && !/^\s*[[{]/.test(authored))
    return authored
      .split(authored.includes(';') ? ';' : ',')
      .map((element) => element.trim())
      .filter(Boolean)
  const parsed = spelled && typeof authored === 'string' ? (parseArrayLiteral(authored) ?? tryJson(authored)) : authored
  return Array.isArray(parsed) ? parsed : [authored]
}

/** `{ externalId: x }` is another way to write x. */
export function unwrapReference(authored: Json): Json {
  return isKeyWrapper(authored) ? authored.externalId : authored
}

/** The keys that a reference names, as text. A composite key is a JSON list. */
export function referencedKeys(authored: Json, { list, notation }: Spelling): string[] | Refusal {
  const written = unwrapReference(authored)
  const keys: string[] = []
  for (const element of list ? asElements(written, notation?.isText) : [written]) {
    const key = authoredKey(unwrapReference(element))
    if (!key || key.every((part) => part === null))
      return { reason: 'is not a reference', hint: "Write the target's key, or { externalId: key }." }
    keys.push(key.length === 1 ? (key[0] as string) : JSON.stringify(key))
  }
  return keys
}

/** The parts of a key that an author wrote as a value or a list of values. */
export function authoredKey(authored: Json): Value[] | undefined {
  if (typeof authored === 'string') return isRefusal(encodeText({ kind: 'text' }, authored)) ? undefined : [authored]
  const parts = (Array.isArray(authored) ? authored : [authored]).map(unwrapReference).map((part) => {
    if (typeof part === 'number' || isExactNumber(part)) return canonicalNumber(String(part))
    if (part === null) return null
    const text = encode({ kind: 'text' }, asWritten(part))
    return isRefusal(text) ? undefined : text
  })
  return parts.includes(undefined) ? undefined : (parts as Value[])
}

/** A key's parts in their columns' canonical forms. A part that its column can't hold stays as written. */
export function canonicalKey(types: readonly (ValueType | undefined)[], parts: readonly Value[]): Value[] {
  return parts.map((part, at) => {
    const type = types[at]
    const encoded = part === null || !type ? part : encodeText(type, part)
    return isRefusal(encoded) ? part : encoded
  })
}
