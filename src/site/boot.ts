import { warnOnStderr } from '../engine/context.js'
import { messageOf } from '../errors/error.js'
import { formatProblem, type Problem } from '../errors/problem.js'

const FAILURES_WARNED = 5

/** What a site's report and a fleet's have in common. */
interface Outcome {
  failures: { tenant?: string; site?: string; error: Problem }[]
  warnings: Problem[]
}

/** The runs that `boot` started, which may outlast it. */
export class Boots<Report extends Outcome> {
  #runs: { report: Promise<Report>; isDone: boolean }[] = []

  constructor(readonly inProgress: () => Report) {}

  /** Resolves with the run's report or, past the budget, with one that says it is in progress. */
  async within(budgetMs: number | undefined, report: Promise<Report>): Promise<Report> {
    const run = { report, isDone: false }
    let isLate = false
    this.#runs = [...this.#runs.filter(({ isDone }) => !isDone), run]
    // Nobody may look at a start-up's report, or ever call settled(), so failures go to stderr too.
    report
      .then(
        warnOfFailures,
        (error: unknown) => isLate && warnOnStderr(`seeding failed after boot had returned: ${messageOf(error)}`),
      )
      .finally(() => {
        run.isDone = true
      })
    if (budgetMs === undefined) return report
    let timer: NodeJS.Timeout | undefined
    const expiry = new Promise<Report>((resolve) => {
      timer = setTimeout(() => {
        isLate = true
        resolve(this.inProgress())
      }, budgetMs)
    })
    return Promise.race([report, expiry]).finally(() => clearTimeout(timer))
  }

  /** Waits for all of them, and gives the last one's report. It rejects if any of them did. */
  async settled(): Promise<Report | undefined> {
    const reports = this.#runs.map(({ report }) => report)
    await Promise.allSettled(reports)
    return (await Promise.all(reports)).at(-1)
  }
}

function warnOfFailures({ failures, warnings }: Outcome): void {
  for (const { tenant, site, error } of failures.slice(0, FAILURES_WARNED))
    warnOnStderr(
      `${site === undefined ? `tenant ${tenant}` : `site ${site}`} was not upgraded: ${formatProblem(error)}`,
    )
  if (failures.length > FAILURES_WARNED)
    warnOnStderr(`…nor were ${failures.length - FAILURES_WARNED} more. \`seedkeep status\` lists them.`)
  for (const warning of warnings)
    if (['TABLES_EMPTY', 'RELEASE_LOST', 'MOVE_INCOMPLETE'].includes(warning.code)) warnOnStderr(formatProblem(warning))
}
