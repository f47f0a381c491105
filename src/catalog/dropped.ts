import { groupBy } from '../collections.js'
import type { BoundDataset, Catalog, ShippedRecord } from './catalog.js'
import { keyValues } from './keys.js'
import { droppedDataset } from './lineage.js'
import { outOfTheWay } from './out-of-the-way.js'
import { hasHad, type Predecessors, remember } from './predecessors.js'
import type { RecordIndex } from './record-index.js'

/**
 * A package's installed records that nothing succeeds. Each follows the onRemove of the version that drops it, or its
 * own if its dataset is gone too. `shipped` has what all packages ship after the run.
 */
export function droppedFrom(
  family: Predecessors,
  { package: id, order }: Catalog,
  shipped: RecordIndex,
): BoundDataset[] {
  const left = family.records.filter((record) => record.dataset.package === id && !family.isTaken(record.identity.slot))
  // A record has one slot for all its locales, and is dropped once.
  const once = [...groupBy(left, ({ identity }) => identity.slot).values()].map(([first]) => first as ShippedRecord)
  return [...groupBy(once, ({ dataset }) => dataset)].map(([past, records]) => {
    const sharedSettings = ({ authored }: BoundDataset): number =>
      (['locales', 'env', 'key'] as const).filter(
        (setting) => String(authored[setting]) === String(past.authored[setting]),
      ).length
    const heirs = past.dropped ? [] : family.incoming.filter((dataset) => dataset.package === id)
    const { onRemove, authored } = heirs.sort((one, other) => sharedSettings(other) - sharedSettings(one))[0] ?? past
    const dataset: BoundDataset = {
      ...past,
      authored: droppedDataset(past.table, authored.mode),
      dropped: true,
      onRemove,
      records: [],
    }
    dataset.records = records.map((record, index) => ({
      dataset,
      index,
      ...asDropped(record, dataset, family, shipped, order),
    }))
    return dataset
  })
}

/** A dropped record notes that its key has gone to a shipped one. A withdrawn one also makes room for that record. */
function asDropped(
  record: ShippedRecord,
  dataset: BoundDataset,
  family: Predecessors,
  shipped: RecordIndex,
  order: number,
): Pick<ShippedRecord, 'identity' | 'cells'> {
  const { key: columns, table, global, isWithdrawn } = dataset
  const [identity, values] = [{ ...record.identity }, columns.length > 0 && keyValues(record, columns)]
  if (!values || hasHad(identity, { columns, values })) return { identity, cells: record.cells }
  const hasKey = (other: BoundDataset): boolean =>
    other.package !== dataset.package && other.global === global && shipped.find(other, columns, values) !== undefined
  if (family.shipping(dataset, values)) remember(identity, columns, values, order)
  // A package that is not in the run has taken the key, at a time that is not known.
  else if (isWithdrawn && shipped.datasetsOf(table.label).some(hasKey)) remember(identity, columns, values)
  else return { identity, cells: record.cells }
  return { identity, cells: isWithdrawn ? outOfTheWay(record, shipped) : record.cells }
}
