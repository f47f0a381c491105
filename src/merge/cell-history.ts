import {
  isExpression,
  isLink,
  type Shipped,
  type ShippedRecord,
  sameShipped,
  shippedOrDefault,
} from '../catalog/catalog.js'
import { groupBy } from '../collections.js'
import { isSoftDeleted, type Planned, tenantColumn } from '../table/table.js'
import type { Base, Entry, Reversal } from './entry.js'
import type { RowFacts } from './facts.js'
import type { Loss } from './losses.js'
import { editsIn, type Step } from './past.js'
import { leavingPolicies } from './policies.js'
import { mergerOf } from './row-state.js'
import { shippedIn } from './trail.js'

// What each cell of a row held before the withdrawn releases: a shipped value, or one of the customer's that they took.

/**
 * Gives the record's facts a `Reversal` for each cell that the withdrawn releases touched. `entry` is the row's own or,
 * where the row comes back, the one that it had. `isNew`: a withdrawn release inserted the row.
 */
export function withCells(
  one: RowFacts,
  entry: Entry | undefined,
  steps: readonly Step[],
  versions: readonly ShippedRecord[],
  isNew: boolean,
): { one: RowFacts; losses: Loss[] } {
  const { record, previous = record } = one.task
  const { table } = record.dataset
  const deletion = one.row ? undefined : steps.at(-1)
  const edits = editsIn(steps)
  // A flag is no use to a row that the customer has put in the trash since.
  for (const { column, on } of one.presence === 'softDeleted' ? record.dataset.choices : [])
    if (edits.get(column)?.value === on) edits.delete(column)
  // A row that goes back into the app's trash gets nothing that it had missed there.
  const edited = table.columns.map((_, column) => edits.get(column)?.value ?? null)
  const isTrashed = isSoftDeleted(table, edited)
  const policies = one.task.policies && (isTrashed ? leavingPolicies(record.dataset) : one.task.policies)
  const reversals = new Map<number, Reversal>()
  for (const [column, { nullable, generated }] of table.columns.entries()) {
    const isBareId = table.id.includes(column) && !record.dataset.key.includes(column) && !isLink(record.cells[column])
    if (generated || isBareId || column === tenantColumn(table) || (one.task.unties && !edits.has(column))) continue
    const base = entry?.bases?.get(column)
    // A row that comes back gets its times, its owner and its secrets as they were.
    if (deletion && (!base || column === table.owner)) {
      const value = edits.get(column)?.value ?? deletion.values[column]
      if (value !== undefined) reversals.set(column, { shipped: shippedOrDefault(record, column), edit: value })
      continue
    }
    const [earlier, edit] = [shippedOrDefault(record, column), edits.get(column)?.value]
    if (table.secrets.includes(column)) {
      // A secret has no base. It is the release's if that wrote the cell, and the cell still holds what it shipped.
      const isShipped = versions.some(({ cells }) => cells[column] === one.row?.[column])
      if (one.row && isShipped && (isNew || edit !== undefined)) reversals.set(column, { shipped: earlier, edit })
      continue
    }
    if (column === table.updatedAt) continue
    const first = steps.find((step) => step.entry?.bases?.has(column))
    // A row that kept its flag because no other row could take it gets the flag back, whatever its record ships.
    const hadKeptFlag = record.dataset.choices.some(
      (choice) => choice.column === column && first?.entry?.bases?.get(column)?.shipped === choice.on,
    )
    const isEverShipped = table.declared || [record, ...versions].some(({ cells }) => cells[column] !== undefined)
    const valuesIn = (some: readonly ShippedRecord[]): Shipped[] =>
      isEverShipped ? some.map((version) => shippedOrDefault(version, column)) : []
    const reversal = reverseCell({
      earlier,
      isShipped: record.cells[column] !== undefined,
      isDropped: record.dataset.dropped,
      delivers:
        !hadKeptFlag &&
        record.cells[column] !== undefined &&
        policies?.[column] === 'merge' &&
        one.presence !== 'softDeleted',
      last: shippedIn(base, previous, column),
      withdrawn: valuesIn(versions),
      noted: first && { ...first.entry?.bases?.get(column), withdrawnBefore: valuesIn(first.versionsBefore) },
      edit,
    })
    const inside = insideOf([previous, ...versions, record], column, steps, edits.get(column)?.step)
    if (inside && (reversal || inside.merges.length > 0)) {
      const isReverted = steps.some(({ reverted }) => reverted.includes(column))
      const known = reversal ?? { shipped: shippedIn(base, previous, column) }
      reversals.set(column, { ...known, inside, conflict: isReverted ? undefined : known.conflict })
      continue
    }
    const isEmpty = reversal?.shipped === null && (reversal.stored ?? reversal.edit ?? null) === null
    if (reversal && (nullable || !isEmpty)) reversals.set(column, reversal)
  }
  // The references among the edits have yet to be checked, each against what its step noted.
  const losses = [...groupBy(edits, ([, { step }]) => step)].map(([step, own]) => ({
    ...step,
    isRow: false,
    parents: step.parents.filter(({ reference }) => own.some(([column]) => reference.columns.includes(column))),
  }))
  const [returnsAs, isBackInTrash] = [deletion?.entry?.status, isTrashed || Boolean(one.task.unties?.row)]
  return {
    one: { ...one, task: { ...one.task, policies }, reversals, returnsAs, isBackInTrash },
    losses: losses.filter(({ parents }) => parents.length > 0),
  }
}

/** Undefined where none of the versions merges inside the column, or where a release that doesn't has taken the whole value. */
function insideOf(
  versions: readonly ShippedRecord[],
  column: number,
  steps: readonly Step[],
  taker: Step | undefined,
): Reversal['inside'] {
  const merger = versions.map((record) => mergerOf({ record, previous: undefined }, column)).find(Boolean)
  if (!merger || (taker && !taker.merges.has(column))) return undefined
  const sinceRevert = steps.slice(steps.findLastIndex(({ reverted }) => reverted.includes(column)) + 1)
  return { merger, merges: sinceRevert.flatMap(({ merges }) => merges.get(column) ?? []) }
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
    const wasLeftEmpty = isDropped && stored === null
    return { shipped, stored: isMade || wasLeftEmpty ? stored : undefined, conflict, ancestor, edit }
  }
  if (isWithdrawn(last) || (delivers && !sameShipped(last, earlier))) return { shipped: earlier, edit }
  return edit === undefined ? undefined : { shipped: last, edit }
}
