import { LosslessNumber, parse } from 'lossless-json'
import { chunks } from '../collections.js'
import { canonicalNumber } from './numbers.js'

/** JSON in which a number that a double would round keeps its digits. */
export type Json = null | boolean | number | string | LosslessNumber | Json[] | JsonObject
export type JsonObject = { [key: string]: Json | undefined }

/** Doubles hold every number of up to 15 digits with a modest exponent. */
const MAYBE_INEXACT = /(?:^|[\s:,[])-?(?:[\d.]{16}|[\d.]+[eE][+-]?\d{3})/

const RECORDS_PER_PIECE = 200

export function parseJson(text: string): Json {
  const plain = JSON.parse(text) as Json
  if (!MAYBE_INEXACT.test(text)) return plain
  return parse(text, null, { parseNumber: exactNumber, onDuplicateKey: ({ newValue }) => newValue }) as Json
}

export function exactNumber(digits: string): number | LosslessNumber {
  const double = Number(digits)
  const exact = canonicalNumber(digits)
  return exact !== undefined && canonicalNumber(String(double)) === exact ? double : new LosslessNumber(digits)
}

export function isExactNumber(value: unknown): value is LosslessNumber {
  return value instanceof LosslessNumber
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !isExactNumber(value)
}

/** The same text for the same content, whatever the order of its keys or the spelling of its numbers. */
export function canonicalJson(value: Json | undefined): string {
  let text = ''
  writeCanonical(value, (piece) => {
    text += piece
  })
  return text
}

/** Gives `write` the canonical text piece by piece, so that a large value's is never whole in memory. */
export function writeCanonical(value: Json | undefined, write: (piece: string) => void): void {
  if (typeof value !== 'object' || value === null) write(JSON.stringify(value ?? null))
  else if (isExactNumber(value)) write(canonicalNumber(value.value) ?? value.value)
  else if (Array.isArray(value)) writeList(value, write)
  else {
    const keys = Object.keys(value).filter((key) => value[key] !== undefined)
    write('{')
    for (const [at, key] of keys.sort().entries()) {
      write(`${at > 0 ? ',' : ''}${JSON.stringify(key)}:`)
      writeCanonical(value[key], write)
    }
    write('}')
  }
}

function writeList(list: readonly Json[], write: (piece: string) => void): void {
  let separator = ''
  write('[')
  for (const chunk of chunks(list, RECORDS_PER_PIECE)) {
    const fields = fieldsIfFlat(chunk)
    for (const item of fields ? [chunk] : chunk) {
      write(separator)
      separator = ','
      // Given a list of names, JSON.stringify writes them in that order, and far faster than any loop here.
      if (fields) write(JSON.stringify(item, fields).slice(1, -1))
      else writeCanonical(item, write)
    }
  }
  write(']')
}

/** The sorted names of the fields of records that hold only plain values. */
function fieldsIfFlat(records: readonly Json[]): string[] | undefined {
  if (!records.every(isJsonObject) || !records.every(isFlat)) return undefined
  const fields = fieldNames(records)
  return fields.includes('__proto__') ? undefined : fields.sort()
}

/** It holds no list and no object. */
export function isFlat(record: JsonObject): boolean {
  for (const field in record) if (typeof record[field] === 'object' && record[field] !== null) return false
  return true
}

/** The names of the fields that any of the records gives, in the order in which they first appear. */
export function fieldNames(records: readonly JsonObject[]): string[] {
  const names = new Set<string>()
  // Most records have the same fields as the one before them.
  const latest: string[] = []
  for (const record of records) {
    let at = 0
    for (const name in record) {
      if (record[name] === undefined) continue
      if (latest[at] !== name) names.add(name)
      latest[at++] = name
    }
  }
  return [...names]
}
