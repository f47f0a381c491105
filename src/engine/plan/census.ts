import type { Session } from '../../database/dialect.js'
import { MOST_PACKAGES, sortTenants } from '../../ledger/census.js'
import { GLOBAL } from '../../ledger/tables.js'
import { NO_STATE, readTenants } from '../../ledger/tenants.js'
import { encodeStored } from '../../table/encode.js'
import { columnAt, isLimited } from '../../table/table.js'
import { conditionColumns } from './conditions.js'
import type { Target } from './target.js'
import { blamingWhere, detailsOf, hasUniqueIds, listedColumns, sourceOf } from './tenant-source.js'
import { compareTenantIds, newScope, type Scope, type TenantSet } from './tenants.js'

/**
 * A quicker `readTenantSet` of all tenants, which lets the database group them, and leaves out their owners. With
 * `samples` it gives one scope for each kind, which `standsFor` them all: enough to tell that a run has nothing to do.
 * Undefined where the tenants must be read one by one.
 */
export async function takeCensus(
  session: Session,
  target: Target,
  wanted: 'samples' | 'all',
): Promise<TenantSet | undefined> {
  const { tables, site } = target
  const columns = conditionColumns(target)
  const source = sourceOf(tables, columns)
  const packages = site.state.packages.map(({ id }) => id)
  if (site.format === 0 || packages.length > MOST_PACKAGES || columns.includes('id')) return undefined
  if (source && (isLimited(source.table) || !hasUniqueIds(source) || source.listed.includes(source.id)))
    return undefined

  const where = tables.context.settings.tenantSource?.where
  const rows = source && session.dialect.flaggedRowsQuery(source.table, listedColumns(source), where)
  const global = newScope(GLOBAL, (await readTenants(session, [GLOBAL])).get(GLOBAL))
  const kinds = await blamingWhere(
    where,
    sortTenants(session, { packages, global, source: rows, listsIds: wanted === 'all' }),
  )
  // The ledger has only canonical ids, so those of new tenants alone may be spelled otherwise by the database.
  const isRespelled = (id: string): boolean =>
    source !== undefined && encodeStored(columnAt(source.table, source.id).type, id) !== id
  if (!kinds || kinds.some(({ ids, standings }) => standings.size === 0 && ids.some(isRespelled))) return undefined

  const scopes = kinds.map(({ result, count, ids, locale, standings }): Scope[] => {
    const { row = [], flagged = true } = rows?.decode(result) ?? {}
    const state = { ...NO_STATE, locale, standings }
    const own = flagged ? ids.map((id) => newScope(id, state, source && detailsOf(source, row, id))) : []
    return wanted === 'all' ? own : own.map((scope) => ({ ...scope, standsFor: count }))
  })
  const tenants = scopes.flat().sort((one, other) => compareTenantIds(one.id, other.id))
  return { tenants, global, departed: [], unknown: [], isComplete: false }
}
