import type { Link, ShippedRecord } from '../catalog/catalog.js'
import { getOrAdd } from '../collections.js'
import { type RowFacts, slotOf, type TenantFacts } from './facts.js'
import { targetRow } from './links.js'

/** How something that happens to a row spreads to the rows that link to it. */
export interface Spread {
  /** The links that it travels along. */
  linksOf(record: ShippedRecord): readonly Link[]
  startsAt(one: RowFacts): boolean
  /** Once it has reached this row, it goes on to those that link here. */
  passesOn(one: RowFacts): boolean
}

/** The slots of the records that it reaches. Each link is followed once, however long the chains or circles are. */
export function dependentsOf(facts: TenantFacts, { linksOf, startsAt, passesOn }: Spread): Set<number> {
  const rows = [...facts.rows, ...(facts.globals?.rows ?? [])]
  const [sources, reached] = [new Set(rows.filter(startsAt)), new Set<number>()]
  if (sources.size === 0) return reached
  const linking = new Map<RowFacts | undefined, RowFacts[]>()
  for (const one of rows)
    for (const { targets } of linksOf(one.task.record))
      for (const target of targets) getOrAdd(linking, targetRow(facts, target), () => []).push(one)
  for (const source of sources)
    for (const one of linking.get(source) ?? []) {
      reached.add(slotOf(one))
      if (passesOn(one)) sources.add(one)
    }
  return reached
}
