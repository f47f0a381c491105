import type { z } from 'zod'
import { merging } from '../engine/batch/decide.js'
import type { Context } from '../engine/context.js'
import type { Operation } from '../engine/operation.js'
import type { PackageMove, Position } from '../engine/plan/moves.js'
import { stay, upgrade } from '../engine/plan/moves.js'
import type { Report } from '../engine/report/report.js'
import { runOperation, tenantsFailed } from '../engine/run.js'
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
    plan: () => ({ ...merging, keepsReleases: true, move }),
  }
  const report = await runOperation(context, operation, { incoming: [], tenants: [id], ...options })
  if (report.failures.length > 0 && !report.dryRun) throw tenantsFailed(report)
  return report
}

/** An upgrade to the same release that overwrites no edit, and deletes no row of the customer's. */
function move(position: Position): PackageMove {
  const { own, from, standing, installed } = position
  const isSame =
    own && !own.failure && own.view.rivals.length === 0 && String(own.inputs.met) === String(standing.inputs?.met)
  if (!own || !from || isSame) return stay(position)
  const current = { ...standing, inputs: own.inputs, pending: null }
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
