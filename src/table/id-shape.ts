import { encodeText, isRefusal, tryJson } from './encode.js'
import { columnAt, columnIndex, type Table, tenantColumn, type Value } from './table.js'

// The app's migrations may change what tells a table's rows apart, while the ledger still holds the old ids.

/** The names and the kinds of a table's id columns. */
export type IdShape = [name: string, kind: string][]

export function idShapeOf(table: Table): IdShape {
  return table.id.map((at) => [columnAt(table, at).name, columnAt(table, at).type.kind])
}

/** Ids that were written under this shape are still valid ids of the table. */
export function isCurrentShape(table: Table, shape: IdShape): boolean {
  const isSame = ([name, kind]: IdShape[number], at: number): boolean =>
    columnAt(table, table.id[at] as number).type.kind === kind && columnIndex(table, name) === table.id[at]
  return table.id.length === 0 || shape.length === 0 || (shape.length === table.id.length && shape.every(isSame))
}

/** An id from before a migration. */
export interface FormerId {
  row: string
  /** Undefined where it was not noted, and the id merely doesn't fit the table. */
  shape: IdShape | undefined
  /** What is left of it: the columns that are still there, and can still hold its values. */
  columns: number[]
  values: Value[]
  /** All of it is left, so a row that it doesn't find has been deleted. */
  isWhole: boolean
  /** Its columns are gone, and today's id has as many of the same kinds. This is the id if they have only been renamed. */
  ifRenamed?: Value[]
}

/** Undefined where `row`, written under `shape`, is one of the table's ids as it stands. */
export function formerId(table: Table, row: string, shape: IdShape | undefined): FormerId | undefined {
  const isOutdated = shape !== undefined && !isCurrentShape(table, shape)
  if (table.declared || table.id.length === 0) return undefined
  const list = row.startsWith('["') || row.startsWith('[null') ? tryJson(row) : undefined
  const parts = Array.isArray(list) ? (list as Value[]) : [row]
  const canHold = (column: number | undefined, at: number): column is number =>
    column !== undefined && (parts[at] === null || !isRefusal(encodeText(idTypeAt(table, column), String(parts[at]))))
  if (!isOutdated && parts.length === table.id.length && table.id.every(canHold)) return undefined

  // Where the old shape is unknown, a single id is taken to have gained the tenant column.
  const own = table.id.filter((column) => column !== tenantColumn(table))
  const former = isOutdated
    ? shape.map(([name]) => columnIndex(table, name))
    : parts.length === 1 && own.length === 1
      ? own
      : []
  const left = [...former.keys()].filter((at) => canHold(former[at], at))
  const keepsKind = (at: number): boolean =>
    !isOutdated || columnAt(table, former[at] as number).type.kind === shape[at]?.[1]
  return {
    row,
    shape: isOutdated ? shape : undefined,
    columns: left.map((at) => former[at] as number),
    values: left.map((at) => parts[at] ?? null),
    isWhole: left.length === parts.length && left.every(keepsKind),
    ifRenamed: isOutdated && mayBeRenamed(table, shape) ? parts : undefined,
  }
}

function mayBeRenamed(table: Table, shape: IdShape): boolean {
  const fits = ([name, kind]: IdShape[number], at: number): boolean =>
    columnAt(table, table.id[at] as number).type.kind === kind &&
    (columnIndex(table, name) ?? table.id[at]) === table.id[at]
  return shape.length === table.id.length && shape.every(fits)
}

/** Only the types that ids are migrated between are strict here, since SQLite lets any other column hold anything. */
function idTypeAt(table: Table, column: number): Table['columns'][number]['type'] {
  const { type } = columnAt(table, column)
  return type.kind === 'integer' || type.kind === 'uuid' ? type : { kind: 'other' }
}
