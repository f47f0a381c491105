import { canonicalJson, type Json, type JsonObject } from '../../table/json.js'
import { matchName } from '../../table/names.js'
import { canonicalNumber } from '../../table/numbers.js'
import { expressionSource, isTenantId } from '../expression.js'
import { asWritten } from '../literal.js'
import { isRef } from '../refs.js'
import { isKeyWrapper, keysListedIn } from '../written-keys.js'

/** The values of a key's fields. */
export type KeyParts = Json[]

export function fieldIn(record: JsonObject, name: string): Json | undefined {
  if (Object.hasOwn(record, name)) return record[name]
  const [match] = matchName(name, Object.keys(record), String)
  return match === undefined ? undefined : record[match]
}

/** The key's fields that a reference spells out. It leaves out the tenant column, known by no record giving it a value. */
export function namingFields(key: readonly string[], records: readonly JsonObject[]): string[] {
  const isOwn = (value: Json | undefined): boolean => value !== undefined && !isTenantId(value)
  return key.filter((field) => key.length === 1 || records.some((record) => isOwn(fieldIn(record, field))))
}

/** Undefined where the record has no key that a reference could name. */
export function keyOf(record: JsonObject, fields: readonly string[]): KeyParts | undefined {
  const parts = fields.map((field) => fieldIn(record, field))
  const isGiven = (part: Json | undefined): part is Json => part !== undefined && expressionSource(part) === undefined
  return parts.every(isGiven) && parts.some((part) => part !== null) ? parts : undefined
}

/** A reference to the record that has this key. */
export function referenceTo(key: KeyParts): Json {
  const parts = key.map(asPart)
  return parts.length === 1 ? (parts[0] as Json) : parts
}

/**
 * One part of a key. A part that is a reference counts as its target's key, and a composite one as the JSON text of
 * its parts: the step 1 of the hint `['Admin', 'intro']` has the key `['["Admin","intro"]', 1]`.
 */
export function asPart(value: Json): Json {
  if (isRef(value)) return asPart(value.key ?? null)
  if (isKeyWrapper(value)) return asPart(value.externalId ?? null)
  if (!Array.isArray(value)) return value
  return value.length === 1 ? asPart(value[0] as Json) : JSON.stringify(value.map(partText))
}

function partText(value: Json): string | null {
  const part = asWritten(asPart(value))
  if (part === null || typeof part === 'string') return part
  return (typeof part === 'number' && canonicalNumber(String(part))) || canonicalJson(part)
}

/** The keys in a `$was`. Undefined if one has the wrong number of parts. */
export function formerKeysIn(was: Json | undefined, length: number): KeyParts[] | undefined {
  if (was === undefined || was === null) return []
  const keys = keysListedIn(was, length).map((key) => (length > 1 && Array.isArray(key) ? key : [key]))
  return keys.every((key) => key.length === length) ? keys : undefined
}
