import {
  type BoundDataset,
  isExpression,
  isLink,
  type LinkTarget,
  labelColumn,
  type ShippedRecord,
} from '../catalog/catalog.js'
import { count, quoted, quotedLabel } from '../errors/wording.js'
import { MODES } from '../package/modes.js'
import {
  type Column,
  columnAt,
  columnIndex,
  columnsRead,
  constantDefault,
  idValues,
  isSoftDeleted,
  type Planned,
  rowId,
  tenantColumn,
  textIn,
  tupleText,
  type UniqueKey,
} from '../table/table.js'
import { hasRow } from './entry.js'
import {
  type Placement,
  placed,
  problemAt,
  type RowFacts,
  rowAt,
  slotOf,
  type TenantFacts,
  TenantFailure,
  tableOf,
  willHaveRow,
  withRows,
} from './facts.js'
import { resolverFor, targetRow, valueAfter } from './links.js'
import { withFoundRow } from './presence.js'
import type { Task } from './tasks.js'
import { returnsWithTarget } from './withdrawal.js'

// A record that needs a row takes one that has its key, or else gets a new one.

const INSERT: Placement = { kind: 'insert' }
const SKIP: Placement = { kind: 'skip' }

/** Gives a placement to each record that needs a row, as if no row had its key. */
export function placeMissing(found: TenantFacts): TenantFacts {
  const place = (one: RowFacts): RowFacts =>
    placed(one, one.presence === 'softDeleted' ? { kind: 'undelete' } : MODES[one.task.mode].inserts ? INSERT : SKIP)
  const isMissing = ({ task, presence }: RowFacts): boolean =>
    task.goal === 'follow' && presence !== 'present' && presence !== 'hidden'
  const needsRow = ({ task, presence, entry }: RowFacts): boolean =>
    presence === 'none' ||
    task.restore ||
    entry?.status === 'removed' ||
    (entry?.isPurged === true && isPastPurge(task))
  let deleted = found.rows.filter((one) => one.presence === 'gone' && isMissing(one) && !needsRow(one))
  let facts = found
  // Each row that returns may bring others with it.
  for (let known = -1; known !== deleted.length; ) {
    known = deleted.length
    const back = new Set(deleted.filter((one) => returnsWithTarget(facts, one)))
    deleted = deleted.filter((one) => !back.has(one))
    facts = withRows(facts, [...back].map(place))
  }
  return { ...facts, rows: facts.rows.map((one) => (isMissing(one) && needsRow(one) ? place(one) : one)) }
}

/**
 * A purge no longer keeps the record's row away: the record has moved to another package, or a condition kept it from
 * the tenant until now, so that no reseed could have brought it back.
 */
function isPastPurge({ record, previous = record }: Task): boolean {
  return previous.dataset.package !== record.dataset.package || previous.dataset.isUnmet === true
}

/** Whether to look for a row with its key. After the first install, an auto-increment id says nothing of what a row is. */
export function isMatchable({ cohort }: TenantFacts, { task, presence, placement }: RowFacts): boolean {
  const { key, table, package: id } = task.record.dataset
  if (!placement && !(task.goal === 'lookup' && presence === 'none')) return false
  if (key.length === 0 || key.includes(labelColumn(table))) return false
  const isCounted = key.some((column) => table.id.includes(column) && columnAt(table, column).sequence !== undefined)
  return !isCounted || !MODES[task.mode].inserts || cohort.history.get(id) === 'new'
}

/** What a record's row would hold in `columns`. Undefined where they link to a row that is not there yet. */
export function valuesToMatch(
  facts: TenantFacts,
  record: ShippedRecord,
  columns: readonly number[],
): Planned[] | undefined {
  const values = columns.map((column) => {
    const shipped = record.cells[column]
    if (isExpression(shipped)) return resolverFor(facts).evaluate(shipped, record, column)
    if (!isLink(shipped)) return shipped
    const isNew = shipped.targets.some((target) => targetRow(facts, target)?.placement?.kind === 'insert')
    return isNew ? undefined : resolverFor(facts).link(shipped, record, column).after
  })
  return values.includes(undefined) ? undefined : (values as Planned[])
}

/**
 * The key to look for, where a record's key links to a row that is about to be inserted under a value that is not new:
 * its former id, or a shipped one. Rows from before may still hold that value. Undefined otherwise.
 */
export function orphansKey(facts: TenantFacts, record: ShippedRecord): Planned[] | undefined {
  const { key } = record.dataset
  const parents = key.flatMap((column) => {
    const link = record.cells[column]
    const parent = isLink(link) ? targetRow(facts, link.targets[0] as LinkTarget) : undefined
    return isLink(link) && parent?.placement?.kind === 'insert' ? [{ parent, name: link.column }] : []
  })
  const isKnown = ({ parent, name }: (typeof parents)[number]): boolean => {
    const [table, column] = [tableOf(parent), columnIndex(tableOf(parent), name) ?? -1]
    const former = parent.entry?.row ? idValues(table, parent.entry.row)[table.id.indexOf(column)] : undefined
    return [former, parent.task.record.cells[column]].includes(valueAfter(facts, parent, column) ?? null)
  }
  const own = rowAt(facts, record.identity.slot) as RowFacts
  return parents.length > 0 && parents.every(isKnown)
    ? key.map((column) => valueAfter(facts, own, column) ?? null)
    : undefined
}

