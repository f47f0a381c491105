import type { Session } from '../database/dialect.js'
import { SeedkeepError } from '../errors/error.js'
import { formatProblem } from '../errors/problem.js'
import { count } from '../errors/wording.js'
import { newRunId } from '../ledger/runs.js'
import { type Evaluate, evaluatorAt } from '../package/expression.js'
import type { Context } from './context.js'
import { warnOnStderr } from './context.js'
import { Commit, SurveyOutdated } from './execute.js'
import { Gate } from './gate.js'
import type { Assignments } from './plan/cohorts.js'
import { type Survey, takeSurvey } from './plan/plan.js'
import { prepare } from './plan/target.js'
import type { Report } from './report/report.js'
import { Tally } from './report/tally.js'
import { reportOf } from './reporting.js'
import type { Request } from './request.js'
import { review } from './review.js'

const SURVEYS_TRIED = 10

/** One operation, from its first read to its last commit. */
export class Run {
  readonly id: string
  readonly clock = new Date()
  /** The reading of the clock that expressions see, whichever process evaluates them. */
  readonly began: Date
  readonly evaluate: Evaluate
  readonly gate: Gate
  /** What has been committed. */
  readonly tally = new Tally()
  /** The tenants that it has work for and did not get to. */
  remaining = 0
  /** The slots of dropped global rows that tenants' rows still referred to. The run may yet remove those. */
  deferred = new Set<number>()
  revived: ReadonlySet<number>
  #assignments: Assignments | undefined

  constructor(
    readonly context: Context,
    readonly request: Request,
  ) {
    const { resumes } = request
    this.id = resumes?.run ?? newRunId()
    this.began = resumes ? new Date(resumes.at) : this.clock
    this.evaluate = evaluatorAt(this.began)
    this.revived = new Set(resumes?.revived)
    this.gate = new Gate(request)
  }

  async survey(session: Session): Promise<Survey> {
    const { context, request } = this
    const prepared = await prepare(session, context, request, this.#assignments?.prepared)
    const survey = await takeSurvey(session, context, request, prepared, this.#assignments)
    this.#assignments = survey.assignments
    return survey
  }
}

/** Every operation on shipped rows goes through here. A dry run is the same code, stopped before the writes. */
export async function runOperation(context: Context, request: Request): Promise<Report> {
  const run = new Run(context, request)
  // A sign-up is rarely idle or hazardous, so it goes straight to its transaction and comes back here if it must.
  let isHopeful = request.intent.kind === 'addTenant' && !request.dryRun
  for (let attempt = 1; ; attempt++) {
    try {
      const reviewed = isHopeful ? undefined : await context.database.read((session) => review(session, run))
      const report = reviewed?.report ?? reportOf(run, await Commit.all(run, reviewed?.survey), run.tally)
      if (report.failures.length > 0 && context.borrowed && !report.dryRun) throw tenantsFailed(report)
      if (!report.dryRun) warnOfOverwrites(report)
      return report
    } catch (error) {
      if (!(error instanceof SurveyOutdated)) throw error
      if (attempt === SURVEYS_TRIED)
        throw new SeedkeepError(
          'LOCK_TIMEOUT',
          'Other runs kept changing the site while this one was starting. Run it again.',
        )
      isHopeful = false
    }
  }
}

/** Nobody may be reading the report of a run at start-up, and nothing is overwritten in silence. */
export function warnOfOverwrites({ warnings }: Report): void {
  for (const warning of warnings) if (warning.code === 'EDITS_OVERWRITTEN') warnOnStderr(formatProblem(warning))
}

export function tenantsFailed({ failures }: Report): SeedkeepError {
  return new SeedkeepError('TENANT_FAILED', `Seeding failed for ${count(failures.length, 'tenant')}:`, {
    problems: failures.map(({ error }) => error),
  })
}
