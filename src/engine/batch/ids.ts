import { isLink } from '../../catalog/catalog.js'
import { concat, filterMap, getOrAdd, groupBy, unique } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { referenced } from '../../merge/cascade.js'
import { problemAt, type RowFacts, slotOf, type TenantFacts, tableOf, unlessFailing } from '../../merge/facts.js'
import { valueAfter } from '../../merge/links.js'
import type { Writes } from '../../merge/row-state.js'
import { isInteger } from '../../table/numbers.js'
import {
  type Column,
  columnAt,
  constantDefault,
  idValues,
  isComputedOnInsert,
  type Planned,
  type Table,
  tenantColumn,
  textIn,
  tupleText,
} from '../../table/table.js'
import type { Batch } from './batch.js'

/** A row that is to be inserted, and its position among its tenant's rows. */
interface NewRow {
  facts: TenantFacts
  one: RowFacts
  at: number
}

/** By new row, its value in one column. Undefined where the row needs one and none can be made. */
type Given = Map<NewRow, Planned | undefined>

/**
 * Gives each new row its id, and any other generated value that a link needs, before anything is written.
 * Links can then be written in any order, cycles included.
 */
export async function assignIds(batch: Batch, tenants: readonly TenantFacts[]): Promise<TenantFacts[]> {
  const newRowsOf = (facts: TenantFacts): NewRow[] =>
    filterMap(facts.rows.entries(), ([at, one]) => (one.placement?.kind === 'insert' ? { facts, one, at } : undefined))
  const newRows = concat(tenants.filter(({ failure }) => !failure).map(newRowsOf))
  const ids = new Map(tenants.map((facts) => [facts, new Map<number, Writes>()]))
  const failures = new Map<TenantFacts, Problem>()
  for (const [table, rows] of groupBy(newRows, ({ one }) => tableOf(one))) {
    for await (const [column, given] of valuesFor(batch, table, rows, tenants)) {
      for (const [{ facts, one, at }, value] of given) {
        getOrAdd(ids.get(facts) as Map<number, Writes>, column, () => new Array(facts.rows.length))[at] = value
        if (value === undefined) getOrAdd(failures, facts, () => noValueProblem(facts, one, column))
      }
    }
  }
  return tenants.map((facts) => ({ ...facts, newIds: ids.get(facts), failure: facts.failure ?? failures.get(facts) }))
}

function noValueProblem(facts: TenantFacts, one: RowFacts, column: number): Problem {
  return problemAt(one.task.record, facts, {
    code: 'ROW_REJECTED',
    field: columnAt(tableOf(one), column).name,
    message: 'the row needs a value here that no other row has, and the column has no default to give one',
    hint: 'Give the record a value of its own, or set tables.NAME.id to a function.',
  })
}

/** For each column that needs them, the values of one table's new rows. A counter also moves past the shipped values. */
async function* valuesFor(
  batch: Batch,
  table: Table,
  rows: readonly NewRow[],
  tenants: readonly TenantFacts[],
): AsyncGenerator<[number, Given]> {
  const linking = table.references.flatMap(({ columns }) => columns)
  const own = table.id.filter((column) => column !== tenantColumn(table) && !linking.includes(column))
  const isWhole =
    own.length === 1 && table.id.every((column) => !linking.includes(column)) && table.primaryKey.length > 0
  const needed = [...own, ...linkedColumns(batch, table)]
  const counted = [...table.columns.keys()].filter((column) => columnAt(table, column).sequence !== undefined)
  for (const at of unique([...needed, ...counted])) {
    const column = columnAt(table, at)
    const given: Given = isWhole && at === own[0] ? await wantedIds(batch, table, at, rows, tenants) : new Map()
    const isEmpty = (row: NewRow): boolean =>
      (given.has(row) ? given.get(row) : row.one.task.record.cells[at]) === undefined
    // A part of a composite key may have a plain default, as a partition's column does.
    const hasDefault = !isWhole && constantDefault(column) !== null
    const needy = needed.includes(at) ? rows.filter(isEmpty) : []
    const canMake =
      isComputedOnInsert(column) ||
      table.makeId !== undefined ||
      ['text', 'uuid', 'other', 'integer'].includes(column.type.kind)
    const floor =
      column.type.kind === 'integer'
        ? highest([
            ...rows.map((row) => given.get(row) ?? row.one.task.record.cells[at]),
            ...(needy.length > 0 ? await highestReferred(batch, table, column) : []),
          ])
        : undefined
    const values = hasDefault
      ? needy.map(() => constantDefault(column))
      : canMake
        ? await batch.store.newValues(table, column, needy.length, floor)
        : []
    for (const [position, row] of needy.entries()) given.set(row, values[position])
    yield [at, given]
  }
}

