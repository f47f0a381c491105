import { quoted, suggestOrList } from '../../errors/wording.js'
import type { Refusal } from '../../table/encode.js'
import { isExactNumber } from '../../table/json.js'
import { canonicalTimestamp } from '../../table/temporal.js'
import { CHARACTERS_PER_STEP, LIMITS } from '../limits.js'
import { ExpressionFailure, TOO_MANY_STEPS } from './failure.js'

/** `{{ path }}`, `{{ path | formatter }}` or `{{ path | formatter:argument }}`. */
interface Hole {
  path: string[]
  formatter?: string
  argument?: string
}

const HOLES = /\{\{([^{}]*)\}\}/

/** Undefined where the formatter is for another type of value, which then shows as it is. */
type Formatter = (value: unknown, argument: string | undefined) => string | undefined

const FORMATTERS = new Map<string, Formatter>([
  ['upper', (value) => shown(value).toUpperCase()],
  ['lower', (value) => shown(value).toLowerCase()],
  ['trim', (value) => shown(value).trim()],
  ['default', (value, fallback = '') => shown(value) || fallback],
  ['truncate', (value, length = '80') => truncated(shown(value), Number(length))],
  ['json', (value) => asJson(value)],
  ['number', (value, digits) => asAmount(value, fractionDigits(digits))],
  ['percent', (value, digits) => asAmount(value, { style: 'percent', ...fractionDigits(digits) })],
  ['currency', (value, code) => asAmount(value, { style: 'currency', currency: code || 'USD' })],
  ['date', (value, style) => asTime(value, style, false)],
  ['datetime', (value, style) => asTime(value, style, true)],
])

/** A template's texts and holes, in order. */
export function parseTemplate(source: string): (string | Hole)[] | Refusal {
  const parts: (string | Hole)[] = []
  for (const [at, piece] of source.split(HOLES).entries()) {
    const part = at % 2 === 0 ? piece : parseHole(piece)
    if (typeof part === 'object' && 'reason' in part) return part
    parts.push(part)
  }
  const isBalanced = source.split('{{').length === source.split('}}').length
  return isBalanced ? parts : { reason: 'does not close each {{ with }}' }
}

function parseHole(inside: string): Hole | Refusal {
  const [path, call] = cut(inside, '|')
  if (!/^[\w.[\]]+$/.test(path))
    return { reason: `has ${quoted(path)} where a path belongs`, hint: 'To work a value out, use CEL.' }
  const [formatter, argument] = call === undefined ? [] : cut(call, ':')
  if (formatter !== undefined && !FORMATTERS.has(formatter))
    return { reason: `has no formatter ${quoted(formatter)}`, hint: suggestOrList(formatter, [...FORMATTERS.keys()]) }
  return { path: path.match(/\w+/g) ?? [], formatter, argument: argument?.replace(/^['"]|['"]$/g, '') }
}

/** What stands before the first `mark`, and what after it. */
function cut(text: string, mark: string): [string, string?] {
  const at = text.indexOf(mark)
  return at < 0 ? [text.trim()] : [text.slice(0, at).trim(), text.slice(at + 1).trim()]
}

/** Fills the holes from `variables`. A path that leads nowhere gives no text. */
export function renderTemplate(source: string, variables: object): string {
  const parts = parseTemplate(source)
  if (!Array.isArray(parts)) throw new ExpressionFailure('a template is not well formed')
  const filled = ({ path, formatter = '', argument }: Hole): string => {
    const value = path.reduce(member, variables)
    return FORMATTERS.get(formatter)?.(value, argument) ?? shown(value)
  }
  let text = ''
  for (const part of parts) {
    text += typeof part === 'string' ? part : filled(part)
    if (text.length > LIMITS.expressionSteps * CHARACTERS_PER_STEP) throw TOO_MANY_STEPS
  }
  return text
}

function member(value: unknown, name: string): unknown {
  return typeof value === 'object' && value !== null && Object.hasOwn(value, name) ? Reflect.get(value, name) : null
}

function shown(value: unknown): string {
  if (value instanceof Date) return value.toISOString()
  return typeof value === 'object' && value !== null && !isExactNumber(value) ? asJson(value) : String(value ?? '')
}

function asJson(value: unknown): string {
  return JSON.stringify(value, (_, one: unknown) => (typeof one === 'bigint' || isExactNumber(one) ? Number(one) : one))
}

function truncated(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, Math.max(length - 1, 0)).toWellFormed()}…` : text
}

function fractionDigits(written: string | undefined): Intl.NumberFormatOptions {
  const digits = Number(written)
  return Number.isNaN(digits) ? {} : { minimumFractionDigits: digits, maximumFractionDigits: digits }
}

function asAmount(value: unknown, options: Intl.NumberFormatOptions): string | undefined {
  const text = shown(value).trim()
  return text === '' || Number.isNaN(Number(text)) ? undefined : Number(text).toLocaleString('en-US', options)
}

function asTime(value: unknown, style: string | undefined, withClock: boolean): string | undefined {
  const isNumber = typeof value === 'number' || typeof value === 'bigint'
  const time = isNumber ? Number(value) : canonicalTimestamp(shown(value))
  if (time === undefined) return undefined
  if (style === 'iso') return new Date(time).toISOString().slice(0, withClock ? undefined : 10)
  const dateStyle = style === 'long' || style === 'medium' ? style : 'short'
  const timeStyle = withClock ? dateStyle : undefined
  return new Intl.DateTimeFormat('en-US', { dateStyle, timeStyle, timeZone: 'UTC' }).format(new Date(time))
}
