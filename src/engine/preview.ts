import type { Session } from '../database/dialect.js'
import { TenantFailure } from '../merge/facts.js'
import { NO_CARRY } from './batch/batch.js'
import { consentTo } from './consent.js'
import { commitsAsItInstalls } from './install.js'
import type { Run } from './operation.js'
import { runPass } from './pass.js'
import { giveWay } from './pauses.js'
import { planRun, type RunPlan } from './plan/plan.js'
import type { Outcome } from './report/assemble.js'
import { idleTally } from './report/count.js'
import { Tally } from './report/tally.js'
import { schedule } from './schedule.js'
import { simulatedStore } from './store/simulated.js'
import { foreseenRefusal } from './trial.js'

/** Plans without a lock, with a dry run where one is asked for or needed. `isFinal`: that is all there is to do. */
export async function preview(session: Session, run: Run): Promise<Outcome & { isFinal: boolean }> {
  const { operation, request } = run
  const plan = await planRun(session, run)
  const needsDryRun =
    request.dryRun || plan.isIdle || operation.needsChanges || (plan.mayDelete && request.confirm !== true)
  const foreseen = needsDryRun ? await dryRun(session, run, plan) : new Tally()
  const refusal = foreseenRefusal(run, plan, foreseen)
  const tally = refusal?.tally ?? foreseen
  const isPointless = Boolean(operation.needsChanges) && !tally.changed && tally.failures.length === 0
  const failsAlone = plan.workload.tenants === 1 && tally.failures.length > 0
  const isUndone = refusal !== undefined || (failsAlone && !commitsAsItInstalls(session.dialect, plan))
  tally.changed ||= plan.changesLedger && !isPointless && !isUndone
  return { plan, tally, isFinal: Boolean(request.dryRun) || plan.isIdle || isPointless }
}

/** The real run's passes, in its order and through its code, on a store that only remembers what it is given to write. */
async function dryRun(session: Session, run: Run, plan: RunPlan): Promise<Tally> {
  const stage = {
    run,
    plan,
    store: simulatedStore(session, plan.target),
    consent: consentTo(true),
    tally: idleTally(plan.idle),
  }
  const { first, batches, last } = schedule(plan.workload)
  let carry = plan.work.carry ?? NO_CARRY
  try {
    for (const pass of [...first, ...batches, ...last]) {
      if (!plan.isIdle) await giveWay(session, plan.target)
      carry = await runPass(stage, pass, carry)
    }
    return stage.tally
  } catch (error) {
    if (!(error instanceof TenantFailure)) throw error
    return Tally.ofFailure(plan.workload.busy[0]?.scope.id ?? '', error.problem)
  }
}
