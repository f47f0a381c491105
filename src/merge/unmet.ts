import type { BoundDataset, Condition, ShippedRecord } from '../catalog/catalog.js'
import { requiredLinks } from '../catalog/catalog.js'
import { getOrAdd } from '../collections.js'
// To a tenant that doesn't meet its condition, a record is one that the author has dropped. It then follows `onRemove`,
// and comes back as any record does that is shipped again.

/**
 * The records, with those that conditions keep away in datasets that count as dropped. So is each record of the
 * `reached` datasets that cannot do without one of them.
 */
export function withUnmet(
  shipped: ReadonlyMap<number, ShippedRecord>,
  unmet: ReadonlyMap<number, Condition>,
  reached: ReadonlySet<BoundDataset>,
): Map<number, ShippedRecord> {
  const records = new Map(shipped)
  const standIns = new Map<BoundDataset, Map<BoundDataset['onRemove'], BoundDataset>>()
  const away: ShippedRecord[] = []
  const keepAway = (
    record: ShippedRecord,
    keptAwayBy: ShippedRecord['keptAwayBy'],
    onRemove = record.dataset.onRemove,
  ): void => {
    const own = getOrAdd(standIns, record.dataset, () => new Map())
    const dataset = getOrAdd(own, onRemove, () => ({ ...record.dataset, dropped: true, isUnmet: true, onRemove }))
    away.push({ ...record, dataset, keptAwayBy })
    records.set(record.identity.slot, away.at(-1) as ShippedRecord)
  }
  for (const [slot, condition] of unmet) keepAway(shipped.get(slot) as ShippedRecord, condition)
  const needing = new Map<number | undefined, ShippedRecord[]>()
  for (const record of shipped.values())
    for (const { identity } of reached.has(record.dataset)
      ? requiredLinks(record).flatMap(({ targets }) => targets)
      : [])
      getOrAdd(needing, identity?.slot, () => []).push(record)
  // This loop also visits what it adds.
  for (const target of away) {
    for (const record of needing.get(target.identity.slot) ?? []) {
      // A row that would stay by default goes with the row that it hangs on.
      const goesAlong = record.dataset.authored.hasDefaultOnRemove && target.dataset.onRemove !== 'keep'
      const { keptAwayBy, dataset } = records.get(record.identity.slot) as ShippedRecord
      if (!keptAwayBy || (goesAlong && dataset.onRemove === 'keep'))
        keepAway(record, keptAwayBy ?? target, goesAlong ? 'delete' : undefined)
    }
  }
  return records
}
