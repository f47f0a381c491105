import { getOrAdd, groupBy } from '../collections.js'
import { authoredKey, unwrapReference } from '../package/catalog/cells.js'
import { type Key, keyLabel } from '../package/catalog/keys.js'
import { type Dataset, type Definition, FORMER_KEYS } from '../package/definition.js'
import { SECRET_TYPES } from '../package/field-types.js'
import type { Mode } from '../package/modes.js'
import { canonicalJson, type Json, type JsonObject } from '../table/json.js'
import { matchName } from '../table/names.js'
import type { RenamedField } from './fields.js'

export interface DatasetChange {
  object: string
  key: string[]
  locales: string[]
  mode: Mode
  /** The installed version's mode, where it differs. */
  previousMode?: Mode
  /** `columns` stands for the fields that the records give, and for the `columns` setting. */
  changes: ('records' | 'mode' | 'columns' | 'env' | 'onRemove')[]
  /** A record with no key goes by its position, as `#3`. A key renamed with `$was` is a changed record. */
  records: { added: Key[]; removed: Key[]; changed: Key[] }
}

export interface DatasetComparison {
  added: DatasetChange[]
  removed: DatasetChange[]
  changed: DatasetChange[]
}

/** A dataset in today's field names. */
interface Outline {
  dataset: Dataset
  key: string[]
  applyOn: string
  fields: Set<string>
  records: { key: Key; content(): string; was: Json | undefined }[]
}

export function compareDatasets(
  installed: Definition | undefined,
  incoming: Definition,
  renames: readonly RenamedField[],
): DatasetComparison {
  const identity = ({ dataset, key }: Outline): string =>
    JSON.stringify([dataset.object, key, dataset.locales.toSorted()])
  const before = groupBy(installed?.datasets.map((dataset) => outline(dataset, installed, renames)) ?? [], identity)
  const comparison: DatasetComparison = { added: [], removed: [], changed: [] }
  for (const after of incoming.datasets.map((dataset) => outline(dataset, incoming, []))) {
    const twins = before.get(identity(after)) ?? []
    const sameEnv = twins.findIndex(({ dataset }) => sameSet(dataset.env, after.dataset.env))
    const [twin] = twins.splice(Math.max(sameEnv, 0), 1)
    const change = describe(twin, after)
    if (!twin) comparison.added.push(change)
    else if (change.changes.length > 0) comparison.changed.push(change)
  }
  comparison.removed = [...before.values()].flat().map((gone) => describe(gone, undefined))
  return comparison
}

function outline(dataset: Dataset, definition: Definition, renames: readonly RenamedField[]): Outline {
  const newNames = new Map(renames.filter(({ object }) => object === dataset.object).map(({ from, to }) => [from, to]))
  const declared = definition.objects.get(dataset.object)?.fields
  const known = [...(declared?.keys() ?? dataset.key)]
  const headers = new Map<string, string>()
  const fieldOf = (header: string): string =>
    getOrAdd(headers, header, () => matchName(header, known, String)[0] ?? header)
  const renamed = (name: string): string => newNames.get(fieldOf(name)) ?? fieldOf(name)
  const isSecret = (name: string): boolean => SECRET_TYPES.some((type) => declared?.get(fieldOf(name))?.type === type)
  const fields = new Set<string>()
  const records = dataset.records.map((record, index) => {
    const content: JsonObject = {}
    for (const [name, value] of Object.entries(record)) {
      if (value === undefined || name === FORMER_KEYS || isSecret(name)) continue
      fields.add(renamed(name))
      content[renamed(name)] = Array.isArray(value) ? value.map(unwrapReference) : unwrapReference(value)
    }
    const key = asKey(dataset.key.map((name) => content[renamed(name)] ?? null)) ?? `#${index + 1}`
    return { key, content: () => canonicalJson(content), was: record[FORMER_KEYS] }
  })
  const applyOn = canonicalJson(Object.fromEntries([...dataset.applyOn].map(([name, when]) => [renamed(name), when])))
  return { dataset, key: dataset.key.map(renamed), applyOn, fields, records }
}

function asKey(authored: Json): Key | undefined {
  const parts = authoredKey(authored)
  if (!parts || parts.every((part) => part === null)) return undefined
  return parts.length === 1 ? (parts[0] as string) : parts
}

function describe(before: Outline | undefined, after: Outline | undefined): DatasetChange {
  const { dataset, key } = (after ?? before) as Outline
  const records = compareRecords(before, after)
  const differs = before &&
    after && {
      records: records.added.length + records.removed.length + records.changed.length > 0,
      mode: before.dataset.mode !== dataset.mode,
      columns: before.applyOn !== after.applyOn || !sameSet([...before.fields], [...after.fields]),
      env: !sameSet(before.dataset.env, dataset.env),
      onRemove: canonicalJson(before.dataset.onRemove) !== canonicalJson(dataset.onRemove),
    }
  const changes = Object.entries(differs ?? {}).flatMap(([what, does]) =>
    does ? [what as DatasetChange['changes'][number]] : [],
  )
  return {
    object: dataset.object,
    key,
    locales: dataset.locales,
    mode: dataset.mode,
    ...(differs?.mode && { previousMode: before?.dataset.mode }),
    changes,
    records,
  }
}

function compareRecords(before: Outline | undefined, after: Outline | undefined): DatasetChange['records'] {
  const byContent = before?.dataset.mode === 'insert' || after?.dataset.mode === 'insert'
  const left = groupBy(before?.records ?? [], ({ key, content }) => (byContent ? content() : keyLabel(key)))
  const changed: Key[] = []
  const unmatched = (after?.records ?? []).filter(({ key, content }) => {
    const twin = left.get(byContent ? content() : keyLabel(key))?.shift()
    if (twin && twin.content() !== content()) changed.push(key)
    return !twin
  })
  const added = unmatched.flatMap(({ key, was }) => {
    const formerKeys =
      was === undefined
        ? []
        : [was, ...(Array.isArray(was) ? was : [])].flatMap((former) =>
            [asKey(former)].filter((key) => key !== undefined),
          )
    if (!formerKeys.some((former) => left.get(keyLabel(former))?.shift())) return [key]
    changed.push(key)
    return []
  })
  return { added, removed: [...left.values()].flat().map(({ key }) => key), changed }
}

function sameSet(one: readonly string[], other: readonly string[]): boolean {
  return JSON.stringify(one.toSorted()) === JSON.stringify(other.toSorted())
}
