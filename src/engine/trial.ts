import { randomUUID } from 'node:crypto'
import { keyLabel } from '../catalog/keys.js'
import { countingFrom } from '../database/counting.js'
import { DatabaseFailure, isFailure } from '../database/failure.js'
import { underSavepoint } from '../database/savepoint.js'
import type { Problem } from '../errors/problem.js'
import { count } from '../errors/wording.js'
import type { Carry } from './batch/batch.js'
import { commitsAsItInstalls } from './install.js'
import type { Run } from './operation.js'
import { runPass, type Stage } from './pass.js'
import type { RunPlan } from './plan/plan.js'
import type { Scope } from './plan/tenants.js'
import type { Report } from './report/report.js'
import { Tally } from './report/tally.js'
import { trialTenants } from './schedule.js'
import { liveStore } from './store/live.js'
import type { Store } from './store/store.js'
import { tenantProblem } from './transaction.js'

// Once a version is installed, every sign-up gets it. So it is installed only if some tenant can take it.

/** Undoes the transaction that installs. */
export class NoTenantCanTakeIt extends Error {
  constructor(
    readonly plan: RunPlan,
    readonly failures: Report['failures'],
  ) {
    super()
  }

  get tally(): Tally {
    const tally = new Tally()
    tally.failures.push(...this.failures)
    const message = `nothing is installed: the version fails in ${count(this.failures.length, 'tenant')}, and none that it was tried on got all of it`
    tally.warn({
      code: 'NOT_INSTALLED',
      message,
      hint: 'If the fault is theirs, apply it first to a tenant that can take it.',
    })
    return tally
  }
}

/**
 * The tenants to try a new version on. None in a caller's transaction, where any failure undoes the run anyway, or
 * where the install cannot be undone.
 */
function tenantsToTry({ context }: Run, plan: RunPlan): Scope[] {
  if (context.borrowed || commitsAsItInstalls(context.database.dialect, plan)) return []
  return plan.target.packages.some(({ arrival }) => arrival) ? trialTenants(plan.workload) : []
}

/** Upgrades tenants and takes that back, until one gets all of it. Throws if none can. */
export async function tryVersion(stage: Stage, carry: Carry): Promise<void> {
  const { run, plan } = stage
  const failures: Report['failures'] = []
  const passed: Tally[] = []
  for (const scope of tenantsToTry(run, plan)) {
    // Made-up ids use up none of the app's. They may not suit the table, though, so a failure is tried again with real ones.
    let result = await rehearse(stage, scope, carry, true)
    if (!(result instanceof Tally) && result !== 'busy') result = await rehearse(stage, scope, carry, false)
    if (result === 'busy') return
    if (!(result instanceof Tally)) failures.push({ tenant: scope.id, error: result })
    else if (result.totals().conflicts > 0) passed.push(result)
    else return
  }
  // A tenant proves nothing if it passed only because a conflict kept out the row change that the others fail on.
  const missesIt = (tally: Tally): boolean =>
    failures.some(({ error: { code, object, key } }) =>
      tally
        .datasets()
        .some(
          (one) =>
            code === 'ROW_REJECTED' && one.object === object && one.keys.conflicts.map(keyLabel).includes(key ?? ''),
        ),
    )
  if (failures.length > 0 && passed.every(missesIt) && failures.every(({ error }) => blamesVersion(error)))
    throw new NoTenantCanTakeIt(plan, failures)
}

class Taken extends Error {}

/**
 * Upgrades one tenant under a savepoint, and rolls that back. `busy`: its rows are locked, which says nothing about the
 * version.
 */
async function rehearse(
  stage: Stage,
  scope: Scope,
  carry: Carry,
  makesUpIds: boolean,
): Promise<Tally | Problem | 'busy'> {
  const { session } = stage.store
  const live = liveStore(session, stage.plan.target, !makesUpIds)
  const store = makesUpIds ? { ...live, newValues: madeUpValues(live) } : live
  const tally = new Tally()
  const error: unknown = await underSavepoint(session, async () => {
    await session.dialect.limitLockWait(session.query, 1)
    await runPass({ ...stage, store, tally }, { kind: 'tenants', scopes: [scope], isAllOrNothing: true }, carry)
    await session.dialect.checkDeferred(session.query)
    throw new Taken()
  }).catch((thrown: unknown) => thrown)
  // Not every database takes the limit back with the savepoint.
  const limit = session.dialect.limitLockWait(session.query, stage.run.context.settings.lockTimeoutMs)
  await limit.catch((thrown: unknown) => Promise.reject(error instanceof Taken ? thrown : error))
  if (error instanceof Taken) return tally
  if (isFailure(error, 'timeout') || isFailure(error, 'cancelled')) return 'busy'
  const problem =
    error instanceof DatabaseFailure && error.kind !== 'rejected' ? undefined : tenantProblem(error, scope.id)
  if (!problem) throw error
  return problem
}

/** Values for new rows that draw on no sequence, and call no function of the app's. */
function madeUpValues({ session: { dialect, query }, newValues }: Store): Store['newValues'] {
  return async (table, column, count, floor = 0n) => {
    const { type, sequence } = column
    if (count === 0) return []
    if (sequence === undefined && !table.makeId) return newValues(table, column, count, floor)
    if (type.kind !== 'integer')
      return Array.from({ length: count }, () =>
        randomUUID().slice(0, type.kind === 'text' ? type.maxLength : undefined),
      )
    const highest = await dialect.highestInteger(query, table, column)
    return countingFrom(highest > floor ? highest : floor, count)
  }
}

/** The same verdict from a dry run's failures. */
export function foreseenRefusal(run: Run, plan: RunPlan, { failures }: Tally): NoTenantCanTakeIt | undefined {
  const tried = tenantsToTry(run, plan)
  const own = tried.flatMap(
    ({ id }) => failures.find(({ tenant, error }) => tenant === id && blamesVersion(error)) ?? [],
  )
  return own.length > 0 && own.length === tried.length ? new NoTenantCanTakeIt(plan, own) : undefined
}

function blamesVersion({ code }: Problem): boolean {
  return code !== 'CONFIRMATION_REQUIRED'
}
