import type { z } from 'zod'
import { merging } from '../engine/batch/decide.js'
import { type Context, warnOnStderr } from '../engine/context.js'
import type { Operation } from '../engine/operation.js'
import { upgrade } from '../engine/plan/moves.js'
import { unknownAsNewcomers } from '../engine/plan/plan.js'
import type { Report } from '../engine/report/report.js'
import { runOperation, tenantsFailed } from '../engine/run.js'
import { formatProblem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import { GLOBAL } from '../ledger/tables.js'
import { withOwner } from '../merge/owner.js'
import { emptyWarning, resetAtSignUp } from './empty-tables.js'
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
    tenant: id,
    // A sign-up is rarely idle or hazardous, and someone is waiting for it.
    skipsPreview: true,
    recordsFailures: true,
    newcomers: unknownAsNewcomers,
    enrol: (scope) => (scope.id === GLOBAL ? {} : { owner, locale }),
    async plan({ session, target, global, tenants }) {
      const reset = await resetAtSignUp(session, target, global, tenants)
      const heals = context.settings.env !== 'prod'
      const [shared, own] = heals ? [reset.whole, reset.tenant] : [[], []]
      return {
        coversGlobal: true,
        healing: [...shared, ...own],
        warnings: [
          ...reset.global.map((name) => emptyWarning(name, shared.includes(name), 'global table')),
          ...reset.tenant.map((name) => emptyWarning(name, heals, 'table', ` for tenant ${quoted(id)}`)),
        ],
        move(position) {
          const isReset = (position.global ? shared : own).includes(position.package)
          return upgrade(position, { enforce: !position.global, restore: isReset ? () => true : undefined })
        },
        needsRowsOf: (dataset, global) =>
          !global && !dataset.global && (options.ids || (owner !== undefined && dataset.table.owner !== undefined)),
        load: merging.load,
        decide: (facts) =>
          owner === undefined || facts.tenant === null
            ? merging.decide(facts)
            : withOwner(merging.decide(facts), owner),
      }
    },
  }
  const report = await runOperation(context, operation, { incoming: [], tenants: [id], ...options })
  if (report.failures.length > 0 && !report.dryRun) throw tenantsFailed(report)
  // Nobody reads a sign-up's report.
  for (const warning of report.dryRun || context.settings.env !== 'prod' ? [] : report.warnings)
    if (warning.code === 'TABLES_EMPTY') warnOnStderr(formatProblem(warning))
  return report
}
