import { Environment, type ParseResult } from '@marcbachmann/cel-js'
import { getOrAdd } from '../collections.js'
import { messageOf } from '../errors/error.js'
import { figure } from '../errors/wording.js'
import { encode, isRefusal, type Refusal } from '../table/encode.js'
import { isJsonObject, type Json } from '../table/json.js'
import type { Value, ValueType } from '../table/table.js'
import { DAY_MS } from '../table/temporal.js'
import { LIMITS } from './limits.js'
import { asValues } from './literal.js'
import type { Env } from './modes.js'
import { toJson } from './to-json.js'

const TIMESTAMP = 'google.protobuf.Timestamp'

/** What an expression can read, as `os.org` and `os.env`. */
export interface ExpressionScope {
  org: Record<string, unknown> | null
  env: Env
}

export type Evaluate = (source: string, type: ValueType, scope: ExpressionScope) => Value | Refusal

/** The source of `{ dialect: 'cel', source }`. */
export function expressionSource(value: Json | undefined): string | undefined {
  return isJsonObject(value) && value.dialect === 'cel' && typeof value.source === 'string' ? value.source : undefined
}

/** Evaluates expressions against one reading of the clock. */
export function evaluatorAt(clock: Date): Evaluate {
  const programs = new Map<string, ParseResult>()
  let environment: Environment | undefined
  return (source, type, scope) => {
    try {
      const program = getOrAdd(programs, source, () => {
        environment ??= environmentAt(clock)
        return environment.parse(source)
      })
      const result: unknown = program({ os: scope })
      return encode(type, asValues(toJson(result, {}, []) ?? null))
    } catch (error) {
      return { reason: `fails: ${firstLine(error)}` }
    }
  }
}

let checker: { environment: Environment; evaluate: Evaluate } | undefined

/** What is wrong with an expression, as far as that shows without a tenant. */
export function checkExpression(source: string, type: ValueType): Refusal | undefined {
  if (source.length > LIMITS.expressionLength)
    return { reason: `is longer than ${figure(LIMITS.expressionLength)} characters` }
  checker ??= { environment: environmentAt(new Date()), evaluate: evaluatorAt(new Date()) }
  const { error } = checker.environment.check(source)
  const hint =
    'Expressions know now(), today(), daysAgo(n), daysFromNow(n), duration(text), coalesce(a, b), os.org and os.env.'
  if (error) return { reason: `is no valid expression: ${firstLine(error)}`, hint }
  if (/\bos\b/.test(source)) return undefined
  const result = checker.evaluate(source, type, { org: null, env: 'prod' })
  return isRefusal(result) ? result : undefined
}

function environmentAt(clock: Date): Environment {
  const midnight = Math.floor(clock.getTime() / DAY_MS) * DAY_MS
  const day = (offset: bigint | number): Date => new Date(midnight + Number(offset) * DAY_MS)
  const firstPresent = (...values: unknown[]): unknown =>
    values.find((value) => value !== null && value !== undefined) ?? null
  return new Environment({ homogeneousAggregateLiterals: false })
    .registerVariable('os', 'map')
    .registerFunction(`now(): ${TIMESTAMP}`, () => new Date(clock))
    .registerFunction(`today(): ${TIMESTAMP}`, () => day(0))
    .registerFunction(`daysFromNow(int): ${TIMESTAMP}`, (days: bigint) => day(days))
    .registerFunction(`daysAgo(int): ${TIMESTAMP}`, (days: bigint) => day(-days))
    .registerFunction('coalesce(dyn, dyn): dyn', firstPresent)
    .registerFunction('coalesce(dyn, dyn, dyn): dyn', firstPresent)
    .registerFunction('coalesce(dyn, dyn, dyn, dyn): dyn', firstPresent)
}

function firstLine(error: unknown): string {
  return messageOf(error).split('\n', 1).join('')
}
