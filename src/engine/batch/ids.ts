import { isLink } from '../../catalog/catalog.js'
import { concat, filterMap, groupBy, unique } from '../../collections.js'
import { referenced } from '../../merge/cascade.js'
import {
  attempt,
  placed,
  problemAt,
  type RowFacts,
  slotOf,
  type TenantFacts,
  tableOf,
  withRows,
} from '../../merge/facts.js'
import { valueAfter } from '../../merge/links.js'
import type { Writes } from '../../merge/row.js'
import { isInteger } from '../../table/numbers.js'
import {
  columnAt,
  idValues,
  isComputedOnInsert,
  type Planned,
  type Table,
  tenantColumn,
  textIn,
  tupleText,
} from '../../table/table.js'
import type { Batch } from './batch.js'

/** A row that is to be inserted. `ids` is filled in here. */
interface NewRow {
  facts: TenantFacts
  one: RowFacts
  ids: Writes
  /** The id that it was shipped with, or had before, is another row's. */
  isDisplaced?: boolean
  /** A column for which no value can be made. */
  lacks?: number
}

/**
 * Gives each new row its id, and any other generated value that a link needs, before anything is written.
 * Links can then be written in any order, cycles included.
 */
export async function assignIds(batch: Batch, tenants: readonly TenantFacts[]): Promise<TenantFacts[]> {
  const newRows = tenants.map((facts) =>
    facts.rows
      .filter(({ placement }) => placement?.kind === 'insert' && !facts.failure)
      .map((one): NewRow => ({ facts, one, ids: new Array(Math.max(...tableOf(one).id) + 1) })),
  )
  for (const [table, rows] of groupBy(concat(newRows), ({ one }) => tableOf(one)))
    await assignIn(batch, table, rows, tenants)
  return tenants.map((facts, at) => {
    const own = newRows[at] ?? []
    const lacking = own.find(({ lacks }) => lacks !== undefined)
    if (!lacking)
      return withRows(
        facts,
        own.map(({ one, ids }) => placed(one, { kind: 'insert', ids })),
      )
    const failure = problemAt(lacking.one.task.record, facts, {
      code: 'ROW_REJECTED',
      field: columnAt(tableOf(lacking.one), lacking.lacks ?? 0).name,
      message: 'the row needs a value here that no other row has, and the column has no default to give one',
      hint: 'Give the record a value of its own, or set tables.NAME.id to a function.',
    })
    return { ...facts, failure }
  })
}

async function assignIn(
  batch: Batch,
  table: Table,
  rows: readonly NewRow[],
  tenants: readonly TenantFacts[],
): Promise<void> {
  const linking = table.references.flatMap(({ columns }) => columns)
  const own = table.id.filter((column) => column !== tenantColumn(table) && !linking.includes(column))
  const isWhole =
    own.length === 1 && table.id.every((column) => !linking.includes(column)) && table.primaryKey.length > 0
  if (isWhole) await keepWantedIds(batch, table, own[0] as number, rows, tenants)
  const needed = [...own, ...linkedColumns(batch, table)]
  const counted = [...table.columns.keys()].filter((column) => columnAt(table, column).sequence !== undefined)
  for (const at of unique([...needed, ...counted])) {
    const column = columnAt(table, at)
    const isEmpty = ({ one, ids, isDisplaced }: NewRow): boolean =>
      ids[at] === undefined && (one.task.record.cells[at] === undefined || (isDisplaced === true && own.includes(at)))
    const needy = needed.includes(at) ? rows.filter(isEmpty) : []
    const canMake =
      isComputedOnInsert(column) ||
      table.makeId !== undefined ||
      ['text', 'uuid', 'other', 'integer'].includes(column.type.kind)
    const floor = column.type.kind === 'integer' ? highestIn(rows, at) : undefined
    const values = canMake ? await batch.store.newValues(table, column, needy.length, floor) : []
    for (const [position, row] of needy.entries()) {
      row.ids[at] = values[position]
      if (!canMake) row.lacks = at
    }
  }
}

/** The columns that the database fills in, and whose values links hold. */
function linkedColumns({ target }: Batch, table: Table): number[] {
  const references = [...target.packages, ...target.related].flatMap(({ release }) =>
    release.catalog.datasets.flatMap((dataset) => dataset.table.references),
  )
  return references
    .flatMap((reference) => (reference.object === table.label && referenced(reference, () => table)?.columns) || [])
    .filter((column) => isComputedOnInsert(columnAt(table, column)))
}

/** A shipped id, or the one that a returning row had, is kept where it is free. */
async function keepWantedIds(
  { store }: Batch,
  table: Table,
  column: number,
  rows: readonly NewRow[],
  tenants: readonly TenantFacts[],
): Promise<void> {
  const wanting = filterMap(rows, (row) => {
    const isWanted = row.one.entry || row.one.task.record.cells[column] !== undefined
    const values = isWanted
      ? attempt(
          row.facts,
          (facts) => wantedId(facts, row.one, column),
          () => undefined,
        )
      : undefined
    return values && { row, among: undefined, values }
  })
  if (wanting.length === 0) return
  const found = await store.find(table, table.id, wanting)
  const isLeaving = (facts: TenantFacts, one: RowFacts): boolean =>
    tableOf(one) === table &&
    one.presence === 'present' &&
    (facts.leaving?.has(slotOf(one)) ||
      attempt(
        facts,
        () => one.row?.[column] !== valueAfter(facts, one, column),
        () => false,
      ))
  const freed = new Set(
    tenants.flatMap((facts) =>
      facts.rows.filter((one) => isLeaving(facts, one)).map(({ row = [] }) => textIn(table, table.id, row)),
    ),
  )
  const taken = new Set<string>()
  for (const [at, { row, values }] of wanting.entries()) {
    const text = tupleText(table, table.id, values)
    if (taken.has(text) || (found.has(at) && !freed.has(text))) row.isDisplaced = true
    else row.ids[column] = values[table.id.indexOf(column)]
    taken.add(text)
  }
}

/** A row comes back under the id that it had, unless that id is its key, which the author may have changed since. */
function wantedId(facts: TenantFacts, one: RowFacts, column: number): Planned[] | undefined {
  const { entry, task } = one
  const { table, key } = task.record.dataset
  const shipped = task.record.cells[column]
  const isNaturalKey =
    shipped !== undefined &&
    key.includes(column) &&
    entry?.bases?.get(column)?.stored === undefined &&
    !columnAt(table, column).sequence
  if (entry?.row && !isNaturalKey) return idValues(table, entry.row)
  return shipped === undefined || isLink(shipped)
    ? undefined
    : table.id.map((part) => valueAfter(facts, one, part) ?? null)
}

/** The highest integer that the rows have been shipped or given in a column. */
function highestIn(rows: readonly NewRow[], column: number): bigint | undefined {
  let highest: bigint | undefined
  for (const { ids, one } of rows) {
    const value = ids[column] ?? one.task.record.cells[column]
    if (typeof value === 'string' && isInteger(value) && (highest === undefined || BigInt(value) > highest))
      highest = BigInt(value)
  }
  return highest
}
