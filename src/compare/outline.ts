import { authoredKey, unwrapReference } from '../catalog/cells.js'
import type { Key } from '../catalog/keys.js'
import { groupBy } from '../collections.js'
import { type Dataset, type Definition, FORMER_KEYS } from '../package/definition.js'
import { parentsOf } from '../package/modes.js'
import { asPart } from '../package/nested/keys.js'
import { canonicalJson, fieldNames, type Json } from '../table/json.js'
import { matchName } from '../table/names.js'
import type { RenamedField } from './fields.js'

/** A dataset in today's field names, without its secrets. Records go by their positions. */
export interface Outline {
  dataset: Dataset
  key: string[]
  /** The columns' `applyOn` and `merge`. */
  columnSettings: string
  /** The fields that some record gives. */
  fields: string[]
  keys: Key[]
  /** Undefined where the record leaves the field out. */
  value(at: number, field: string): Json | undefined
}

export function outline(
  dataset: Dataset,
  definition: Definition,
  renames: readonly RenamedField[],
  isSecret: (column: string) => boolean,
): Outline {
  const newNames = new Map(renames.map(({ from, to }) => [from, to]))
  const known = [...(definition.objects.get(dataset.object)?.fields.keys() ?? dataset.key)]
  const renamed = (header: string): string => {
    const field = matchName(header, known, String)[0] ?? header
    return newNames.get(field) ?? field
  }
  const headers = groupBy(
    fieldNames(dataset.records).filter((name) => name !== FORMER_KEYS && !isSecret(name)),
    renamed,
  )
  const value = (at: number, field: string): Json | undefined => {
    const record = dataset.records[at] ?? {}
    for (const header of headers.get(field) ?? []) {
      const written = Object.hasOwn(record, header) ? record[header] : undefined
      if (written !== undefined) return Array.isArray(written) ? written.map(unwrapReference) : unwrapReference(written)
    }
    return undefined
  }
  const key = dataset.key.map(renamed)
  return {
    dataset,
    key,
    columnSettings: canonicalJson(
      Object.fromEntries([
        ...[...dataset.applyOn].map(([name, when]) => [renamed(name), when]),
        ...[...dataset.merges].map(([name, how]) => [
          renamed(name),
          typeof how === 'string' ? how : parentsOf(how).map(renamed),
        ]),
      ]),
    ),
    fields: [...headers.keys()],
    keys: keysIn({ dataset, value }, key),
    value,
  }
}

function keysIn({ dataset, value }: Pick<Outline, 'dataset' | 'value'>, key: readonly string[]): Key[] {
  return dataset.records.map((_, at) => asKey(key.map((field) => value(at, field) ?? null)) ?? `#${at + 1}`)
}

/** The outline with its key's fields in another order, which makes no record another. */
export function withKey(one: Outline, key: string[]): Outline {
  return String(one.key) === String(key) ? one : { ...one, key, keys: keysIn(one, key) }
}

export function asKey(authored: Json): Key | undefined {
  if (Array.isArray(authored) && authored.length === 1 && typeof authored[0] === 'string') return authored[0]
  const parts = authoredKey(Array.isArray(authored) ? authored.map(asPart) : authored)
  if (!parts || parts.every((part) => part === null)) return undefined
  return parts.length === 1 ? (parts[0] as string) : parts
}

/** Null differs from a value that is left out. */
export function isSameValue(one: Json | undefined, other: Json | undefined): boolean {
  if (one === other) return true
  if (one === undefined || other === undefined) return false
  return (typeof one === 'object' || typeof other === 'object') && canonicalJson(one) === canonicalJson(other)
}
