import { type Expression, type RawBuilder, sql } from 'kysely'
import type { Session } from '../database/dialect.js'
import type { ResultRow } from '../database/query.js'
import { runBuilt } from '../database/run-built.js'
import type { Value } from '../table/table.js'
import { GLOBAL, ledger } from './tables.js'
import {
  STANDING_FIELDS,
  type Standing,
  type StandingRow,
  standingValues,
  type TenantState,
  toStanding,
} from './tenants.js'

/** Each package is a join, and no database takes many more than this. */
export const MOST_PACKAGES = 50

export interface Census {
  packages: readonly string[]
  global: TenantState
  /** SQL that gives a row for each tenant: its id as `c0`, and the `others` columns. Default: the ledger's own list. */
  source?: { sql: string; others: string[] }
  listsIds: boolean
}

/** Tenants that stand alike, have the same locale, and are equal in the columns of their source. */
export interface TenantKind extends Pick<TenantState, 'locale' | 'standings'> {
  count: number
  /** All of them, or just one. */
  ids: string[]
  /** It has the source's other columns. */
  result: ResultRow
}

/** Has the database sort the tenants into kinds. Undefined if the ledger has rows for other ids too, as for a tenant that has left. */
export async function sortTenants(session: Session, census: Census): Promise<TenantKind[] | undefined> {
  const { global } = census
  const kinds = (await asOneKind(session, census)) ?? (await asKinds(session, census))
  const rows = kinds.reduce(
    (sum, { count, standings, result }) => sum + count * standings.size + Number(result.listed),
    0,
  )
  return rows + global.standings.size + Number(global.listed) === Number(kinds[0]?.result.total) ? kinds : undefined
}

/**
 * A shortcut for the usual case, in which every tenant has the same standings as the global rows. Checking that takes
 * half as long as grouping them. Undefined if any tenant differs.
 */
async function asOneKind(session: Session, census: Census): Promise<TenantKind[] | undefined> {
  const { packages, global, source } = census
  if (source?.others.length) return undefined
  const tests = packages.flatMap((id, at) => {
    const standing = global.standings.get(id)
    const values = standing && standingValues(standing)
    return STANDING_FIELDS.map((field) => equals(fieldOf(at, field), values?.[field] ?? null))
  })
  const alike = sql`count(case when ${sql.join([sql`t.locale is null`, ...tests], sql` and `)} then 1 end)`
  const results = await select(session, census, { alike }, [])
  if (results.some((result) => Number(result.alike) !== Number(result.n))) return undefined
  return results.map((result) => toKind(census, result, global.standings))
}

async function asKinds(session: Session, census: Census): Promise<TenantKind[]> {
  const { packages, source } = census
  const columns = Object.fromEntries<RawBuilder<unknown>>([
    ...(source?.others ?? []).map((name) => [name, sql`o.${sql.raw(name)}`] as const),
    ['locale', sql`t.locale`],
    ...packages.flatMap((_, at) => STANDING_FIELDS.map((field) => [`${field}${at}`, fieldOf(at, field)] as const)),
  ])
  return (await select(session, census, columns, Object.values(columns))).map((result) => {
    const standings = packages.flatMap((id, at): [string, Standing][] => {
      const row = Object.fromEntries(STANDING_FIELDS.map((field) => [field, result[`${field}${at}`]]))
      return row.purged === null ? [] : [[id, toStanding(row as StandingRow)]]
    })
    return toKind(census, result, new Map(standings))
  })
}

/** Joins each tenant `o` to its row `t` in the ledger's list, and to its standings `s0`, `s1` and so on. */
function select(
  session: Session,
  { packages, source, listsIds }: Census,
  columns: Record<string, Expression<unknown>>,
  groups: Expression<unknown>[],
): Promise<ResultRow[]> {
  const { jsonList, groupKeys } = session.dialect.ledger
  const own = ledger(session)
  const joins = packages.map((id, at) => {
    const alias = sql.raw(`s${at}`)
    return sql`left join ${sql.table('standing')} ${alias} on ${alias}.tenant = o.c0 and ${alias}.package = ${id}`
  })
  const selected = Object.entries({
    n: sql`count(*)`,
    ids: listsIds ? jsonList('c0') : sql`min(c0)`,
    listed: sql`count(t.id)`,
    total: sql`(select count(*) from ${sql.table('standing')}) + (select count(*) from ${sql.table('tenant')})`,
    ...columns,
  })
  const keys = groupKeys(groups, listsIds ? 'c0' : undefined)
  const query = sql<ResultRow>`select ${sql.join(selected.map(([name, value]) => sql`${value} as ${sql.id(name)}`))}
    from ${source ? sql.raw(`(${source.sql})`) : own.selectFrom('tenant').select('id as c0')} o
    left join ${sql.table('tenant')} t on t.id = o.c0 ${sql.join(joins, sql` `)}
    where o.c0 <> ${GLOBAL} ${keys.length > 0 ? sql`group by ${sql.join(keys)}` : sql``}`
  return runBuilt(session, { compile: () => query.compile(own) })
}

function fieldOf(at: number, field: string): RawBuilder<unknown> {
  return sql`${sql.raw(`s${at}`)}.${sql.id(field)}`
}

function equals(column: RawBuilder<unknown>, value: Value | number): RawBuilder<boolean> {
  return value === null
    ? sql`${column} is null`
    : sql`${column} = ${typeof value === 'number' ? sql.lit(value) : value}`
}

function toKind({ listsIds }: Census, result: ResultRow, standings: TenantState['standings']): TenantKind {
  const count = Number(result.n)
  const ids: string[] = count === 0 ? [] : listsIds ? JSON.parse(String(result.ids)) : [String(result.ids)]
  return { count, ids, result, locale: (result.locale ?? null) as Value, standings }
}
