import { SeedkeepError } from '../errors/error.js'
import { formatProblem } from '../errors/problem.js'
import { count } from '../errors/wording.js'
import { startClock } from './batch/batch.js'
import { confirm, consentTo } from './consent.js'
import { type Context, warnOnStderr } from './context.js'
import { execute } from './execute.js'
import { PlanOutdated } from './first-transaction.js'
import type { Operation, Run } from './operation.js'
import { longRead } from './pauses.js'
import { preview } from './preview.js'
import { type Outcome, reportOf } from './report/assemble.js'
import type { Report } from './report/report.js'
import type { Request } from './request.js'
import { type Foreseen, stampOf } from './supervision.js'

const PLANS_TRIED = 10

/** Every operation on shipped rows goes through here: plan, confirm, execute, report. */
export async function runOperation(context: Context, operation: Operation, request: Request): Promise<Report> {
  const run = startRun(context, operation, request)
  for (let attempt = 1; attempt <= PLANS_TRIED; attempt++) {
    const clearance = attempt === 1 ? request.clearance : undefined
    const skipsPreview = clearance || (operation.skipsPreview && !request.dryRun && attempt === 1)
    const previewed = skipsPreview ? undefined : await longRead(context, (session) => preview(session, run))
    if (previewed) context.supervision?.onPreview?.(foreseenIn(previewed))
    if (previewed?.isFinal) return reportOf(run, previewed)
    const consent = previewed
      ? confirm(run, previewed.plan, previewed.tally.deletions)
      : consentTo(request.confirm === true, clearance?.hazards, clearance?.deletions)
    try {
      const report = reportOf(run, await execute(run, consent, previewed?.plan ?? clearance))
      if (report.failures.length > 0 && context.borrowed) throw tenantsFailed(report)
      return warnOfOverwrites(report)
    } catch (error) {
      if (!(error instanceof PlanOutdated)) throw error
    }
  }
  throw new SeedkeepError(
    'LOCK_TIMEOUT',
    'Other runs kept changing the site while this one was starting. Run it again.',
  )
}

export function startRun(context: Context, operation: Operation, request: Request): Run {
  const clock = startClock(request.resumes)
  return { ...clock, id: context.supervision?.run ?? clock.id, context, operation, request }
}

function foreseenIn({ plan, tally: { changed, reached, failures, losses } }: Outcome): Foreseen {
  return { stamp: stampOf(plan.target.site.state), changed, tenants: reached + failures.length, losses: String(losses) }
}

/** Repeats the warnings about overwritten edits on stderr, since the report of a run at start-up may go unread. */
export function warnOfOverwrites(report: Report): Report {
  for (const warning of report.warnings) if (warning.code === 'EDITS_OVERWRITTEN') warnOnStderr(formatProblem(warning))
  return report
}

export function tenantsFailed({ failures }: Report): SeedkeepError {
  return new SeedkeepError('TENANT_FAILED', `Seeding failed for ${count(failures.length, 'tenant')}:`, {
    problems: failures.map(({ error }) => error),
  })
}
