import { asList, filterMap } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { isFailure } from '../../database/failure.js'
import { quoted } from '../../errors/wording.js'
import { configuredColumn } from '../../schema/existing/columns.js'
import type { SiteTables } from '../../schema/site-tables.js'
import { invalidSettings, type ResolvedSettings } from '../../settings.js'
import { encodeText, isRefusal, tryJson } from '../../table/encode.js'
import {
  type Column,
  columnAt,
  columnIndex,
  folded,
  plainKeys,
  type Row,
  type Table,
  type Value,
  type ValueType,
} from '../../table/table.js'
import { enterTenant } from '../row-security.js'

/** The app's table of tenants, and the columns in it that the settings name. */
export interface Source {
  table: Table
  id: number
  locale: number | undefined
  /** The other columns that a listing of all tenants reads. */
  listed: number[]
}

export function sourceOf(tables: SiteTables, names: readonly string[]): Source | undefined {
  const { tenantSource } = tables.context.settings
  if (!tenantSource) return undefined
  const table = tables.find(tenantSource.table)
  if (!table)
    throw invalidSettings([
      {
        code: 'UNKNOWN_OBJECT',
        path: 'tenantSource.table',
        message: `the database has no table ${quoted(tenantSource.table)}`,
      },
    ])
  tables.assertReadable(table)
  const column = (setting: 'id' | 'locale', name: string): number =>
    configuredColumn(table, name, `tenantSource.${setting}`)
  const id =
    tenantSource.id === undefined && table.primaryKey.length === 1
      ? (table.primaryKey[0] as number)
      : column('id', tenantSource.id ?? 'id')
  const listed = names.flatMap((name) => (name === 'id' ? [] : (columnIndex(table, name) ?? [])))
  return {
    table,
    id,
    listed,
    locale: tenantSource.locale === undefined ? undefined : column('locale', tenantSource.locale),
  }
}

/** What a tenant's row adds to what the ledger knows. */
export interface Details {
  locale?: Value
  org?: Record<string, unknown>
}

export interface SourceTenant {
  id: string
  covered: boolean
  more?: Details
}

/**
 * Gives each listed tenant the ledger's spelling of its id. If the app changes `acme` to `ACME` in a column that
 * ignores case, that is still the same tenant.
 */
export function asKnown(
  { table, id }: Source,
  known: ReadonlyMap<string, unknown>,
  listed: SourceTenant[],
): SourceTenant[] {
  const { type } = columnAt(table, id)
  const isNew = (tenant: SourceTenant): boolean => !known.has(tenant.id)
  if (type.kind !== 'text' || !(type.caseless || type.ignoresPadding) || !listed.some(isNew)) return listed
  const present = new Set(listed.map((tenant) => tenant.id))
  const missing = new Map([...known.keys()].filter((one) => !present.has(one)).map((one) => [folded(type, one), one]))
  return listed.map((tenant) =>
    isNew(tenant) ? { ...tenant, id: missing.get(folded(type, tenant.id)) ?? tenant.id } : tenant,
  )
}

/**
 * Reads tenants from the app's table. Those asked for by id come with their whole row, and are covered even if `where`
 * leaves them out.
 */
export async function sourceTenants(
  session: Session,
  source: Source,
  ids: readonly string[] | undefined,
  where: string | undefined,
): Promise<SourceTenant[]> {
  if (!ids) return allTenants(session, source, where)
  const { table, id, locale } = source
  const possible = ids.filter((value) => !isRefusal(encodeText(columnAt(table, id).type, value)))
  const found = await session.dialect.findRows(
    session.query,
    table,
    [id],
    possible.map((value) => ({ among: undefined, values: [value] })),
  )
  return filterMap(found.values(), ([row]) => {
    const own = row?.[id]
    if (!row || !own) return undefined
    return { id: own, covered: true, more: { org: asOrg(table.columns, row, own), locale: row[locale ?? -1] } }
  })
}

async function allTenants(session: Session, source: Source, where: string | undefined): Promise<SourceTenant[]> {
  const reading = session.dialect.flaggedRows(session.query, source.table, listedColumns(source), where)
  const tenants = filterMap(await blamingWhere(where, reading), ({ row, flagged }) =>
    row[0] ? { id: row[0], covered: flagged, more: detailsOf(source, row, row[0]) } : undefined,
  )
  if (hasUniqueIds(source)) return tenants
  const byId = new Map<string, SourceTenant>()
  for (const tenant of tenants) if (!byId.get(tenant.id)?.covered) byId.set(tenant.id, tenant)
  return [...byId.values()]
}

/** No two rows are the same tenant's. Values of other types than these may be equal once they are text. */
export function hasUniqueIds({ table, id }: Source): boolean {
  const isKey = plainKeys(table).some((key) => String(key) === String(id))
  return isKey && ['text', 'integer', 'uuid'].includes(columnAt(table, id).type.kind)
}

/** What a listing of all tenants reads: the id, the locale if there is one, and the rest. */
export function listedColumns({ table, id, locale, listed }: Source): Column[] {
  return [id, ...asList(locale), ...listed].map((column) => columnAt(table, column))
}

/** `row` has the `listedColumns`. */
export function detailsOf(source: Source, row: Row, id: string): Details | undefined {
  const locale = source.locale === undefined ? undefined : row[1]
  const org = source.listed.length === 0 ? undefined : asOrg(listedColumns(source), row, id)
  return org || locale !== undefined ? { locale, org } : undefined
}

/** A read that has the `where` setting in it, which is at fault if the database rejects it. */
export function blamingWhere<T>(where: string | undefined, reading: Promise<T>): Promise<T> {
  return reading.catch((error: unknown) => {
    throw where && isFailure(error, 'rejected')
      ? invalidSettings([{ code: 'INVALID_SETTINGS', path: 'tenantSource.where', message: error.reason }])
      : error
  })
}

/**
 * Where policies limit the table of tenants, it can only be read a tenant at a time. All tenants are then those that
 * the ledger `knows`, and their rows are read only if the settings need something of them.
 */
export async function hiddenTenants(
  session: Session,
  settings: ResolvedSettings,
  source: Source,
  asked: readonly string[] | undefined,
  knows: readonly string[],
): Promise<SourceTenant[]> {
  const where = settings.tenantSource?.where
  const needsRows = asked || source.locale !== undefined || where !== undefined || source.listed.length > 0
  if (!needsRows) return knows.map((id) => ({ id, covered: true }))
  const tenants: SourceTenant[] = []
  for (const id of asked ?? knows) {
    await enterTenant(session, settings, id)
    const seen = (await sourceTenants(session, source, asked && [id], where)).find((tenant) => tenant.id === id)
    if (seen || !asked) tenants.push(seen ?? { id, covered: true })
  }
  return tenants
}

function asOrg(columns: readonly Column[], row: Row, id: string): Record<string, unknown> {
  const values = columns.map(({ name, type }, at) => [name, forExpressions(type, row[at] ?? null)])
  return Object.fromEntries([...values, ['id', id]])
}

function forExpressions({ kind }: ValueType, value: Value): unknown {
  if (value === null) return null
  if (kind === 'integer' && /^-?\d+$/.test(value)) return BigInt(value)
  if (kind === 'decimal' || kind === 'float') return Number(value)
  if (kind === 'boolean') return value === 'true'
  if (kind === 'timestamp' || kind === 'date') return new Date(value)
  return kind === 'json' || kind === 'array' ? (tryJson(value) ?? value) : value
}
