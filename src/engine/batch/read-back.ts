import { groupBy } from '../../collections.js'
import { isUnowned, isUntracked } from '../../merge/row.js'
import { columnAt, constantDefault, isComputedOnInsert, pick, type Row, type Table } from '../../table/table.js'
import { type Batch, type Landing, landingsOf, rowAfter, tableOf } from './batch.js'
import { problemAt, TenantFailure } from './failure.js'

/** Where the database stored something other than what was sent, that becomes the tenant's base. */
export async function readBack({ session, shares }: Batch): Promise<void> {
  for (const [table, written] of groupBy(
    landingsOf(shares, ({ writes, isUndone }) => writes !== undefined && !isUndone),
    tableOf,
  )) {
    const lossy = [...table.columns.keys()].filter((column) => columnAt(table, column).lossy)
    const computed = filledIn(table)
    const doubtful = written.filter(
      ({ writes, task, action }) =>
        table.hasTriggers ||
        (action === 'insert' && computed.length > 0) ||
        lossy.some((column) => typeof writes?.[column] === 'string' && task.record.cells[column] !== undefined),
    )
    const found = await session.dialect.findRows(
      session.query,
      table,
      table.id,
      doubtful.map((landing) => ({ among: undefined, values: pick(rowAfter(landing), table.id) })),
    )
    for (const [at, landing] of doubtful.entries()) {
      const [row] = found.get(at) ?? []
      if (row) adoptStored(landing, row, computed)
      else
        throw new TenantFailure(
          problemAt(landing.task.record, landing.share, {
            code: 'ROW_REJECTED',
            message: 'the row is not there after it was written: a trigger discards it or changes its id',
          }),
        )
    }
  }
}

/** The columns that the database fills in with a value of its own making, and that a customer could then edit. */
function filledIn(table: Table): number[] {
  const isPlain = (column: number): boolean =>
    !isUntracked(table, column, true) && ![...table.id, table.createdAt, table.softDelete].includes(column)
  return [...table.columns.keys()].filter((column) => isComputedOnInsert(columnAt(table, column)) && isPlain(column))
}

function adoptStored(landing: Landing, stored: Row, filled: readonly number[]): void {
  const { task, cells, writes } = landing
  const table = tableOf(landing)
  const sent = rowAfter(landing)
  const computed = filled.filter((column) => landing.action === 'insert' || landing.next?.bases?.has(column))
  for (const [column, value] of stored.entries()) {
    const expected = sent[column] === undefined ? constantDefault(columnAt(table, column)) : sent[column]
    const shipped = task.record.cells[column]
    if (
      value === expected ||
      isUntracked(table, column, shipped !== undefined || computed.includes(column)) ||
      (column === table.owner && isUnowned(shipped))
    )
      continue
    const isEdit =
      writes?.[column] === undefined &&
      landing.action !== 'insert' &&
      cells?.some((cell) => cell.column === column && cell.edited)
    if (!landing.next || isEdit) continue
    const retired = landing.next.retired?.get(column)
    if (retired) retired.set = value
    else
      landing.next.bases = new Map(landing.next.bases).set(column, {
        ...landing.next.bases?.get(column),
        stored: value,
      })
  }
  if (landing.action === 'insert' && landing.next?.birth && table.createdAt !== undefined)
    landing.next.birth.at = stored[table.createdAt] ?? null
}
