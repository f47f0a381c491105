import { sql } from 'kysely'
import type { Session } from '../database/dialect.js'
import type { ResultRow } from '../database/query.js'
import { runBuilt } from '../database/run-built.js'
import type { Value } from '../table/table.js'
import { GLOBAL, ledger } from './tables.js'
import { STANDING_FIELDS, type Standing, type StandingRow, type TenantState, toStanding } from './tenants.js'

/** Each package is a join, and no database takes many more than this. */
export const MOST_PACKAGES = 50

/** Tenants that the ledger has the same to say of, owners aside, and that are equal in the columns of their source. */
export interface TenantKind extends TenantState {
  count: number
  /** The source's columns. `c0` is one of the tenants' ids. */
  result: ResultRow
}

/**
 * Has the database count the tenants of each kind. `source` is SQL that gives a row for each tenant: its id as `c0`, and
 * the `others` columns. Default: the ledger's own list. `rows` is how many the ledger has about tenants, known or not.
 */
export async function countTenants(
  session: Session,
  packages: readonly string[],
  source?: { sql: string; others: string[] },
): Promise<{ kinds: TenantKind[]; rows: number }> {
  const own = ledger(session)
  const from = source ? sql.raw(`(${source.sql})`) : own.selectFrom('tenant').select('id as c0')
  const joins = packages.map(
    (id, at) =>
      sql`left join ${sql.table('standing')} ${sql.raw(`s${at}`)} on ${sql.raw(`s${at}`)}.tenant = o.c0 and ${sql.raw(`s${at}`)}.package = ${id}`,
  )
  const columns = [
    ...(source?.others ?? []).map((name) => ({ name, value: sql`o.${sql.raw(name)}` })),
    { name: 'listed', value: sql`case when t.id is null then 0 else 1 end` },
    { name: 'locale', value: sql`t.locale` },
    ...packages.flatMap((_, at) =>
      STANDING_FIELDS.map((field) => ({ name: `${field}${at}`, value: sql`${sql.raw(`s${at}`)}.${sql.id(field)}` })),
    ),
  ]
  const total = (table: string) => sql`(select count(*) from ${sql.table(table)})`
  const query = sql<ResultRow>`select count(*) as n, min(o.c0) as c0, ${total('standing')} + ${total('tenant')} as total,
    ${sql.join(columns.map(({ name, value }) => sql`${value} as ${sql.id(name)}`))}
    from ${from} o left join ${sql.table('tenant')} t on t.id = o.c0 ${sql.join(joins, sql` `)}
    where o.c0 <> ${GLOBAL} group by ${sql.join(session.dialect.ledger.groupKeys(columns.map(({ value }) => value)))}`
  const results = await runBuilt<ResultRow>(session, { compile: () => query.compile(own) })
  return { kinds: results.map((result) => toKind(result, packages)), rows: Number(results[0]?.total ?? 0) }
}

function toKind(result: ResultRow, packages: readonly string[]): TenantKind {
  const standings = packages.flatMap((id, at): [string, Standing][] => {
    const row = Object.fromEntries(STANDING_FIELDS.map((field) => [field, result[`${field}${at}`]]))
    return row.purged === null ? [] : [[id, toStanding(row as StandingRow)]]
  })
  return {
    count: Number(result.n),
    result,
    listed: Number(result.listed) === 1,
    owner: null,
    locale: result.locale as Value,
    standings: new Map(standings),
  }
}
