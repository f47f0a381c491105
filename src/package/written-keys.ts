import { isJsonObject, type Json, type JsonObject } from '../table/json.js'

/** `{ externalId: key }` is another way to write a key. */
export function isKeyWrapper(value: Json): value is JsonObject & { externalId: Json } {
  return isJsonObject(value) && value.externalId !== undefined && Object.keys(value).length === 1
}

/** The items of a `$was`, where a key has `length` parts. With a composite key, a flat list of that length is one key. */
export function keysListedIn(was: Json, length: number): Json[] {
  const isOneKey = !Array.isArray(was) || (length > 1 && was.length === length && !was.some(Array.isArray))
  return isOneKey ? [was] : was
}
