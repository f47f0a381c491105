import { suggestOrList } from '../errors/wording.js'
import { type Elements, parseArrayLiteral } from './array-literal.js'
import { canonicalJson, isExactNumber, type Json, parseJson } from './json.js'
import { canonicalNumber, fitsDouble, fitsInteger, isInteger } from './numbers.js'
import type { Value, ValueType } from './table.js'
import { canonicalDate, canonicalTime, canonicalTimestamp } from './temporal.js'

/** Says why a type can't hold a value, as the end of a sentence that starts with the value. */
export interface Refusal {
  reason: string
  hint?: string
}

const BOOLEANS = new Map([
  ...['true', 't', 'yes', 'y', 'on', '1'].map((word) => [word, 'true'] as const),
  ...['false', 'f', 'no', 'n', 'off', '0'].map((word) => [word, 'false'] as const),
])
const NOT_FINITE = new Set(['NaN', 'Infinity', '-Infinity'])
const UUID = /^(?:\\x)?([\da-f]{8})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{12})$/
const CANONICAL_UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/
const UNSTORABLE_ESCAPE = /(?<!\\)(?:\\\\)*\\u(?:0000|d[89a-f])/
const UNSTORABLE: Refusal = { reason: 'holds a NUL or half a surrogate pair, which a database cannot store' }

export function isRefusal(result: Value | Refusal | undefined): result is Refusal {
  return typeof result === 'object' && result !== null
}

/** The canonical form of a value that an author wrote in JSON. */
export function encode(type: ValueType, authored: Json): Value | Refusal {
  if (authored === null) return null
  if (type.kind === 'json') return encodeJson(authored, type.maxDepth)
  if (typeof authored === 'string') return encodeText(type, authored)
  if (type.kind === 'array') return Array.isArray(authored) ? encodeArray(type, authored) : { reason: 'is not a list' }
  if (typeof authored !== 'object') return encodeText(type, String(authored))
  if (isExactNumber(authored)) return encodeText(type, authored.value)
  if (type.kind === 'text' && type.holdsJson) return encodeJson(authored)
  return {
    reason: `is ${Array.isArray(authored) ? 'a list' : 'an object'}, and the column holds a single ${type.kind} value`,
  }
}