/** Where ids are reused, a row with no foreign key may still refer to a deleted row's id. A new row must not inherit it. */
async function highestReferred(
  { store, target: { tables } }: Batch,
  target: Table,
  { name, sequence }: Column,
): Promise<string[]> {
  const { dialect, query } = store.session
  const found: string[] = []
  for (const table of target.reusesIds || sequence === undefined ? tables.withUndeclaredReferences() : [])
    for (const { object, enforced, columns, targetColumns } of table.references) {
      const column = columnAt(table, columns[0] as number)
      if (!enforced && object === target.label && targetColumns?.[0] === name && column.type.kind === 'integer')
        found.push(String(await dialect.highestInteger(query, table, column)))
    }
  return found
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

/** A shipped id, or the one that a returning row had, is kept where it is free. Where it is not, the row has no value yet. */
async function wantedIds(
  { store }: Batch,
  table: Table,
  column: number,
  rows: readonly NewRow[],
  tenants: readonly TenantFacts[],
): Promise<Given> {
  const wanting = filterMap(rows, (row) => {
    const values =
      (row.one.entry || row.one.task.record.cells[column] !== undefined) &&
      unlessFailing(row.facts, () => wantedId(row.facts, row.one, column))
    return values ? { row, among: undefined, values } : undefined
  })
  const given: Given = new Map()
  if (wanting.length === 0) return given
  let found = await store.find(table, table.id, wanting)
  // Where tenants share their ids, each wants the shipped one. Two sign-ups must not both find it free.
  const isContested = ({ row }: (typeof wanting)[number]): boolean =>
    !row.one.entry?.row && row.facts.tenant !== null && !table.id.includes(tenantColumn(table) ?? -1)
  if (wanting.some((one, at) => isContested(one) && !found.has(at))) {
    await store.lockIds(table)
    found = await store.find(table, table.id, wanting)
  }
  // Under a policy, another tenant's row cannot be seen.
  for (const [at, one] of table.hidesRows ? wanting.entries() : []) if (isContested(one)) found.set(at, [])
  const isLeaving = (facts: TenantFacts, one: RowFacts): boolean | undefined =>
    tableOf(one) === table &&
    one.presence === 'present' &&
    (facts.leaving?.has(slotOf(one)) ||
      unlessFailing(facts, () => one.row?.[column] !== valueAfter(facts, one, column)))
  const leaving = tenants.flatMap((facts) => facts.rows.filter((one) => isLeaving(facts, one)))
  const freed = new Set(leaving.map(({ row = [] }) => textIn(table, table.id, row)))
  const taken = new Set<string>()
  for (const [at, { row, values }] of wanting.entries()) {
    const text = tupleText(table, table.id, values)
    given.set(
      row,
      taken.has(text) || (found.has(at) && !freed.has(text)) ? undefined : values[table.id.indexOf(column)],
    )
    taken.add(text)
  }
  return given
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

function highest(values: readonly unknown[]): bigint | undefined {
  const integers = filterMap(values, (value) =>
    typeof value === 'string' && isInteger(value) ? BigInt(value) : undefined,
  )
  return integers.reduce<bigint | undefined>(
    (top, value) => (top === undefined || value > top ? value : top),
    undefined,
  )
}
