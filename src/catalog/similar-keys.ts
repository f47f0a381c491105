import { groupBy } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { type Catalog, placeOf, type ShippedRecord } from './catalog.js'
import { bySlot, keyOf, keyValues, quotedKey } from './keys.js'

const SHOWN = 20

/** Keys that look like one row and land as two: in one version, or in this one and an earlier one, which has dropped its record. */
export function similarKeys({ datasets }: Pick<Catalog, 'datasets'>): Problem[] {
  const problems: Problem[] = []
  const keyed = datasets
    .filter(({ key }) => key.length > 0)
    .toSorted((one, other) => Number(other.dropped) - Number(one.dropped))
  for (const siblings of groupBy(keyed, ({ table, global, key }) => `${table.label} ${global} ${key}`).values()) {
    const seen = new Map<string, ShippedRecord>()
    for (const { records, key } of siblings) {
      for (const record of records) {
        const parts = keyValues(record, key, bySlot) ?? []
        const look = lookOf(parts)
        const twin = seen.get(look)
        seen.set(look, record)
        const differs = twin && !record.dataset.dropped && String(keyValues(twin, key, bySlot)) !== String(parts)
        if (differs && problems.length < SHOWN) problems.push(similar(record, twin))
      }
    }
  }
  return problems
}

/** The same text for keys that differ only in case, spaces or Unicode form. */
export function lookOf(parts: readonly (string | null)[]): string {
  return parts
    .map((part) =>
      part
        ?.normalize('NFKC')
        .replace(/[\s\p{Cf}]/gu, '')
        .toLowerCase(),
    )
    .join('\n')
}

function similar(record: ShippedRecord, twin: ShippedRecord): Problem {
  const [own, other] = [record, twin].map((one) => quotedKey(keyOf(one)))
  const earlier = twin.dataset.dropped
  return {
    code: 'SIMILAR_KEYS',
    ...placeOf(record),
    message: `the key ${own} differs from ${other}${earlier ? ' of an earlier version' : ''} only in case, spaces or Unicode form, and is another row`,
    hint: earlier ? `If it is the same record, give it $was: ${other}.` : 'If they are one record, keep one of them.',
  }
}
