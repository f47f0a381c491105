import type { ShippedRecord } from './catalog.js'

/**
 * By slot, the record that counts. Once a record has moved to another package, both packages' catalogs may have its
 * slot. A shipped record then comes before a dropped one, and a later catalog before an earlier one.
 */
export function owningRecords(
  holders: readonly { order: number; records: Iterable<ShippedRecord> }[],
): Map<number, ShippedRecord> {
  const owning = new Map<number, ShippedRecord>()
  for (const { records } of holders.toSorted((one, other) => one.order - other.order)) {
    for (const record of records) {
      const rival = owning.get(record.identity.slot)
      if (!rival || rival.dataset.dropped || !record.dataset.dropped) owning.set(record.identity.slot, record)
    }
  }
  return owning
}
