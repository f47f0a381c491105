import type { Session } from '../database/dialect.js'
import { isFailure } from '../database/failure.js'
import type { Problem } from '../errors/problem.js'
import { readRevision } from '../ledger/site.js'
import { GLOBAL } from '../ledger/tables.js'
import { forgetTenants, putTenants } from '../ledger/tenants.js'
import { zeroCounts } from '../merge/counts.js'
import { TenantFailure } from './batch/failure.js'
import { batchesOf, reread, withGlobalRows } from './batches.js'
import { deliver } from './deliver.js'
import { changeSite } from './install.js'
import { pastOf } from './past.js'
import { Assignments } from './plan/cohorts.js'
import type { Survey } from './plan/plan.js'
import { prepare } from './plan/target.js'
import type { Member } from './plan/tenants.js'
import { handOff } from './queued.js'
import { addToHistory, markFailed, prune, tidy } from './report/history.js'
import { Tally } from './report/tally.js'
import { assertGlobalsLanded, globalsFailed, outlook } from './review.js'
import type { Run } from './run.js'
import { leftWaiting, sweepOf } from './sweep.js'
import { tenantProblem, transaction } from './transaction.js'

/** What was found under the lock is not what was reviewed. Nothing is written, and the run starts over. */
export class SurveyOutdated extends Error {}

/**
 * The writing half of a run. The first transaction takes the schema, the global rows and, if the run covers only one
 * tenant, that tenant. More tenants follow in batches, each with a transaction of its own.
 */
export class Commit {
  #survey!: Survey
  /** The site's revision that the survey is good for. */
  #revision = ''
  /** Whom the transaction in hand has got to, if it is past the site's own business. */
  #reached: readonly Member[] | undefined
  /** How much of the run's tally the history has. */
  #recorded = zeroCounts()

