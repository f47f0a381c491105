import { groupBy } from '../collections.js'
import type { Session } from '../database/dialect.js'
import { isFailure } from '../database/failure.js'
import type { Problem } from '../errors/problem.js'
import { assertSiteIsCurrent } from '../ledger/site.js'
import { type Carry, NO_CARRY } from './batch/batch.js'
import { type Consent, confirmedDeletions, covers } from './consent.js'
import { withoutName } from './deletions.js'
import { recordFailure } from './failures.js'
import { commitsAsItInstalls, install } from './install.js'
import type { Run } from './operation.js'
import { isDue, runPass } from './pass.js'
import { planRun, type RunPlan } from './plan/plan.js'
import type { Scope } from './plan/tenants.js'
import { idleTally } from './report/count.js'
import { addToHistory, prune } from './report/history.js'
import { Tally } from './report/tally.js'
import { type Schedule, schedule } from './schedule.js'
import { liveStore } from './store/live.js'
import { tenantProblem, transaction } from './transaction.js'
import { NoTenantCanTakeIt, tryVersion } from './trial.js'

/** What was found under the lock is not what was previewed. Nothing is written, and the run starts over. */
export class PlanOutdated extends Error {}

const PAST_NOT_KEPT: Problem = {
  code: 'PAST_NOT_KEPT',
  message: "this version cannot be rolled back: the role may not add tables to the ledger's schema",
  hint: 'GRANT CREATE ON SCHEMA to it, before the next upgrade.',
}

/** The plan that was made without a lock, or what is left of one from an earlier call. */
export type Previewed = RunPlan | Pick<RunPlan, 'needsSite'>

/** How far a run has got. */
export interface Checkpoint {
  plan: RunPlan
  /** The site's revision that the plan is good for. */
  revision: string
  carry: Carry
}

export interface Started extends Checkpoint, Omit<Schedule<Scope>, 'first'> {
  tally: Tally
}

/** Plans again under the site's lock, installs, and does the first passes. If a lone tenant fails, none of it stays. */
export async function firstTransaction(
  run: Run,
  consent: Consent,
  previewed: Previewed | undefined,
  { blames = false, hasCommitted = false } = {},
): Promise<Started> {
  // The tenant being written, so that an error can be blamed on it. Undefined while installing.
  let writing: { plan: RunPlan; tenant: string } | undefined
  const work = async (session: Session): Promise<Started> => {
    writing = undefined
    // Locking a lone tenant before planning saves reading it twice.
    const locked = previewed ? undefined : run.request.tenants?.[0]
    const planned = await planUnderLock(session, run, consent, previewed, locked)
    const { revision, breaches, keepsPast = false } = await install(session, run, planned)
    const plan = { ...planned, breaches, keepsPast }
    const tally = idleTally(plan.idle)
    tally.historic = plan.target.packages.some(({ arrival }) => arrival)
    tally.changed = plan.changesLedger
    if (tally.historic && !keepsPast) tally.warn(PAST_NOT_KEPT)

    const stage = { run, plan, store: liveStore(session, plan.target, blames), consent, tally, locked }
    const { first, batches, last } = schedule(plan.workload)
    let carry = plan.work.carry ?? NO_CARRY
    for (const pass of first) {
      if (isDue(pass, carry)) writing = { plan, tenant: (pass.scopes[0] as Scope).id }
      carry = await runPass(stage, pass, carry)
    }
    await tryVersion(stage, carry)
    await addToHistory(session, run, plan, tally, { isLast: batches.length === 0 })
    const started = { plan, revision, carry, tally, batches, last }
    if (batches.length > 0) await handOff(session, run, consent, started)
    else if (tally.changed && previewed) await prune(session, run.context, keepsPast)
    return started
  }
  try {
    return await transaction(run.context, work)
  } catch (error) {
    if (error instanceof NoTenantCanTakeIt) return undone(run, error.plan, error.tally)
    const problem = writing && !isFailure(error, 'timeout') && tenantProblem(error, writing.tenant)
    if (!writing || !problem) throw error
    const isInstalled = hasCommitted || commitsAsItInstalls(run.context.database.dialect, writing.plan)
    if (!blames && isFailure(error, 'rejected'))
      return firstTransaction(run, consent, previewed, { blames: true, hasCommitted: isInstalled })
    const tally = Tally.ofFailure(writing.tenant, problem)
    tally.changed = isInstalled
    return undone(run, writing.plan, tally)
  }
}

/** The end of a run whose first transaction was rolled back for the tally's failures. */
async function undone(run: Run, plan: RunPlan, tally: Tally): Promise<Started> {
  // The tables for the past may have gone with the transaction.
  const before = { ...plan, keepsPast: plan.target.site.state.keepsPast ?? false }
  for (const [at, { tenant, error }] of tally.failures.entries())
    await recordFailure(run, before, tenant, error, {
      isLast: at === tally.failures.length - 1,
      isRefused: !tally.changed,
    })
  return { plan: { ...plan, breaches: [] }, revision: '', carry: NO_CARRY, tally, batches: [], last: [] }
}

async function planUnderLock(
  session: Session,
  run: Run,
  consent: Consent,
  previewed: Previewed | undefined,
  tenant: string | undefined,
): Promise<RunPlan> {
  const { dialect, query } = session
  await dialect.lockSite(query, previewed?.needsSite ? 'exclusive' : 'shared', tenant)
  if (session.hasSnapshot) await assertSiteIsCurrent(session)
  const plan = await planRun(session, run, previewed && 'target' in previewed ? previewed : undefined)
  const needsPreview = previewed ? plan.needsSite && !previewed.needsSite : plan.needsSite || plan.mayDelete
  if (needsPreview || !covers(consent, plan.hazards)) throw new PlanOutdated()
  return plan
}

/** Gives the batches to the run's queue, if it has one. */
async function handOff(session: Session, run: Run, consent: Consent, { plan, carry, batches }: Started): Promise<void> {
  const { queue, actor } = run.request
  if (!queue) return
  const deletions = groupBy(confirmedDeletions(consent).map(withoutName), ([, tenant]) => tenant)
  const handoff = {
    run: run.id,
    operation: run.operation.name,
    at: run.began.toISOString(),
    actor,
    packages: plan.target.packages.map(({ installed: { id, version, release } }) => ({ id, version, release })),
    confirmsAll: consent.all,
    revived: [...carry.revived.keys()],
    revivedFrom: [...carry.revived.values()],
    healing: plan.work.healing ?? [],
  }
  const queued = batches.map(({ scopes }) => ({
    tenants: scopes.map(({ id }) => id),
    deletions: scopes.flatMap(({ id }) => deletions.get(id) ?? []),
  }))
  await queue.add(session, handoff, queued)
}
