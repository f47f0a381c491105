import { getOrAdd } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { didYouMean, quoted } from '../errors/wording.js'
import { type Catalog, isLink, type Link, placeOf, type ShippedRecord } from './catalog.js'
import { keyLabel, keyOf } from './keys.js'

const SUGGESTIONS = 50

/** A reference to something that the package does not ship. */
export interface OutsideReference {
  record: ShippedRecord
  column: number
  link: Link
  key: string
}

export function outsideReferences({ feeds }: Catalog): OutsideReference[] {
  const references: OutsideReference[] = []
  for (const feed of feeds) {
    if (feed.dropped) continue
    for (const record of feed.records) {
      for (let column = 0; column < record.cells.length; column++) {
        const link = record.cells[column]
        if (isLink(link))
          for (const { key, identity } of link.targets) if (!identity) references.push({ record, column, link, key })
      }
    }
  }
  return references
}

export function unresolved({ record, column, link, key }: OutsideReference, hint?: string): Problem {
  const field = record.feed.table.columns[column]?.name
  const message = `no ${link.object} has the key ${quoted(key)}`
  return {
    code: 'UNRESOLVED_REFERENCE',
    ...placeOf(record),
    field,
    message,
    hint: hint ?? 'Ship that record, or correct the reference.',
  }
}

/** The problems for references that resolve nowhere, with the closest shipped key as a hint. */
export function unresolvedAmong({ feeds }: Catalog, references: readonly OutsideReference[]): Problem[] {
  const keys = new Map<string, string[]>()
  const keysOf = (object: string): string[] =>
    getOrAdd(keys, object, () =>
      feeds
        .filter((feed) => feed.table.label === object && !feed.dropped)
        .flatMap((feed) => feed.records.map((record) => keyLabel(keyOf(record)))),
    )
  return references.map((reference, at) =>
    unresolved(reference, at < SUGGESTIONS ? didYouMean(reference.key, keysOf(reference.link.object)) : undefined),
  )
}
