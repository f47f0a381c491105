import { getOrAdd, groupBy } from '../collections.js'
import { tryJson } from '../table/encode.js'
import { columnAt, columnIndex, type Reference, type Value } from '../table/table.js'
import { type Cells, type Feed, type Identity, isLink, type Link, type ShippedRecord, type Tables } from './catalog.js'
import { authoredKey, canonicalKey } from './cells.js'
import { identityText, keyText, keyValues } from './keys.js'

/** Finds records by the values of some columns, building each index when it is first needed. */
export class RecordIndex {
  readonly #feeds: Map<string, Feed[]>
  readonly #indexes = new Map<Feed, Map<string, Map<string, ShippedRecord>>>()

  readonly #formers = new Map<string, Map<string, ShippedRecord>>()

  constructor(feeds: readonly Feed[]) {
    // A tenant's own record comes before a global one with its key, and a shipped one before a dropped one.
    const rank = (feed: Feed): number => Number(feed.dropped) * 2 + Number(feed.global)
    this.#feeds = groupBy(
      feeds.toSorted((one, other) => rank(one) - rank(other)),
      (feed) => feed.table.label,
    )
  }

  feedsOf(object: string): Feed[] {
    return this.#feeds.get(object) ?? []
  }

  find(feed: Feed, columns: readonly number[], parts: readonly Value[]): ShippedRecord | undefined {
    if (columns.length === 0 || columns.length !== parts.length) return undefined
    const index = getOrAdd(
      getOrAdd(this.#indexes, feed, () => new Map()),
      columns.join(),
      () => {
        const records = new Map<string, ShippedRecord>()
        for (const record of feed.records.toReversed()) {
          const text = identityText(record, columns)
          if (text !== undefined) records.set(text, record)
        }
        return records
      },
    )
    const asWritten = index.get(keyText(feed.table, columns, parts))
    return (
      asWritten ??
      index.get(
        keyText(
          feed.table,
          columns,
          canonicalKey(
            columns.map((column) => feed.table.columns[column]?.type),
            parts,
          ),
        ),
      )
    )
  }

  /** The record with this key, which for a composite is a JSON list. */
  byKey(feeds: readonly Feed[], key: string): ShippedRecord | undefined {
    for (const feed of feeds) {
      const record = this.find(feed, feed.nameColumns, keyParts(key, feed.nameColumns.length))
      if (record) return record
    }
    return undefined
  }

  /** Also by a key that the record has had, which other packages may still use. */
  byAnyKey(object: string, key: string): ShippedRecord | undefined {
    const formers = (): Map<string, ShippedRecord> =>
      new Map(
        this.feedsOf(object).flatMap(({ records }) =>
          records.flatMap((record) =>
            (record.identity.formerKeys ?? []).map(
              ({ values }) => [values.length === 1 ? String(values[0]) : JSON.stringify(values), record] as const,
            ),
          ),
        ),
      )
    return this.byKey(this.feedsOf(object), key) ?? getOrAdd(this.#formers, object, formers).get(key)
  }

  byColumns(feeds: readonly Feed[], names: readonly string[], parts: readonly Value[]): ShippedRecord | undefined {
    for (const feed of feeds) {
      const record = this.find(
        feed,
        names.flatMap((name) => columnIndex(feed.table, name) ?? []),
        parts,
      )
      if (record) return record
    }
    return undefined
  }
}

export function keyParts(key: string, length: number): Value[] {
  const list = length > 1 ? tryJson(key) : undefined
  return (Array.isArray(list) && authoredKey(list)) || [key]
}

/** Points each reference at the package's own record for it, where there is one. */
export function resolveLinks(feeds: readonly Feed[], tables: Tables): void {
  const index = new RecordIndex(feeds)
  for (const feed of feeds) {
    const candidates = (object: string): Feed[] => index.feedsOf(object).filter((other) => other.global || !feed.global)
    for (const links of linksByColumn(feed)) resolveColumn(links, candidates((links[0] as Link).object), index)
  }
  const composites = feeds.flatMap((feed) =>
    feed.table.references
      .filter(({ columns }) => columns.length > 1)
      .flatMap((reference) => compositeLinks(feed, reference, index, tables)),
  )
  for (const [record, column, link] of composites) record.cells[column] = link
}

function linksByColumn({ records, onRemove }: Feed): Link[][] {
  const links = new Map<number, Set<Link>>()
  const collect = (cells: Cells): void => {
    for (let column = 0; column < cells.length; column++) {
      const link = cells[column]
      if (isLink(link)) getOrAdd(links, column, () => new Set()).add(link)
    }
  }
  for (const { cells } of records) collect(cells)
  if (typeof onRemove === 'object') collect(onRemove.set)
  return [...links.values()].map((same) => [...same])
}

/** A key comes before a shipped id, unless only ids explain the whole column: an album may be called "5150". */
function resolveColumn(links: Link[], feeds: Feed[], index: RecordIndex): void {
  if (feeds.length === 0) return
  const targets = links.flatMap((link) => link.targets)
  const referenced = [(links[0] as Link).column]
  const byKey = targets.map(({ key }) => index.byKey(feeds, key)?.identity)
  const byId: (Identity | undefined)[] = byKey.includes(undefined)
    ? targets.map(({ key }) => index.byColumns(feeds, referenced, [key])?.identity)
    : []
  const allIds = byId.length > 0 && !byId.includes(undefined)
  for (const [at, target] of targets.entries()) target.identity = allIds ? byId[at] : (byKey[at] ?? byId[at])
}

/** The columns of a composite foreign key are written as values. Where they name a shipped record, they follow it. */
function compositeLinks(
  feed: Feed,
  reference: Reference,
  index: RecordIndex,
  tables: Tables,
): [ShippedRecord, number, Link][] {
  const { columns, targetColumns = [] } = reference
  const object = tables.find(reference.object)?.label ?? reference.object
  return feed.records.flatMap((record) => {
    const parts = keyValues(record, columns)
    const target =
      parts && !parts.includes(null) ? index.byColumns(index.feedsOf(object), targetColumns, parts) : undefined
    if (!parts || !target) return []
    return columns.flatMap((column, at): [ShippedRecord, number, Link][] => {
      if (typeof record.cells[column] !== 'string' || columnAt(feed.table, column).generated) return []
      return [
        [
          record,
          column,
          {
            object,
            column: targetColumns[at] as string,
            targets: [{ key: parts[at] as string, identity: target.identity }],
          },
        ],
      ]
    })
  })
}
