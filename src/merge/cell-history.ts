import {
  isExpression,
  isLink,
  type Shipped,
  type ShippedRecord,
  sameShipped,
  shippedOrDefault,
} from '../catalog/catalog.js'
import { groupBy } from '../collections.js'
import { columnAt, isSoftDeleted, type Planned, tenantColumn } from '../table/table.js'
import type { Base, Entry, Reversal } from './entry.js'
import type { RowFacts } from './facts.js'
import type { PastMerge } from './inside/unmerge.js'
import type { Loss } from './losses.js'
import { editsIn, type Step } from './past.js'
import { leavingPolicies } from './policies.js'
import { isUnowned, mergerOf } from './row-state.js'
import { shippedIn } from './trail.js'

// What each cell of a row held before the withdrawn releases: a shipped value, or one of the customer's that they took.

/** What is known of a record's row besides its trail. */
interface RowHistory {
  /** The record in each withdrawn release that ships it. */
  versions: readonly ShippedRecord[]
  /** One of those inserted the row. */
  isNew: boolean
  /** The record in the release that was restored, where the tenant goes on to a later one. */
  restored: ShippedRecord | undefined
}

/** All that the reversal of any cell of one row depends on. `deletion` is the step that deleted a row which comes back. */
interface Row extends RowHistory {
  one: RowFacts
  entry: Entry | undefined
  steps: readonly Step[]
  edits: ReturnType<typeof editsIn>
  deletion: Step | undefined
}

/**
 * Gives the record's facts a `Reversal` for each cell that the withdrawn releases touched. `entry` is the row's own or,
 * where the row comes back, the one that it had.
 */
export function withCells(
  found: RowFacts,
  entry: Entry | undefined,
  steps: readonly Step[],
  history: RowHistory,
): { one: RowFacts; losses: Loss[] } {
  const { dataset } = found.task.record
  const { table } = dataset
  const [edits, deletion] = [editsIn(steps), found.row ? undefined : steps.at(-1)]
  // A flag is no use to a row that the customer has put in the trash since.
  for (const { column, on } of found.presence === 'softDeleted' ? dataset.choices : [])
    if (edits.get(column)?.value === on) edits.delete(column)
  // A row that goes back into the app's trash gets nothing that it had missed there.
  const edited = table.columns.map((_, column) => edits.get(column)?.value ?? null)
  const isTrashed = isSoftDeleted(table, edited)
  const policies = found.task.policies && (isTrashed ? leavingPolicies(dataset) : found.task.policies)
  const one = { ...found, task: { ...found.task, policies } }
  const row: Row = { ...history, one, entry, steps, edits, deletion }
  const reversals = new Map<number, Reversal>()
  for (const column of table.columns.keys()) {
    const reversal = one.task.formerTie && !edits.has(column) ? undefined : reversalIn(row, column)
    if (reversal) reversals.set(column, reversal)
  }
  // The references among the edits have yet to be checked, each against what its step noted.
  const losses = [...groupBy(edits, ([, { step }]) => step)].map(([step, own]) => ({
    ...step,
    isRow: false,
    parents: step.parents.filter(({ reference }) => own.some(([column]) => reference.columns.includes(column))),
  }))
  const [returnsAs, missedInTrash] = [deletion?.entry?.status, isTrashed || Boolean(one.task.formerTie?.row)]
  return {
    one: { ...one, reversals, returnsAs, missedInTrash },
    losses: losses.filter(({ parents }) => parents.length > 0),
  }
}

/** Sees to the columns that have no ordinary base, and leaves the others to `shippedReversal`. */
function reversalIn(row: Row, column: number): Reversal | undefined {
  const { one, entry, steps, edits, deletion, versions, isNew } = row
  const { record } = one.task
  const { table, key } = record.dataset
  const isBareId = table.id.includes(column) && !key.includes(column) && !isLink(record.cells[column])
  if (columnAt(table, column).generated || isBareId || column === tenantColumn(table)) return undefined
  const [shipped, edit] = [shippedOrDefault(record, column), edits.get(column)?.value]
  // A deleted row gets its owner back, also where a later release has made it anew. One that had none may be claimed.
  const owner =
    column === table.owner ? steps.findLast(({ isRow, values }) => isRow && !isUnowned(values[column])) : undefined
  if (owner && owner.values[column] !== one.row?.[column]) return { shipped, edit: edit ?? owner.values[column] }
  if (deletion && column === table.owner) return edit === undefined ? undefined : { shipped, edit }
  // A row that comes back gets its times and its secrets as they were.
  if (deletion && !entry?.bases?.has(column)) {
    const value = edit ?? deletion.values[column]
    return value === undefined ? undefined : { shipped, edit: value }
  }
  if (table.secrets.includes(column)) {
    // A secret has no base. It is the release's if that wrote the cell, and the cell still holds what it shipped.
    const isShipped = versions.some(({ cells }) => cells[column] === one.row?.[column])
    return one.row && isShipped && (isNew || edit !== undefined) ? { shipped, edit } : undefined
  }
  return column === table.updatedAt ? undefined : shippedReversal(row, column)
}

