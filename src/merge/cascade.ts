import { getOrAdd } from '../collections.js'
import { columnIndex, type Planned, pick, type Reference, type Table, textIn, type Values } from '../table/table.js'

export type FindTable = (name: string) => Table | undefined

export interface RowMove {
  table: Table
  before: Values
  after: Values
}

/** The table that a reference points at, and the columns there. */
export function referenced(
  { object, targetColumns }: Reference,
  find: FindTable,
): { table: Table; columns: number[] } | undefined {
  const table = find(object)
  return (
    table && { table, columns: targetColumns?.map((name) => columnIndex(table, name) ?? -1) ?? table.id.slice(0, 1) }
  )
}

/** Works out what ON UPDATE CASCADE makes of a row when these other rows are updated, through any number of tables. */
export function cascadeOf(moves: readonly RowMove[], find: FindTable): (table: Table, row: Values) => Values {
  const indexes = new Map<Reference, Map<string, Values>>()
  const cascade = (table: Table, row: Values, path: readonly Table[]): Values => {
    let result = row
    for (const reference of table.references) {
      const parent = reference.cascades ? referenced(reference, find) : undefined
      if (!parent || pick(row, reference.columns).includes(null)) continue
      const parentRow: Planned[] = []
      for (const [at, column] of parent.columns.entries())
        parentRow[column] = row[reference.columns[at] as number] ?? null
      const textOf = (values: Values): string => textIn(parent.table, parent.columns, values)
      const index = getOrAdd(
        indexes,
        reference,
        () =>
          new Map(moves.flatMap((move) => (move.table === parent.table ? [[textOf(move.before), move.after]] : []))),
      )
      const moved =
        index.get(textOf(parentRow)) ??
        (path.includes(parent.table) ? parentRow : cascade(parent.table, parentRow, [...path, table]))
      if (textOf(moved) === textOf(parentRow)) continue
      result = result.map((value, column) =>
        reference.columns.includes(column) ? moved[parent.columns[reference.columns.indexOf(column)] as number] : value,
      )
    }
    return result
  }
  return (table, row) => (moves.length > 0 ? cascade(table, row, []) : row)
}
