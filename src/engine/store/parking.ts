import { randomBytes, randomInt, randomUUID } from 'node:crypto'
import { encodeStored } from '../../table/encode.js'
import type { ValueType } from '../../table/table.js'
import { DAY_MS } from '../../table/temporal.js'

const STEPS_TRIED = 24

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
      return [`${current}${letters.slice(0, 8)}`, `${letters.slice(0, 8)}${current}`, letters, letters.toUpperCase()]
    }
    case 'integer':
    case 'decimal':
    case 'float':
      return around([...taken].map(Number)).map(String)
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
