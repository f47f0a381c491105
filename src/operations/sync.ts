import type { z } from 'zod'
import { merging } from '../engine/batch/decide.js'
import type { Context } from '../engine/context.js'
import type { Operation, Planning } from '../engine/operation.js'
import { type PackageMove, type Position, stay, upgrade } from '../engine/plan/moves.js'
import type { Report } from '../engine/report/report.js'
import { runOperation, tenantsFailed } from '../engine/run.js'
import type { Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import type { View } from '../merge/view.js'
import { writeOptions } from './options.js'

export const syncOptions = writeOptions.omit({ tenants: true })

/** Evaluates a tenant's conditions again, on the releases that it has. Throws if that fails, so that the app's change can fail too. */
export async function sync(
  context: Context,
  id: string,
  { transaction: _, ...options }: z.output<typeof syncOptions>,
): Promise<Report> {
  const operation: Operation = {
    name: 'sync',
    tenant: id,
    // It raises no hazard, and someone is waiting for it.
    skipsPreview: true,
    plan: (planning) => ({ ...merging, keepsReleases: true, move, warnings: unseededWarnings(planning) }),
  }
  const report = await runOperation(context, operation, { incoming: [], tenants: [id], ...options })
  if (report.failures.length > 0 && !report.dryRun) throw tenantsFailed(report)
  return report
}

function unseededWarnings({ target, tenants: [scope] }: Planning): Problem[] {
  return target.packages
    .filter(({ installed }) => !scope?.standings.get(installed.id)?.release)
    .map(({ installed }) => ({
      code: 'NOT_INSTALLED',
      tenant: scope?.id,
      message: `the tenant has never had ${quoted(installed.id)}, so there is nothing to sync`,
      hint: 'addTenant or apply seeds it.',
    }))
}

/** An upgrade to the same release that overwrites no edit, and deletes no row of the customer's. */
function move(position: Position): PackageMove {
  const { own, from, standing, installed } = position
  if (!own || !from) return stay(position)
  const isMended = standing.failure?.code === 'CONDITION_FAILED'
  if (
    !own.failure &&
    !isMended &&
    String([own.inputs.met, own.inputs.lacks]) === String([standing.inputs?.met, standing.inputs?.lacks])
  )
    return stay(position)
  const current = { ...standing, inputs: own.inputs, pending: null, failure: isMended ? null : standing.failure }
  const to = withRecordsOf(from, own.view, position.package)
  const { failure } = own
  return {
    ...upgrade({ ...position, installed: to, current, withdrawn: undefined, failure }, { isGentle: true }),
    installed,
  }
}

/** The view with just the records that `from` has, which differ where some have moved to or from another package. */
function withRecordsOf(from: View, view: View, id: string): View {
  const records = [...from.records].map(
    ([slot, record]) => [slot, record.dataset.package === id ? (view.records.get(slot) ?? record) : record] as const,
  )
  const others = [...from.active].filter((dataset) => dataset.package !== id)
  return { ...view, records: new Map(records), active: new Set([...view.active, ...others]) }
}
