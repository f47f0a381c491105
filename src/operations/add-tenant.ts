import type { z } from 'zod'
import { merging } from '../engine/batch/decide.js'
import type { Context } from '../engine/context.js'
import type { Operation } from '../engine/operation.js'
import { upgrade } from '../engine/plan/moves.js'
import { unknownAsNewcomers } from '../engine/plan/plan.js'
import type { Report } from '../engine/report/report.js'
import { runOperation, tenantsFailed } from '../engine/run.js'
import { GLOBAL } from '../ledger/tables.js'
import { withOwner } from '../merge/owner.js'
import type { addTenantOptions } from './options.js'

/** Throws where seeding fails: a sign-up must not go on without its rows. */
export async function addTenant(
  context: Context,
  id: string,
  { owner, locale, transaction: _, ...options }: z.output<typeof addTenantOptions>,
): Promise<Report> {
  const operation: Operation = {
    name: 'addTenant',
    terms: { owner, locale },
    // A sign-up is rarely idle or hazardous, and someone is waiting for it.
    skipsPreview: true,
    recordsFailures: true,
    newcomers: unknownAsNewcomers,
    enrol: (scope) => (scope.id === GLOBAL ? {} : { owner, locale }),
    plan: () => ({
      coversGlobal: true,
      move: (position) => upgrade(position, { enforce: !position.global }),
      needsRowsOf: (dataset, global) =>
        owner !== undefined && !global && !dataset.global && dataset.table.owner !== undefined,
      load: merging.load,
      decide: (facts) =>
        owner === undefined || facts.tenant === null ? merging.decide(facts) : withOwner(merging.decide(facts), owner),
    }),
  }
  const report = await runOperation(context, operation, { incoming: [], tenants: [id], ...options })
  if (report.failures.length > 0 && !report.dryRun) throw tenantsFailed(report)
  return report
}
