import type { Dataset } from '../package/definition.js'
import type { Refusal } from '../table/encode.js'
import { fieldNames } from '../table/json.js'
import { canonicalNumber, isCanonicalNumber } from '../table/numbers.js'
import type { ValueType } from '../table/table.js'

type Mark = '.' | ','
type Order = 'dmy' | 'mdy'

/** The ways in which a dataset's numbers and dates could be meant. With more than one, a value must read the same in each. */
export interface Notation {
  /** Every value is text. Otherwise only dates and times are. */
  isText: boolean
  marks: Mark[]
  orders: Order[]
}

const MONTHS = [
  'january',
  'february',
  'march',
  'april',
  'may',
  'june',
  'july',
  'august',
  'september',
  'october',
  'november',
  'december',
]
const WORDS: Record<string, string> = Object.fromEntries([
  ...['wahr', 'ja', 'vrai', 'oui', 'verdadero', 'sí', 'si', 'vero', 'sim', 'waar', 'x', '✓', '✔'].map((word) => [
    word,
    'true',
  ]),
  ...['falsch', 'nein', 'faux', 'non', 'falso', 'não', 'onwaar', 'nee', '✗'].map((word) => [word, 'false']),
])
const GROUPED: Record<Mark, RegExp> = {
  '.': /^[+-]?(?:[1-9]\d{0,2}(?:([, '’])\d{3})(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?$/,
  ',': /^[+-]?[1-9]\d{0,2}([. '’])\d{3}(?:\1\d{3})*(?:,\d+)?$/,
}
const CLOCK = /(?:^|,? +|T)(\d\d?):(\d\d)(:\d\d(?:[.,]\d+)?)? *(?:([ap])\.?m\.?)? *(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$/i
const DAY_AND_MONTH = /^(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4})\b/

export const isNumeric = ({ kind }: ValueType): boolean => kind === 'integer' || kind === 'decimal' || kind === 'float'
const isDated = (type: ValueType): boolean =>
  type.kind === 'date' || type.kind === 'timestamp' || (type.kind === 'integer' && type.epoch !== undefined)
const tidy = (text: string): string =>
  text
    .replace(/[\u00a0\u202f\u2009]/g, ' ')
    .replace('−', '-')
    .trim()

/** One file is written one way, so a value that can only be read one way settles the others. */
export function notationOf(
  { records, spelled, decimal, dateOrder, delimiter }: Dataset,
  typeOf: (field: string) => ValueType | undefined,
): Notation {
  const marks = new Set<Mark>()
  const orders = new Set<Order>()
  const separators = new Set<string>()
  let hasLonePoints = false
  for (const field of fieldNames(records)) {
    const type = typeOf(field)
    let [hasPoint, hasComma] = [false, false]
    for (const record of type && ((spelled && isNumeric(type)) || isDated(type)) ? records : []) {
      const text = record[field]
      if (typeof text !== 'string' || !type || !/[.,/]|^\d\d?-/.test(text)) continue
      const [withPoint, withComma] = isNumeric(type) ? [readNumber(tidy(text), '.'), readNumber(tidy(text), ',')] : []
      if ((withPoint === undefined) !== (withComma === undefined)) marks.add(withPoint === undefined ? ',' : '.')
      hasPoint ||= isNumeric(type) && text.includes('.')
      hasComma ||= text.includes(',')
      const [, first, separator, second] = isDated(type) ? (DAY_AND_MONTH.exec(tidy(text)) ?? []) : []
      if (separator) separators.add(separator)
      if (Number(first) > 12 !== Number(second) > 12) orders.add(Number(first) > 12 ? 'dmy' : 'mdy')
    }
    hasLonePoints ||= hasPoint && !hasComma
  }
  // One stray comma must not turn another column's decimal points into thousands.
  if (marks.has(',') && hasLonePoints && delimiter !== ';') marks.add('.')
  // Dates with points among dates with slashes are a sign of both orders.
  if (orders.has('mdy') && separators.has('.') && separators.size > 1) orders.add('dmy')
  // With no sign of anything else, a point is a decimal point; a comma always needs some sign.
  const isPlain = marks.size === 0 && delimiter !== ';'
  return {
    isText: spelled,
    marks: decimal ? [decimal] : marks.size === 1 ? [...marks] : isPlain ? [] : ['.', ','],
    orders: dateOrder ? [dateOrder] : orders.size === 1 ? [...orders] : ['dmy', 'mdy'],
  }
}

/** A value as people spell it, in the spelling that its type reads. What is not recognised is left for the type to refuse. */
export function respell(type: ValueType, written: string, notation: Notation): string | null | Refusal {
  if (type.kind === 'text' || type.kind === 'other' || (type.kind === 'enum' && type.labels.includes(written)))
    return written
  if (needsNoRespelling(type, written, notation)) return written
  const text = type.kind === 'json' || type.kind === 'array' ? written.trim() : tidy(written)
  if (text === '') return null
  const word = type.kind === 'boolean' || type.kind === 'integer' ? WORDS[text.toLowerCase()] : undefined
  if (typeof word === 'string') return word
  if (type.kind === 'time') return readClock(text)?.clock ?? text
  return (
    (isNumeric(type) ? numberIn(type, text, notation) : undefined) ??
    (isDated(type) ? dateIn(text, notation) : undefined) ??
    text
  )
}

function needsNoRespelling(type: ValueType, written: string, { marks }: Notation): boolean {
  if (type.kind === 'boolean') return written === 'true' || written === 'false'
  return isNumeric(type) && isCanonicalNumber(written) && !(marks.includes(',') && written.includes('.'))
}

/** The way out for a value that its type refused, if it is spelled as spreadsheets spell them. */
export function spellingHint(type: ValueType, written: string): string | undefined {
  if (isDated(type) && /^\d{5}([.,]\d+)?$/.test(written))
    return "It looks like a spreadsheet's count of days. Format the column as a date, and save the file again."
  if (!isNumeric(type) || !/\d/.test(written)) return undefined
  if (/^\(.*\)$|-$/.test(written)) return 'Write a negative number with a minus in front.'
  return /[\p{Sc}%]/u.test(written) ? 'Write the number alone, with no currency or percent sign.' : undefined
}

function numberIn({ kind }: ValueType, text: string, { marks }: Notation): string | Refusal | undefined {
  if (kind === 'integer' && /^\d[.,]\d+E\+\d\d$/.test(text))
    return { reason: 'has been rounded by a spreadsheet', hint: 'Format the column as text, and enter it again.' }
  const tried: Mark[] = marks.length > 0 ? marks : text.includes(',') ? ['.', ','] : ['.']
  const readings = [...new Set(tried.flatMap((mark) => readNumber(text, mark) ?? []))]
  const hint = "Set the dataset's decimal to '.' or ','."
  if (readings.length > 1) return { reason: `could be ${readings.join(' or ')}`, hint }
  return (
    readings[0] ??
    (canonicalNumber(text) === undefined ? undefined : { reason: 'is not a number with a decimal comma', hint })
  )
}

function readNumber(text: string, mark: Mark): string | undefined {
  const digits = GROUPED[mark].test(text) ? text.replace(mark === '.' ? /[, '’]/g : /[. '’]/g, '') : text
  return digits.includes(mark === '.' ? ',' : '.') ? undefined : canonicalNumber(digits.replace(',', '.'))
}

function readClock(text: string): { day: string; clock: string; zone: string } | undefined {
  const match = CLOCK.exec(text)
  if (!match) return undefined
  const [, hour, minute, second = '', half, zone = ''] = match
  if (half && !(Number(hour) >= 1 && Number(hour) <= 12)) return undefined
  const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hour)
  return {
    day: text.slice(0, match.index),
    clock: `${hours}:${minute}${second.replace(',', '.')}${match.index === 0 ? zone : ''}`,
    zone: zone.replace(/GMT/i, 'Z'),
  }
}

function dateIn(text: string, { orders }: Notation): string | Refusal | undefined {
  const { day, clock, zone } = readClock(text) ?? { day: text }
  const iso = (year: string, month: string | number, date: string): string =>
    `${year}-${String(month).padStart(2, '0')}-${date.padStart(2, '0')}${clock ? ` ${clock}${zone}` : ''}`
  const [, year, month, date] = /^(\d{4})[/.-](\d\d?)[/.-](\d\d?)$/.exec(day) ?? /^(\d{4})(\d\d)(\d\d)$/.exec(day) ?? []
  if (year && month && date) return iso(year, month, date)
  if (/^\d\d?[/. -](\d\d?|[a-z]{3,})[/. -]\d\d$/i.test(day))
    return { reason: 'has a year of two digits, which could be in any century', hint: 'Write the year in full.' }

  const [whole, first = '', separator, second = '', last = ''] = DAY_AND_MONTH.exec(day) ?? []
  if (whole === day) {
    // Only day-first countries write dates with points.
    const possible = separator === '.' && orders.length > 1 && Number(second) <= 12 ? ['dmy'] : orders
    const readings = [
      ...new Set(possible.map((order) => (order === 'dmy' ? iso(last, second, first) : iso(last, first, second)))),
    ]
    if (
      readings.length > 1 &&
      Math.max(Number(first), Number(second)) > 12 &&
      Math.min(Number(first), Number(second)) <= 12
    )
      return { reason: "is written in another order than the dataset's other dates", hint: 'Write them all one way.' }
    return readings.length === 1
      ? readings[0]
      : { reason: 'could have its day or its month first', hint: "Set the dataset's dateOrder to 'dmy' or 'mdy'." }
  }
  const words = day
    .toLowerCase()
    .replace(/^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +/, '')
    .replace(/(?<=\d)(st|nd|rd|th)\b/, '')
    .split(/[ ,./-]+/)
  const named = MONTHS.findIndex((name) => words.some((word) => word.length >= 3 && name.startsWith(word)))
  const [fullYear, dayOfMonth] = [/^\d{4}$/, /^\d\d?$/].map((pattern) => words.find((word) => pattern.test(word)))
  return words.length === 3 && named >= 0 && fullYear && dayOfMonth ? iso(fullYear, named + 1, dayOfMonth) : undefined
}
