import { type ColumnChange, convert, type TypeOfStorage, traceColumn } from '../package/column-changes.js'
import { LABEL } from '../package/definition.js'
import { encodeStored } from '../table/encode.js'
import { columnIndex, type Table, type Value } from '../table/table.js'
import {
  type Cells,
  isExpression,
  isLink,
  type Link,
  labelColumn,
  type Shipped,
  simpleLinks,
  templateLink,
} from './catalog.js'

/** A shipped value as the ledger stores it. A link's targets are each a key and, if it has one, a slot. */
export type SavedShipped = Value | { cel: string } | SavedLink | { template: string; parts: SavedLink[] }
export type SavedCells = Record<string, SavedShipped>
type SavedLink = { object: string; column: string; to: [string, number?][] }

export function saveShipped(shipped: Shipped): SavedShipped {
  if (isExpression(shipped)) return { cel: shipped.source }
  if (!isLink(shipped)) return shipped
  return shipped.template
    ? { template: shipped.template, parts: simpleLinks(shipped).map(saveLink) }
    : saveLink(shipped)
}

function saveLink({ object, column, targets }: Link): SavedLink {
  return { object, column, to: targets.map(({ key, identity }) => (identity ? [key, identity.slot] : [key])) }
}

function restoreLink({ object, column, to }: SavedLink): Link {
  return {
    object,
    column,
    targets: to.map(([key, slot]) => ({ key, identity: slot === undefined ? undefined : { slot } })),
  }
}

export function savedName(table: Table, column: number): string {
  return table.columns[column]?.name ?? LABEL
}

export function saveCells(table: Table, cells: Cells): SavedCells {
  return Object.fromEntries(
    cells.flatMap((shipped, column) =>
      shipped === undefined ? [] : [[savedName(table, column), saveShipped(shipped)]],
    ),
  )
}

/** Where a column that was saved under some name is today, and how its saved values read today. */
export interface SavedColumn {
  column: number
  value(saved: Value): Value
  shipped(saved: SavedShipped): Shipped
}

/** Undefined where the column is gone. */
export function savedColumn(
  name: string,
  table: Table,
  changes: readonly ColumnChange[],
  typeOf: TypeOfStorage,
): SavedColumn | undefined {
  const trace = traceColumn(name, changes)
  const column = name === LABEL ? labelColumn(table) : columnIndex(table, trace.name)
  if (column === undefined) return undefined
  const type = table.columns[column]?.type
  const value = (saved: Value): Value => {
    const converted = convert(saved, trace.conversions, typeOf)
    // The app's own migrations may have changed the column's type since.
    return converted === null || !type ? converted : encodeStored(type, converted)
  }
  const shipped = (saved: SavedShipped): Shipped => {
    if (typeof saved !== 'object' || saved === null) return value(saved)
    if ('cel' in saved) return { source: saved.cel }
    return 'template' in saved ? templateLink(saved.template, saved.parts.map(restoreLink)) : restoreLink(saved)
  }
  return { column, value, shipped }
}
