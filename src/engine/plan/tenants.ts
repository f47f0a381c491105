import { asList } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { isFailure } from '../../database/failure.js'
import { SeedkeepError } from '../../errors/error.js'
import { count, didYouMean, quoted } from '../../errors/wording.js'
import { GLOBAL } from '../../ledger/tables.js'
import { readTenants, type TenantState } from '../../ledger/tenants.js'
import { configuredColumn } from '../../schema/existing/columns.js'
import type { SiteTables } from '../../schema/site-tables.js'
import { invalidSettings, type ResolvedSettings } from '../../settings.js'
import { encodeStored, encodeText, isRefusal, tryJson } from '../../table/encode.js'
import {
  type Column,
  columnAt,
  columnIndex,
  folded,
  isLimited,
  type Row,
  type Table,
  type Value,
  type ValueType,
} from '../../table/table.js'
import { enterTenant } from '../row-security.js'

/** A tenant, or the global rows. */
export interface Scope extends TenantState {
  /** `GLOBAL` for the global rows. */
  id: string
  /** What an expression reads as `os.org`. */
  org: Record<string, unknown> | null
  /** Its row in Seedkeep's own list is new, or changes. */
  isEnrolling?: boolean
}

export interface TenantSet {
  tenants: Scope[]
  global: Scope
  /** The tenants that the ledger knows and whose row in the app's table is gone. */
  departed: string[]
  /** The asked-for ids that are no tenant. */
  unknown: string[]
  /** The tenants come with their whole row of the app's table, as they do when they are asked for by id. */
  isComplete: boolean
}

interface Source {
  table: Table
  id: number
  locale: number | undefined
  /** The other columns that a listing of all tenants reads. */
  listed: number[]
}

/** The tenants with these ids or, with none given, all that runs cover. Those come with just the `columns` of their rows. */
export async function readTenantSet(
  session: Session,
  tables: SiteTables,
  hasLedger: boolean,
  asked?: readonly string[],
  columns: readonly string[] = [],
): Promise<TenantSet> {
  const source = sourceOf(tables, columns)
  const ids = source ? asked?.map((id) => encodeStored(columnAt(source.table, source.id).type, id)) : asked
  // The ledger comes first: a tenant that signs up between the two reads must not look departed.
  const known = hasLedger ? await readTenants(session, ids && [GLOBAL, ...ids]) : new Map<string, TenantState>()
  const global = newScope(GLOBAL, known.get(GLOBAL))
  known.delete(GLOBAL)
  const { settings } = tables.context
  const isHidden = source !== undefined && isLimited(source.table)
  const listed = isHidden
    ? await hiddenTenants(session, settings, source, ids, [...known.keys()])
    : source
      ? asKnown(source, known, await sourceTenants(session, source, ids, settings.tenantSource?.where))
      : [...known].filter(([, { listed }]) => listed).map(([id]) => ({ id, covered: true, more: {} }))
  const present = new Set(listed.map(({ id }) => id))
  const tenants = listed
    .filter(({ covered }) => covered)
    .map(({ id, more }) => Object.assign(newScope(id, known.get(id)), more))
  return {
    tenants: tenants.sort((one, other) => compareTenantIds(one.id, other.id)),
    global,
    isComplete: !source || ids !== undefined,
    departed: source && !ids && !isHidden ? [...known.keys()].filter((id) => !present.has(id)) : [],
    unknown: ids?.filter((id) => !present.has(id)) ?? [],
  }
}

/** The scopes as they stand now, each tenant with its whole row of the app's table. One that is gone is left out. */
export async function reloadScopes(
  session: Session,
  tables: SiteTables,
  hasLedger: boolean,
  scopes: readonly Scope[],
): Promise<Scope[]> {
  const ids = scopes.map(({ id }) => id).filter((id) => id !== GLOBAL)
  const { global, tenants, unknown } = await readTenantSet(session, tables, hasLedger, ids)
  const newcomers = tables.context.settings.tenantSource
    ? []
    : scopes.filter(({ id, isEnrolling }) => isEnrolling && unknown.includes(id))
  return [...(ids.length < scopes.length ? [global] : []), ...tenants, ...newcomers]
}

/** Integers come first, and in their order. */
export function compareTenantIds(one: string, other: string): number {
  const rank = (id: string): number => (/^\d*$/.test(id) ? id.length : Number.MAX_SAFE_INTEGER)
  return rank(one) - rank(other) || (one < other ? -1 : Number(one > other))
}

export function newScope(id: string, state?: TenantState): Scope {
  const { listed = false, owner = null, locale = null, standings = new Map() } = state ?? {}
  return { id, listed, owner, locale, standings, org: id === GLOBAL ? null : { id } }
}

