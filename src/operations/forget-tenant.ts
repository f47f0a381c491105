import type { Context } from '../engine/context.js'
import { refuseUnknown } from '../engine/plan/tenants.js'
import { emptyReport, type Report } from '../engine/report/report.js'
import { forgetTenants, readTenants } from '../ledger/tenants.js'
import { checkedThenDone } from './ledger-only.js'
import { readSiteAndTenants } from './queries/status.js'

/** Drops all that the ledger holds of a tenant, its journal included. Its rows stay. */
export function forgetTenant(context: Context, id: string, { dryRun = false }): Promise<Report> {
  return checkedThenDone(context, 'shared', dryRun, async (session, writes) => {
    const { site, found, tables } = await readSiteAndTenants(session, context, [id])
    const known = found.tenants[0]?.id ?? id
    const changed = site.format > 0 && (await readTenants(session, [known])).size > 0
    if (!changed && found.unknown.length > 0) await refuseUnknown(session, tables, site.format > 0, [id])
    if (writes) {
      await session.dialect.lockTenants(session.query, [known])
      await forgetTenants(session, site.state, [known])
    }
    return emptyReport({ changed, tenants: 1 })
  })
}
