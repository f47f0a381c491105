import { chunks } from '../../collections.js'
import { isInteger } from '../../table/numbers.js'
import { type Column, columnAt, type Table, type TableFacts, type Value } from '../../table/table.js'
import type { Dialect, Query } from '../dialect.js'
import { rowDecoder, selection, tenantPath } from './lookup.js'
import { type Bind, execute, type Syntax } from './syntax.js'

const PAGE_ROWS = 10_000
const TABLES_PER_STATEMENT = 500

export function flaggedRowsQuery(
  syntax: Syntax,
  table: TableFacts,
  columns: readonly Column[],
  condition: string | undefined,
): ReturnType<Dialect['flaggedRowsQuery']> {
  const decode = rowDecoder(syntax, columns)
  const exact: Syntax = { ...syntax, readable: (...args) => syntax.exactly(syntax.readable(...args)) }
  const flag = condition ? `, case when (${condition}\n) then 1 else 0 end as flag` : ''
  return {
    sql: `select ${selection(exact, columns)}${flag} from ${syntax.quoteTable(table)} t`,
    others: [...columns.map((_, at) => `c${at}`).slice(1), ...(condition ? ['flag'] : [])],
    decode: (result) => ({ row: decode(result), flagged: !condition || Number(result.flag) === 1 }),
  }
}

export async function* scanColumn(
  syntax: Syntax,
  query: Query,
  table: TableFacts,
  column: Column,
  empty?: Column,
): AsyncGenerator<[string, Value, string][]> {
  const columns = [columnAt(table, 0), columnAt(table, 1), column]
  const decode = rowDecoder(syntax, columns)
  const unfilled = empty ? ` and t.${syntax.quote(empty.name)} is null` : ''
  const select = `select ${selection(syntax, columns)} from ${syntax.quoteTable(table)} t where t.${syntax.quote(column.name)} is not null${unfilled}`
  for (let after: string | undefined, more = true; more; ) {
    const rest = after === undefined ? '' : ` and t.id > ${syntax.literal(columnAt(table, 0), after)}`
    const page = await query(`${select}${rest} order by t.id limit ${PAGE_ROWS}`)
    const rows = page.map(decode) as [string, Value, string][]
    after = rows.at(-1)?.[0]
    more = rows.length === PAGE_ROWS
    yield rows
  }
}

export async function countDeclared(
  syntax: Syntax,
  query: Query,
  table: Table,
  column: string | undefined,
  tenants: readonly string[] | undefined,
): Promise<number> {
  const path = tenantPath(syntax, table)
  const counting = `select count(*) as n from ${syntax.quoteTable(table)} t where ${column === undefined ? '1 = 1' : `t.${syntax.quote(column)} is not null`}`
  if (!tenants || !path) return Number((await query(counting))[0]?.n)
  let total = 0
  for (const chunk of chunks(tenants, syntax.tuplesPerStatement(1))) {
    const among = (bind: Bind): string =>
      syntax.relation(
        [path.tenant.column],
        chunk.map((tenant) => [tenant]),
        bind,
      )
    total += Number(
      (await execute(syntax, query, (bind) => `${counting} and ${path.tenant.expression} in (${among(bind)})`))[0]?.n,
    )
  }
  return total
}

export async function duplicates(
  syntax: Syntax,
  query: Query,
  table: TableFacts,
  columns: readonly string[],
): Promise<{ tenant: Value; ids: string[] }[]> {
  const names = columns.map(syntax.quote)
  const tenant = columns.includes('organization_id') ? 'organization_id' : 'null'
  const results = await query(
    `select ${tenant} as tenant, min(id) as one, max(id) as other from ${syntax.quoteTable(table)} ` +
      `where ${names.map((name) => `${name} is not null`).join(' and ')} group by ${names.map(syntax.groupKey).join(', ')} having count(*) > 1`,
  )
  return results.map(({ tenant, one, other }) => ({ tenant: tenant as Value, ids: [String(one), String(other)] }))
}

export async function nonEmpty(
  syntax: Syntax,
  query: Query,
  tables: readonly (Table | TableFacts)[],
  tenant?: string,
): Promise<Set<number>> {
  const holdsRow = (table: Table | TableFacts, bind: Bind): string => {
    const path = 'tenancy' in table && tenantPath(syntax, table)
    if (tenant === undefined || !path) return `exists (select 1 from ${syntax.quoteTable(table)})`
    const { expression, column } = path.tenant
    const condition = `${syntax.comparable(expression, column)} = (${syntax.relation([column], [[tenant]], bind)})`
    return `exists (select 1 from ${syntax.quoteTable(table)} t${path.joins} where ${condition})`
  }
  const found = new Set<number>()
  for (const some of chunks([...tables.entries()], TABLES_PER_STATEMENT)) {
    const flags = (bind: Bind): string[] =>
      some.map(([at, table]) => `case when ${holdsRow(table, bind)} then 1 else 0 end as c${at}`)
    const [result = {}] = await execute(syntax, query, (bind) => `select ${flags(bind).join(', ')}`)
    for (const [at] of some) if (Number(result[`c${at}`]) === 1) found.add(at)
  }
  return found
}

export async function highestInteger(syntax: Syntax, query: Query, table: TableFacts, column: Column): Promise<bigint> {
  const [result] = await query(
    `select ${syntax.asText(`max(${syntax.quote(column.name)})`)} as n from ${syntax.quoteTable(table)}`,
  )
  // SQLite lets an integer column hold text, which sorts last.
  return isInteger(String(result?.n)) ? BigInt(String(result?.n)) : 0n
}
