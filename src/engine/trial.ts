import { DatabaseFailure } from '../database/failure.js'
import { underSavepoint } from '../database/savepoint.js'
import type { Problem } from '../errors/problem.js'
import { count } from '../errors/wording.js'
import type { Carry } from './batch/batch.js'
import type { Run } from './operation.js'
import { runPass, type Stage } from './pass.js'
import type { RunPlan } from './plan/plan.js'
import type { Scope } from './plan/tenants.js'
import type { Report } from './report/report.js'
import { Tally } from './report/tally.js'
import { trialTenants } from './schedule.js'
import { liveStore } from './store/live.js'
import { briefWaitMs, tenantProblem } from './transaction.js'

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
    const message = `nothing is installed, since the version fails in all of the ${count(this.failures.length, 'tenant')} that it was tried on`
    tally.warn({
      code: 'NOT_INSTALLED',
      message,
      hint: 'If the fault is theirs, apply it first to a tenant that can take it.',
    })
    return tally
  }
}

/** In a caller's transaction any failure undoes the whole run anyway. */
function tenantsToTry({ context }: Run, { target, workload }: RunPlan): Scope[] {
  return !context.borrowed && target.packages.some(({ arrival }) => arrival) ? trialTenants(workload) : []
}

class Taken extends Error {}

/** Upgrades tenants and takes that back, until one succeeds. Throws if none does. */
export async function tryVersion(stage: Stage, carry: Carry): Promise<void> {
  const { run, plan } = stage
  const { session } = stage.store
  const failures: Report['failures'] = []
  for (const scope of tenantsToTry(run, plan)) {
    const rehearsal = { ...stage, store: liveStore(session, plan.target, true), tally: new Tally() }
    const error: unknown = await underSavepoint(session, async () => {
      await session.dialect.limitLockWait(session.query, briefWaitMs(run.context))
      await runPass(rehearsal, { kind: 'tenants', scopes: [scope], isAllOrNothing: true }, carry)
      throw new Taken()
    }).catch((thrown: unknown) => thrown)
    // A tenant that is busy says nothing against the version.
    if (error instanceof Taken || (error instanceof DatabaseFailure && ['timeout', 'cancelled'].includes(error.kind)))
      return
    const problem =
      error instanceof DatabaseFailure && error.kind !== 'rejected' ? undefined : tenantProblem(error, scope.id)
    if (!problem) throw error
    if (!blamesVersion(problem)) return
    failures.push({ tenant: scope.id, error: problem })
  }
  if (failures.length > 0) throw new NoTenantCanTakeIt(plan, failures)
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
