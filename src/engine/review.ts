import type { Session } from '../database/dialect.js'
import { SeedkeepError } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import { GLOBAL } from '../ledger/tables.js'
import { batchesOf, reread, withGlobalRows } from './batches.js'
import { deliver, type Pass } from './deliver.js'
import type { Survey } from './plan/plan.js'
import type { Member } from './plan/tenants.js'
import type { Report } from './report/report.js'
import { Tally } from './report/tally.js'
import { reportOf } from './reporting.js'
import type { Run } from './run.js'
import { leftWaiting, sweepOf } from './sweep.js'

/** Looks without a lock. Returns the report if that is all there is to do, and throws if the run needs confirming. */
export async function review(session: Session, run: Run): Promise<{ survey: Survey; report?: Report }> {
  const { request, gate } = run
  const survey = await run.survey(session)
  const { isIdle, mayDelete } = await outlook(session, survey)
  gate.begin(survey.hazards)
  const needsDryPass = request.dryRun || isIdle || survey.past !== undefined || (mayDelete && !gate.confirmsAll)
  const tally = needsDryPass ? await dryPass(session, run, survey) : undefined
  const adoptsNobody = survey.past !== undefined && tally?.changed === false
  if (tally && !adoptsNobody) tally.changed ||= survey.needsSite || survey.enrolling.length + survey.departed.length > 0
  if (tally && (request.dryRun || isIdle || adoptsNobody)) return { survey, report: reportOf(run, survey, tally) }
  gate.pass(survey.prepared)
  return { survey }
}

function membersOf({ coversGlobal, global, tenants }: Survey): Member[] {
  return coversGlobal ? [global, ...tenants] : tenants
}

export async function outlook(session: Session, survey: Survey): Promise<{ isIdle: boolean; mayDelete: boolean }> {
  let isIdle = !survey.needsSite && survey.enrolling.length + survey.departed.length === 0
  let mayDelete = survey.assignments.brief.intent.kind === 'purge'
  for (const assignment of (await survey.assignments.group(session, membersOf(survey))).keys()) {
    isIdle &&= assignment.isIdle
    mayDelete ||= assignment.courses.some(({ exclusive }) => exclusive.length > 0)
  }
  return { isIdle, mayDelete }
}

async function dryPass(session: Session, run: Run, survey: Survey): Promise<Tally> {
  const pass: Pass = { dryRun: true, planned: { globals: new Map(), deleted: [] } }
  const tally = new Tally()
  run.deferred = await leftWaiting(session, run, survey)
  const { busy, idle } = await batchesOf(session, survey)
  for (const members of withGlobalRows(survey, run.request, [idle, ...busy])) {
    const complete =
      members === idle || members[0]?.id === GLOBAL
        ? members
        : (await reread(session, survey, run.request, members, survey.prepared.site.format > 0)).members
    tally.absorb(assertGlobalsLanded(await deliver(session, run, survey, complete, pass)))
  }
  const sweep = sweepOf(run, survey)
  if (sweep) tally.absorb(assertGlobalsLanded(await deliver(session, run, sweep, [survey.global], pass)))
  if (survey.tenants.length > 1 || tally.failures.length === 0) return tally
  // A lone tenant shares its transaction with the global rows, and takes them down with it.
  const failed = new Tally()
  failed.failures.push(...tally.failures)
  return failed
}

export function assertGlobalsLanded(tally: Tally): Tally {
  const failure = tally.failures.find(({ tenant }) => tenant === GLOBAL)
  if (failure) throw globalsFailed(failure.error)
  return tally
}

export function globalsFailed(problem: Problem): SeedkeepError {
  return new SeedkeepError('GLOBAL_ROWS_FAILED', 'The global rows cannot be written:', { problems: [problem] })
}
