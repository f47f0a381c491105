import { randomBytes, randomInt, randomUUID } from 'node:crypto'
import type { Deletion, Update } from '../../merge/changes.js'
import { encodeStored } from '../../table/encode.js'
import { columnAt, tenantColumn, type ValueType } from '../../table/table.js'
import { DAY_MS } from '../../table/temporal.js'

const STEPS_TRIED = 24

/**
 * To park a row is to give it a temporary value, so that another can take its unique one. These are the key's columns
 * to try for that: nullable ones first, then those that are no links, then those that change anyway.
 */
export function parkingColumns(change: Update | Deletion, key: readonly number[]): number[] {
  const { table } = change
  const rank = (at: number): number =>
    (columnAt(table, at).nullable ? 0 : 4) +
    (table.references.some(({ columns }) => columns.includes(at)) ? 2 : 0) +
    (change.kind === 'delete' || change.values[at] !== undefined ? 0 : 1)
  return key
    .filter((at) => at !== tenantColumn(table) && !columnAt(table, at).generated)
    .sort((one, other) => rank(one) - rank(other))
}

/** Values that a row could hold for a moment in place of `current`. Only the table's checks can tell which will do. */
export function spareValues(type: ValueType, current: string, taken: ReadonlySet<string>): string[] {
  switch (type.kind) {
    case 'enum':
      return type.labels
    case 'uuid':
      return [randomUUID()]
    case 'text': {
      const letters = [...randomBytes(Math.max(current.length, 1))]
        .map((byte) => String.fromCharCode(97 + (byte % 26)))
        .join('')
      const short = letters.slice(0, 8)
      const sameShape = [...'0123456789'].map((digit) => current.slice(0, -1) + digit)
      return [`${current}${short}`, `${short}${current}`, letters, letters.toUpperCase(), ...sameShape]
    }
    case 'integer':
      return around([...taken].map(Number)).map(String)
    case 'decimal':
    case 'float':
      return [1, 100].flatMap((scale) =>
        around([...taken].map((value) => Number(value) * scale)).map((number) => String(number / scale)),
      )
    case 'time':
      return around([...taken].map((time) => Date.parse(`1970-01-01T${time}Z`) / 1000)).map((second) =>
        new Date(second * 1000).toISOString().slice(11, 19),
      )
    case 'date':
    case 'timestamp':
      return around([...taken].map((time) => Date.parse(time) / DAY_MS)).map((day) =>
        encodeStored(type, new Date(day * DAY_MS).toISOString()),
      )
    default:
      return []
  }
}

/** Whole numbers just above and below those taken, in the gaps between them, and one far above. */
function around(taken: readonly number[]): number[] {
  const numbers = taken
    .filter(Number.isFinite)
    .map(Math.round)
    .sort((a, b) => a - b)
  const [lowest = 0, highest = 0] = [numbers[0], numbers.at(-1)]
  const beyond = Array.from({ length: STEPS_TRIED }, (_, at) => [highest + at + 1, lowest - at - 1]).flat()
  const gaps = numbers.filter((number, at) => number + 1 < (numbers[at + 1] ?? number)).slice(0, STEPS_TRIED)
  return [...beyond, ...gaps.map((number) => number + 1), highest * 2 + randomInt(10_000, 20_000)]
}
