import {
  format,
  getFormatDateInfo,
  isDateFormat,
  isValidFormat,
  TOKEN_DURATION,
  TOKEN_HASH,
  TOKEN_ZERO,
  tokenize,
} from 'numfmt'
import type { Json } from '../../table/json.js'
import { DAY_MS } from '../../table/temporal.js'
import { formatted } from '../literal.js'

/** Day 0 of each of Excel's calendars, for the days after the 29 February 1900 that it believes in. */
const EPOCHS = { 1900: Date.UTC(1899, 11, 30), 1904: Date.UTC(1904, 0, 1) }

/** Undefined where the sheet shows only ####. */
export type NumberReader = (number: number) => Json | undefined

/**
 * How to read the numbers in one format, which is a built-in format's number or a code. A format that only dresses a
 * number up, with a currency or fewer decimals, is ignored. One that makes it a date gives text. A code or a
 * duration keeps both its value and the text that is shown, for its column to choose from.
 */
export function numberReader(numberFormat: number | string, is1904: boolean): NumberReader {
  const code = typeof numberFormat === 'string' ? numberFormat : builtInCode(numberFormat)
  // Programs write codes that Excel would not, such as a time with microseconds.
  if (!isValidFormat(code)) return numberReader(/yy|mmm|h:m/i.test(code) ? 'yyyy-mm-dd' : 'General', is1904)
  const elapsed = tokenize(code).find(({ type }) => type === TOKEN_DURATION)
  // 90:00 in minutes would be taken for hours.
  if (elapsed) return (days) => duration(days, /h/i.test(elapsed.raw) ? code : '[hh]:mm:ss')
  if (isDateFormat(code)) {
    const isClock = getFormatDateInfo(code).type === 'time'
    return (days) => (isClock ? clockText(days, is1904) : dateText(days, is1904))
  }
  return isMask(code) ? (number) => masked(number, code) : (number) => number
}

/**
 * A number under a format that makes it a code. If that only pads it with zeros, the shown text suits a number column
 * too. Otherwise the cell keeps both its value and its text.
 */
function masked(number: number, code: string): Json {
  if (!Number.isInteger(number) || number < 0) return number
  return /^0+$/.test(code) ? shown(number, code) : formatted(String(number), shown(number, code))
}

function shown(number: number, code: string): string {
  return format(code, number, { nbsp: false }).trim()
}

/** The built-in dates and times differ by country, and one of each kind will do. */
function builtInCode(id: number): string {
  const isIn = (first: number, last: number): boolean => id >= first && id <= last
  if (id === 46 || id === 79) return '[h]:mm:ss'
  if (isIn(18, 21) || isIn(45, 47)) return 'h:mm:ss'
  return isIn(14, 22) || isIn(27, 36) || isIn(50, 58) || isIn(71, 81) ? 'yyyy-mm-dd' : 'General'
}

/** A format such as `00000` or `(###) ###-####`, which pads digits or sets marks between them to make a code. */
function isMask(code: string): boolean {
  const shape = tokenize(code)
    .map(({ type, raw }) => (type === TOKEN_ZERO || type === TOKEN_HASH || /^[.,%/;]$|^e[+-]$/i.test(raw) ? raw : '_'))
    .join('')
    .split(';')[0] as string
  const isAmount = /[.,%/e]|#0_*$/i.test(shape)
  return !isAmount && (/0_*0/.test(shape) || (/[#0]_+[#0]/.test(shape) && !/^_*#+(_+###)+_*$/.test(shape)))
}

/** One of less than a day is also a time of day, with the seconds that its format may hide. */
function duration(days: number, code: string): Json {
  const text = `${days < 0 ? '-' : ''}${shown(Math.abs(days), code)}`
  const clock = days >= 0 && days < 1 ? dateText(days, false) : undefined
  return clock === undefined || clock === text ? text : formatted(clock, text)
}

/** A clock goes round at 24 hours. A number that is large enough is a date of which the sheet shows only the time. */
function clockText(days: number, is1904: boolean): string | undefined {
  return days < 0 ? undefined : dateText(days < 61 ? days % 1 : days, is1904)
}

function dateText(days: number, is1904: boolean): string | undefined {
  const time = new Date(
    EPOCHS[is1904 ? 1904 : 1900] + Math.round((!is1904 && days >= 1 && days < 60 ? days + 1 : days) * DAY_MS),
  )
  if (!(time.getUTCFullYear() >= 1 && time.getUTCFullYear() <= 9999)) return undefined
  const [date = '', clock = ''] = time
    .toISOString()
    .replace(/(\.000)?Z$/, '')
    .split('T')
  return days >= 0 && days < 1 ? clock : clock === '00:00:00' ? date : `${date} ${clock}`
}
