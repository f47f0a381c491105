import { getOrAdd, unique } from '../collections.js'
import { tryJson } from '../table/encode.js'
import { isJsonObject, type Json, type JsonObject } from '../table/json.js'
import type { Definition } from './definition.js'

// `ref(object, key)` is `{ dialect: 'ref', object, key }`, and may stand in any column and at any depth of a JSON value.

export function isRef(value: Json | undefined): value is JsonObject {
  return isJsonObject(value) && value.dialect === 'ref'
}

export function refsIn(value: Json | undefined): JsonObject[] {
  if (isRef(value)) return [value]
  return Array.isArray(value) || isJsonObject(value) ? Object.values(value).flatMap(refsIn) : []
}

/** The value with `replace` in place of each `ref()`. Where that gives undefined, a list loses the element, and anything else is null. */
export function mapRefs(value: Json | undefined, replace: (ref: JsonObject) => Json | undefined): Json {
  if (isRef(value)) return replace(value) ?? null
  if (Array.isArray(value))
    return value
      .map((element) => (isRef(element) ? replace(element) : mapRefs(element, replace)))
      .filter((element) => element !== undefined)
  if (!isJsonObject(value)) return value ?? null
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, mapRefs(member, replace)]))
}

/** The value as JSON, if it has a `ref()` in it. A file of text cells spells one as JSON text. */
export function withRefs(value: Json | undefined, isText: boolean): Json | undefined {
  const json = typeof value !== 'string' ? value : isText && value.includes('"dialect"') ? tryJson(value) : undefined
  return typeof json === 'object' && refsIn(json).length > 0 ? json : undefined
}

const referred = new WeakMap<Definition, string[]>()

/** The objects that a package names with `ref()`. */
export function referredObjects(definition: Definition): string[] {
  return getOrAdd(referred, definition, () => {
    const objects: string[] = []
    for (const { records, onRemove, spelled } of definition.datasets)
      for (const record of typeof onRemove === 'object' ? [...records, onRemove.set] : records)
        for (const field in record) {
          const json = withRefs(record[field], spelled)
          if (json !== undefined) objects.push(...refsIn(json).map(({ object }) => String(object)))
        }
    return unique(objects)
  })
}
