import { isLink } from '../../catalog/catalog.js'
import { groupBy, unique } from '../../collections.js'
import { countingFrom } from '../../database/counting.js'
import { idMaker } from '../../schema/existing/describe.js'
import { encodeStored } from '../../table/encode.js'
import { isInteger } from '../../table/numbers.js'
import {
  type Column,
  columnAt,
  columnIndex,
  idValues,
  isComputedOnInsert,
  pick,
  type Table,
  tenantColumn,
  tupleText,
  type Value,
} from '../../table/table.js'
import { type Batch, type Landing, landingsOf, tableOf } from './batch.js'
import { forEachSurviving, problemAt } from './failure.js'
import { valueAfter } from './surroundings.js'

/**
 * Gives each new row its id, and any other generated value that a link needs, before anything is written.
 * Links can then be written in any order, cycles included.
 */
export async function assignIds(batch: Batch): Promise<void> {
  for (const [table, landings] of groupBy(
    landingsOf(batch.shares, ({ action }) => action === 'insert'),
    tableOf,
  )) {
    for (const landing of landings) landing.writes = []
    const linking = new Set(table.references.flatMap(({ columns }) => columns))
    const own = table.id.filter((column) => column !== tenantColumn(table) && !linking.has(column))
    const isWhole = own.length === 1 && table.id.every((column) => !linking.has(column)) && table.primaryKey.length > 0
    const displaced = isWhole ? await keepWantedIds(batch, table, own[0] as number, landings) : new Set<Landing>()
    for (const column of unique([...own, ...referencedColumns(batch, table), ...countedColumns(table)])) {
      const floor = await advancePastShipped(batch, table, column, landings)
      const isNeeded =
        own.includes(column) || !columnAt(table, column).sequence || referencedColumns(batch, table).includes(column)
      const needy = landings.filter(
        (landing) =>
          isNeeded &&
          landing.writes?.[column] === undefined &&
          (landing.task.record.cells[column] === undefined || (displaced.has(landing) && own.includes(column))),
      )
      const values =
        needy.length > 0 ? await freshValues(batch, table, columnAt(table, column), needy.length, floor) : []
      for (const [at, landing] of needy.entries()) give(landing, column, values?.[at])
    }
  }
}

function give({ writes = [], task, share }: Landing, column: number, value: Value | undefined): void {
  writes[column] = value
  if (value !== undefined) return
  const field = columnAt(task.record.feed.table, column).name
  const message = 'the row needs a value here that no other row has, and the column has no default to give one'
  share.failure ??= problemAt(task.record, share, {
    code: 'ROW_REJECTED',
    field,
    message,
    hint: 'Give the record a value of its own, or set tables.NAME.id to a function.',
  })
}

function countedColumns({ columns }: Table): number[] {
  return [...columns.keys()].filter((column) => columns[column]?.sequence !== undefined)
}

function referencedColumns({ assignment }: Batch, table: Table): number[] {
  const references = assignment.courses.flatMap(({ release }) =>
    release.catalog.feeds.flatMap((feed) => feed.table.references),
  )
  const columns = references.flatMap(({ object, targetColumns = [] }) =>
    object === table.label ? targetColumns.flatMap((name) => columnIndex(table, name) ?? []) : [],
  )
  return columns.filter((column) => isComputedOnInsert(columnAt(table, column)))
}

/** A shipped id, or the one that a returning row had, is kept where it is free. Returns the rows whose id is not. */
async function keepWantedIds(
  batch: Batch,
  table: Table,
  column: number,
  landings: readonly Landing[],
): Promise<Set<Landing>> {
  const wanting: { landing: Landing; id: Value[] }[] = []
  forEachSurviving(landings, (landing) => {
    const shipped = landing.task.record.cells[column]
    const isKey = shipped !== undefined && landing.task.record.feed.key.includes(column)
    if (
      landing.entry?.row &&
      !(isKey && landing.entry.bases?.get(column)?.stored === undefined && !columnAt(table, column).sequence)
    )
      wanting.push({ landing, id: idValues(table, landing.entry.row) })
    else if (shipped !== undefined && !isLink(shipped))
      wanting.push({ landing, id: table.id.map((part) => valueAfter(landing, part) ?? null) })
  })
  const found = await batch.rows.find(
    table,
    table.id,
    wanting.map(({ id }) => ({ among: undefined, values: id })),
  )
  const leaving = new Set(
    landingsOf(
      batch.shares,
      (other) =>
        tableOf(other) === table &&
        other.presence === 'present' &&
        other.task.goal === 'follow' &&
        other.row?.[column] !== valueAfter(other, column),
    ).map(({ row = [] }) => tupleText(table, table.id, pick(row, table.id))),
  )
  const taken = new Set<string>()
  const displaced = new Set<Landing>()
  for (const [at, { landing, id }] of wanting.entries()) {
    const text = tupleText(table, table.id, id)
    if (taken.has(text) || (found.has(at) && !leaving.has(text))) displaced.add(landing)
    else if (landing.writes) landing.writes[column] = id[table.id.indexOf(column)]
    taken.add(text)
  }
  return displaced
}

/** Returns the highest integer that the batch puts in the column. */
async function advancePastShipped(
  { session, dryRun }: Batch,
  table: Table,
  column: number,
  landings: readonly Landing[],
): Promise<bigint | undefined> {
  const facts = columnAt(table, column)
  let highest: bigint | undefined
  for (const { writes, task } of facts.type.kind === 'integer' ? landings : []) {
    const value = writes?.[column] ?? task.record.cells[column]
    if (typeof value === 'string' && isInteger(value) && (highest === undefined || BigInt(value) > highest))
      highest = BigInt(value)
  }
  if (highest !== undefined && facts.sequence !== undefined && !dryRun)
    await session.dialect.advanceSequence(session.query, facts, highest)
  return highest
}

let standIns = 0

/** A dry run draws from no sequence and calls none of the app's code. Its ids only have to differ from all others. */
async function freshValues(
  { session, dryRun }: Batch,
  table: Table,
  column: Column,
  count: number,
  floor = 0n,
): Promise<Value[] | undefined> {
  const isComputed = isComputedOnInsert(column)
  const isMade = table.makeId !== undefined || ['text', 'uuid', 'other'].includes(column.type.kind)
  if (!isComputed && !isMade && column.type.kind !== 'integer') return undefined
  if (dryRun) return Array.from({ length: count }, () => `${STAND_IN}${standIns++}`)
  if (isComputed) return session.dialect.nextValues(session.query, table, column, count, floor)
  if (isMade) return Array.from({ length: count }, () => idMaker(table)()).map((id) => encodeStored(column.type, id))
  const highest = await session.dialect.highestInteger(session.query, table, column)
  return countingFrom(highest > floor ? highest : floor, count)
}

const STAND_IN = '\0new'

/** A dry run's id for a row that is not there. No query may be given one. */
export function isStandIn(value: Value | undefined): boolean {
  return value?.startsWith(STAND_IN) ?? false
}
