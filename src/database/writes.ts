import { chunks, groupBy } from '../collections.js'
import { columnAt, type TableFacts, type Value } from '../table/table.js'
import type { Dialect, Sql } from './dialect.js'
import { matching, operand, withTuples } from './lookup.js'
import { quote, quoteTable } from './sql.js'

type Tuple = readonly Value[]

/** A table, and the columns that tell its rows apart. */
export type Keyed = TableFacts & { id: readonly number[] }

/** A row's tuple is made when its statement is sent, so that those of a large load are never all in memory. */
export function inserting<T>(
  dialect: Dialect,
  table: TableFacts,
  columns: readonly number[],
  rows: readonly T[],
  tupleOf: (row: T) => Tuple,
): Sql[] {
  const written = columns.map((column) => columnAt(table, column))
  const head = `insert into ${quoteTable(table)} (${written.map(({ name }) => quote(name)).join(', ')})${dialect.insertClause}`
  return [...chunks(rows, dialect.tuplesPerStatement(columns.length))].map(
    (chunk) => (bind) => `${head} ${dialect.relation(written, chunk.map(tupleOf), bind)}`,
  )
}

/** Each tuple is a whole row, and takes the place of the row that has its primary key. */
export function upserting(dialect: Dialect, table: TableFacts, tuples: readonly Tuple[]): Sql[] {
  const columns = [...table.columns.keys()]
  const name = (column: number): string => quote(columnAt(table, column).name)
  const sets = columns
    .filter((column) => !table.primaryKey.includes(column))
    .map((column) => `${name(column)} = excluded.${name(column)}`)
  const conflict = `on conflict (${table.primaryKey.map(name).join(', ')}) do update set ${sets.join(', ')}`
  return inserting(dialect, table, columns, tuples, (tuple) => tuple).map(
    (insert) => (bind) => `${insert(bind)} ${conflict}`,
  )
}

export function updating(
  dialect: Dialect,
  table: Keyed,
  columns: readonly number[],
  rows: readonly { id: Tuple; values: Tuple }[],
): Sql[] {
  const written = columns.map((column) => columnAt(table, column))
  const sets = written.map(({ name }, at) => `${quote(name)} = k.v${at}`).join(', ')
  return byNullsInId(rows, ({ id }) => id, tuplesById(dialect, table, columns)).map((chunk) => (bind) => {
    const match = matching(
      dialect,
      table.id.map((column) => operand(table, column)),
      chunk[0]?.id ?? [],
      columns.length,
    )
    const tuples = chunk.map(({ id, values }) => [...values, ...id.filter((value) => value !== null)])
    return `${withTuples(dialect, [...written, ...match.columns], tuples, bind)} update ${quoteTable(table)} as t set ${sets} from k where ${match.condition}`
  })
}

export function deleting(dialect: Dialect, table: Keyed, ids: readonly Tuple[]): Sql[] {
  return byNullsInId(ids, (id) => id, tuplesById(dialect, table, [])).map((chunk) => (bind) => {
    const operands = table.id.map((column) => operand(table, column))
    const given = operands.filter((_, at) => chunk[0]?.[at] !== null)
    const nulls = operands
      .filter((_, at) => chunk[0]?.[at] === null)
      .map(({ expression }) => ` and ${expression} is null`)
    const tuples = dialect.relation(
      given.map(({ column }) => column),
      chunk.map((id) => id.filter((value) => value !== null)),
      bind,
    )
    const left = given.map(({ expression, column }) => dialect.comparable(expression, column)).join(', ')
    return `delete from ${quoteTable(table)} as t where (${left}) in (${tuples})${nulls.join('')}`
  })
}

function tuplesById(dialect: Dialect, table: Keyed, written: readonly number[]): number {
  const columns = [...written, ...table.id].map((column) => columnAt(table, column))
  return dialect.tuplesPerStatement(columns.length, table.primaryKey.length > 0 ? columns : undefined)
}

function byNullsInId<T>(items: readonly T[], idOf: (item: T) => Tuple, size: number): T[][] {
  const patterns = groupBy(items, (item) =>
    idOf(item).includes(null)
      ? idOf(item)
          .map((value) => value === null)
          .join()
      : '',
  )
  return [...patterns.values()].flatMap((group) => [...chunks(group, size)])
}
