import { concat, groupBy } from '../collections.js'
import type { BoundDataset, Catalog, ShippedRecord } from './catalog.js'
import { identityText, keyValues } from './keys.js'
import { droppedDataset } from './lineage.js'
import { linksByColumn, outerLinksAmong } from './links.js'
import { outOfTheWay } from './out-of-the-way.js'
import { owningRecords } from './owners.js'
import { hasHad } from './predecessors.js'
import { RecordIndex } from './record-index.js'

/**
 * Makes the catalog of an earlier release fit to be installed again. It learns what happened since: the keys that its
 * records have had, and the records that only the withdrawn releases shipped. Those join it as dropped, so that their
 * rows are still known, and a later version that ships one again finds its slot.
 *
 * The slots above `newSince` are new in the withdrawn releases, and `until` is the order of the rollback itself.
 */
export function restore(
  restored: readonly { catalog: Catalog; newSince: number }[],
  installed: readonly Catalog[],
  until: number,
): void {
  const recordsOf = ({ datasets }: Catalog): ShippedRecord[] => concat(datasets.map(({ records }) => records))
  const current = owningRecords(installed.map((catalog) => ({ order: catalog.order, records: recordsOf(catalog) })))
  const known = concat(restored.map(({ catalog }) => recordsOf(catalog)))
  const earlierKeys = new Map(known.map(({ identity }) => [identity, { ...identity }]))
  for (const record of known) learnKeys(record, current.get(record.identity.slot), until)
  for (const [identity, then] of earlierKeys)
    identity.formerKeys &&= identity.formerKeys.map((key) => (hasHad(then, key) ? key : { ...key, isWithdrawn: true }))
  const slots = new Set(known.map(({ identity }) => identity.slot))
  const index = new RecordIndex(restored.flatMap(({ catalog }) => catalog.datasets))
  // A record may have been new in one package's withdrawn release, and have moved to another since. Any record from
  // before the latest release of a package that stays may be that package's, and so is not known to be new.
  const staying = installed.filter((one) => !restored.some(({ catalog }) => catalog.package === one.package))
  const newInAny = Math.max(
    Math.min(...restored.map(({ newSince }) => newSince)),
    ...staying.map(({ order, restoredAt }) => restoredAt ?? order),
  )
  for (const { catalog, newSince } of restored) {
    catalog.restoredAt = until
    const later = [...current.values()].filter(
      ({ dataset, identity }) => dataset.package === catalog.package && !slots.has(identity.slot),
    )
    const since = Math.min(newSince, newInAny)
    for (const isNew of [true, false]) {
      const some = later.filter(({ identity }) => identity.slot > since === isNew)
      for (const [past, records] of groupBy(some, ({ dataset }) => dataset)) {
        const onRemove = isNew ? 'delete' : 'keep'
        const dataset: BoundDataset = {
          ...past,
          authored: droppedDataset(past.table, 'merge'),
          dropped: true,
          isWithdrawn: isNew || past.isWithdrawn,
          onRemove,
        }
        dataset.records = records.map((record, at) => {
          const copy = {
            dataset,
            index: at,
            identity: { slot: record.identity.slot },
            cells: outOfTheWay(record, index),
          }
          learnKeys(copy, record, until)
          return copy
        })
        // Their links keep their targets, whatever those keys meant in the earlier release.
        dataset.outerLinks = outerLinksAmong(linksByColumn(dataset))
        catalog.datasets.push(dataset)
      }
    }
  }
}

/** Gives a record the former keys of its later version, and that version's own key if it is another. */
function learnKeys(record: ShippedRecord, later: ShippedRecord | undefined, until: number): void {
  if (!later) return
  const { key: columns } = later.dataset
  const values =
    columns.length > 0 && identityText(later, columns) !== identityText(record, columns) && keyValues(later, columns)
  const keys = [...(later.identity.formerKeys ?? []), ...(values ? [{ columns, values, until }] : [])]
  if (keys.length > 0) record.identity.formerKeys = keys
}
