import { getOrAdd } from '../../collections.js'
import {
  changesOf,
  type Insert,
  problemAtRow,
  type RowChange,
  rowAfter,
  type TenantChanges,
  type Update,
} from '../../merge/changes.js'
import type { Entry } from '../../merge/entry.js'
import { TenantFailure } from '../../merge/facts.js'
import { isUnowned, isUntracked } from '../../merge/row-state.js'
import { columnAt, constantDefault, isComputedOnInsert, type Planned, pick, type Table } from '../../table/table.js'
import { byId, findAll, type RowReader } from './store.js'

/** The changes with their final entries: where the database stored something other than what was sent, that is the base. */
export async function readBack(
  reader: RowReader,
  tenants: readonly TenantChanges[],
): Promise<readonly TenantChanges[]> {
  const filled = new Map<Table, number[]>()
  const filledIn = (table: Table): number[] => getOrAdd(filled, table, () => computedColumns(table))
  const lossy = new Map<Table, number[]>()
  const lossyIn = (table: Table): number[] =>
    getOrAdd(lossy, table, () => [...table.columns.keys()].filter((at) => columnAt(table, at).lossy))
  const mayDiffer = ({ kind, table, values, facts, wasThere }: Insert | Update): boolean =>
    table.hasTriggers ||
    table.hidesRows ||
    wasThere ||
    (kind === 'insert' && filledIn(table).length > 0) ||
    lossyIn(table).some((at) => typeof values[at] === 'string' && facts?.task.record.cells[at] !== undefined)
  const searches = changesOf(tenants, 'insert', 'update')
    .filter((change) => !change.isCustomerData && mayDiffer(change))
    .map((change) => ({ change, ...byId(change.table, pick(rowAfter(change), change.table.id)) }))
  if (searches.length === 0) return tenants
  const found = await findAll(reader, searches)
  const amended = new Map<RowChange, RowChange>()
  for (const search of searches) {
    const { change, table } = search
    const [row] = found.get(search) ?? []
    const cause = table.hidesRows ? 'a policy hides it' : 'a trigger discards it or changes its id'
    const message = `the row is not there after it was written: ${cause}`
    if (!row) throw new TenantFailure(problemAtRow(change, { code: 'ROW_REJECTED', message }))
    if (change.entry)
      amended.set(change, { ...change, entry: entryAsStored(change, change.entry, row, filledIn(table)) })
  }
  return tenants.map((changes) => ({ ...changes, rows: changes.rows.map((change) => amended.get(change) ?? change) }))
}

/** The columns that the database fills in with a value of its own making, and that a customer could then edit. */
function computedColumns(table: Table): number[] {
  const isPlain = (column: number): boolean =>
    !isUntracked(table, column, true) && ![...table.id, table.createdAt, table.softDelete].includes(column)
  return [...table.columns.keys()].filter((column) => isComputedOnInsert(columnAt(table, column)) && isPlain(column))
}

function entryAsStored(
  change: Insert | Update,
  entry: Entry,
  stored: readonly Planned[],
  computed: readonly number[],
): Entry {
  const { table, cells = [], values, facts } = change
  const [sent, isNew] = [rowAfter(change), change.kind === 'insert']
  let { bases, retired, birth } = entry
  for (const [column, value] of stored.entries()) {
    const expected = sent[column] === undefined ? constantDefault(columnAt(table, column)) : sent[column]
    if (value === expected) continue
    const shipped = facts?.task.record.cells[column]
    const hasBase = shipped !== undefined || (computed.includes(column) && (isNew || entry.bases?.has(column) === true))
    // What the customer wrote stays theirs, also where the author's change has been merged into it.
    const isEdit = cells.some(
      (cell) =>
        cell.column === column && cell.edited && (values[column] === undefined || cell.decision !== 'overwrite'),
    )
    if (isEdit || isUntracked(table, column, hasBase) || (column === table.owner && isUnowned(shipped))) continue
    const set = retired?.get(column)
    if (set) retired = new Map(retired).set(column, { ...set, set: value })
    else bases = new Map(bases).set(column, { ...bases?.get(column), stored: value })
  }
  if (isNew && birth && table.createdAt !== undefined) birth = { ...birth, at: stored[table.createdAt] ?? null }
  return { ...entry, bases, retired, birth }
}
