import { chunks, getOrAdd, groupBy } from '../../collections.js'
import { type Column, columnAt, type Row, type Table, type TableFacts, type Value } from '../../table/table.js'
import type { Among, Probe, Query, ResultRow, RowLock } from '../dialect.js'
import { type Bind, execute, type Syntax, statementsOf } from './syntax.js'

/** The table that `withTuples` makes, as `k`. Its own name must be none that an app's table has. */
const TUPLES_NAME = 'seedkeep__tuples'
export const TUPLES = `${TUPLES_NAME} k`

export const POSITION: Column = {
  name: 'position',
  type: { kind: 'integer', bits: 32 },
  storage: 'integer',
  nullable: false,
}

export async function findRows(
  syntax: Syntax,
  query: Query,
  table: Table,
  columns: readonly number[],
  probes: readonly Probe[],
  lock?: RowLock,
): Promise<Map<number, Row[]>> {
  const decode = rowDecoder(syntax, table.columns)
  const selected = selection(syntax, table.columns)
  const results = await probing(syntax, query, table, columns, probes, ({ from, where }) => {
    return `select k.v0 as n, ${selected} from ${from} where ${where}${lock ? syntax.lockClause[lock] : ''}`
  })
  const found = new Map<number, Row[]>()
  for (const result of results) getOrAdd(found, Number(result.n), () => []).push(decode(result))
  return found
}

export async function countRows(
  syntax: Syntax,
  query: Query,
  table: Table,
  columns: readonly number[],
  probes: readonly Probe[],
  condition = '1 = 1',
): Promise<number[]> {
  return toCounts(
    probes,
    await probing(
      syntax,
      query,
      table,
      columns,
      probes,
      ({ from, where }) => `select k.v0 as n, count(*) as c from ${from} where ${where} and ${condition} group by k.v0`,
    ),
  )
}

export async function countInLists(
  syntax: Syntax,
  query: Query,
  table: TableFacts,
  column: number,
  elements: readonly string[],
): Promise<number[]> {
  const text: Column = { ...POSITION, ...syntax.columnTypes('text') }
  const list = syntax.listElements(`t.${syntax.quote(columnAt(table, column).name)}`)
  const results: ResultRow[][] = []
  for (const tuples of chunks(
    elements.map((element, at) => [String(at), element]),
    syntax.tuplesPerStatement(2),
  )) {
    const counting = `select k.v0 as n, count(*) as c from ${syntax.quoteTable(table)} t cross join ${list} join ${TUPLES} on k.v1 = e.value group by k.v0`
    results.push(
      await execute(syntax, query, (bind) => `${withTuples(syntax, [POSITION, text], tuples, bind)} ${counting}`),
    )
  }
  return toCounts(elements, results.flat())
}

export async function tenantsWithRows(
  syntax: Syntax,
  query: Query,
  table: Table,
  tenants: readonly Among[],
): Promise<Set<Among>> {
  const probes = tenants.map((among) => ({ among, values: [] }))
  const results = await probing(
    syntax,
    query,
    table,
    [],
    probes,
    ({ tables, where }) => `select k.v0 as n from ${TUPLES} where exists (select 1 from ${tables} where ${where})`,
  )
  return new Set(results.map(({ n }) => tenants[Number(n)]))
}

function toCounts(asked: readonly unknown[], results: ResultRow[]): number[] {
  const counts = asked.map(() => 0)
  for (const { n, c } of results) counts[Number(n)] = Number(c)
  return counts
}

interface Clauses {
  /** The table as `t`, joined to the parents that lead to its tenant. */
  tables: string
  from: string
  where: string
}

/**
 * Runs `select` with the probes as the table `k`, whose v0 is a probe's position. `is not distinct from` uses no index,
 * so probes with their nulls in different columns go in different statements.
 */
