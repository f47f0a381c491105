import { chunks } from '../../collections.js'
import { type Column, columnAt, type TableFacts, type Value } from '../../table/table.js'
import { countingFrom } from '../counting.js'
import type { Dialect, Query } from '../dialect.js'
import { DatabaseFailure } from '../failure.js'
import { matching, operand } from '../shared/lookup.js'
import { defaultSql, executeAll, type Sql, type Syntax, statementsOf } from '../shared/syntax.js'
import { byNullsInId } from '../shared/writes.js'
import type { Insert, Keyed, Tuple } from '../writes.js'
import type { Server } from './link.js'
import { exactCollation } from './session-settings.js'
import {
  assigned,
  asText,
  compared,
  decoder,
  literal,
  quote,
  quoteTable,
  readable,
  spelled,
  textLiteral,
  textTable,
} from './values.js'

const DEFAULTS_PER_STATEMENT = 500

export function writes(
  syntax: Syntax,
  server: Server,
): Pick<Dialect, 'insert' | 'upsert' | 'update' | 'delete' | 'nextValues'> {
  /** `j` as rows of `written` values and then an id, joined to the table as `t`. All the ids have their nulls alike. */
  const joined = (table: Keyed, written: readonly Column[], rows: readonly { id: Tuple; values: Tuple }[]): string => {
    const operands = table.id.map((column) => operand(syntax, table, column))
    const match = matching(syntax, operands, rows[0]?.id ?? [], written.length)
    const columns = [...written, ...match.columns]
    const tuples = rows.map(({ id, values }) =>
      [...values, ...id.filter((value) => value !== null)].map((value, at) =>
        value === null ? null : spelled(columns[at] as Column, value),
      ),
    )
    const selected = columns.map((column, at) => {
      const text = `j.c${at}`
      return `${at < written.length ? text : compared(text, column, exactCollation(server))} as v${at}`
    })
    return `(select ${selected.join(', ')} from ${textTable(columns.length, tuples)}) k
      straight_join ${quoteTable(table)} t${syntax.indexClause(table, table.id)} on ${match.condition}`
  }
  const inStatements = <T extends { id: Tuple; values: Tuple }>(rows: readonly T[]): T[][] =>
    byNullsInId(rows, ({ id }) => id).flatMap((same) => {
      const size = syntax.tuplesPerStatement((same[0]?.id.length ?? 0) + (same[0]?.values.length ?? 0))
      return [...statementsOf(syntax, same, size, ({ id, values }) => [...id, ...values])]
    })

  return {
    async insert(query, inserts) {
      for (const insert of inserts)
        await (insert.onCounted
          ? insertAndCount(syntax, query, insert)
          : executeAll(syntax, query, insertSql(syntax, insert)))
    },
    async upsert(query, table, tuples) {
      const columns = [...table.columns.keys()]
      const names = columns.filter((at) => !table.primaryKey.includes(at)).map((at) => quote(columnAt(table, at).name))
      const changes = ` on duplicate key update ${names.map((name) => `${name} = values(${name})`).join(', ')}`
      await executeAll(syntax, query, insertSql(syntax, { table, columns, tuples }, changes))
    },
    async update(query, { table, columns, rows }) {
      const written = columns.map((column) => columnAt(table, column))
      const sets = written.map((column, at) => `t.${quote(column.name)} = ${assigned(`k.v${at}`, column)}`).join(', ')
      let touched = 0
      for (const some of inStatements(rows))
        touched += await counted(query, `update ${joined(table, written, some)} set ${sets}`)
      return touched
    },
    async delete(query, deletes) {
      let touched = 0
      for (const { table, ids } of deletes)
        for (const some of inStatements(ids.map((id) => ({ id, values: [] }))))
          touched += await counted(query, `delete t from ${joined(table, [], some)}`)
      return touched
    },
    nextValues: (query, table, column, count, floor) =>
      column.sequence === undefined
        ? computedValues(syntax, query, column, count)
        : idsAbove(query, table, count, floor),
  }
}

/** Asks the server, since not every ORM passes its summary on. */
async function counted(query: Query, sql: string): Promise<number> {
  await query(sql)
  return Number((await query('select row_count() as n'))[0]?.n)
}

function valuesSql(table: TableFacts, columns: readonly number[], tuples: readonly Tuple[]): string {
  const written = columns.map((column) => columnAt(table, column))
  const rows = tuples.map((tuple) => `(${written.map((column, at) => literal(column, tuple[at] ?? null)).join()})`)
  return `insert into ${quoteTable(table)} (${written.map(({ name }) => quote(name)).join(', ')}) values ${rows.join()}`
}

function* insertSql(syntax: Syntax, { table, columns, tuples }: Insert, ending = ''): Generator<Sql> {
  for (const some of statementsOf(syntax, tuples, syntax.tuplesPerStatement(columns.length), (tuple) => tuple))
    yield () => `${valuesSql(table, columns, some)}${ending}`
}

/**
 * InnoDB reserves one statement's ids together, and tells the first. A trigger may set a row's id itself, which would
 * shift the others, so where there is one each row has a statement of its own.
 */
async function insertAndCount(
  syntax: Syntax,
  query: Query,
  { table, columns, tuples, onCounted }: Insert,
): Promise<void> {
  const size = table.hasInsertTriggers ? 1 : syntax.tuplesPerStatement(columns.length)
  const ids: string[] = []
  for (const some of statementsOf(syntax, tuples, size, (tuple) => tuple)) {
    if (table.hasInsertTriggers) await query('select last_insert_id(0) as id')
    await query(valuesSql(table, columns, some))
    const [result] = await query(`select ${asText('last_insert_id()')} as id, @@auto_increment_increment as step`)
    const [first, step] = [BigInt(String(result?.id)), BigInt(String(result?.step))]
    if (first === 0n)
      throw new DatabaseFailure('rejected', "a trigger sets the row's id, and the server does not say to what")
    for (const at of some.keys()) ids.push(String(first + BigInt(at) * step))
  }
  onCounted?.(ids)
}

/** The counter gives ids only at the insert. Where it is still behind `floor`, they are counted from there instead. */
async function idsAbove(
  query: Query,
  { schema, name }: TableFacts,
  count: number,
  floor: bigint | undefined,
): Promise<Value[] | undefined> {
  if (floor === undefined) return undefined
  const [result] = await query(
    `select ${asText('auto_increment')} as next from information_schema.tables
     where table_schema = ${schema === undefined ? 'database()' : textLiteral(schema)} and table_name = ${textLiteral(name)}`,
  )
  return BigInt(String(result?.next ?? 1)) > floor ? undefined : countingFrom(floor, count)
}

/** A select for each value, since within one the server may work the default out only once. */
async function computedValues(syntax: Syntax, query: Query, column: Column, count: number): Promise<Value[]> {
  const select = `select ${readable('d.v', column)} as v from (select ${defaultSql(syntax, column)} as v limit 1) d`
  const values: Value[] = []
  for (const selects of chunks(new Array<string>(count).fill(select), DEFAULTS_PER_STATEMENT))
    for (const { v } of await query(selects.join(' union all '))) values.push(decoder(column)(v))
  return values
}
