import type { Context } from '../engine/context.js'
import type { QueuedBatch } from '../engine/handoff.js'
import type { Report } from '../engine/report/report.js'
import { resumeApply } from '../operations/resume.js'
import type { Batches } from './job.js'
import { contextFor, type Terms } from './terms.js'

/** The batches of one site's rollouts, each of some tenants. */
export function tenantBatches(own: Context, onBatch?: (report: Report, rollout: string) => void): Batches<QueuedBatch> {
  /** The last rollout's context, which keeps its package read between batches. */
  let last: { run: string; context: Context } | undefined
  const under = async (terms: Terms): Promise<Context> => {
    if (last?.run !== terms.run) last = { run: terms.run, context: await contextFor(own, terms) }
    return last.context
  }
  return {
    async do({ id, terms }, batch, { isRunning }) {
      const report = await resumeApply(await under(terms), terms, batch, isRunning)
      if (report.remaining) return undefined
      const { failures, warnings } = report
      const tenants = failures.map(({ tenant }) => tenant)
      const again: QueuedBatch = {
        tenants,
        deletions: batch.deletions.filter(([, tenant]) => tenants.includes(tenant)),
      }
      const announce = (): void => onBatch?.(report, id)
      return { size: batch.tenants.length, failed: failures.length, failures, warnings, again, announce }
    },
    finish: async ({ terms }) => resumeApply(await under(terms), terms),
  }
}