async function probing(
  syntax: Syntax,
  query: Query,
  table: Table,
  columns: readonly number[],
  probes: readonly Probe[],
  select: (clauses: Clauses) => string,
): Promise<ResultRow[]> {
  const results: ResultRow[][] = []
  const path = tenantPath(syntax, table)
  const patternOf = (at: number): string => {
    const { among, values } = probes[at] as Probe
    return `${among === null ? 'global' : typeof among}${values.includes(null) ? values.map((value) => value === null).join() : ''}`
  }
  for (const positions of groupBy(probes.keys(), patternOf).values()) {
    const { among, values } = probes[positions[0] as number] as Probe
    const byTenant = path && among !== undefined
    const operands = columns.map((column) => operand(syntax, table, column))
    const match = matching(
      syntax,
      byTenant ? [...operands, path.tenant] : operands,
      byTenant ? [...values, among] : values,
      1,
    )
    const tables = `${syntax.quoteTable(table)} t${syntax.indexClause(table, columns)}${byTenant ? path.joins : ''}`
    const sql = select({ tables, from: `${TUPLES} ${syntax.joinInOrder} ${tables}`, where: match.condition })
    const isById = columns.length > 0 && String(columns) === String(table.primaryKey)
    const all = positions.map((at) => {
      const probe = probes[at] as Probe
      return [String(at), ...probe.values, byTenant ? (probe.among ?? null) : null].filter((value) => value !== null)
    })
    const size = syntax.tuplesPerStatement(match.columns.length + 1, isById ? match.columns : undefined)
    for (const tuples of statementsOf(syntax, all, size, (tuple) => tuple)) {
      results.push(
        await execute(
          syntax,
          query,
          (bind) => `${withTuples(syntax, [POSITION, ...match.columns], tuples, bind)} ${sql}`,
        ),
      )
    }
  }
  return results.flat()
}

export interface Operand {
  expression: string
  column: Column
}

export function operand(syntax: Syntax, table: TableFacts, index: number, alias = 't'): Operand {
  const column = columnAt(table, index)
  return { expression: `${alias}.${syntax.quote(column.name)}`, column }
}

/**
 * A condition that matches `operands` to the columns of `k` from `first` on, and the types of those columns. Where
 * `example` has a null, `k` has no column: ['x', null, 'y'] from 1 gives `a = k.v1 and b is null and c = k.v2`.
 */
export function matching(
  syntax: Syntax,
  operands: readonly Operand[],
  example: readonly Value[],
  first: number,
): { condition: string; columns: Column[] } {
  const columns: Column[] = []
  const conditions = operands.map(({ expression, column }, at) => {
    return example[at] === null
      ? `${expression} is null`
      : `${syntax.comparable(expression, column)} = k.v${first + columns.push(column) - 1}`
  })
  return { condition: conditions.join(' and ') || '1 = 1', columns }
}

/** Opens a statement with `tuples` as the table `k`, whose columns are v0, v1 and so on. */
export function withTuples(
  syntax: Syntax,
  columns: readonly Column[],
  tuples: readonly (readonly Value[])[],
  bind: Bind,
): string {
  return `with ${TUPLES_NAME}(${columns.map((_, at) => `v${at}`).join(', ')}) as (${syntax.relation(columns, tuples, bind)})`
}

/** The column that holds a row's tenant, and the joins to the parent table that has it. Undefined for a global table. */
export function tenantPath(syntax: Syntax, table: Table, alias = 't'): { joins: string; tenant: Operand } | undefined {
  const { tenancy } = table
  if (tenancy.by === 'nothing') return undefined
  if (tenancy.by === 'column') return { joins: '', tenant: operand(syntax, table, tenancy.column, alias) }
  const parent = `${alias}p`
  const rest = tenantPath(syntax, tenancy.parent, parent)
  const on = tenancy.columns.map((column, at) => {
    const own = operand(syntax, table, column, alias)
    const theirs = operand(syntax, tenancy.parent, tenancy.parentColumns[at] as number, parent)
    const texts = [own, theirs].filter((side) => side.column.type.kind === 'text').length
    // A reference that only the settings declare may hold a uuid or a number as text, or have another collation.
    if (texts === 1) return `${syntax.asText(own.expression)} = ${syntax.asText(theirs.expression)}`
    return `${texts === 2 ? syntax.collatedAs(own.expression, own.column, theirs.column) : own.expression} = ${theirs.expression}`
  })
  return (
    rest && {
      joins: ` join ${syntax.quoteTable(tenancy.parent)} ${parent} on ${on.join(' and ')}${rest.joins}`,
      tenant: rest.tenant,
    }
  )
}

/** A select list whose results are named c0, c1 and so on, because an ORM may rename keys such as `created_at`. */
export function selection(syntax: Syntax, columns: readonly Column[], alias = 't'): string {
  return columns
    .map((column, at) => `${syntax.readable(`${alias}.${syntax.quote(column.name)}`, column)} as c${at}`)
    .join(', ')
}

export function rowDecoder(syntax: Syntax, columns: readonly Column[]): (result: ResultRow) => Row {
  const readers = columns.map((column, at) => ({ key: `c${at}`, decode: syntax.decoder(column) }))
  return (result) => readers.map(({ key, decode }) => decode(result[key]))
}
