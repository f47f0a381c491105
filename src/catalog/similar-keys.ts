import { concat, groupBy } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import type { Value } from '../table/table.js'
import { type Catalog, placeOf, type ShippedRecord } from './catalog.js'
import { bySlot, keyOf, keyValues, quotedKey } from './keys.js'
import { possibleRepeats } from './repeats.js'

const SHOWN = 20

/** Keys that look like one row and land as two: in one version, or in this one and an earlier one, which has dropped its record. */
export function similarKeys({ datasets }: Pick<Catalog, 'datasets'>): Problem[] {
  const problems: Problem[] = []
  const keyed = datasets
    .filter(({ key }) => key.length > 0)
    .toSorted((one, other) => Number(other.dropped) - Number(one.dropped))
  for (const siblings of groupBy(keyed, ({ table, global, key }) => `${table.label} ${global} ${key}`).values()) {
    const seen = new Map<string, ShippedRecord>()
    const all = concat(siblings.map(({ records }) => records))
    for (const record of possibleRepeats(all, (one) => lookOf(partsOf(one)))) {
      const look = lookOf(partsOf(record))
      const twin = seen.get(look)
      seen.set(look, record)
      const differs = twin && !record.dataset.dropped && String(partsOf(twin)) !== String(partsOf(record))
      if (differs && problems.length < SHOWN) problems.push(similar(record, twin))
    }
  }
  return problems
}

function partsOf(record: ShippedRecord): Value[] {
  return keyValues(record, record.dataset.key, bySlot) ?? []
}

/** The same text for keys that differ only in case, spaces or Unicode form. */
export function lookOf(parts: readonly Value[]): string {
  return parts.length === 1 ? lookOfPart(parts[0] ?? null) : parts.map(lookOfPart).join('\n')
}

function lookOfPart(part: Value): string {
  if (part === null) return ''
  return (/[^!-~]/.test(part) ? part.normalize('NFKC').replace(/[\s\p{Cf}]/gu, '') : part).toLowerCase()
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
