import type { Session } from '../database/dialect.js'
import type { Problem } from '../errors/problem.js'
import { GLOBAL } from '../ledger/tables.js'
import { NO_STANDING, putStandings, readTenants } from '../ledger/tenants.js'
import type { Run } from './operation.js'
import { globalsFailed } from './pass.js'
import type { RunPlan } from './plan/plan.js'
import type { Target } from './plan/target.js'
import { addToHistory } from './report/history.js'
import type { Report } from './report/report.js'
import { Tally } from './report/tally.js'
import { transaction } from './transaction.js'

/** Notes in the tenants' standings why they failed. The caller holds their locks. */
export async function markFailed(
  session: Session,
  { operation, context }: Run,
  { packages }: Target,
  failures: Report['failures'],
): Promise<void> {
  if (failures.length === 0 || !operation.recordsFailures) return
  const known = await readTenants(
    session,
    failures.map(({ tenant }) => tenant),
  )
  const listed = failures.filter(({ tenant }) => context.settings.tenantSource || known.get(tenant)?.listed)
  const standings = listed.flatMap(({ tenant, error }) =>
    packages.map(({ installed: { id } }) => ({
      tenant,
      package: id,
      standing: { ...(known.get(tenant)?.standings.get(id) ?? NO_STANDING), failure: error },
    })),
  )
  await putStandings(session, standings)
}

/** The same for a tenant whose transaction was rolled back. If it is the global rows that failed, the run ends. */
export async function recordFailure(
  run: Run,
  plan: RunPlan,
  tenant: string,
  error: Problem,
  outcome?: Record<'isLast' | 'isRefused', boolean>,
): Promise<void> {
  if (tenant === GLOBAL) throw globalsFailed(error)
  if (run.context.borrowed) return
  await transaction(run.context, async (session) => {
    if (!(await session.dialect.hasLedger(session.query))) return
    // Without the tenant's lock its standing cannot be written, and its lag shows in the status anyway.
    if (error.code !== 'LOCK_TIMEOUT') {
      await session.dialect.lockTenants(session.query, [tenant])
      await markFailed(session, run, plan.target, [{ tenant, error }])
    }
    await addToHistory(session, run, plan, Tally.ofFailure(tenant, error), outcome)
  })
}