/**
 * `settleMatch` for the rows found by `orphansKey`. If one is the record's own row, it keeps its entry and its bases.
 */
export function settleOrphan(facts: TenantFacts, one: RowFacts, candidates: Candidates): RowFacts {
  const own = candidates.free.find((row) => hasRow(one.entry) && rowId(tableOf(one), row) === one.entry.row)
  return own ? withFoundRow({ ...one, placement: undefined }, own) : settleMatch(facts, one, candidates)
}

/** The unique indexes that compare the key through an expression or a collation, such as `lower(name)`. */
export function looseIndexesOf({ table, key }: BoundDataset): UniqueKey[] {
  return table.uniqueKeys.filter(
    ({ columns, definition }) =>
      definition?.parts.some(({ column }) => column === undefined) &&
      key.length > 0 &&
      key.every((column) => columns.includes(column)),
  )
}

/** What a record's new row would hold, in the columns that the index reads. Undefined where that is not known yet. */
export function rowToMatch(facts: TenantFacts, record: ShippedRecord, index: UniqueKey): Planned[] | undefined {
  const { table } = record.dataset
  const shipped = columnsRead(index).filter((column) => record.cells[column] !== undefined)
  const values = valuesToMatch(facts, record, shipped)
  const valueIn = (column: Column, at: number): Planned =>
    at === tenantColumn(table)
      ? facts.tenant
      : shipped.includes(at)
        ? (values?.[shipped.indexOf(at)] ?? null)
        : constantDefault(column)
  return values && table.columns.map(valueIn)
}

/** The rows that have a record's key. */
export interface Candidates {
  free: (readonly Planned[])[]
  /** Those that are another record's, with that record if the run looks at it. */
  held: {
    row: readonly Planned[]
    holder: RowFacts | undefined
    /** The record's package, where it has given up the key in a version that the tenant has yet to get. */
    lagsOn?: string
  }[]
}

export function settleMatch(facts: TenantFacts, one: RowFacts, { free, held }: Candidates): RowFacts {
  const { task, presence, placement } = one
  if (task.goal === 'lookup' && free.length > 1) return one
  const row = onlyCandidate(facts, one, free)
  if (row && !(presence === 'softDeleted' && isSoftDeleted(tableOf(one), row))) {
    const match = matched(one, row)
    if (!placement || match.presence === 'present') return match
    return placed(match, task.restore ? { kind: 'undelete' } : SKIP)
  }
  const blocker =
    placement && placement.kind !== 'skip' ? held.find((other) => blocksKey(facts, one, other)) : undefined
  if (blocker?.lagsOn)
    throw new TenantFailure(
      problemAt(task.record, facts, {
        code: 'UNIQUE_VIOLATION',
        message: `the tenant's version of ${quoted(blocker.lagsOn)} still has this key`,
        hint: `Upgrade the tenant's ${quoted(blocker.lagsOn)} too.`,
      }),
    )
  return blocker ? placed(one, { kind: 'skip', blocker: rowId(tableOf(one), blocker.row) }) : one
}

export function matched(one: RowFacts, row: readonly Planned[]): RowFacts {
  const presence = isSoftDeleted(tableOf(one), row) ? 'softDeleted' : 'present'
  return { ...one, row, presence, isMatch: true, hasNewRow: one.entry !== undefined, placement: undefined }
}

/** A live row comes before a soft-deleted one. Two live ones fail the tenant. */
export function onlyCandidate(
  facts: TenantFacts,
  one: RowFacts,
  free: Candidates['free'],
): readonly Planned[] | undefined {
  const table = tableOf(one)
  const live = free.filter((row) => !isSoftDeleted(table, row))
  if (live.length <= 1) return live[0] ?? free[0]
  const ids = live.slice(0, 5).map((row) => quotedLabel(String(rowId(table, row))))
  throw new TenantFailure(
    problemAt(one.task.record, facts, {
      code: 'AMBIGUOUS_MATCH',
      message: `${count(live.length, 'row')} have its key: ${ids.join(', ')}`,
      hint: 'Rename or delete all but one, and apply again.',
    }),
  )
}

/** A unique index covers the key, and the other record's row still has the key after this run. */
function blocksKey(facts: TenantFacts, one: RowFacts, { row, holder }: Candidates['held'][number]): boolean {
  const { table, key } = one.task.record.dataset
  const isWithinKey = (columns: readonly number[]): boolean =>
    columns.length > 0 && columns.every((column) => key.includes(column) || column === tenantColumn(table))
  const isUnique =
    isWithinKey(table.primaryKey) ||
    table.uniqueKeys.some(({ columns, partial }) => isWithinKey(columns) && !(partial && isSoftDeleted(table, row)))
  if (!isUnique || !holder || !willHaveRow(holder)) return isUnique
  const after = key.map((column) => valueAfter(facts, holder, column) ?? null)
  return facts.yielding?.get(slotOf(holder)) !== null && tupleText(table, key, after) === textIn(table, key, row)
}
