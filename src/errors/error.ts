import type { Hazard } from './hazard.js'
import { type ErrorCode, formatProblem, type Problem } from './problem.js'
import { count } from './wording.js'

const PROBLEMS_IN_MESSAGE = 50

interface Details {
  problems?: Problem[]
  hazards?: Hazard[]
  token?: string
  cause?: unknown
}

export class SeedkeepError extends Error {
  override readonly name = 'SeedkeepError'
  readonly code: ErrorCode
  readonly problems: Problem[]
  /** With `CONFIRMATION_REQUIRED`: what needs confirming. */
  readonly hazards?: Hazard[]
  /** With `CONFIRMATION_REQUIRED`: the value of `confirm` that accepts exactly those hazards. */
  readonly token?: string

  constructor(code: ErrorCode, summary: string, { problems = [], hazards, token, cause }: Details = {}) {
    super(withProblems(summary, problems), cause === undefined ? undefined : { cause })
    this.code = code
    this.problems = problems.length > 0 ? problems : [{ code, message: summary }]
    if (hazards) this.hazards = hazards
    if (token) this.token = token
  }
}

function withProblems(summary: string, problems: Problem[]): string {
  const lines = problems.slice(0, PROBLEMS_IN_MESSAGE).map(formatProblem)
  if (problems.length > lines.length) lines.push(`…and ${problems.length - lines.length} more`)
  return [summary, ...lines].join('\n')
}

export function invalidPackage(problems: Problem[]): SeedkeepError {
  return new SeedkeepError('INVALID_PACKAGE', `The package has ${count(problems.length, 'problem')}:`, { problems })
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0])
  return error instanceof Error ? error.message : String(error)
}