function shippedReversal(row: Row, column: number): Reversal | undefined {
  const { one, entry, steps, edits, versions, restored } = row
  const { record, previous = record, policies } = one.task
  const { table, choices, dropped } = record.dataset
  const first = steps.find((step) => step.entry?.bases?.has(column))
  const [noted, last] = [first?.entry?.bases?.get(column), shippedIn(entry?.bases?.get(column), previous, column)]
  // A row that kept its flag because no other row could take it gets the flag back, whatever its record ships.
  const hadKeptFlag = choices.some((choice) => choice.column === column && noted?.shipped === choice.on)
  // A dropped record has one set of values for all locales, and the restored release has this tenant's.
  const source = dropped && restored && !restored.dataset.dropped ? restored : record
  const [earlier, isShipped] = [shippedOrDefault(source, column), source.cells[column] !== undefined]
  const delivers = !hadKeptFlag && isShipped && policies?.[column] === 'merge' && one.presence !== 'softDeleted'
  const isEverShipped = table.declared || isShipped || versions.some(({ cells }) => cells[column] !== undefined)
  const valuesIn = (some: readonly ShippedRecord[]): Shipped[] =>
    isEverShipped ? some.map((version) => shippedOrDefault(version, column)) : []
  const reversal = reverseCell({
    earlier,
    isShipped,
    isDropped: dropped,
    delivers,
    last,
    withdrawn: valuesIn(versions),
    noted: first && { ...noted, withdrawnBefore: valuesIn(first.versionsBefore) },
    edit: edits.get(column)?.value,
  })
  const inside = insideOf([previous, ...versions, record], column, steps, edits.get(column)?.step)
  if (inside && (reversal || inside.merges.length > 0)) {
    const isReverted = steps.some(({ reverted }) => reverted.includes(column))
    const known = reversal ?? { shipped: last }
    return { ...known, inside, conflict: isReverted ? undefined : known.conflict }
  }
  const isEmpty = reversal?.shipped === null && (reversal.stored ?? reversal.edit ?? null) === null
  if (!reversal || (isEmpty && !columnAt(table, column).nullable)) return undefined
  // The later release's own change is in conflict with an edit, as it would have been after a rollback by itself.
  const ancestor = delivers && restored ? shippedOrDefault(restored, column) : earlier
  const isChangedSince =
    !reversal.conflict && !sameShipped(ancestor, earlier) && !isLink(ancestor) && !isExpression(ancestor)
  return isChangedSince ? { ...reversal, conflict: true, ancestor } : reversal
}

/** Undefined where none of the versions merges inside the column, or where a release that doesn't has taken the whole value. */
function insideOf(
  versions: readonly ShippedRecord[],
  column: number,
  steps: readonly Step[],
  taker: Step | undefined,
): Reversal['inside'] {
  const merger = versions.map((record) => mergerOf({ record, previous: undefined }, column)).find(Boolean)
  if (!merger || (taker && !mergeIn(taker, column))) return undefined
  const sinceRevert = steps.slice(steps.findLastIndex(({ reverted }) => reverted.includes(column)) + 1)
  return { merger, merges: sinceRevert.flatMap((step) => mergeIn(step, column) ?? []) }
}

/** What a step did to the customer's value of a cell. Deleting the row counts as overwriting it with its base. */
function mergeIn({ merges, isRow, values, entry }: Step, column: number): PastMerge | undefined {
  if (!isRow) return merges.get(column)
  const [{ shipped, stored }, before] = [entry?.bases?.get(column) ?? {}, values[column]]
  const isEditedText = typeof shipped === 'string' && before !== undefined && before !== stored
  return isEditedText ? { from: shipped, to: shipped, before, after: shipped } : undefined
}

export interface CellHistory {
  /** What the earlier release gives the cell, whether its record has that or it is the default, and whether its mode delivers it. */
  earlier: Shipped
  isShipped: boolean
  delivers: boolean
  /** The earlier release has dropped the record, or keeps it from the tenant. */
  isDropped?: boolean
  /** What was last shipped to the cell, and what the withdrawn releases give it. */
  last: Shipped
  withdrawn: readonly Shipped[]
  /** The oldest base that the trail has, with what the withdrawn releases may have given the cell until then. */
  noted?: Base & { withdrawnBefore: readonly Shipped[] }
  /** The latest of the customer's values. */
  edit?: Planned
}

/** Undefined where the withdrawn releases never touched the cell. */
export function reverseCell({
  earlier,
  isShipped,
  delivers,
  isDropped,
  last,
  withdrawn,
  noted,
  edit,
}: CellHistory): Reversal | undefined {
  const isWithdrawn = (shipped: Shipped | undefined, among = withdrawn): boolean =>
    !sameShipped(shipped, earlier) && among.some((other) => sameShipped(shipped, other))
  const holds = noted && !isWithdrawn(noted.shipped, noted.withdrawnBefore)
  if (holds && (sameShipped(noted.shipped, earlier) || !delivers)) {
    const { shipped = earlier, stored, conflict, ancestor } = noted
    // A shipped text is written as it was shipped, and a trigger then does again what it did.
    const isMade = isExpression(shipped) || (!isShipped && !isLink(shipped))
    // A dropped record's links do not follow their targets, so only the trail tells that one was empty.
    const wasEmptyWhileDropped = isDropped && stored === null
    return { shipped, stored: isMade || wasEmptyWhileDropped ? stored : undefined, conflict, ancestor, edit }
  }
  if (isWithdrawn(last) || (delivers && !sameShipped(last, earlier))) return { shipped: earlier, edit }
  return edit === undefined ? undefined : { shipped: last, edit }
}
