import { columnAt, uniqueWithinTenant, type Value } from '../table/table.js'
import { type Cells, isLink, type ShippedRecord, sameShipped } from './catalog.js'
import { keyValues } from './keys.js'
import type { RecordIndex } from './record-index.js'

/**
 * A withdrawn record's cells, with a spare value in place of each unique one that a shipped record needs, as when
 * A was renamed to B and a new A was shipped. The new A's row may have to stay, for good or while rows refer to it.
 */
export function outOfTheWay(record: ShippedRecord, shipped: RecordIndex): Cells {
  const { table, global } = record.dataset
  const cells = [...record.cells]
  const siblings = shipped.datasetsOf(table.label).filter((dataset) => dataset.global === global)
  for (const columns of uniqueWithinTenant(table)) {
    const values = keyValues({ ...record, cells }, columns)
    // Two links that read the same may lead to different records, and then don't clash.
    const clashes = (other: ShippedRecord | undefined): boolean =>
      other !== undefined && columns.every((at) => !isLink(cells[at]) || sameShipped(cells[at], other.cells[at]))
    if (!values || !siblings.some((dataset) => clashes(shipped.find(dataset, columns, values)))) continue
    const spare = (column: number): Value | undefined => {
      const [value, { kind }] = [cells[column], columnAt(table, column).type]
      if (typeof value !== 'string') return undefined
      if (kind === 'text') return `${value} (withdrawn ${record.identity.slot})`
      const taken = siblings.flatMap(({ records }) => records.map((other) => Number(other.cells[column]) || 0))
      return kind === 'integer'
        ? String(taken.reduce((a, b) => Math.max(a, b), 0) + 1 + record.identity.slot)
        : undefined
    }
    const column = columns.find((at) => spare(at) !== undefined)
    if (column !== undefined) cells[column] = spare(column)
  }
  return cells
}
