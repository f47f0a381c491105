import { SeedkeepError } from '../../errors/error.js'
import { didYouMean, quoted } from '../../errors/wording.js'
import { findColumn } from '../../package/catalog/binding.js'
import type { ShippedRecord } from '../../package/catalog/catalog.js'
import { keyLabel, keyOf } from '../../package/catalog/keys.js'
import { RecordIndex } from '../../package/catalog/links.js'
import type { Table } from '../../table/table.js'
import type { Prepared } from './prepare.js'
import type { Selection } from './request.js'

export interface Selected {
  table: Table | undefined
  includes(record: ShippedRecord): boolean
}

/** Throws where the covered packages have no such object or key. */
export function select({ subjects, tables }: Prepared, { object, key }: Selection): Selected {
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
  const slots = new Set(feeds.flatMap((feed) => index.byKey([feed], keyLabel(key))?.identity.slot ?? []))
  if (slots.size > 0) return { table, includes: ({ identity }) => slots.has(identity.slot) }
  const keys = feeds.flatMap(({ records }) => records.map((record) => keyLabel(keyOf(record))))
  throw notFound(
    `No ${object} has been shipped with the key ${quoted(keyLabel(key))}.`,
    didYouMean(keyLabel(key), keys),
  )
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
