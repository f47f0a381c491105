import type { Environment } from '@marcbachmann/cel-js'
import { canonicalNumber } from '../../table/numbers.js'
import { canonicalTimestamp, DAY_MS } from '../../table/temporal.js'
import { ExpressionFailure } from './failure.js'
import { LIKE } from './instrument.js'
import { renderTemplate } from './template.js'

const TIMESTAMP = 'google.protobuf.Timestamp'

/** By signature. */
type Functions = Record<string, (...values: never[]) => unknown>

const TEXT_FUNCTIONS: Functions = {
  'upper(dyn): string': (value) => asText(value).toUpperCase(),
  'lower(dyn): string': (value) => asText(value).toLowerCase(),
  'trim(dyn): string': (value) => asText(value).trim(),
  'contains(dyn, dyn): bool': (value, part) => asText(value).includes(asText(part)),
  'startsWith(dyn, dyn): bool': (value, part) => asText(value).startsWith(asText(part)),
  'endsWith(dyn, dyn): bool': (value, part) => asText(value).endsWith(asText(part)),
  'matches(dyn, dyn): bool': (value, pattern) => new RegExp(asText(pattern)).test(asText(value)),
  'joinNonEmpty(list, string): string': (list: unknown[], separator: string) =>
    list
      .map((value) => asText(value).trim())
      .filter(Boolean)
      .join(separator),
  'template(string, map): string': renderTemplate,
}

const NUMBER_FUNCTIONS: Functions = {
  'abs(dyn): double': (value) => Math.abs(Number(value)),
  'round(dyn): int': (value) => asInt(Math.round(Number(value))),
  'floor(dyn): int': (value) => asInt(Math.floor(Number(value))),
  'ceil(dyn): int': (value) => asInt(Math.ceil(Number(value))),
  'min(dyn, dyn): dyn': (one, other) => (Number(one) <= Number(other) ? one : other),
  'max(dyn, dyn): dyn': (one, other) => (Number(one) >= Number(other) ? one : other),
}

const DATE_FUNCTIONS: Functions = {
  [`date(dyn): ${TIMESTAMP}`]: asDate,
  [`datetime(dyn): ${TIMESTAMP}`]: asDate,
  [`addDays(dyn, dyn): ${TIMESTAMP}`]: (date, days) => addDays(asDate(date), Math.trunc(Number(days))),
  [`addMonths(dyn, dyn): ${TIMESTAMP}`]: (date, months) => addMonths(asDate(date), Math.trunc(Number(months))),
  'daysBetween(dyn, dyn): int': (from, to) => asInt(Math.round((Number(asDate(to)) - Number(asDate(from))) / DAY_MS)),
}

const firstPresent = (...values: unknown[]): unknown => values.find((value) => value !== null) ?? null

const PRESENCE_FUNCTIONS: Functions = {
  'coalesce(dyn, dyn): dyn': firstPresent,
  'coalesce(dyn, dyn, dyn): dyn': firstPresent,
  'coalesce(dyn, dyn, dyn, dyn): dyn': firstPresent,
  'len(dyn): int': (value) => BigInt(lengthOf(value)),
  'isEmpty(dyn): bool': (value) => lengthOf(value) === 0,
  'isBlank(dyn): bool': (value: unknown) =>
    value === null || value === '' || (Array.isArray(value) && value.length === 0),
}

/** CEL has no arithmetic between an int and a double. ObjectStack has, and gives a double. */
const MIXED_ARITHMETIC: Record<string, (left: number, right: number) => number> = {
  '+': (left, right) => left + right,
  '-': (left, right) => left - right,
  '*': (left, right) => left * right,
  '/': (left, right) => left / right,
  '%': (left, right) => left % right,
}

/** Adds what ObjectStack's formulas have beyond CEL. As there, a function takes a value of any type, and converts it. */
export function addFunctions(environment: Environment, clock: Date): void {
  const today = new Date(Math.floor(clock.getTime() / DAY_MS) * DAY_MS)
  const functions: Functions = {
    [`now(): ${TIMESTAMP}`]: () => clock,
    [`today(): ${TIMESTAMP}`]: () => today,
    [`daysFromNow(int): ${TIMESTAMP}`]: (days) => addDays(today, Number(days)),
    [`daysAgo(int): ${TIMESTAMP}`]: (days) => addDays(today, -Number(days)),
    [`${LIKE}(dyn, dyn): dyn`]: like,
    ...DATE_FUNCTIONS,
    ...NUMBER_FUNCTIONS,
    ...TEXT_FUNCTIONS,
    ...PRESENCE_FUNCTIONS,
  }
  for (const [signature, handler] of Object.entries(functions)) environment.registerFunction(signature, handler)
  for (const [operator, apply] of Object.entries(MIXED_ARITHMETIC))
    for (const signature of [`int ${operator} double`, `double ${operator} int`])
      environment.registerOperator(signature, (left: unknown, right: unknown) => apply(Number(left), Number(right)))
}

function like(value: unknown, sample: unknown): unknown {
  if (typeof value !== 'string') return value
  const text = value.trim()
  if (sample instanceof Date) return canonicalTimestamp(text) === undefined ? value : asDate(text)
  const isNumber = typeof sample === 'number' || typeof sample === 'bigint'
  return isNumber && canonicalNumber(text) !== undefined ? Number(text) : value
}

function asText(value: unknown): string {
  return value instanceof Date ? value.toISOString() : String(value ?? '')
}

function asInt(whole: number): bigint {
  if (!Number.isFinite(whole)) throw new ExpressionFailure('a value is not a finite number')
  return BigInt(whole)
}

/** A number counts milliseconds from 1970. Text is read as in a record, so the server's time zone plays no part. */
function asDate(value: unknown): Date {
  const isNumber = typeof value === 'number' || typeof value === 'bigint' || value instanceof Date
  const date = new Date(isNumber ? Number(value) : (canonicalTimestamp(asText(value)) ?? Number.NaN))
  if (Number.isNaN(date.getTime())) throw new ExpressionFailure('a value is not a date, such as 2026-03-31')
  return date
}

function addDays(date: Date, days: number): Date {
  return asDate(date.getTime() + days * DAY_MS)
}

/** A day that the month lacks becomes its last: a month after 31 January is the end of February. */
function addMonths(date: Date, months: number): Date {
  const monthEnd = new Date(date)
  monthEnd.setUTCMonth(date.getUTCMonth() + months + 1, 0)
  return addDays(monthEnd, Math.min(date.getUTCDate() - monthEnd.getUTCDate(), 0))
}

function lengthOf(value: unknown): number {
  if (typeof value === 'string') return value.length
  return typeof value === 'object' && value !== null ? Object.keys(value).length : 0
}
