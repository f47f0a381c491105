import {
  type BoundDataset,
  type Catalog,
  type Condition,
  requiredLinks,
  type ShippedRecord,
} from '../catalog/catalog.js'
import { getOrAdd, unique } from '../collections.js'
// To a tenant that doesn't meet its condition, a record is one that the author has dropped. It then follows `onRemove`,
// and comes back as any record does that is shipped again.

/** Another package's record that a condition keeps away, and whether its row is deleted or retired for that. */
export type Lack = [slot: number, isTaken: boolean]

/** Of the other packages' records that a catalog cannot do without, those that are kept away in their views. */
export function lacksOf(
  { datasets }: Catalog,
  others: readonly { records: ReadonlyMap<number, ShippedRecord> }[],
): Lack[] | undefined {
  const needed = datasets
    .filter(({ dropped, outerLinks }) => !dropped && outerLinks.length > 0)
    .flatMap(({ records }) => records.flatMap(requiredLinks))
    .flatMap(({ targets }) => targets.flatMap(({ identity, foreign }) => (foreign && identity ? [identity.slot] : [])))
  const lacks = unique(needed).flatMap((slot): Lack[] => {
    const target = others.map(({ records }) => records.get(slot)).find((record) => record?.keptAwayBy)
    return target ? [[slot, target.dataset.onRemove !== 'keep']] : []
  })
  return lacks.length > 0 ? lacks : undefined
}

/**
 * The records, with those that conditions keep away in datasets that count as dropped. So is each record of the
 * `reached` datasets that cannot do without one of them.
 */
export function withUnmet(
  shipped: ReadonlyMap<number, ShippedRecord>,
  unmet: ReadonlyMap<number, Condition>,
  reached: ReadonlySet<BoundDataset>,
  lacks: readonly Lack[],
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
  const keepDependentsAway = ([slot, isTaken]: Lack, cause: ShippedRecord['keptAwayBy']): void => {
    for (const record of needing.get(slot) ?? []) {
      // A row that would stay by default goes with the row that it hangs on.
      const goesAlong = record.dataset.authored.hasDefaultOnRemove && isTaken
      const { keptAwayBy, dataset } = records.get(record.identity.slot) as ShippedRecord
      if (!keptAwayBy || (goesAlong && dataset.onRemove === 'keep'))
        keepAway(record, keptAwayBy ?? cause, goesAlong ? 'delete' : undefined)
    }
  }
  for (const lack of lacks) keepDependentsAway(lack, 'another package')
  // This loop also visits what it adds.
  for (const target of away) keepDependentsAway([target.identity.slot, target.dataset.onRemove !== 'keep'], target)
  return records
}
