import { filterMap } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { SeedkeepError } from '../../errors/error.js'
import { count, didYouMean, quoted } from '../../errors/wording.js'
import { GLOBAL } from '../../ledger/tables.js'
import { NO_STATE, readTenants, type TenantState } from '../../ledger/tenants.js'
import type { SiteTables } from '../../schema/site-tables.js'
import { encodeStored } from '../../table/encode.js'
import { columnAt, isLimited } from '../../table/table.js'
import { asKnown, type Details, hiddenTenants, type SourceTenant, sourceOf, sourceTenants } from './tenant-source.js'

/** A tenant, or the global rows. */
export interface Scope extends TenantState {
  /** `GLOBAL` for the global rows. */
  id: string
  /** What an expression reads as `os.org`. */
  org: Record<string, unknown> | null
  /** Its row in Seedkeep's own list is new, or changes. */
  isEnrolling?: boolean
  /** In a census: how many tenants are like this one, itself included. */
  standsFor?: number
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

/**
 * The tenants with these ids or, with none given, all that runs cover. Those come with just the `columns` of their rows,
 * and `between` is called between the long steps of listing them.
 */
export async function readTenantSet(
  session: Session,
  tables: SiteTables,
  hasLedger: boolean,
  asked?: readonly string[],
  columns: readonly string[] = [],
  between?: () => Promise<unknown>,
): Promise<TenantSet> {
  const source = sourceOf(tables, columns)
  const ids = source ? asked?.map((id) => encodeStored(columnAt(source.table, source.id).type, id)) : asked
  // The ledger comes first: a tenant that signs up between the two reads must not look departed.
  const known = hasLedger ? await readTenants(session, ids && [GLOBAL, ...ids]) : new Map<string, TenantState>()
  const global = newScope(GLOBAL, known.get(GLOBAL))
  known.delete(GLOBAL)
  const { settings } = tables.context
  if (!ids) await between?.()
  const isHidden = source !== undefined && isLimited(source.table)
  const listed: SourceTenant[] = isHidden
    ? await hiddenTenants(session, settings, source, ids, [...known.keys()])
    : source
      ? asKnown(source, known, await sourceTenants(session, source, ids, settings.tenantSource?.where))
      : [...known].filter(([, { listed }]) => listed).map(([id]) => ({ id, covered: true }))
  if (!ids) await between?.()
  const tenants = filterMap(listed, ({ id, covered, more }) =>
    covered ? newScope(id, known.get(id), more) : undefined,
  )
  const absent = (wanted: Iterable<string>): string[] => {
    const present = new Set(listed.map(({ id }) => id))
    return [...wanted].filter((id) => !present.has(id))
  }
  const hasDeparted = source && !ids && !isHidden && listed.filter(({ id }) => known.has(id)).length < known.size
  return {
    tenants: tenants.sort((one, other) => compareTenantIds(one.id, other.id)),
    global,
    isComplete: !source || ids !== undefined,
    departed: hasDeparted ? absent(known.keys()) : [],
    unknown: ids ? absent(ids) : [],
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
  return rankOf(one) - rankOf(other) || (one < other ? -1 : Number(one > other))
}

function rankOf(id: string): number {
  return id < ':' && /^\d*$/.test(id) ? id.length : Number.MAX_SAFE_INTEGER
}

export function countOf(scopes: Iterable<Scope>): number {
  let count = 0
  for (const { standsFor = 1 } of scopes) count += standsFor
  return count
}

export function newScope(
  id: string,
  { listed, owner, locale, standings }: TenantState = NO_STATE,
  own?: Details,
): Scope {
  const org = id === GLOBAL ? null : (own?.org ?? { id })
  return { id, listed, owner, locale: own?.locale === undefined ? locale : own.locale, standings, org }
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
