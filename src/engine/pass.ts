import { getOrAdd } from '../collections.js'
import { SeedkeepError } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import { GLOBAL } from '../ledger/tables.js'
import type { StandingChange } from '../ledger/tenants.js'
import { failedIf, type TenantChanges } from '../merge/changes.js'
import { slotOf, TenantFailure } from '../merge/facts.js'
import { strandedLinks } from '../merge/key-changes.js'
import { isLimited } from '../table/table.js'
import type { Batch, Carry } from './batch/batch.js'
import { decideBatch } from './batch/decide.js'
import { loadFacts } from './batch/load.js'
import { referencesToRenamed } from './batch/referrers.js'
import { standingChanges } from './batch/standings.js'
import { checkUniqueKeys, standingBreach } from './batch/uniques.js'
import { type Consent, unconfirmedDeletion } from './consent.js'
import { enrolled, type Run, type Work } from './operation.js'
import { Cohorts } from './plan/cohorts.js'
import type { RunPlan } from './plan/plan.js'
import type { Target } from './plan/target.js'
import { reloadScopes, type Scope } from './plan/tenants.js'
import { countChanges, countUnchanged, noteIds, noteLosses } from './report/count.js'
import type { Report } from './report/report.js'
import type { Tally } from './report/tally.js'
import type { Pass } from './schedule.js'
import { cycleProblems } from './store/row-order.js'
import type { Store } from './store/store.js'
import { sweeping } from './sweep.js'

/** What the passes of one transaction work with. */
export interface Stage {
  run: Run
  plan: RunPlan
  store: Store
  consent: Consent
  /** Each pass adds to it. */
  tally: Tally
  /** A tenant that was locked before the plan read it, and so need not be locked or read again. */
  locked?: string
}

export function isDue({ kind }: Pass<Scope>, { deferred }: Carry): boolean {
  return kind !== 'sweep' || deferred.size > 0
}

/** Locks a pass's scopes and takes each cohort of them through the engine. Returns what later passes need to know. */
export async function runPass(stage: Stage, pass: Pass<Scope>, carry: Carry): Promise<Carry> {
  if (!isDue(pass, carry)) return carry
  const { run, plan, store, tally } = stage
  const { target, workload } = plan
  const work = pass.kind === 'sweep' ? sweeping(carry.deferred) : plan.work
  const cohorts = pass.kind === 'sweep' ? new Cohorts(target, work) : plan.cohorts
  const scopes = await lockScopes(stage, pass.scopes, cohorts)
  for (const problem of hiddenTenants(target, pass.scopes, scopes)) tally.failures.push(problem)
  let next = carry
  for (const [cohort, alike] of await cohorts.group(store.session, scopes)) {
    const batch = { run, store, target, cohort, scopes: alike, global: workload.global, carry }
    if (cohort.isIdle) countUnchanged(tally, cohort, alike.length)
    const [first] = cohort.isIdle ? [] : await runBatch(stage, pass, batch, work)
    if (first?.facts.failure && cohort.global) throw globalsFailed(first.facts.failure)
    if (first?.facts.failure && pass.isAllOrNothing) throw new TenantFailure(first.facts.failure)
    if (first && pass.kind === 'global') next = carryOn(carry, first)
  }
  await store.enrol(scopes.filter(({ isEnrolling }) => isEnrolling))
  return next
}

/** The scopes as they stand once they are locked. Global rows with nothing to do aren't locked, so sign-ups don't queue. */
async function lockScopes({ run, plan, store, locked }: Stage, scopes: Scope[], cohorts: Cohorts): Promise<Scope[]> {
  const [{ id, isEnrolling }] = scopes as [Scope]
  const [cohort] = id === GLOBAL && !isEnrolling ? (await cohorts.group(store.session, scopes)).keys() : []
  if (id === locked || cohort?.isIdle) return scopes
  await store.lock(scopes.map((scope) => scope.id))
  const reloaded = await reloadScopes(store.session, plan.target.tables, store.hasLedger, scopes)
  return reloaded.map((scope) => enrolled(run.operation, scope))
}