  /** With a survey, the first transaction is done already. */
  constructor(
    readonly run: Run,
    survey?: Survey,
    readonly mayGoOn?: (session: Session) => Promise<boolean>,
  ) {
    if (survey) [this.#survey, this.#revision] = [survey, survey.prepared.site.revision]
  }

  static async all(run: Run, reviewed: Survey | undefined): Promise<Survey> {
    const commit = new Commit(run)
    await run.request.queue?.open()
    const batches = await commit.#first(reviewed)
    if (run.request.queue && batches.length > 0) return commit.#survey
    await commit.batches(batches)
    if (run.remaining === 0 && (batches.length > 0 || commit.#survey.breaches.length > 0)) await commit.finish()
    return commit.#survey
  }

  async batches(batches: readonly Member[][]): Promise<void> {
    const { run } = this
    const { signal, onProgress } = run.request
    const tenantsIn = (members: Member[]): number => members.filter(({ id }) => id !== GLOBAL).length
    const progress = { done: 0, total: batches.reduce((sum, members) => sum + tenantsIn(members), 0) }
    if (progress.total > 0) onProgress?.({ ...progress })
    for (const members of batches) {
      if (signal?.aborted && progress.done < progress.total) run.remaining += progress.total - progress.done
      if (run.remaining > 0) return
      await this.#batch(members)
      progress.done += tenantsIn(members)
      if (tenantsIn(members) > 0) onProgress?.({ ...progress })
    }
  }

  /** What comes after the last tenant. */
  async finish(): Promise<void> {
    if (this.#startSweep()) await this.#batch([this.#survey.global])
    await transaction(this.run.context, (session) => tidy(session, this.run, this.#survey, this.#revision))
  }

  async #first(reviewed: Survey | undefined, blames = false): Promise<Member[][]> {
    try {
      const { tally, batches } = await transaction(this.run.context, (session) => this.#open(session, reviewed, blames))
      this.#committed(tally)
      return batches
    } catch (error) {
      const tenant = this.#reached?.[0]?.id
      const problem = tenant === undefined || isFailure(error, 'timeout') ? undefined : tenantProblem(error, tenant)
      if (tenant === undefined || !problem) throw error
      if (!blames && isFailure(error, 'rejected')) return this.#first(reviewed, true)
      await this.#fail(tenant, problem)
      this.#survey.breaches = []
      this.run.deferred.clear()
      return []
    }
  }

  async #open(
    session: Session,
    reviewed: Survey | undefined,
    blames: boolean,
  ): Promise<{ tally: Tally; batches: Member[][] }> {
    const { request, gate } = this.run
    const { dialect, query } = session
    this.#reached = undefined
    await dialect.lockSite(query, reviewed?.needsSite ? 'exclusive' : 'shared')
    // Locking a lone tenant before the survey saves reading it twice.
    const lone = reviewed ? undefined : request.tenants?.[0]
    if (lone !== undefined) await dialect.lockTenants(query, [lone])
    const survey = await this.run.survey(session)
    const isUnreviewed = reviewed
      ? survey.needsSite && !reviewed.needsSite
      : survey.needsSite || (await outlook(session, survey)).mayDelete
    if (isUnreviewed || !gate.covers(survey.hazards)) throw new SurveyOutdated()

    this.#survey = survey
    this.run.deferred = await leftWaiting(session, this.run, survey)
    this.#revision = survey.needsSite ? await changeSite(session, survey) : survey.prepared.site.revision
    if (survey.departed.length > 0) await forgetTenants(session, survey.departed)
    const tally = new Tally()
    tally.historic = survey.prepared.subjects.some(({ arrival }) => arrival)
    tally.changed = survey.needsSite || survey.departed.length > 0

    const { idle, busy } = await batchesOf(session, survey, request.queue?.canary)
    tally.absorb(await deliver(session, this.run, survey, idle, { dryRun: false }))
    const order = withGlobalRows(survey, request, busy)
    const inline =
      survey.tenants.length <= 1 ? order : order.filter((members, at) => at === 0 && members[0]?.id === GLOBAL)
    const include = async (members: readonly Member[]): Promise<void> => {
      const own = assertGlobalsLanded(await this.#deliver(session, members, blames, members[0]?.id === lone))
      if (own.failures[0]) throw new TenantFailure(own.failures[0].error)
      tally.absorb(own)
      for (const [tenant, objects] of own.changedObjects)
        tally.changedObjects.set(tenant, new Set([...(tally.changedObjects.get(tenant) ?? []), ...objects]))
    }
    for (const members of inline) await include(members)
    const batches = order.slice(inline.length)
    if (batches.length === 0 && this.#startSweep()) await include([survey.global])
    await addToHistory(session, this.run, this.#survey, tally, this.#recorded)
    if (batches.length > 0) await handOff(session, this.run, survey, batches)
    else if (tally.changed && reviewed) await prune(session, this.run)
    return { tally, batches }
  }

  /** Says whether any global rows were waiting for the tenants. */
  #startSweep(): boolean {
    const sweep = sweepOf(this.run, this.#survey)
    if (sweep) [this.#survey, this.run.deferred] = [sweep, new Set()]
    return sweep !== undefined
  }

  async #deliver(session: Session, asked: readonly Member[], blames: boolean, isLocked = false): Promise<Tally> {
    const survey = this.#survey
    const [first] = asked
    const isUntouched =
      first?.id === GLOBAL && !survey.enrolling.includes(first) && (await survey.assignments.of(session, first)).isIdle
    this.#reached = asked
    if (!isLocked && !isUntouched)
      await session.dialect.lockTenants(
        session.query,
        asked.map(({ id }) => id),
      )
    const { members, enrolling } =
      isLocked || isUntouched
        ? { members: asked, enrolling: survey.enrolling.filter((member) => asked.includes(member)) }
        : await reread(session, survey, this.run.request, asked, true)
    const tally = await deliver(session, this.run, survey, members, { dryRun: false, blames })
    await putTenants(session, enrolling)
    tally.changed ||= enrolling.length > 0
    return tally
  }

  /** A statement fails for its whole batch, so the batch is halved until the tenant at fault is alone. */
  async #batch(members: readonly Member[], blames = false): Promise<void> {
    try {
      const tally = await transaction(this.run.context, async (session) => {
        this.#reached = undefined
        await session.dialect.lockSite(session.query, 'shared')
        if ((await this.mayGoOn?.(session)) === false) return undefined
        await this.#keepUp(session)
        const tally = assertGlobalsLanded(await this.#deliver(session, members, blames))
        await markFailed(session, this.run, this.#survey, tally.failures)
        await addToHistory(session, this.run, this.#survey, tally, this.#recorded)
        return tally
      })
      if (tally) this.#committed(tally)
      else this.run.remaining += members.length
    } catch (error) {
      const tenant = members[0]?.id ?? GLOBAL
      const problem = this.#reached && tenantProblem(error, tenant)
      if (!problem) throw error
      const half = Math.ceil(members.length / 2)
      if (members.length > 1) for (const part of [members.slice(0, half), members.slice(half)]) await this.#batch(part)
      else if (!blames && isFailure(error, 'rejected')) await this.#batch(members, true)
      else await this.#fail(tenant, problem)
    }
  }

  /** If another run has installed something meanwhile, the remaining tenants go to what is installed now. */
  async #keepUp(session: Session): Promise<void> {
    if ((await readRevision(session)) === this.#revision) return
    const { context, request } = this.run
    const { assignments, prepared: before } = this.#survey
    const prepared = await prepare(session, context, {
      intent: request.intent,
      incoming: [],
      packages: before.subjects.map(({ installed }) => installed.id),
    })
    const past = request.intent.kind === 'adopt' ? pastOf(prepared, request.intent, context.settings) : undefined
    this.#survey = { ...this.#survey, prepared, past, assignments: new Assignments(prepared, assignments.brief) }
    this.#revision = prepared.site.revision
  }

  async #fail(tenant: string, error: Problem): Promise<void> {
    if (tenant === GLOBAL) throw globalsFailed(error)
    this.run.tally.failures.push({ tenant, error })
    if (this.run.context.borrowed) return
    // Without the tenant's lock its standing cannot be written, and its lag shows in the status anyway.
    if (error.code === 'LOCK_TIMEOUT') return
    await transaction(this.run.context, async (session) => {
      if (!(await session.dialect.hasLedger(session.query))) return
      await session.dialect.lockTenants(session.query, [tenant])
      await markFailed(session, this.run, this.#survey, [{ tenant, error }])
    })
  }

  #committed(tally: Tally): void {
    const { run } = this
    run.tally.absorb(tally)
    if (tally.historic) this.#recorded = run.tally.totals()
    for (const [tenant, objects] of tally.changedObjects)
      run.context.emit({ tenant: tenant === GLOBAL ? null : tenant, objects: [...objects], run: run.id })
  }
}
