import { chunks, getOrAdd, groupBy } from '../collections.js'
import { type Column, columnAt, type Row, type Table, type TableFacts, type Value } from '../table/table.js'
import type { Bind, Dialect, ResultRow, Session } from './dialect.js'
import { execute, quote, quoteTable } from './sql.js'

/** Whose rows a probe looks among: one tenant's, the global ones (null), or everyone's (undefined). */
export type Among = string | null | undefined

/** Asks for the rows that have `values` in some columns. Null matches null. */
export interface Probe {
  among: Among
  values: readonly Value[]
}

const POSITION: Column = { name: 'position', type: { kind: 'integer', bits: 32 }, storage: 'integer', nullable: false }

/** The rows for each probe, by the probe's position. A probe that finds none has no item. */
export async function findRows(
  session: Session,
  table: Table,
  columns: readonly number[],
  probes: readonly Probe[],
  lock = false,
): Promise<Map<number, Row[]>> {
  const decode = rowDecoder(session.dialect, table.columns)
  const selected = selection(session.dialect, table.columns)
  const results = await probing(session, table, columns, probes, ({ from, where }) => {
    return `select k.v0 as n, ${selected} from ${from} where ${where}${lock ? session.dialect.lockClause : ''}`
  })
  const found = new Map<number, Row[]>()
  for (const result of results) getOrAdd(found, Number(result.n), () => []).push(decode(result))
  return found
}

export async function countRows(
  session: Session,
  table: Table,
  columns: readonly number[],
  probes: readonly Probe[],
): Promise<number[]> {
  return toCounts(
    probes,
    await probing(
      session,
      table,
      columns,
      probes,
      ({ from, where }) => `select k.v0 as n, count(*) as c from ${from} where ${where} group by k.v0`,
    ),
  )
}

/** How many lists in `column` hold each of `elements`. */
export async function countInLists(
  session: Session,
  table: TableFacts,
  column: number,
  elements: readonly string[],
): Promise<number[]> {
  const { dialect } = session
  const text: Column = { ...POSITION, ...dialect.columnTypes('text') }
  const list = dialect.listElements(`t.${quote(columnAt(table, column).name)}`)
  const results: ResultRow[][] = []
  for (const tuples of chunks(
    elements.map((element, at) => [String(at), element]),
    dialect.tuplesPerStatement(2),
  )) {
    const counting = `select k.v0 as n, count(*) as c from ${quoteTable(table)} t cross join ${list} join k on k.v1 = e.value group by k.v0`
    results.push(await execute(session, (bind) => `${withTuples(dialect, [POSITION, text], tuples, bind)} ${counting}`))
  }
  return toCounts(elements, results.flat())
}

/** Which of `tenants` have a row in the table. It stops at each one's first. */
export async function tenantsWithRows(session: Session, table: Table, tenants: readonly Among[]): Promise<Set<Among>> {
  const probes = tenants.map((among) => ({ among, values: [] }))
  const results = await probing(
    session,
    table,
    [],
    probes,
    ({ tables, where }) => `select k.v0 as n from k where exists (select 1 from ${tables} where ${where})`,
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

/** `is not distinct from` uses no index, so probes with their nulls in different places get a statement each. */
async function probing(
  session: Session,
  table: Table,
  columns: readonly number[],
  probes: readonly Probe[],
  select: (clauses: Clauses) => string,
): Promise<ResultRow[]> {
  const { dialect } = session
  const results: ResultRow[][] = []
  const path = tenantPath(table)
  const patternOf = (at: number): string => {
    const { among, values } = probes[at] as Probe
    return `${among === null ? 'global' : typeof among}${values.includes(null) ? values.map((value) => value === null).join() : ''}`
  }
  for (const positions of groupBy(probes.keys(), patternOf).values()) {
    const { among, values } = probes[positions[0] as number] as Probe
    const byTenant = path && among !== undefined
    const operands = columns.map((column) => operand(table, column))
    const match = matching(
      dialect,
      byTenant ? [...operands, path.tenant] : operands,
      byTenant ? [...values, among] : values,
      1,
    )
    const tables = `${quoteTable(table)} t${byTenant ? path.joins : ''}`
    const sql = select({ tables, from: `k cross join ${tables}`, where: match.condition })
    const isById = columns.length > 0 && String(columns) === String(table.primaryKey)
    for (const chunk of chunks(
      positions,
      dialect.tuplesPerStatement(match.columns.length + 1, isById ? match.columns : undefined),
    )) {
      const tuples = chunk.map((at) => {
        const probe = probes[at] as Probe
        return [String(at), ...probe.values, byTenant ? (probe.among ?? null) : null].filter((value) => value !== null)
      })
      results.push(
        await execute(session, (bind) => `${withTuples(dialect, [POSITION, ...match.columns], tuples, bind)} ${sql}`),
      )
    }
  }
  return results.flat()
}

export interface Operand {
  expression: string
  column: Column
}

export function operand(table: TableFacts, index: number, alias = 't'): Operand {
  const column = columnAt(table, index)
  return { expression: `${alias}.${quote(column.name)}`, column }
}

/** Compares each operand with the next column of `k` from `first` on, or with null where `example` has null. */
export function matching(
  dialect: Dialect,
  operands: readonly Operand[],
  example: readonly Value[],
  first: number,
): { condition: string; columns: Column[] } {
  const columns: Column[] = []
  const conditions = operands.map(({ expression, column }, at) => {
    return example[at] === null
      ? `${expression} is null`
      : `${dialect.comparable(expression, column)} = k.v${first + columns.push(column) - 1}`
  })
  return { condition: conditions.join(' and ') || '1 = 1', columns }
}

/** Opens a statement with `tuples` as the table `k`, whose columns are v0, v1 and so on. */
export function withTuples(
  dialect: Dialect,
  columns: readonly Column[],
  tuples: readonly (readonly Value[])[],
  bind: Bind,
): string {
  return `with k(${columns.map((_, at) => `v${at}`).join(', ')}) as (${dialect.relation(columns, tuples, bind)})`
}

export function tenantPath(table: Table, alias = 't'): { joins: string; tenant: Operand } | undefined {
  const { tenancy } = table
  if (tenancy.by === 'nothing') return undefined
  if (tenancy.by === 'column') return { joins: '', tenant: operand(table, tenancy.column, alias) }
  const parent = `${alias}p`
  const rest = tenantPath(tenancy.parent, parent)
  const on = tenancy.columns.map(
    (column, at) =>
      `${operand(table, column, alias).expression} = ${operand(tenancy.parent, tenancy.parentColumns[at] as number, parent).expression}`,
  )
  return (
    rest && {
      joins: ` join ${quoteTable(tenancy.parent)} ${parent} on ${on.join(' and ')}${rest.joins}`,
      tenant: rest.tenant,
    }
  )
}

/** Results are named c0, c1 and so on, which no ORM's renaming of keys disturbs. */
export function selection(dialect: Dialect, columns: readonly Column[]): string {
  return columns.map((column, at) => `${dialect.readable(`t.${quote(column.name)}`, column)} as c${at}`).join(', ')
}

export function rowDecoder(dialect: Dialect, columns: readonly Column[]): (result: ResultRow) => Row {
  const readers = columns.map((column, at) => ({ key: `c${at}`, decode: dialect.decoder(column) }))
  return (result) => readers.map(({ key, decode }) => decode(result[key]))
}
