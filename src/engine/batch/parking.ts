import { randomBytes, randomUUID } from 'node:crypto'
import type { Session } from '../../database/dialect.js'
import { isFailure } from '../../database/failure.js'
import { sendPlainly, updateRows } from '../../database/row-writes.js'
import { underSavepoint } from '../../database/savepoint.js'
import { encodeStored } from '../../table/encode.js'
import { type Column, columnAt, type Row, type Table, type Value } from '../../table/table.js'
import { DAY_MS } from '../../table/temporal.js'

const STEPS_TRIED = 24

export interface Parking {
  table: Table
  id: Value[]
  row: Row
  /** Those of the unique key's columns that are about to change anyway. */
  columns: number[]
  /** The values of a column that the batch has a use for. */
  inUse(column: number): ReadonlySet<Value | undefined>
}

/**
 * Moves a row out of the way of another that takes its unique value, to a value that the table's constraints allow.
 * Returns the row's id afterwards, or undefined if there is no such value.
 */
export async function park(
  session: Session,
  { table, id, row, columns, inUse }: Parking,
): Promise<Value[] | undefined> {
  const referrers = await session.dialect.referrers(session.query, table)
  for (const column of columns.toSorted(
    (one, other) => Number(columnAt(table, other).nullable) - Number(columnAt(table, one).nullable),
  )) {
    const taken = inUse(column)
    const { name, nullable } = columnAt(table, column)
    // A null would cascade to the rows that refer to this one, and they would not find their way back.
    const mayBeNull = nullable && !referrers.some(({ targetColumns }) => targetColumns.includes(name))
    for (const value of [
      ...(mayBeNull ? [null] : []),
      ...placeholders(columnAt(table, column), row[column] ?? '', taken),
    ]) {
      if (value !== null && taken.has(value)) continue
      const values = table.columns.map((_, at) => (at === column ? value : undefined))
      try {
        await underSavepoint(session, () => updateRows(session, [{ table, id, values }], sendPlainly))
        return id.map((part, at) => (table.id[at] === column ? value : part))
      } catch (error) {
        if (!isFailure(error, 'rejected')) throw error
      }
    }
  }
  return undefined
}

function* placeholders({ type }: Column, current: string, taken: ReadonlySet<Value | undefined>): Generator<Value> {
  const steps = Array.from({ length: STEPS_TRIED }, (_, at) => at + 1).flatMap((step) => [step, -step])
  if (type.kind === 'enum') yield* type.labels
  if (type.kind === 'uuid') yield randomUUID()
  if (type.kind === 'text') {
    const letters = [...randomBytes(Math.max(current.length, 1))]
      .map((byte) => String.fromCharCode(97 + (byte % 26)))
      .join('')
    yield* [`${current}${letters.slice(0, 8)}`, `${letters.slice(0, 8)}${current}`, letters, letters.toUpperCase()]
  }
  if (type.kind === 'integer' || type.kind === 'decimal' || type.kind === 'float') {
    const numbers = [...taken].flatMap((value) => (value ? [Math.round(Number(value))] : [])).sort((a, b) => a - b)
    const [lowest = 0, highest = 0] = [numbers[0], numbers.at(-1)]
    const gaps = numbers
      .filter((number, at) => number + 1 < (numbers[at + 1] ?? number))
      .slice(0, STEPS_TRIED)
      .map((number) => number + 1)
    yield* [...steps.map((step) => (step > 0 ? highest : lowest) + step), ...gaps, highest * 2 + 10_000].map(String)
  }
  if ((type.kind === 'date' || type.kind === 'timestamp') && !Number.isNaN(Date.parse(current))) {
    yield* steps.map((step) => encodeStored(type, new Date(Date.parse(current) + step * DAY_MS).toISOString()))
  }
}
