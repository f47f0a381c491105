import { groupBy } from '../collections.js'
import { asWritten, unformatted } from '../package/literal.js'
import { isFlat } from '../table/json.js'
import type { Value } from '../table/table.js'
import type { BoundDataset, ShippedRecord } from './catalog.js'
import { keyValues } from './keys.js'

/**
 * Gives a `$was` to each record whose key is a formatted cell of a workbook. The number 1234 is read as `001-234` once
 * its cell has that format, whereas Seedkeep 1.0 read it as `1234`. Both are one record, so it counts as renamed from
 * the plain key, unless that could be another record's too.
 */
export function claimPlainKeys(datasets: readonly BoundDataset[]): void {
  const keyed = datasets.filter(({ key }) => key.length > 0)
  for (const same of groupBy(keyed, ({ table }) => table).values()) {
    if (!same.some(hasFormattedCells)) continue
    const keys = same.flatMap(({ records, key }) =>
      records.flatMap((record) => {
        const shown = keyValues(record, key)
        return shown ? [{ record, shown: JSON.stringify(shown), plain: plainKey(record, shown) }] : []
      }),
    )
    for (const [plainText, holders] of groupBy(keys, ({ plain }) => JSON.stringify(plain))) {
      if (new Set(holders.map(({ shown }) => shown)).size > 1) continue
      for (const { record, shown, plain } of holders) if (shown !== plainText) record.was ??= [plain]
    }
  }
}

function hasFormattedCells({ authored: { spelled, records } }: BoundDataset): boolean {
  return (
    spelled &&
    records.some((record) => !isFlat(record) && Object.values(record).some((value) => value && unformatted(value)))
  )
}

function plainKey({ dataset, index }: ShippedRecord, shown: readonly Value[]): Value[] {
  const written = Object.values(dataset.authored.records[index] ?? {})
  return shown.map((part) => {
    const cell = written.find((value) => value && unformatted(value) && asWritten(value) === part)
    return unformatted(cell ?? null) ?? part
  })
}
