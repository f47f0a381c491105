import { findColumn } from '../catalog/binding.js'
import type { BoundDataset, ShippedRecord } from '../catalog/catalog.js'
import { type Key, keyLabel, keyOf, quotedKey } from '../catalog/keys.js'
import { RecordIndex } from '../catalog/record-index.js'
import type { Target } from '../engine/plan/target.js'
import { SeedkeepError } from '../errors/error.js'
import { didYouMean, quoted } from '../errors/wording.js'
import type { Table } from '../table/table.js'

/** Some of a package's records: all, an object's, or one. */
interface Selection {
  object?: string
  key?: Key
}

export interface Selected {
  table: Table | undefined
  includes(record: ShippedRecord): boolean
}

/** Throws where the covered packages have no such object or key. */
export function select(target: Target, selection: Selection): Selected {
  const selected = selectIfShipped(target, selection)
  if (selected) return selected
  const { object = '', key = '' } = selection
  const datasets = target.packages
    .flatMap(({ release }) => release.catalog.datasets)
    .filter(({ table }) => table === target.tables.find(object))
  const keys = datasets.flatMap(({ records }) => records.map((record) => keyLabel(keyOf(record))))
  throw notFound(`No ${object} has been shipped with the key ${quotedKey(key)}.`, didYouMean(keyLabel(key), keys))
}

/** Undefined where the object has no such key. */
export function selectIfShipped({ packages, tables }: Target, { object, key }: Selection): Selected | undefined {
  if (object === undefined) return { table: undefined, includes: () => true }
  const all = packages.flatMap(({ release }) => release.catalog.datasets)
  const table = tables.find(object)
  const index = new RecordIndex(all)
  const datasets = table ? index.datasetsOf(table.label) : []
  if (datasets.length === 0)
    throw notFound(
      `No records are shipped for ${quoted(object)}.`,
      didYouMean(
        object,
        all.map((dataset) => dataset.table.label),
      ),
    )
  if (key === undefined) return { table, includes: ({ dataset }) => dataset.table.label === table?.label }
  const slots = new Set(
    datasets.flatMap(
      (dataset) => (index.byKey([dataset], keyLabel(key)) ?? byPosition(dataset, key))?.identity.slot ?? [],
    ),
  )
  return slots.size > 0 ? { table, includes: ({ identity }) => slots.has(identity.slot) } : undefined
}

/** Reports show a record that has no key as `#3`. */
function byPosition({ records, dropped }: BoundDataset, key: Key): ShippedRecord | undefined {
  const record = dropped || !/^#\d+$/.test(keyLabel(key)) ? undefined : records[Number(key.slice(1)) - 1]
  return record && keyOf(record) === key ? record : undefined
}

export function selectColumns({ tables }: Target, object: string, names: readonly string[]): number[] {
  const table = tables.find(object) as Table
  return names.map((name) => {
    const column = findColumn(table, name)
    if (typeof column !== 'number') throw notFound(`${table.label}.${name}: ${column.reason}.`, column.hint)
    return column
  })
}

export function notFound(message: string, hint?: string): SeedkeepError {
  return new SeedkeepError('NOT_FOUND', hint ? `${message} ${hint}` : message)
}
