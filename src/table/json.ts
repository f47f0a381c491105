import { LosslessNumber, parse } from 'lossless-json'
import { canonicalNumber } from './numbers.js'

/** JSON in which a number that a double would round keeps its digits. */
export type Json = null | boolean | number | string | LosslessNumber | Json[] | JsonObject
export type JsonObject = { [key: string]: Json | undefined }

/** Doubles hold every number of up to 15 digits with a modest exponent. */
const MAYBE_INEXACT = /(?:^|[\s:,[])-?(?:[\d.]{16}|[\d.]+[eE][+-]?\d{3})/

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
  if (typeof value !== 'object' || value === null) return JSON.stringify(value ?? null)
  if (isExactNumber(value)) return canonicalNumber(value.value) ?? value.value
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`
  let members = ''
  for (const key of Object.keys(value).sort()) {
    const member = value[key]
    if (member !== undefined) members += `${members && ','}${JSON.stringify(key)}:${canonicalJson(member)}`
  }
  return `{${members}}`
}
