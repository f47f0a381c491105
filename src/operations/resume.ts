import type { Session } from '../database/dialect.js'
import { consentTo } from '../engine/consent.js'
import type { Context } from '../engine/context.js'
import { Execution } from '../engine/execute.js'
import type { Handoff, QueuedBatch } from '../engine/handoff.js'
import type { Operation } from '../engine/operation.js'
import { longRead } from '../engine/pauses.js'
import { planRun } from '../engine/plan/plan.js'
import { reportOf } from '../engine/report/assemble.js'
import type { Report } from '../engine/report/report.js'
import { startRun, warnOfOverwrites } from '../engine/run.js'
import { batchesOf, sweep } from '../engine/schedule.js'
import { waitingRows } from '../engine/sweep.js'
import { APPLY, applying } from './apply.js'
import { ROLLBACK } from './rollback.js'

/**
 * Goes on with an `apply` or a `rollback` that began in another process: does one batch or, with none, what comes after the last.
 * Each of a batch's transactions first asks `mayGoOn`.
 */
export async function resumeApply(
  context: Context,
  handoff: Handoff,
  batch?: QueuedBatch,
  mayGoOn?: (session: Session) => Promise<boolean>,
): Promise<Report> {
  const { packages, confirmsAll, actor, healing, revived, revivedFrom } = handoff
  const isRollback = handoff.operation === ROLLBACK.name
  const operation: Operation = {
    ...(isRollback ? ROLLBACK : APPLY),
    // A tenant may leave while its batch waits in the queue.
    newcomers: async () => [],
    plan: async (planning) => ({
      ...(await (isRollback ? ROLLBACK.plan(planning) : applying(planning, healing))),
      coversGlobal: false,
    }),
  }
  const request = {
    incoming: [],
    packages: packages.map(({ id }) => id),
    tenants: batch?.tenants ?? [],
    actor,
    resumes: handoff,
  }
  const run = startRun(context, operation, request)
  const plan = await longRead(context, (session) => planRun(session, run))
  const { target, workload } = plan
  const carry = {
    revived: new Map(revived.map((slot, at) => [slot, revivedFrom?.[at] ?? null])),
    deferred: batch ? new Set<number>() : waitingRows(target, workload.global),
  }
  const execution = new Execution(
    run,
    consentTo(confirmsAll, [], batch?.deletions),
    { plan, revision: target.site.revision, carry },
    mayGoOn,
  )
  await (batch ? execution.runBatches(batchesOf(workload)) : execution.finish([sweep(workload.global)]))
  const outcome = execution.outcome()
  // What the plan warns of was said when the run began.
  return warnOfOverwrites(reportOf(run, { ...outcome, plan: { ...outcome.plan, warnings: [] } }))
}
