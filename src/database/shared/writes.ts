import { groupBy } from '../../collections.js'
import { columnAt, type TableFacts } from '../../table/table.js'
import type { Delete, Insert, Keyed, Tuple, Update } from '../writes.js'
import { matching, operand, TUPLES, withTuples } from './lookup.js'
import { type Sql, type Syntax, statementsOf } from './syntax.js'

/** From this many, it pays to send a value that they all share only once. */
const MANY_TUPLES = 100

export function* insertSql(syntax: Syntax, { table, columns, tuples }: Insert, ending = ''): Generator<Sql> {
  const written = columns.map((column) => columnAt(table, column))
  const names = written.map(({ name }) => syntax.quote(name)).join(', ')
  const head = `insert${syntax.strictClause(table)} into ${syntax.quoteTable(table)} (${names})${syntax.insertClause}`
  // A column that has varied once is not looked at again, so that one insert's statements have few different texts.
  let candidates = [...written.keys()]
  for (const chunk of statementsOf(syntax, tuples, syntax.tuplesPerStatement(columns.length), (tuple) => tuple)) {
    const [first = []] = chunk
    const alike =
      chunk.length < MANY_TUPLES ? [] : candidates.filter((at) => chunk.every((tuple) => tuple[at] === first[at]))
    candidates = alike
    yield (bind) => `${head} ${syntax.relation(written, chunk, bind, alike)}${ending}`
  }
}

export function upsertSql(syntax: Syntax, table: TableFacts, tuples: readonly Tuple[]): Iterable<Sql> {
  const columns = [...table.columns.keys()]
  const name = (column: number): string => syntax.quote(columnAt(table, column).name)
  const sets = columns
    .filter((column) => !table.primaryKey.includes(column))
    .map((column) => `${name(column)} = excluded.${name(column)}`)
  const conflict = ` on conflict (${table.primaryKey.map(name).join(', ')}) do update set ${sets.join(', ')}`
  return insertSql(syntax, { table, columns, tuples }, conflict)
}

export function updateSql(syntax: Syntax, { table, columns, rows }: Update): Sql[] {
  const written = columns.map((column) => columnAt(table, column))
  const sets = written.map(({ name }, at) => `${syntax.quote(name)} = k.v${at}`).join(', ')
  const size = tuplesById(syntax, table, columns)
  const chunks = byNullsInId(rows, ({ id }) => id).flatMap((same) => [
    ...statementsOf(syntax, same, size, ({ values }) => values),
  ])
  return chunks.map((chunk) => (bind) => {
    const match = matching(
      syntax,
      table.id.map((column) => operand(syntax, table, column)),
      chunk[0]?.id ?? [],
      columns.length,
    )
    const tuples = chunk.map(({ id, values }) => [...values, ...id.filter((value) => value !== null)])
    return `${withTuples(syntax, [...written, ...match.columns], tuples, bind)} update${syntax.strictClause(table)} ${syntax.quoteTable(table)} as t set ${sets} from ${TUPLES} where ${match.condition}${syntax.countingClause(table)}`
  })
}

export function deleteSql(syntax: Syntax, { table, ids }: Delete): Sql[] {
  const size = tuplesById(syntax, table, [])
  const chunks = byNullsInId(ids, (id) => id).flatMap((same) => [...statementsOf(syntax, same, size, (id) => id)])
  return chunks.map((chunk) => (bind) => {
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
    return `delete from ${syntax.quoteTable(table)} as t where (${left}) in (${tuples})${nulls.join('')}${syntax.countingClause(table)}`
  })
}

function tuplesById(syntax: Syntax, table: Keyed, written: readonly number[]): number {
  const columns = [...written, ...table.id].map((column) => columnAt(table, column))
  return syntax.tuplesPerStatement(columns.length, table.primaryKey.length > 0 ? columns : undefined)
}

/** Groups whose ids have their nulls in the same columns, since a statement tests those with `is null`. */
export function byNullsInId<T>(items: readonly T[], idOf: (item: T) => Tuple): T[][] {
  const patterns = groupBy(items, (item) =>
    idOf(item).includes(null)
      ? idOf(item)
          .map((value) => value === null)
          .join()
      : '',
  )
  return [...patterns.values()]
}
