import type { Session } from '../../database/dialect.js'
import { countTenants, MOST_PACKAGES } from '../../ledger/census.js'
import { GLOBAL } from '../../ledger/tables.js'
import { NO_STATE, readTenants } from '../../ledger/tenants.js'
import { isLimited } from '../../table/table.js'
import { conditionColumns } from './conditions.js'
import type { Target } from './target.js'
import { blamingWhere, detailsOf, hasUniqueIds, listedColumns, sourceOf } from './tenant-source.js'
import { newScope, type TenantSet } from './tenants.js'

/**
 * The tenants as one scope for each kind of them, which `standsFor` all of that kind. It is enough to tell that a run has
 * nothing to do, and takes no memory for each tenant. Undefined where only a list of them all can tell.
 */
export async function takeCensus(session: Session, target: Target): Promise<TenantSet | undefined> {
  const { tables, site } = target
  const columns = conditionColumns(target)
  const source = sourceOf(tables, columns)
  const packages = site.state.packages.map(({ id }) => id)
  if (site.format === 0 || packages.length > MOST_PACKAGES || columns.includes('id')) return undefined
  if (source && (isLimited(source.table) || !hasUniqueIds(source))) return undefined

  const where = tables.context.settings.tenantSource?.where
  const rows = source && session.dialect.flaggedRowsQuery(source.table, listedColumns(source), where)
  const global = newScope(GLOBAL, (await readTenants(session, [GLOBAL])).get(GLOBAL))
  const kinds = await blamingWhere(where, countTenants(session, packages, global, rows))
  const tenants = kinds?.flatMap(({ result, count, locale, standings }) => {
    const { row = [], flagged = true } = rows?.decode(result) ?? {}
    const id = String(result.c0)
    const scope = newScope(id, { ...NO_STATE, locale, standings }, source && detailsOf(source, row, id))
    return flagged && count > 0 ? [{ ...scope, standsFor: count }] : []
  })
  return tenants && { tenants, global, departed: [], unknown: [], isComplete: false }
}
