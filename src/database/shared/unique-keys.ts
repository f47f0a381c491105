import { getOrAdd, unique } from '../../collections.js'
import {
  type Column,
  columnAt,
  columnsRead,
  type IndexDefinition,
  pick,
  type Row,
  type TableFacts,
  type UniqueKey,
  type Value,
} from '../../table/table.js'
import type { Query, ResultRow } from '../dialect.js'
import type { Tuple } from '../writes.js'
import { POSITION, rowDecoder, selection, TUPLES, withTuples } from './lookup.js'
import { execute, type Syntax, statementsOf } from './syntax.js'

// Unique keys with an expression, a collation or a condition. Their SQL is never interpreted: the database evaluates it
// on rows that are not stored yet, which stand in for the table under its name.

/** A unique key from its parts, as introspection gives them. A generated column counts as its formula. */
export function uniqueKeyOf(
  columns: readonly Column[],
  {
    name,
    deferrable,
    parts: given,
    where,
    nullsAreEqual,
  }: Omit<IndexDefinition, 'computedFrom'> & Pick<UniqueKey, 'name' | 'deferrable'>,
  formulaOf: (column: number) => string | null | undefined,
): UniqueKey {
  const parts = given.map((part): IndexDefinition['parts'][number] => {
    const formula = part.column !== undefined && columns[part.column]?.generated && formulaOf(part.column)
    return formula ? { sql: `(${formula})` } : part
  })
  const readBy = parts.map(({ sql, column }) => (column === undefined ? columnsNamed(columns, sql) : [column]))
  const computed = readBy.filter((_, at) => parts[at]?.column === undefined)
  const hasExpression = parts.some(({ sql, column }) => column === undefined && !IS_COLLATED_COLUMN.test(sql))
  const key = { name, deferrable, columns: unique(readBy.flat()), partial: hasExpression || where !== undefined }
  if (computed.length === 0 && where === undefined && !nullsAreEqual) return key
  const computedFrom = unique([...computed.flat(), ...columnsNamed(columns, where ?? '')])
  return { ...key, definition: { parts, where, computedFrom, nullsAreEqual } }
}

const QUOTED = /"(?:[^"]|"")*"|`[^`]*`/.source
const WORD = /[\p{L}_][\p{L}\d_$]*/u.source
const IS_COLLATED_COLUMN = new RegExp(`^(?:${QUOTED}|${WORD}) collate `, 'iu')
/** A string, a cast, a collation, a function's name, or else a name. */
const TOKEN = new RegExp(`'(?:[^']|'')*'|(?:::|collate )(?:${QUOTED}|${WORD})|${WORD}\\(|(${QUOTED}|${WORD})`, 'giu')

function columnsNamed(columns: readonly Column[], sql: string): number[] {
  const names = [...sql.matchAll(TOKEN)].flatMap(
    ([, name]) => name?.replace(/^["`]|["`]$/g, '').replaceAll('""', '"') ?? [],
  )
  const position = (name: string): number => {
    const exact = columns.findIndex((column) => column.name === name)
    return exact >= 0 ? exact : columns.findIndex((column) => column.name.toLowerCase() === name.toLowerCase())
  }
  return unique(names.map(position).filter((at) => at >= 0))
}

export async function indexEntries(
  syntax: Syntax,
  query: Query,
  table: TableFacts,
  key: UniqueKey,
  rows: readonly Tuple[],
): Promise<(Value[] | null)[]> {
  const { parts, where = '1 = 1', computedFrom } = key.definition as IndexDefinition
  const computed = parts.filter(({ column }) => column === undefined)
  const selected = computed
    .map(({ sql, fold = '' }, at) => `, ${fold}(${syntax.asText(`(${sql})`)}) as c${at}`)
    .join('')
  const select = (given: string): string => `select seedkeep__n as n${selected} from ${given} where (${where})`
  const entries: (Value[] | null)[] = rows.map(() => null)
  for (const result of await evaluate(syntax, query, table, computedFrom, rows, select))
    entries[Number(result.n)] = computed.map((_, at) => result[`c${at}`] as Value)
  return entries
}

export async function findClashes(
  syntax: Syntax,
  query: Query,
  table: TableFacts,
  key: UniqueKey,
  rows: readonly Tuple[],
): Promise<Map<number, Row[]>> {
  const { parts, where = '1 = 1', nullsAreEqual } = key.definition as IndexDefinition
  const alias = syntax.quote(table.name)
  const conditions = parts.map(({ sql }, at) => {
    const [own, wanted] = [`(${sql})`, `seedkeep__${at}`]
    return nullsAreEqual ? `(${own} = ${wanted} or ${own} is null and ${wanted} is null)` : `${own} = ${wanted}`
  })
  const entry = parts.map(({ sql }, at) => `(${sql}) as seedkeep__${at}`).join(', ')
  const select = (given: string): string =>
    `select seedkeep__n as n, ${selection(syntax, table.columns, alias)}
     from (select seedkeep__n, ${entry} from ${given} where (${where})) seedkeep__entries
     ${syntax.joinInOrder} ${syntax.quoteTable(table)} ${alias} where ${conditions.join(' and ')} and (${where})`
  const [found, decode] = [new Map<number, Row[]>(), rowDecoder(syntax, table.columns)]
  for (const result of await evaluate(syntax, query, table, columnsRead(key), rows, select))
    getOrAdd(found, Number(result.n), () => []).push(decode(result))
  return found
}

/** Runs `select` on `given`: some columns of the rows under the table's own name, and each row's position as seedkeep__n. */
async function evaluate(
  syntax: Syntax,
  query: Query,
  table: TableFacts,
  read: readonly number[],
  rows: readonly Tuple[],
  select: (given: string) => string,
): Promise<ResultRow[]> {
  const columns = read.map((column) => columnAt(table, column))
  const named = columns.map(
    (column, at) => `, ${syntax.comparable(`k.v${at + 1}`, column)} as ${syntax.quote(column.name)}`,
  )
  const sql = select(`(select k.v0 as seedkeep__n${named.join('')} from ${TUPLES}) ${syntax.quote(table.name)}`)
  const tuples = rows.map((row, at) => [String(at), ...pick(row, read)])
  const results: ResultRow[][] = []
  for (const chunk of statementsOf(syntax, tuples, syntax.tuplesPerStatement(columns.length + 1), (tuple) => tuple))
    results.push(
      await execute(syntax, query, (bind) => `${withTuples(syntax, [POSITION, ...columns], chunk, bind)} ${sql}`),
    )
  return results.flat()
}