/** A tenant whose row can't be seen under a policy has not left, and is not upgraded either. */
function hiddenTenants({ tables }: Target, asked: readonly Scope[], found: readonly Scope[]): Report['failures'] {
  const source = tables.find(tables.context.settings.tenantSource?.table ?? '')
  if (!source || !isLimited(source)) return []
  const message = `its row in ${source.label} cannot be seen`
  const hint = 'Check what rowSecurity sets. If the tenant has left, run `seedkeep tenant forget ID`.'
  return asked
    .filter(({ id }) => !found.some((scope) => scope.id === id))
    .map(({ id }) => ({ tenant: id, error: { code: 'ROW_HIDDEN', tenant: id, message, hint } }))
}

/** Load, decide, check, write, count. */
async function runBatch(
  { run, plan, consent, tally }: Stage,
  pass: Pass<Scope>,
  batch: Batch,
  work: Work,
): Promise<readonly TenantChanges[]> {
  const decided = await decideBatch(batch, work, await loadFacts(batch), pass.defersDeletions ?? false)
  const unique = await checkUniqueKeys(batch.store, decided)
  const renamed = await referencesToRenamed(batch, unique.tenants)
  const cycles = batch.store.session.dialect.checksEachRow
    ? cycleProblems(unique.tenants, batch.target.tables.find)
    : undefined
  const problemOf = (changes: TenantChanges): Problem | undefined =>
    strandedLinks(changes, renamed) ??
    cycles?.get(changes.facts.tenant) ??
    standingBreach(changes, plan.breaches) ??
    unconfirmedDeletion(consent, changes)
  const tenants = unique.tenants.map((changes) => failedIf(changes, problemOf(changes)))
  const standings = standingChanges(batch, tenants)
  const precedesGlobal = pass.precedesGlobal || batch.carry.deferred.size > 0
  const written = await batch.store.write({
    run: run.id,
    tenants,
    decide: work.decide,
    transfers: unique.transfers,
    standings,
    precedesGlobal,
    trail: plan.keepsPast ? { cohort: batch.cohort, isAskedFor: run.operation.overwritesEdits ?? false } : undefined,
  })
  for (const { package: id, version, standing, next } of batch.cohort.moves)
    if (next && next.release !== standing.release) getOrAdd(tally.formerVersions, id, () => version ?? null)

  const listsIds = Boolean(run.request.landedIds && !run.request.dryRun) && pass.kind !== 'sweep'
  countChanges(tally, batch, written, listsIds)
  if (run.request.ids && !run.request.dryRun && !batch.cohort.global) noteIds(tally, written)
  if (run.context.supervision?.onPreview) noteLosses(tally, written)
  tally.changed ||= tally.historic || standings.length > 0
  if (!batch.cohort.global) tally.reached += countReached(tally, batch, standings)
  return written
}

function countReached({ changedObjects }: Tally, { scopes }: Batch, standings: readonly StandingChange[]): number {
  const moved = new Set(standings.map(({ tenant }) => tenant))
  return scopes.filter(({ id }) => moved.has(id) || changedObjects.has(id)).length
}

function carryOn(carry: Carry, { rows }: TenantChanges): Carry {
  const [revived, deferred] = [new Map(carry.revived), new Set(carry.deferred)]
  for (const { kind, facts, spared } of rows) {
    if (facts?.entry && (kind === 'insert' || facts.hasNewRow)) revived.set(slotOf(facts), facts.entry.row)
    if (facts && spared === 'deferred') deferred.add(slotOf(facts))
  }
  return { revived, deferred }
}

export function globalsFailed(problem: Problem): SeedkeepError {
  return new SeedkeepError('GLOBAL_ROWS_FAILED', 'The global rows cannot be written:', { problems: [problem] })
}
