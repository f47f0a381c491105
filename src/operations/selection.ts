import { findColumn } from '../catalog/binding.js'
import type { Feed, ShippedRecord } from '../catalog/catalog.js'
import { type Key, keyLabel, keyOf, quotedKey } from '../catalog/keys.js'
import { RecordIndex } from '../catalog/links.js'
import type { Prepared } from '../engine/plan/target.js'
import type { Selection } from '../engine/request.js'
import { SeedkeepError } from '../errors/error.js'
import { didYouMean, quoted } from '../errors/wording.js'
import type { Table } from '../table/table.js'

export interface Selected {
  table: Table | undefined
  includes(record: ShippedRecord): boolean
}

/** Throws where the covered packages have no such object or key. */
export function select(prepared: Prepared, selection: Selection): Selected {
  const selected = selectIfShipped(prepared, selection)
  if (selected) return selected
  const { object = '', key = '' } = selection
  const feeds = prepared.subjects
    .flatMap(({ release }) => release.catalog.feeds)
    .filter(({ table }) => table === prepared.tables.find(object))
  const keys = feeds.flatMap(({ records }) => records.map((record) => keyLabel(keyOf(record))))
  throw notFound(`No ${object} has been shipped with the key ${quotedKey(key)}.`, didYouMean(keyLabel(key), keys))
}

/** Undefined where the object has no such key. */
export function selectIfShipped({ subjects, tables }: Prepared, { object, key }: Selection): Selected | undefined {
  if (object === undefined) return { table: undefined, includes: () => true }
  const all = subjects.flatMap(({ release }) => release.catalog.feeds)
  const table = tables.find(object)
  const index = new RecordIndex(all)
  const feeds = table ? index.feedsOf(table.label) : []
  if (feeds.length === 0)
    throw notFound(
      `No records are shipped for ${quoted(object)}.`,
      didYouMean(
        object,
        all.map((feed) => feed.table.label),
      ),
    )
  if (key === undefined) return { table, includes: ({ feed }) => feed.table === table }
  const slots = new Set(
    feeds.flatMap((feed) => (index.byKey([feed], keyLabel(key)) ?? byPosition(feed, key))?.identity.slot ?? []),
  )
  return slots.size > 0 ? { table, includes: ({ identity }) => slots.has(identity.slot) } : undefined
}

/** Reports show a record that has no key as `#3`. */
function byPosition({ records, dropped }: Feed, key: Key): ShippedRecord | undefined {
  const record = dropped || !/^#\d+$/.test(keyLabel(key)) ? undefined : records[Number(key.slice(1)) - 1]
  return record && keyOf(record) === key ? record : undefined
}

export function selectColumns(table: Table, names: readonly string[]): number[] {
  return names.map((name) => {
    const column = findColumn(table, name)
    if (typeof column !== 'number') throw notFound(`${table.label}.${name}: ${column.reason}.`, column.hint)
    return column
  })
}

export function notFound(message: string, hint?: string): SeedkeepError {
  return new SeedkeepError('NOT_FOUND', hint ? `${message} ${hint}` : message)
}
