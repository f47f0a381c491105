import type { Session } from '../database/dialect.js'
import { isFailure } from '../database/failure.js'
import { addDetail } from '../ledger/details.js'
import { readRevision } from '../ledger/site.js'
import { GLOBAL } from '../ledger/tables.js'
import { countsFrom, zeroCounts } from '../merge/counts.js'
import { type Consent, confirmedDeletions } from './consent.js'
import { markFailed, recordFailure } from './failures.js'
import { type Checkpoint, firstTransaction, type Previewed } from './first-transaction.js'
import { extendIndexes } from './install.js'
import type { Run } from './operation.js'
import { isDue, runPass } from './pass.js'
import { Cohorts } from './plan/cohorts.js'
import type { RunPlan } from './plan/plan.js'
import { resolveTarget } from './plan/target.js'
import type { Scope } from './plan/tenants.js'
import type { Outcome } from './report/assemble.js'
import { addToHistory, isHistoric, prune } from './report/history.js'
import { Tally } from './report/tally.js'
import type { Pass } from './schedule.js'
import { liveStore } from './store/live.js'
import { briefWaitMs, tenantProblem, transaction } from './transaction.js'

/** The writing half of a run: its first transaction and then, unless a queue takes them, its batches. */
export async function execute(run: Run, consent: Consent, previewed: Previewed | undefined): Promise<Outcome> {
  await run.request.queue?.open()
  const { batches, last, tally, ...checkpoint } = await firstTransaction(run, consent, previewed)
  const execution = new Execution(run, consent, checkpoint)
  execution.committed(tally)
  if (!run.request.queue || batches.length === 0) {
    await execution.runBatches(batches)
    if (batches.length > 0 || checkpoint.plan.breaches.length > 0) await execution.finish(last)
  }
  return execution.outcome()
}

function releasesOf({ target }: RunPlan): string {
  return String(target.packages.map(({ installed: { release, mode } }) => [release, mode]).sort())
}

/** How long the transactions of some passes may wait for locks. */
interface Wait {
  /** How long a lock may be waited for. After one timeout it drops to 1 ms, so that the waits don't add up. */
  leftMs: number
  /** Gets the tenants that could not be locked. Without it, they fail. */
  blocked?: Scope[]
}

/** The passes that follow the first transaction, each in a transaction of its own. */
export class Execution {
  readonly #tally = new Tally()
  /** The part of the tally that the history has. */
  #recorded = zeroCounts()
  /** The tenants that there is work for, and that the run did not get to. */
  #remaining = 0
  #checkpoint: Checkpoint
  /** The releases that the run started with. One that an operator has previewed stops if others get installed. */
  readonly #releases: string

  /** Each transaction first asks `mayGoOn`. */
  constructor(
    readonly run: Run,
    readonly consent: Consent,
    checkpoint: Checkpoint,
    readonly mayGoOn?: (session: Session) => Promise<boolean>,
  ) {
    this.#checkpoint = checkpoint
    this.#releases = releasesOf(checkpoint.plan)
  }

