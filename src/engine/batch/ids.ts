import { isLink } from '../../catalog/catalog.js'
import { concat, filterMap, getOrAdd, groupBy, unique } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { referenced } from '../../merge/cascade.js'
import { problemAt, type RowFacts, slotOf, type TenantFacts, tableOf, unlessFailing } from '../../merge/facts.js'
import { valueAfter } from '../../merge/links.js'
import type { Writes } from '../../merge/row-state.js'
import { isInteger } from '../../table/numbers.js'
import {
  areReal,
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

/** A tenant's rows that are to be inserted into one table, by their positions among all its rows. */
interface NewRows {
  facts: TenantFacts
  positions: number[]
}

/** Notes the value that a new row gets in one column. Undefined fails the tenant: none could be made. */
type Give = (facts: TenantFacts, position: number, column: number, value: Planned | undefined) => void

/** By new row, the id that it asks for. Undefined where that is taken. */
type Wanted = Map<RowFacts, { facts: TenantFacts; position: number; value: Planned | undefined }>

/**
 * Gives each new row its id, and any other generated value that a link needs, before anything is written.
 * Links can then be written in any order, cycles included.
 */
export async function assignIds(batch: Batch, tenants: readonly TenantFacts[]): Promise<TenantFacts[]> {
  const ids = new Map<TenantFacts, Map<number, Writes>>()
  const failures = new Map<TenantFacts, Problem>()
  const give: Give = (facts, position, column, value) => {
    const own = getOrAdd(ids, facts, () => new Map<number, Writes>())
    getOrAdd(own, column, () => new Array(facts.rows.length))[position] = value
    if (value === undefined) getOrAdd(failures, facts, () => noValueProblem(facts, rowIn(facts, position), column))
  }
  for (const [table, rows] of newRowsByTable(tenants)) await giveValues(batch, table, rows, tenants, give)
  return tenants.map((facts) =>
    ids.has(facts) ? { ...facts, newIds: ids.get(facts), failure: facts.failure ?? failures.get(facts) } : facts,
  )
}

function newRowsByTable(tenants: readonly TenantFacts[]): Map<Table, NewRows[]> {
  const byTable = new Map<Table, NewRows[]>()
  for (const facts of tenants.filter(({ failure }) => !failure)) {
    const tableIfNew = (one: RowFacts): Table | undefined =>
      one.placement?.kind === 'insert' ? tableOf(one) : undefined
    for (const [table, positions] of groupBy(facts.rows.keys(), (position) => tableIfNew(rowIn(facts, position))))
      if (table) getOrAdd(byTable, table, () => []).push({ facts, positions })
  }
  return byTable
}

function rowIn({ rows }: TenantFacts, position: number): RowFacts {
  return rows[position] as RowFacts
}

function noValueProblem(facts: TenantFacts, one: RowFacts, column: number): Problem {
  return problemAt(one.task.record, facts, {
    code: 'ROW_REJECTED',
    field: columnAt(tableOf(one), column).name,
    message: 'the row needs a value here that no other row has, and the column has no default to give one',
    hint: 'Give the record a value of its own, or set tables.NAME.id to a function.',
  })
}

/** Gives one table's new rows a value in each column that needs one. A counter also moves past the shipped values. */
async function giveValues(
  batch: Batch,
  table: Table,
  rows: readonly NewRows[],
  tenants: readonly TenantFacts[],
  give: Give,
): Promise<void> {
  const linking = table.references.flatMap(({ columns }) => columns)
  const own = table.id.filter((column) => column !== tenantColumn(table) && !linking.includes(column))
  const isWhole =
    own.length === 1 && table.id.every((column) => !linking.includes(column)) && table.primaryKey.length > 0
  const needed = [...own, ...linkedColumns(batch, table)]
  const counted = [...table.columns.keys()].filter((column) => columnAt(table, column).sequence !== undefined)
  for (const at of unique([...needed, ...counted])) {
    const column = columnAt(table, at)
    const wanted: Wanted = isWhole && at === own[0] ? await wantedIds(batch, table, at, rows, tenants) : new Map()
    const isEmpty = (one: RowFacts): boolean =>
      (wanted.has(one) ? wanted.get(one)?.value : one.task.record.cells[at]) === undefined
    // A part of a composite key may have a plain default, as a partition's column does.
    const hasDefault = !isWhole && constantDefault(column) !== null
    const needy = (needed.includes(at) ? rows : []).map(({ facts, positions }) => ({
      facts,
      positions: positions.filter((position) => isEmpty(rowIn(facts, position))),
    }))
    const count = needy.reduce((sum, { positions }) => sum + positions.length, 0)
    const canMake =
      isComputedOnInsert(column) ||
      table.makeId !== undefined ||
      ['text', 'uuid', 'other', 'integer'].includes(column.type.kind)
    const floor =
      column.type.kind === 'integer'
        ? highest([
            ...mapRows(rows, (one) => wanted.get(one)?.value ?? one.task.record.cells[at]),
            ...(count > 0 ? await highestReferred(batch, table, column) : []),
          ])
        : undefined
    const values = hasDefault
      ? Array.from({ length: count }, () => constantDefault(column))
      : canMake
        ? inIndexOrder(table, column, await batch.store.newValues(table, column, count, floor))
        : []
    // A row whose id is taken gets one of `values` instead, if there are any.
    for (const { facts, position, value } of wanted.values())
      if (value !== undefined || values.length === 0) give(facts, position, at, value)
    let next = 0
    for (const { facts, positions } of needy)
      for (const position of positions) give(facts, position, at, values[next++])
  }
}

/** The results that are not undefined. */
function mapRows<T>(
  rows: readonly NewRows[],
  map: (one: RowFacts, facts: TenantFacts, position: number) => T | undefined,
): T[] {
  return concat(
    rows.map(({ facts, positions }) =>
      filterMap(positions, (position) => map(rowIn(facts, position), facts, position)),
    ),
  )
}

/** Random ids are handed out in order, so that the inserts go through an index once, and not back and forth. */
function inIndexOrder(table: Table, column: Column, ids: Planned[]): Planned[] {
  const areRandom = !table.makeId && !isComputedOnInsert(column) && column.type.kind !== 'integer'
  if (!areRandom || !areReal(ids)) return ids
  // Numbers sort several times as fast as texts. Each holds an id's first hex digits, and its position.
  const rankOf = (id: Planned): number => Number.parseInt(String(id).slice(0, 6), 16) || 0
  const order = new Float64Array(ids.map((id, at) => rankOf(id) * ids.length + at)).sort()
  return Array.from(order, (number) => ids[number % ids.length] as Planned)
}

/**
 * The highest ids of `target` that other rows refer to without a foreign key. Such a row may outlive its parent, so a
 * new row must get a higher id, or it would become that row's parent.
 */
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

/**
 * The ids that new rows ask for: the shipped one, or the one that a returning row had. Undefined for each that is
 * taken.
 */
async function wantedIds(
  { store }: Batch,
  table: Table,
  column: number,
  rows: readonly NewRows[],
  tenants: readonly TenantFacts[],
): Promise<Wanted> {
  const wanting = mapRows(rows, (one, facts, position) => {
    const values =
      (one.entry || one.task.record.cells[column] !== undefined) &&
      unlessFailing(facts, () => wantedId(facts, one, column))
    return values ? { one, facts, position, among: undefined, values } : undefined
  })
  const wanted: Wanted = new Map()
  if (wanting.length === 0) return wanted
  let found = await store.find(table, table.id, wanting)
  // Where tenants share their ids, each wants the shipped one. Two sign-ups must not both find it free.
  const isContested = ({ one, facts }: (typeof wanting)[number]): boolean =>
    !one.entry?.row && facts.tenant !== null && !table.id.includes(tenantColumn(table) ?? -1)
  if (wanting.some((one, at) => isContested(one) && !found.has(at))) {
    await store.lockIds(table)
    found = await store.find(table, table.id, wanting)
  }
  // Under a policy, another tenant's row cannot be seen.
  for (const [at, one] of table.hidesRows ? wanting.entries() : []) if (isContested(one)) found.set(at, [])
  const isLeaving = (facts: TenantFacts, one: RowFacts): boolean | undefined =>
    tableOf(one) === table &&
    one.presence === 'present' &&
    (facts.yielding?.get(slotOf(one)) === null ||
      unlessFailing(facts, () => one.row?.[column] !== valueAfter(facts, one, column)))
  const leaving = tenants.flatMap((facts) => facts.rows.filter((one) => isLeaving(facts, one)))
  const freed = new Set(leaving.map(({ row = [] }) => textIn(table, table.id, row)))
  const taken = new Set<string>()
  for (const [at, { one, facts, position, values }] of wanting.entries()) {
    const text = tupleText(table, table.id, values)
    const isTaken = taken.has(text) || (found.has(at) && !freed.has(text))
    wanted.set(one, { facts, position, value: isTaken ? undefined : values[table.id.indexOf(column)] })
    taken.add(text)
  }
  return wanted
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
