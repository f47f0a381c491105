import { concat, groupBy, inDependencyOrder } from '../collections.js'
import { columnAt, constantDefault, isComputedOnInsert, pick, type Table, type Value } from '../table/table.js'
import type { Session } from './dialect.js'
import { type Insert, inserting } from './writes.js'

/** The values to write, by column position. Undefined leaves a column out. */
type Writes = readonly (Value | undefined)[]

export interface RowInsert {
  table: Table
  values: Writes
  /** Gets the id that the table's counter gives the row. */
  onCounted?(id: string): void
}

export interface RowUpdate extends RowInsert {
  id: Value[]
}

export interface RowDelete {
  table: Table
  id: Value[]
}

/**
 * Passes `items` to `send`. A sender may send them again in parts after a failure, to find the row that the database
 * rejects.
 */
export type Sender = <T>(items: readonly T[], send: (items: readonly T[]) => Promise<void>) => Promise<void>

export const sendPlainly: Sender = (items, send) => send(items)

/** Parents go in before their children. Tables that refer to each other, or to themselves, go in together. */
export async function insertRows<T extends RowInsert>(
  session: Session,
  rows: readonly T[],
  sender: Sender,
): Promise<void> {
  for (const { items, isCycle } of inForeignKeyOrder(rows)) {
    await sender(items, (some) => {
      const inserts = [...byTable(some)].flatMap(([table, own]) => insertsInto(table, own))
      return session.dialect.insert(session.query, inserts, isCycle)
    })
  }
}

/** Returns how many rows it is known to have deleted. */
export async function deleteRows<T extends RowDelete>(
  session: Session,
  rows: readonly T[],
  sender: Sender,
): Promise<number> {
  let touched = 0
  for (const { items, isCycle } of inForeignKeyOrder(rows).reverse()) {
    await sender(items, async (some) => {
      const deletes = [...groupBy(some, ({ table }) => table)].map(([table, own]) => ({
        table,
        ids: own.map(({ id }) => id),
      }))
      touched += await session.dialect.delete(session.query, deletes, isCycle)
    })
  }
  return touched
}

/** Returns how many rows it is known to have updated. */
export async function updateRows<T extends RowUpdate>(
  session: Session,
  rows: readonly T[],
  sender: Sender,
): Promise<number> {
  let touched = 0
  for (const [table, own] of groupBy(
    inForeignKeyOrder(rows).flatMap(({ items }) => items),
    ({ table }) => table,
  )) {
    for (const items of groupBy(own, ({ values }) => String(writtenColumns(values))).values()) {
      const columns = writtenColumns((items[0] as T).values)
      if (columns.length === 0) continue
      await sender(items, async (some) => {
        const rows = some.map(({ id, values }) => ({ id, values: pick(values, columns) }))
        touched += await session.dialect.update(session.query, { table, columns, rows })
      })
    }
  }
  return touched
}

function writtenColumns(values: Writes): number[] {
  return [...values.keys()].filter((column) => values[column] !== undefined)
}

/** Groups of rows, each after the groups of the tables that its own refer to, or that it `needs` otherwise. */
export function inForeignKeyOrder<T extends { table: Table }>(
  rows: readonly T[],
  needs?: ReadonlyMap<Table, ReadonlySet<Table>>,
): { items: readonly T[]; isCycle: boolean }[] {
  const rowsOf = byTable(rows)
  // Tables with insert triggers go first, so that any rows that those make are there before their own records are
  // written.
  const tables = [...rowsOf.keys()].sort(
    (one, other) => Number(other.hasInsertTriggers ?? 0) - Number(one.hasInsertTriggers ?? 0),
  )
  const parents = (child: Table): Table[] =>
    tables.filter(
      (table) =>
        needs?.get(child)?.has(table) ||
        (!child.declared && child.references.some(({ object }) => object === table.label)),
    )
  return inDependencyOrder(tables, parents).map((group) => ({
    items:
      group.length === 1
        ? (rowsOf.get(group[0] as Table) ?? [])
        : concat(group.map((table) => rowsOf.get(table) ?? [])),
    isCycle: group.some((table) => parents(table).some((parent) => group.includes(parent))),
  }))
}

/** Rows that are all of one table are not copied. */
function byTable<T extends { table: Table }>(rows: readonly T[]): Map<Table, readonly T[]> {
  const first = rows[0]?.table
  return first && rows.every(({ table }) => table === first)
    ? new Map([[first, rows]])
    : groupBy(rows, ({ table }) => table)
}

/**
 * Groups rows into as few inserts as possible. A row that leaves out a column with a constant default is sent that
 * constant, so only leaving out a column that the database computes calls for another insert. A default that only
 * the app knows is always sent.
 */
function insertsInto(table: Table, rows: readonly RowInsert[]): Insert[] {
  const makers = table.columns.map((column) => column.default?.make)
  const used = [...table.columns.keys()].filter(
    (column) => makers[column] || rows.some(({ values }) => values[column] !== undefined),
  )
  const computed = used.filter((column) => !makers[column] && isComputedOnInsert(columnAt(table, column)))
  const defaults = table.columns.map(constantDefault)
  const leftOut = ({ values }: RowInsert): string => computed.map((column) => values[column] === undefined).join()
  const isUniform = computed.every((column) => rows.every(({ values }) => values[column] !== undefined))
  return (isUniform ? [rows] : [...groupBy(rows, leftOut).values()]).map((same) => {
    const columns = used.filter((column) => !computed.includes(column) || same[0]?.values[column] !== undefined)
    const insert = inserting(table, columns, same, ({ values }) =>
      columns.map((column) =>
        values[column] === undefined ? (makers[column]?.() ?? defaults[column] ?? null) : (values[column] as Value),
      ),
    )
    const onCounted = (ids: string[]): void => {
      for (const [at, id] of ids.entries()) same[at]?.onCounted?.(id)
    }
    return same.some((row) => row.onCounted) ? { ...insert, onCounted } : insert
  })
}
