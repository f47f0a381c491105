import { EvaluationError } from '@marcbachmann/cel-js'
import { messageOf } from '../../errors/error.js'
import { figure } from '../../errors/wording.js'
import { LIMITS } from '../limits.js'

/** Why an expression has no value, in words that quote none of the values that it read. */
export class ExpressionFailure extends Error {}

export class TooCostly extends ExpressionFailure {}

/** CEL's loops go on past errors, and each later step throws again, so this is made only once. */
export const TOO_MANY_STEPS = new TooCostly(`it takes more than ${figure(LIMITS.expressionSteps)} steps`)

/** The messages with these codes name only types. */
const ABOUT_TYPES = ['no_such_overload', 'no_matching_overload', 'invalid_condition_type', 'invalid_logical_operand']

export function firstLine(error: unknown): string {
  return messageOf(error).split('\n', 1).join('')
}

/** The cause of an error, for an expression that may have read a tenant's row. Other people get to see it. */
export function causeWithoutValues(error: unknown): string {
  if (error instanceof ExpressionFailure) return error.message
  if (!(error instanceof EvaluationError)) return 'a function cannot take the value that it was given'
  const namesField = error.code === 'no_such_key' && error.node?.op === '.'
  return namesField || ABOUT_TYPES.includes(error.code) ? error.summary : error.code.replaceAll('_', ' ')
}
