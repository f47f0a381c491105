import { getOrAdd } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { didYouMean, quotedLabel } from '../errors/wording.js'
import { nullsHint } from '../package/cleaning.js'
import { type Catalog, isLink, type Link, placeOf, type ShippedRecord, simpleLinks } from './catalog.js'
import { keyLabel, keyOf } from './keys.js'

const SUGGESTIONS = 50

/** A reference to something that the package does not ship. */
export interface ExternalReference {
  record: ShippedRecord
  column: number
  link: Link
  key: string
}

export function externalReferences({ datasets }: Pick<Catalog, 'datasets'>): ExternalReference[] {
  const references: ExternalReference[] = []
  for (const dataset of datasets) {
    if (dataset.dropped || dataset.outerLinks.length === 0) continue
    for (const record of dataset.records) {
      for (let column = 0; column < record.cells.length; column++) {
        const cell = record.cells[column]
        for (const link of isLink(cell) ? simpleLinks(cell) : [])
          for (const { key, identity, foreign } of link.targets)
            if (!identity || foreign) references.push({ record, column, link, key })
      }
    }
  }
  return references
}

export function unresolved({ record, column, link, key }: ExternalReference, hint?: string): Problem {
  const field = record.dataset.table.columns[column]?.name
  const message = `no ${link.object} has the key ${quotedLabel(key)}`
  return {
    code: 'UNRESOLVED_REFERENCE',
    ...placeOf(record),
    field,
    message,
    hint: nullsHint(key) ?? hint ?? 'Ship that record, or correct the reference.',
  }
}

/** The problems for references that resolve nowhere, with the closest shipped key as a hint. */
export function unresolvedAmong(
  { datasets }: Pick<Catalog, 'datasets'>,
  references: readonly ExternalReference[],
): Problem[] {
  const keys = new Map<string, string[]>()
  const keysOf = (object: string): string[] =>
    getOrAdd(keys, object, () =>
      datasets
        .filter((dataset) => dataset.table.label === object && !dataset.dropped)
        .flatMap((dataset) => dataset.records.map((record) => keyLabel(keyOf(record)))),
    )
  return references.map((reference, at) =>
    unresolved(reference, at < SUGGESTIONS ? didYouMean(reference.key, keysOf(reference.link.object)) : undefined),
  )
}