/** Throws if there are any `ids`. */
export async function refuseUnknown(
  session: Session,
  tables: SiteTables,
  hasLedger: boolean,
  ids: readonly string[],
): Promise<void> {
  if (ids.length === 0) return
  const known = (await readTenantSet(session, tables, hasLedger)).tenants.map(({ id }) => id)
  const source = tables.context.settings.tenantSource
  const wayOut = source
    ? `A tenant is a row of ${source.table}${tables.context.settings.rowSecurity ? ' that rowSecurity makes visible' : ''}.`
    : '`seedkeep tenant list` shows them, and `seedkeep tenant add` adds one.'
  const problems = ids.map((id) => ({
    code: 'UNKNOWN_TENANT' as const,
    tenant: id,
    message: `there is no tenant ${quoted(id)}`,
    hint: didYouMean(id, known) ?? wayOut,
  }))
  throw new SeedkeepError('UNKNOWN_TENANT', `${count(ids.length, 'tenant')} not found:`, { problems })
}

function sourceOf(tables: SiteTables, names: readonly string[]): Source | undefined {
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

interface SourceTenant {
  id: string
  covered: boolean
  more?: Partial<Scope>
}

/** An id that the app has respelled, in a way that its column ignores, is still the same tenant's. It keeps the ledger's spelling. */
function asKnown({ table, id }: Source, known: ReadonlyMap<string, unknown>, listed: SourceTenant[]): SourceTenant[] {
  const { type } = columnAt(table, id)
  const isNew = (tenant: SourceTenant): boolean => !known.has(tenant.id)
  if (type.kind !== 'text' || !(type.caseless || type.ignoresPadding) || !listed.some(isNew)) return listed
  const present = new Set(listed.map((tenant) => tenant.id))
  const missing = new Map([...known.keys()].filter((one) => !present.has(one)).map((one) => [folded(type, one), one]))
  return listed.map((tenant) =>
    isNew(tenant) ? { ...tenant, id: missing.get(folded(type, tenant.id)) ?? tenant.id } : tenant,
  )
}

/** A tenant that is asked for by id is covered even where `where` hides it. Only those come with their whole row. */
async function sourceTenants(
  session: Session,
  { table, id, locale, listed }: Source,
  ids: readonly string[] | undefined,
  where: string | undefined,
): Promise<SourceTenant[]> {
  if (!ids) {
    const columns = [id, ...asList(locale), ...listed].map((column) => columnAt(table, column))
    const rows = await session.dialect.flaggedRows(session.query, table, columns, where).catch((error: unknown) => {
      throw where && isFailure(error, 'rejected')
        ? invalidSettings([{ code: 'INVALID_SETTINGS', path: 'tenantSource.where', message: error.reason }])
        : error
    })
    const byId = new Map<string, SourceTenant>()
    for (const { row, flagged } of rows) {
      const id = row[0]
      if (!id || byId.get(id)?.covered) continue
      const more: Partial<Scope> = locale === undefined ? {} : { locale: row[1] }
      if (listed.length > 0) more.org = { ...asOrg(columns, row), id }
      byId.set(id, { id, covered: flagged, more })
    }
    return [...byId.values()]
  }
  const possible = ids.filter((value) => !isRefusal(encodeText(columnAt(table, id).type, value)))
  const found = await session.dialect.findRows(
    session.query,
    table,
    [id],
    possible.map((value) => ({ among: undefined, values: [value] })),
  )
  return [...found.values()].flatMap(([row]) => {
    if (!row?.[id]) return []
    return [
      {
        id: row[id],
        covered: true,
        more: {
          org: { ...asOrg(table.columns, row), id: row[id] },
          ...(locale !== undefined && { locale: row[locale] }),
        },
      },
    ]
  })
}

/**
 * Where policies limit the table of tenants, it can only be read a tenant at a time. All tenants are then those that
 * the ledger `knows`, and their rows are read only if the settings need something of them.
 */
async function hiddenTenants(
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

function asOrg(columns: readonly Column[], row: Row): Record<string, unknown> {
  return Object.fromEntries(columns.map(({ name, type }, at) => [name, forExpressions(type, row[at] ?? null)]))
}

function forExpressions({ kind }: ValueType, value: Value): unknown {
  if (value === null) return null
  if (kind === 'integer' && /^-?\d+$/.test(value)) return BigInt(value)
  if (kind === 'decimal' || kind === 'float') return Number(value)
  if (kind === 'boolean') return value === 'true'
  if (kind === 'timestamp' || kind === 'date') return new Date(value)
  return kind === 'json' || kind === 'array' ? (tryJson(value) ?? value) : value
}
