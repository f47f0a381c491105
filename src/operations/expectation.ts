import { keyOf, quotedKey } from '../catalog/keys.js'
import type { Target } from '../engine/plan/target.js'
import { SeedkeepError } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import { type RowFacts, tableOf } from '../merge/facts.js'
import { isRespelling } from '../merge/inside/inside.js'
import { mergerOf } from '../merge/row-state.js'
import { asValues } from '../package/literal.js'
import { toJson } from '../package/to-json.js'
import { encode, encodeStored, isRefusal } from '../table/encode.js'
import { columnAt, rowId, type Table, type Value } from '../table/table.js'
import { selectColumns } from './selection.js'
/** A column, and the values that what a person saw there may stand for. */
export type Expected = [column: number, values: Value[]]

/** A value may be given as `explain` shows it, or as the app's own driver reads it. */
export function readExpected(target: Target, object: string, expect: Record<string, unknown>): Expected[] {
  const table = target.tables.find(object) as Table
  return Object.entries(expect).map(([name, given]) => {
    const [column] = selectColumns(target, object, [name]) as [number]
    if (table.secrets.includes(column))
      throw new SeedkeepError('INVALID_REQUEST', `expect.${name}: a secret is never compared.`)
    if (given === undefined)
      throw new SeedkeepError('INVALID_REQUEST', `expect.${name}: it is undefined. An empty cell is null.`)
    const { type } = columnAt(table, column)
    const problems: Problem[] = []
    const json = asValues(toJson(given, { path: `expect.${name}` }, problems) ?? null)
    if (problems.length > 0) throw new SeedkeepError('INVALID_REQUEST', 'The request is not valid:', { problems })
    const readings = [encode(type, json), ...(typeof json === 'string' ? [encodeStored(type, json)] : [])]
    return [column, readings.flatMap((value) => (isRefusal(value) ? [] : [value]))]
  })
}

/** Throws unless the record's row is there, is the one with the `id` if that is given, and holds what is expected. */
export function assertAsSeen(one: RowFacts, expected: readonly Expected[], id: string | undefined): void {
  const { row = [], presence, task } = one
  const table = tableOf(one)
  const isSeen = ([column, values]: Expected): boolean => {
    const [current, merger] = [row[column] ?? null, mergerOf(task, column)]
    return values.some((value) => value === current || (merger && isRespelling(merger, value, current)))
  }
  const isThere = presence === 'present' && (id === undefined || rowId(table, row) === id)
  const changed = expected.filter((cell) => !isSeen(cell)).map(([column]) => columnAt(table, column).name)
  if (isThere && changed.length === 0) return
  const what = isThere ? `its ${changed.join(', ')} no longer holds what was expected` : 'its row has been deleted'
  throw new SeedkeepError(
    'CELL_CHANGED',
    `Nothing was written to ${table.label} ${quotedKey(keyOf(task.record))}: ${what}. Look at it again.`,
  )
}
