import { getOrAdd } from '../collections.js'

export const DAY_MS = 86_400_000

const DATE = String.raw`(\d{4})-(\d\d)-(\d\d)`
const TIME = String.raw`(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?`
const ZONE = String.raw`Z|UTC|([+-])(\d\d)(?::?(\d\d))?(?::(\d\d))?`
const TIMESTAMP = new RegExp(`^${DATE}(?:[T ]${TIME} ?(?:${ZONE})?)?$`, 'i')
const MONTH_DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
const TIME_OF_DAY = new RegExp(`^${TIME}$`)

/** The rows that one run wrote share their times, so the same few texts are read again and again. */
const recent = new Map<string, string | undefined>()

/** ISO 8601 in UTC, with milliseconds and any finer digits. A timestamp with no zone is in UTC. */
export function canonicalTimestamp(text: string): string | undefined {
  if (recent.size > 100) recent.clear()
  return getOrAdd(recent, text, () => readTimestamp(text))
}

function readTimestamp(text: string): string | undefined {
  const parts = TIMESTAMP.exec(text.trim())
  if (!parts) return undefined
  const [, year, month, day, hour = '0', minute = '00', second = '00', fraction = '', sign, ...zone] = parts
  const written = `${year}-${month}-${day}T${hour.padStart(2, '0')}:${minute}:${second}`
  const isLeap = Number(year) % 4 === 0 && (Number(year) % 100 !== 0 || Number(year) % 400 === 0)
  const days = month === '02' && isLeap ? 29 : (MONTH_DAYS[Number(month) - 1] ?? 0)
  if (!(Number(day) >= 1 && Number(day) <= days) || Number(hour) > 23 || minute > '59' || second > '59')
    return undefined
  const [hours = 0, minutes = 0, seconds = 0] = zone.map((part) => Number(part ?? 0))
  if (hours > 23 || minutes > 59) return undefined
  const offset = (sign === '-' ? -1000 : 1000) * (hours * 3600 + minutes * 60 + seconds)
  const utc = offset === 0 ? written : new Date(Date.parse(`${written}Z`) - offset).toISOString()
  if (!/^(?!0000)\d{4}-/.test(utc)) return undefined
  return `${utc.slice(0, 19)}.${fraction.replace(/0+$/, '').padEnd(3, '0')}Z`
}

/** A timestamp counts as its date in UTC. */
export function canonicalDate(text: string): string | undefined {
  return canonicalTimestamp(text)?.slice(0, 10)
}

export function canonicalTime(text: string): string | undefined {
  const [, hour, minute, second = '00', fraction = ''] = TIME_OF_DAY.exec(text.trim()) ?? []
  if (hour === undefined || Number(minute) > 59 || Number(second) > 59) return undefined
  const digits = fraction.replace(/0+$/, '')
  const time = `${hour.padStart(2, '0')}:${minute}:${second}${digits && `.${digits}`}`
  return time <= '24:00:00' ? time : undefined
}