  /** Tenants whose rows someone else holds are put off until the others are done, and then share one wait. */
  async runBatches(batches: readonly Pass<Scope>[]): Promise<void> {
    const { context, request } = this.run
    const total = batches.reduce((sum, { scopes }) => sum + scopes.length, 0)
    const postponed: Pass<Scope>[] = []
    let done = 0
    const take = async (passes: readonly Pass<Scope>[], waitOf: () => Wait): Promise<void> => {
      for (const pass of passes) {
        if (request.signal?.aborted || this.#remaining > 0) this.#remaining = total - done
        if (this.#remaining > 0) return
        const wait = waitOf()
        await this.#isolatingFailures(pass, wait)
        if (wait.blocked?.length) postponed.push({ ...pass, scopes: wait.blocked })
        done += pass.scopes.length - (wait.blocked?.length ?? 0)
        request.onProgress?.({ done, total })
      }
    }
    if (total > 0) request.onProgress?.({ done, total })
    await take(batches, () => ({ leftMs: briefWaitMs(context), blocked: [] }))
    const shared = { leftMs: context.settings.lockTimeoutMs }
    await take(postponed, () => shared)
  }

  /** What comes after the last tenant. */
  async finish(last: readonly Pass<Scope>[]): Promise<void> {
    if (this.#remaining > 0) return this.#noteStop()
    for (const pass of last)
      if (isDue(pass, this.#checkpoint.carry))
        await this.#isolatingFailures(pass, { leftMs: this.run.context.settings.lockTimeoutMs })
    const { plan, revision } = this.#checkpoint
    const hasBreaches = plan.breaches.length > 0
    const breaches = await transaction(this.run.context, async (session) => {
      await session.dialect.lockSite(session.query, hasBreaches ? 'exclusive' : 'shared')
      await prune(session, this.run.context, plan.keepsPast)
      if (plan.keepsPast && (isHistoric(this.#tally) || this.run.request.resumes))
        await addDetail(session, this.run.id, { tenants: [], failed: 0, from: {}, isLast: true })
      return hasBreaches ? extendIndexes(session, plan, { revision, breaches: plan.breaches }) : []
    })
    this.#checkpoint = { ...this.#checkpoint, plan: { ...plan, breaches } }
  }

  /** Notes in the history that the run was stopped, which would otherwise show it as still running. */
  async #noteStop(): Promise<void> {
    if (!this.#checkpoint.plan.keepsPast || !isHistoric(this.#tally)) return
    const detail = { tenants: [], failed: 0, from: {}, isStopped: true as const }
    await transaction(this.run.context, (session) => addDetail(session, this.run.id, detail))
  }

  outcome(): Outcome {
    return {
      plan: this.#checkpoint.plan,
      tally: this.#tally,
      remaining: this.#remaining,
      confirmed: confirmedDeletions(this.consent),
    }
  }

  committed(tally: Tally): void {
    this.#tally.absorb(tally)
    if (isHistoric(tally)) this.#recorded = this.#tally.totals()
    for (const [tenant, objects] of tally.changedObjects)
      this.run.context.emit({ tenant: tenant === GLOBAL ? null : tenant, objects: [...objects], run: this.run.id })
  }

  /**
   * A tenant that fails in a decision only drops out of its batch. A statement, though, fails for the whole batch, so the
   * batch is rolled back and halved until the tenant at fault is alone. One more try, which `blames`, finds its row.
   */
  async #isolatingFailures(pass: Pass<Scope>, wait: Wait, blames = false): Promise<void> {
    const { run, consent } = this
    const { scopes } = pass
    let isWriting = false
    try {
      const done = await transaction(run.context, async (session) => {
        isWriting = false
        await session.dialect.lockSite(session.query, 'shared')
        if ((await this.mayGoOn?.(session)) === false) return undefined
        const { plan, carry } = await this.#upToDate(session)
        if (run.context.supervision && releasesOf(plan) !== this.#releases) return undefined
        isWriting = true
        const tally = new Tally()
        await session.dialect.limitLockWait(session.query, wait.leftMs)
        const next = await runPass(
          { run, plan, store: liveStore(session, plan.target, blames), consent, tally },
          pass,
          carry,
        )
        await session.dialect.limitLockWait(session.query, run.context.settings.lockTimeoutMs)
        await markFailed(session, run, plan.target, tally.failures)
        const totals = this.#tally.totals()
        const unrecorded = countsFrom((outcome) => totals[outcome] - this.#recorded[outcome])
        await addToHistory(session, run, plan, tally, { unrecorded })
        return { tally, carry: next }
      })
      if (!done) this.#remaining += scopes.length
      else this.#checkpoint = { ...this.#checkpoint, carry: done.carry }
      if (done) this.committed(done.tally)
    } catch (error) {
      const [{ id: tenant }] = scopes as [Scope]
      const problem = isWriting && tenantProblem(error, tenant)
      if (!problem) throw error
      if (isFailure(error, 'timeout')) wait.leftMs = 1
      const half = Math.ceil(scopes.length / 2)
      if (scopes.length > 1)
        for (const part of [scopes.slice(0, half), scopes.slice(half)])
          await this.#isolatingFailures({ ...pass, scopes: part }, wait)
      else if (wait.blocked && isFailure(error, 'timeout')) wait.blocked.push(...scopes)
      else if (!blames && isFailure(error, 'rejected')) await this.#isolatingFailures(pass, wait, true)
      else {
        await recordFailure(run, this.#checkpoint.plan, tenant, problem)
        this.#tally.failures.push({ tenant, error: problem })
      }
    }
  }

  /** If another run has installed something meanwhile, the remaining tenants go to what is installed now. */
  async #upToDate(session: Session): Promise<Checkpoint> {
    const { plan, revision, carry } = this.#checkpoint
    if ((await readRevision(session)) === revision) return this.#checkpoint
    const packages = plan.target.packages.map(({ installed }) => installed.id)
    const target = await resolveTarget(session, this.run.context, { incoming: [], packages })
    const cohorts = new Cohorts(target, plan.work, plan.cohorts.findsAll)
    this.#checkpoint = {
      plan: { ...plan, target, cohorts, keepsPast: target.site.state.keepsPast ?? false },
      revision: target.site.revision,
      carry,
    }
    return this.#checkpoint
  }
}
