import type { TableFacts, Value } from '../table/table.js'

export type Tuple = readonly Value[]

/** A table, and the columns that tell its rows apart. */
export type Keyed = TableFacts & { id: readonly number[] }

export interface Insert {
  table: TableFacts
  columns: readonly number[]
  /** Each is made as its statement is sent, so that a large load's are never all in memory. */
  tuples: Iterable<Tuple>
  /** Gets the values that the table's counter gave the rows, where `nextValues` could not tell them beforehand. */
  onCounted?(ids: string[]): void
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
  function* tuples(): Generator<Tuple> {
    for (const row of rows) yield tupleOf(row)
  }
  return { table, columns, tuples: { [Symbol.iterator]: tuples } }
}
