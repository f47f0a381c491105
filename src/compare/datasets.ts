import { authoredKey, unwrapReference } from '../catalog/cells.js'
import { type Key, keyLabel } from '../catalog/keys.js'
import { getOrAdd, groupBy } from '../collections.js'
import { type Dataset, type Definition, FORMER_KEYS } from '../package/definition.js'
import { SECRET_TYPES } from '../package/field-types.js'
import type { Mode } from '../package/modes.js'
import { canonicalJson, type Json, type JsonObject } from '../table/json.js'
import { matchName } from '../table/names.js'
import type { RenamedField } from './fields.js'

export interface DatasetChange {
  object: string
  /** The installed version's name for it, where the dataset has `renamedFrom`. */
  previousObject?: string
  key: string[]
  locales: string[]
  mode: Mode
  /** The installed version's mode, where it differs. */
  previousMode?: Mode
  /** `columns` stands for the fields that the records give, and for the `columns` setting. */
  changes: ('object' | 'records' | 'mode' | 'columns' | 'env' | 'onRemove')[]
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
  /** By the record's position. */
  keys: Key[]
  content(at: number): string
}

export function compareDatasets(
  installed: Definition | undefined,
  incoming: Definition,
  renames: readonly RenamedField[],
): DatasetComparison {
  const objectOf = ({ object }: Dataset): string =>
    incoming.datasets.find(({ renamedFrom }) => renamedFrom.includes(object))?.object ?? object
  const identity = ({ dataset, key }: Outline): string =>
    JSON.stringify([objectOf(dataset), key, dataset.locales.toSorted()])
  const links = [
    ...renames,
    ...incoming.datasets.flatMap(({ object, renamedColumns }) => renamedColumns.map((link) => ({ object, ...link }))),
  ]
  const linksOf = (dataset: Dataset): RenamedField[] => links.filter(({ object }) => object === objectOf(dataset))
  const before = groupBy(
    installed?.datasets.map((dataset) => outline(dataset, installed, linksOf(dataset))) ?? [],
    identity,
  )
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
  const newNames = new Map(renames.map(({ from, to }) => [from, to]))
  const declared = definition.objects.get(dataset.object)?.fields
  const known = [...(declared?.keys() ?? dataset.key)]
  const headers = new Map<string, string>()
  const fieldOf = (header: string): string =>
    getOrAdd(headers, header, () => matchName(header, known, String)[0] ?? header)
  const renamed = (name: string): string => newNames.get(fieldOf(name)) ?? fieldOf(name)
  const isSecret = (name: string): boolean => SECRET_TYPES.some((type) => declared?.get(fieldOf(name))?.type === type)
  const headersUsed = new Set<string>()
  for (const record of dataset.records) for (const name in record) if (record[name] !== undefined) headersUsed.add(name)
  const compared = [...headersUsed].filter((name) => name !== FORMER_KEYS && !isSecret(name))
  const plain = (value: Json | undefined): Json | undefined =>
    Array.isArray(value) ? value.map(unwrapReference) : value && unwrapReference(value)
  const key = dataset.key.map(renamed)
  const keyHeaders = key.map((field) => compared.filter((name) => renamed(name) === field))
  const valueIn = (record: JsonObject, names: string[]): Json =>
    plain(record[names.find((name) => Object.hasOwn(record, name)) ?? '']) ?? null
  return {
    dataset,
    key,
    applyOn: canonicalJson(Object.fromEntries([...dataset.applyOn].map(([name, when]) => [renamed(name), when]))),
    fields: new Set(compared.map(renamed)),
    keys: dataset.records.map((record, at) => asKey(keyHeaders.map((names) => valueIn(record, names))) ?? `#${at + 1}`),
    content(at) {
      const cells = Object.entries(dataset.records[at] ?? {}).filter(([name]) => compared.includes(name))
      return canonicalJson(Object.fromEntries(cells.map(([name, value]) => [renamed(name), plain(value)])))
    },
  }
}

function asKey(authored: Json): Key | undefined {
  if (Array.isArray(authored) && authored.length === 1 && typeof authored[0] === 'string') return authored[0]
  const parts = authoredKey(authored)
  if (!parts || parts.every((part) => part === null)) return undefined
  return parts.length === 1 ? (parts[0] as string) : parts
}

function describe(before: Outline | undefined, after: Outline | undefined): DatasetChange {
  const { dataset, key } = (after ?? before) as Outline
  const records = compareRecords(before, after)
  const differs = before &&
    after && {
      object: before.dataset.object !== dataset.object,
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
    ...(differs?.object && { previousObject: before?.dataset.object }),
    key,
    locales: dataset.locales,
    mode: dataset.mode,
    ...(differs?.mode && { previousMode: before?.dataset.mode }),
    changes,
    records,
  }
}

function compareRecords(before: Outline | undefined, after: Outline | undefined): DatasetChange['records'] {
  if (!before || !after) return { added: after?.keys ?? [], removed: before?.keys ?? [], changed: [] }
  const byContent = before.dataset.mode === 'insert' || after.dataset.mode === 'insert'
  const identity = ({ keys, content }: Outline, at: number): string =>
    byContent ? content(at) : keyLabel(keys[at] as Key)
  const left = groupBy(before.keys.keys(), (at) => identity(before, at))
  const differs = (twin: number, at: number): boolean =>
    !isSameAsWritten(before.dataset.records[twin], after.dataset.records[at]) &&
    before.content(twin) !== after.content(at)
  const changed: number[] = []
  const unmatched = [...after.keys.keys()].filter((at) => {
    const twin = left.get(identity(after, at))?.shift()
    if (twin !== undefined && differs(twin, at)) changed.push(at)
    return twin === undefined
  })
  const added = unmatched.filter((at) => {
    const isRenamed = formerKeys(after.dataset.records[at]?.[FORMER_KEYS]).some(
      (former) => left.get(keyLabel(former))?.shift() !== undefined,
    )
    if (isRenamed) changed.push(at)
    return !isRenamed
  })
  const keysAt = ({ keys }: Outline, positions: number[]): Key[] => positions.map((at) => keys[at] as Key)
  return {
    added: keysAt(after, added),
    removed: keysAt(before, [...left.values()].flat()),
    changed: keysAt(after, changed),
  }
}

/** A quick yes for the usual case, which spares working out both contents. */
function isSameAsWritten(one: JsonObject = {}, other: JsonObject = {}): boolean {
  const names = Object.keys(one)
  return (
    names.length === Object.keys(other).length &&
    names.every((name) => one[name] !== undefined && one[name] === other[name])
  )
}

function formerKeys(was: Json | undefined): Key[] {
  const candidates = was === undefined ? [] : [was, ...(Array.isArray(was) ? was : [])]
  return candidates.map(asKey).filter((key) => key !== undefined)
}

function sameSet(one: readonly string[], other: readonly string[]): boolean {
  return JSON.stringify(one.toSorted()) === JSON.stringify(other.toSorted())
}
