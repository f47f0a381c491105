import { chunks } from '../collections.js'
import { type Column, columnAt, type Row, type Table, type TableFacts, type Value } from '../table/table.js'
import type { Bind, Session } from './dialect.js'
import { rowDecoder, selection, tenantPath } from './lookup.js'
import { execute, quote, quoteTable } from './sql.js'

const PAGE_ROWS = 10_000

/** Every row of a table, and whether it meets `condition`, which is SQL from the settings. */
export async function flaggedRows(
  session: Session,
  table: TableFacts,
  columns: readonly Column[],
  condition: string | undefined,
): Promise<{ row: Row; flagged: boolean }[]> {
  const decode = rowDecoder(session.dialect, columns)
  const flag = condition ? `case when (${condition}\n) then 1 else 0 end` : '1'
  const results = await session.query(
    `select ${selection(session.dialect, columns)}, ${flag} as flag from ${quoteTable(table)} t`,
  )
  return results.map((result) => ({ row: decode(result), flagged: Number(result.flag) === 1 }))
}

/** The rows of a declared table that hold a value in `column`, a page at a time, as [id, tenant, value]. */
export async function* scanColumn(
  session: Session,
  table: TableFacts,
  column: Column,
): AsyncGenerator<[string, Value, string][]> {
  const columns = [columnAt(table, 0), columnAt(table, 1), column]
  const decode = rowDecoder(session.dialect, columns)
  const select = `select ${selection(session.dialect, columns)} from ${quoteTable(table)} t where t.${quote(column.name)} is not null`
  for (let after: string | undefined, more = true; more; ) {
    const page = await execute(
      session,
      (bind) => `${select}${after === undefined ? '' : ` and t.id > ${bind(after)}`} order by t.id limit ${PAGE_ROWS}`,
    )
    const rows = page.map(decode) as [string, Value, string][]
    after = rows.at(-1)?.[0]
    more = rows.length === PAGE_ROWS
    yield rows
  }
}

/** The rows of a declared table, or those with a value in `column`, of some tenants or of all. */
export async function countDeclared(
  session: Session,
  table: Table,
  column: string | undefined,
  tenants: readonly string[] | undefined,
): Promise<number> {
  const path = tenantPath(table)
  const counting = `select count(*) as n from ${quoteTable(table)} t where ${column === undefined ? '1 = 1' : `t.${quote(column)} is not null`}`
  if (!tenants || !path) return Number((await session.query(counting))[0]?.n)
  let total = 0
  for (const chunk of chunks(tenants, session.dialect.tuplesPerStatement(1))) {
    const among = (bind: Bind): string =>
      session.dialect.relation(
        [path.tenant.column],
        chunk.map((tenant) => [tenant]),
        bind,
      )
    total += Number(
      (await execute(session, (bind) => `${counting} and ${path.tenant.expression} in (${among(bind)})`))[0]?.n,
    )
  }
  return total
}

/** Per tenant, the ids of two rows of a declared table that are equal in `columns`. */
export async function duplicates(
  { query }: Session,
  table: TableFacts,
  columns: readonly string[],
): Promise<{ tenant: Value; ids: string[] }[]> {
  const names = columns.map(quote)
  const tenant = columns.includes('organization_id') ? 'organization_id' : 'null'
  const results = await query(
    `select ${tenant} as tenant, min(id) as one, max(id) as other from ${quoteTable(table)} ` +
      `where ${names.map((name) => `${name} is not null`).join(' and ')} group by ${names.join(', ')} having count(*) > 1`,
  )
  return results.map(({ tenant, one, other }) => ({ tenant: tenant as Value, ids: [String(one), String(other)] }))
}

/** The positions of those of `tables` that hold a row. */
export async function nonEmpty({ query }: Session, tables: readonly TableFacts[]): Promise<Set<number>> {
  if (tables.length === 0) return new Set()
  const flags = tables.map(
    (table, at) => `case when exists (select 1 from ${quoteTable(table)}) then 1 else 0 end as c${at}`,
  )
  const [result = {}] = await query(`select ${flags.join(', ')}`)
  return new Set([...tables.keys()].filter((at) => Number(result[`c${at}`]) === 1))
}

export async function highestInteger(
  { query }: Pick<Session, 'query'>,
  table: TableFacts,
  column: Column,
): Promise<bigint> {
  const [result] = await query(`select cast(max(${quote(column.name)}) as text) as n from ${quoteTable(table)}`)
  return BigInt(String(result?.n ?? 0))
}

export function countingFrom(highest: bigint, count: number): string[] {
  return Array.from({ length: count }, (_, at) => String(highest + BigInt(at + 1)))
}
