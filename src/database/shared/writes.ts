import { chunks, groupBy } from '../../collections.js'
import { columnAt, type TableFacts } from '../../table/table.js'
import { type Delete, type Insert, inserting, type Keyed, type Tuple, type Update } from '../writes.js'
import { matching, operand, withTuples } from './lookup.js'
import type { Sql, Syntax } from './syntax.js'

export function insertSql(syntax: Syntax, { table, columns, count, tuples }: Insert): Sql[] {
  const written = columns.map((column) => columnAt(table, column))
  const head = `insert into ${syntax.quoteTable(table)} (${written.map(({ name }) => syntax.quote(name)).join(', ')})${syntax.insertClause}`
  const size = syntax.tuplesPerStatement(columns.length)
  return Array.from(
    { length: Math.ceil(count / size) },
    (_, at) => (bind) => `${head} ${syntax.relation(written, tuples(at * size, (at + 1) * size), bind)}`,
  )
}

export function upsertSql(syntax: Syntax, table: TableFacts, tuples: readonly Tuple[]): Sql[] {
  const columns = [...table.columns.keys()]
  const name = (column: number): string => syntax.quote(columnAt(table, column).name)
  const sets = columns
    .filter((column) => !table.primaryKey.includes(column))
    .map((column) => `${name(column)} = excluded.${name(column)}`)
  const conflict = `on conflict (${table.primaryKey.map(name).join(', ')}) do update set ${sets.join(', ')}`
  return insertSql(
    syntax,
    inserting(table, columns, tuples, (tuple) => tuple),
  ).map((insert) => (bind) => `${insert(bind)} ${conflict}`)
}

export function updateSql(syntax: Syntax, { table, columns, rows }: Update): Sql[] {
  const written = columns.map((column) => columnAt(table, column))
  const sets = written.map(({ name }, at) => `${syntax.quote(name)} = k.v${at}`).join(', ')
  return byNullsInId(rows, ({ id }) => id, tuplesById(syntax, table, columns)).map((chunk) => (bind) => {
    const match = matching(
      syntax,
      table.id.map((column) => operand(syntax, table, column)),
      chunk[0]?.id ?? [],
      columns.length,
    )
    const tuples = chunk.map(({ id, values }) => [...values, ...id.filter((value) => value !== null)])
    return `${withTuples(syntax, [...written, ...match.columns], tuples, bind)} update ${syntax.quoteTable(table)} as t set ${sets} from k where ${match.condition}`
  })
}

export function deleteSql(syntax: Syntax, { table, ids }: Delete): Sql[] {
  return byNullsInId(ids, (id) => id, tuplesById(syntax, table, [])).map((chunk) => (bind) => {
    const operands = table.id.map((column) => operand(syntax, table, column))
    const given = operands.filter((_, at) => chunk[0]?.[at] !== null)
    const nulls = operands
      .filter((_, at) => chunk[0]?.[at] === null)
      .map(({ expression }) => ` and ${expression} is null`)
    const tuples = syntax.relation(
      given.map(({ column }) => column),
      chunk.map((id) => id.filter((value) => value !== null)),
      bind,
    )
    const left = given.map(({ expression, column }) => syntax.comparable(expression, column)).join(', ')
    return `delete from ${syntax.quoteTable(table)} as t where (${left}) in (${tuples})${nulls.join('')}`
  })
}

function tuplesById(syntax: Syntax, table: Keyed, written: readonly number[]): number {
  const columns = [...written, ...table.id].map((column) => columnAt(table, column))
  return syntax.tuplesPerStatement(columns.length, table.primaryKey.length > 0 ? columns : undefined)
}

/** Chunks whose ids have their nulls in the same columns, since a statement tests those with `is null`. */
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
