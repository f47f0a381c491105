import type { TableFacts, Value } from '../table/table.js'

export type Tuple = readonly Value[]

/** A table, and the columns that tell its rows apart. */
export type Keyed = TableFacts & { id: readonly number[] }

export interface Insert {
  table: TableFacts
  columns: readonly number[]
  count: number
  /** Makes the tuples of a range of rows when their statement is sent, so that a large load's are never all in memory. */
  tuples(start: number, end: number): Tuple[]
}

export interface Update {
  table: Keyed
  columns: readonly number[]
  rows: readonly { id: Tuple; values: Tuple }[]
}

export interface Delete {
  table: Keyed
  ids: readonly Tuple[]
}

export function inserting<T>(
  table: TableFacts,
  columns: readonly number[],
  rows: readonly T[],
  tupleOf: (row: T) => Tuple,
): Insert {
  return { table, columns, count: rows.length, tuples: (start, end) => rows.slice(start, end).map(tupleOf) }
}