/** The canonical form of a value that is spelled as text, as in a CSV file or a database's answer. */
export function encodeText(type: ValueType, text: string): string | Refusal {
  switch (type.kind) {
    case 'text':
      return encodeString(type, text)
    case 'other':
      return encodeString({}, text)
    case 'integer':
      return encodeInteger(type, text)
    case 'decimal':
      return encodeDecimal(type, text)
    case 'float':
      if (NOT_FINITE.has(text)) return text
      return (
        (canonicalNumber(text) && canonicalNumber(String(Number(text)))) ?? {
          reason: 'is not a number that a float can hold',
        }
      )
    case 'boolean':
      return text === 'true' || text === 'false' ? text : encodeBoolean(type, text)
    case 'date':
      return infinity(type, text) ?? canonicalDate(text) ?? { reason: 'is not a date', hint: 'Write it as 2026-03-31.' }
    case 'timestamp':
      return encodeTimestamp(type, text)
    case 'time':
      return canonicalTime(text) ?? { reason: 'is not a time of day', hint: 'Write it as 14:30 or 14:30:05.' }
    case 'uuid':
      if (CANONICAL_UUID.test(text)) return text
      return UUID.exec(text.toLowerCase())?.slice(1).join('-') ?? { reason: 'is not a UUID' }
    case 'enum':
      return type.labels.includes(text)
        ? text
        : (type.aliases?.get(text) ?? {
            reason: 'is not a value of the enum',
            hint: suggestOrList(text, [...(type.aliases?.keys() ?? type.labels)]),
          })
    case 'bytes':
      return /^\\x[\da-f]*$/i.test(text) && text.length % 2 === 0
        ? text.toLowerCase()
        : { reason: 'is not bytes', hint: 'Write them in hex, as \\x00ff.' }
    case 'json': {
      const parsed = tryJson(text)
      return parsed === undefined ? { reason: 'is not JSON' } : encodeJson(parsed, type.maxDepth)
    }
    case 'array': {
      const isBare = type.isSet && !/^\s*[[{]/.test(text)
      const labels = (): string[] => text.split(',').filter((label) => label !== '')
      const list = isBare ? labels() : text.trimStart().startsWith('[') ? tryJson(text) : parseArrayLiteral(text)
      return Array.isArray(list)
        ? encodeArray(type, list, true)
        : { reason: 'is not a list', hint: 'Write it as {a,b} or ["a","b"].' }
    }
  }
}

/** The canonical form of what a database holds. A value that doesn't fit its type stands for itself. */
export function encodeStored(type: ValueType, text: string): string {
  if (type.kind === 'enum' || (type.kind === 'text' && !type.padded)) return text
  const encoded = encodeText(type, text)
  return isRefusal(encoded) ? text : encoded
}

function encodeString(
  { maxLength, maxBytes, padded }: Partial<ValueType & { kind: 'text' }>,
  text: string,
): string | Refusal {
  if (text.includes('\0') || !text.isWellFormed()) return UNSTORABLE
  const kept = padded ? text.replace(/(?<! ) +$/, '') : text
  if (maxBytes !== undefined && kept.length * 3 > maxBytes && Buffer.byteLength(kept) > maxBytes)
    return { reason: `is longer than the column's ${maxBytes} bytes` }
  if (maxLength === undefined || kept.length <= maxLength || [...kept].length <= maxLength) return kept
  return { reason: `is longer than the column's ${maxLength} characters` }
}

function encodeInteger({ bits, unsigned, epoch }: ValueType & { kind: 'integer' }, text: string): string | Refusal {
  const number = canonicalNumber(text) ?? (epoch && booleanOrTimeAsInteger(text, epoch))
  if (number === undefined || !isInteger(number)) return { reason: 'is not a whole number' }
  if (unsigned)
    return BigInt.asUintN(bits, BigInt(number)) === BigInt(number)
      ? number
      : { reason: `does not fit in an unsigned ${bits}-bit integer` }
  return fitsInteger(number, bits) ? number : { reason: `does not fit in a ${bits}-bit integer` }
}

function encodeBoolean({ holdsIntegers, unsigned }: ValueType & { kind: 'boolean' }, text: string): string | Refusal {
  const word = BOOLEANS.get(text.trim().toLowerCase())
  if (word) return word
  return holdsIntegers && isInteger(text)
    ? encodeInteger({ kind: 'integer', bits: 8, unsigned }, text)
    : { reason: 'is not true or false' }
}

function booleanOrTimeAsInteger(text: string, epoch: 'seconds' | 'milliseconds'): string | undefined {
  const boolean = BOOLEANS.get(text.trim().toLowerCase())
  if (boolean) return boolean === 'true' ? '1' : '0'
  const timestamp = canonicalTimestamp(text)
  return timestamp && String(Math.floor(Date.parse(timestamp) / (epoch === 'seconds' ? 1000 : 1)))
}

function encodeDecimal(
  { precision, scale = 0, inexact, neverRounds }: ValueType & { kind: 'decimal' },
  text: string,
): string | Refusal {
  const number = canonicalNumber(text)
  if (number === undefined) return { reason: 'is not a number' }
  if (inexact && !fitsDouble(number) && !fitsInteger(number, 64)) {
    return { reason: 'has more digits than this database keeps in a number', hint: 'Round it, or store it as text.' }
  }
  if (precision === undefined) return number
  const wholeDigits = number.replace(/^-?0?|\..*/g, '').length
  const isRounded = (number.split('.')[1]?.length ?? 0) > scale
  return wholeDigits <= Math.max(precision - scale, 0) && !(neverRounds && isRounded)
    ? number
    : { reason: `does not fit in numeric(${precision},${scale})` }
}

function encodeJson(value: Json, maxDepth?: number): string | Refusal {
  if (maxDepth !== undefined && isDeeper(value, maxDepth)) return { reason: `is nested more than ${maxDepth} deep` }
  try {
    const text = canonicalJson(value)
    return UNSTORABLE_ESCAPE.test(text) ? UNSTORABLE : text
  } catch (error) {
    if (error instanceof RangeError) return { reason: 'is nested too deeply' }
    throw error
  }
}

function encodeArray(
  { element: type, isSet }: ValueType & { kind: 'array' },
  list: Json[],
  spelled = false,
): string | Refusal {
  let refusal: Refusal | undefined
  const encodeItem = (item: Json): Elements[number] => {
    if (Array.isArray(item) && (spelled || type.kind !== 'json')) return item.map(encodeItem)
    const encoded = spelled && typeof item === 'string' ? encodeText(type, item) : encode(type, item)
    if (!isRefusal(encoded)) return encoded
    refusal ??= { ...encoded, reason: `has an element that ${encoded.reason}` }
    return null
  }
  const elements = list.map(encodeItem)
  if (refusal || !isSet || type.kind !== 'enum') return refusal ?? JSON.stringify(elements)
  if (elements.some((element) => typeof element !== 'string')) return { reason: 'is not a list of labels' }
  return JSON.stringify(type.labels.filter((label) => elements.includes(label)))
}

function isDeeper(value: Json, depth: number): boolean {
  if (typeof value !== 'object' || value === null || isExactNumber(value)) return false
  return depth === 0 || Object.values(value).some((inner) => isDeeper(inner as Json, depth - 1))
}

function encodeTimestamp(type: { isFinite?: boolean }, text: string): string | Refusal {
  const time = infinity(type, text) ?? canonicalTimestamp(text)
  if (time === undefined) return { reason: 'is not a timestamp', hint: 'Write it as 2026-03-31T14:30:00Z.' }
  // The database would round it up.
  return type.isFinite && /^9999-12-31T23:59:59\.999999[5-9]/.test(time) ? { reason: 'is past the year 9999' } : time
}

function infinity(type: { isFinite?: boolean }, text: string): string | undefined {
  return !type.isFinite && (text === 'infinity' || text === '-infinity') ? text : undefined
}

export function tryJson(text: string): Json | undefined {
  try {
    return parseJson(text)
  } catch {
    return undefined
  }
}
