import { type RawBuilder, sql } from 'kysely'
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

/** Tenants that stand alike, have the same locale, and are equal in the columns of their source. */
export interface TenantKind extends Pick<TenantState, 'locale' | 'standings'> {
  count: number
  /** The source's columns. `c0` is one of the tenants' ids. */
  result: ResultRow
}

/** SQL that gives a row for each tenant: its id as `c0`, and some `others` columns. */
interface Source {
  sql: string
  others: string[]
}

/**
 * Has the database count the tenants of each kind. Without a `source`, they are those of the ledger's own list. Undefined
 * if the ledger has rows for other ids too, as for a tenant that has left.
 */
export async function countTenants(
  session: Session,
  packages: readonly string[],
  global: TenantState,
  source: Source | undefined,
): Promise<TenantKind[] | undefined> {
  const own = ledger(session)
  const from = source ? sql.raw(`(${source.sql})`) : own.selectFrom('tenant').select('id as c0')
  const joins = packages.map((id, at) => {
    const alias = sql.raw(`s${at}`)
    return sql`left join ${sql.table('standing')} ${alias} on ${alias}.tenant = o.c0 and ${alias}.package = ${id}`
  })
  const total = (table: string) => sql`(select count(*) from ${sql.table(table)})`
  const count = (selected: RawBuilder<unknown>[], rest: RawBuilder<unknown>): Promise<ResultRow[]> => {
    const query = sql<ResultRow>`select count(*) as n, count(t.id) as listed, min(o.c0) as c0,
      ${total('standing')} + ${total('tenant')} as total ${sql.join(
        selected.map((one) => sql`, ${one}`),
        sql``,
      )}
      from ${from} o left join ${sql.table('tenant')} t on t.id = o.c0 ${sql.join(joins, sql` `)} where o.c0 <> ${GLOBAL} ${rest}`
    return runBuilt(session, { compile: () => query.compile(own) })
  }
  const isComplete = (kinds: TenantKind[]): boolean => {
    const rows = kinds.reduce((sum, kind) => sum + kind.count * kind.standings.size + Number(kind.result.listed), 0)
    return rows + global.standings.size + Number(global.listed) === Number(kinds[0]?.result.total)
  }

  // Mostly all stand as the global rows do, which takes half as long to confirm as grouping them would.
  if (!source?.others.length) {
    const [result = {}] = await count([sql`count(case when ${isLike(global, packages)} then 1 end) as alike`], sql``)
    const kinds = [{ count: Number(result.n), result, locale: null, standings: global.standings }]
    if (Number(result.alike) === Number(result.n)) return isComplete(kinds) ? kinds : undefined
  }
  const columns = [
    ...(source?.others ?? []).map((name) => ({ name, value: sql`o.${sql.raw(name)}` })),
    { name: 'locale', value: sql`t.locale` },
    ...packages.flatMap((_, at) =>
      STANDING_FIELDS.map((field) => ({ name: `${field}${at}`, value: fieldOf(at, field) })),
    ),
  ]
  const results = await count(
    columns.map(({ name, value }) => sql`${value} as ${sql.id(name)}`),
    sql`group by ${sql.join(session.dialect.ledger.groupKeys(columns.map(({ value }) => value)))}`,
  )
  const kinds = results.map((result) => toKind(result, packages))
  return isComplete(kinds) ? kinds : undefined
}

function fieldOf(at: number, field: string): RawBuilder<unknown> {
  return sql`${sql.raw(`s${at}`)}.${sql.id(field)}`
}

function isLike({ standings }: TenantState, packages: readonly string[]): RawBuilder<boolean> {
  const tests = packages.flatMap((id, at) => {
    const standing = standings.get(id)
    const values = standing && standingValues(standing)
    return STANDING_FIELDS.map((field) => {
      const value = values?.[field] ?? null
      return value === null
        ? sql`${fieldOf(at, field)} is null`
        : sql`${fieldOf(at, field)} = ${typeof value === 'number' ? sql.lit(value) : value}`
    })
  })
  return sql`${sql.join([sql`t.locale is null`, ...tests], sql` and `)}`
}

function toKind(result: ResultRow, packages: readonly string[]): TenantKind {
  const standings = packages.flatMap((id, at): [string, Standing][] => {
    const row = Object.fromEntries(STANDING_FIELDS.map((field) => [field, result[`${field}${at}`]]))
    return row.purged === null ? [] : [[id, toStanding(row as StandingRow)]]
  })
  return { count: Number(result.n), result, locale: result.locale as Value, standings: new Map(standings) }
}
