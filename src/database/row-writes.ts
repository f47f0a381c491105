import { groupBy, inDependencyOrder } from '../collections.js'
import { columnAt, constantDefault, isComputedOnInsert, pick, type Table, type Value } from '../table/table.js'
import type { Session, Sql } from './dialect.js'
import { executeAll } from './sql.js'
import { deleting, inserting, updating } from './writes.js'

/** By column. Undefined where nothing is written. */
type Writes = readonly (Value | undefined)[]

export interface RowInsert {
  table: Table
  values: Writes
}

export interface RowUpdate extends RowInsert {
  id: Value[]
}

export interface RowDelete {
  table: Table
  id: Value[]
}

/** Lets the caller find out which row a rejected statement was about. */
export type Sender = <T>(items: readonly T[], send: (items: readonly T[]) => Promise<void>) => Promise<void>

export const sendPlainly: Sender = (items, send) => send(items)

/** Parents go in before their children. Tables that refer to each other, or to themselves, go in together. */
export async function insertRows<T extends RowInsert>(
  session: Session,
  rows: readonly T[],
  sender: Sender,
): Promise<void> {
  for (const { items, isCycle } of inForeignKeyOrder(rows)) {
    await sender(items, (some) =>
      send(
        session,
        isCycle,
        [...groupBy(some, ({ table }) => table)].flatMap(([table, own]) => insertStatements(session, table, own)),
      ),
    )
  }
}

export async function deleteRows<T extends RowDelete>(
  session: Session,
  rows: readonly T[],
  sender: Sender,
): Promise<void> {
  for (const { items, isCycle } of inForeignKeyOrder(rows).reverse()) {
    await sender(items, (some) =>
      send(
        session,
        isCycle,
        [...groupBy(some, ({ table }) => table)].flatMap(([table, own]) =>
          deleting(
            session.dialect,
            table,
            own.map(({ id }) => id),
          ),
        ),
      ),
    )
  }
}

export async function updateRows<T extends RowUpdate>(
  session: Session,
  rows: readonly T[],
  sender: Sender,
): Promise<void> {
  for (const [table, own] of groupBy(
    inForeignKeyOrder(rows).flatMap(({ items }) => items),
    ({ table }) => table,
  )) {
    for (const items of groupBy(own, ({ values }) => String(writtenColumns(values))).values()) {
      const columns = writtenColumns((items[0] as T).values)
      const statements = (some: readonly T[]): Sql[] =>
        updating(
          session.dialect,
          table,
          columns,
          some.map(({ id, values }) => ({ id, values: pick(values, columns) })),
        )
      if (columns.length > 0) await sender(items, (some) => executeAll(session, statements(some)))
    }
  }
}

export function writtenColumns(values: Writes): number[] {
  return [...values.keys()].filter((column) => values[column] !== undefined)
}

function send(session: Session, isCycle: boolean, statements: Sql[]): Promise<void> {
  return isCycle ? session.dialect.writeTogether(session, statements) : executeAll(session, statements)
}

function inForeignKeyOrder<T extends { table: Table }>(rows: readonly T[]): { items: T[]; isCycle: boolean }[] {
  const byTable = groupBy(rows, ({ table }) => table)
  const tables = [...byTable.keys()]
  const parents = ({ references }: Table): Table[] =>
    tables.filter(({ label }) => references.some(({ object, enforced }) => enforced && object === label))
  return inDependencyOrder(tables, parents).map((group) => ({
    items: group.flatMap((table) => byTable.get(table) ?? []),
    isCycle: group.some((table) => parents(table).some((parent) => group.includes(parent))),
  }))
}

/** A constant default can be spelled out, so only the columns that the database computes split the rows into statements. */
function insertStatements({ dialect }: Session, table: Table, rows: readonly RowInsert[]): Sql[] {
  const used = [...table.columns.keys()].filter((column) => rows.some(({ values }) => values[column] !== undefined))
  const computed = used.filter((column) => isComputedOnInsert(columnAt(table, column)))
  const defaults = table.columns.map(constantDefault)
  return [
    ...groupBy(rows, ({ values }) => computed.map((column) => values[column] === undefined).join()).values(),
  ].flatMap((same) => {
    const columns = used.filter((column) => !computed.includes(column) || same[0]?.values[column] !== undefined)
    return inserting(dialect, table, columns, same, ({ values }) =>
      columns.map((column) => (values[column] === undefined ? (defaults[column] ?? null) : (values[column] as Value))),
    )
  })
}
