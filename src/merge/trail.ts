import {
  isLink,
  requiredLinks,
  type Shipped,
  type ShippedRecord,
  sameShipped,
  shippedOrDefault,
} from '../catalog/catalog.js'
import { getOrAdd } from '../collections.js'
import { MODES } from '../package/modes.js'
import type { Value } from '../table/table.js'
import { baseOf } from './base.js'
import type { RowChange } from './changes.js'
import { dependentsOf } from './dependents.js'
import { type Base, hasRow } from './entry.js'
import { type RowFacts, slotOf, type TenantFacts, tableOf } from './facts.js'
import { type Merger, mergeInside } from './inside/inside.js'
import type { PastMerge } from './inside/unmerge.js'
import { resolverFor, stateOf } from './links.js'
import { type CellOutcome, mergerOf } from './row-state.js'

// An upgrade leaves a trail for a later rollback. The earlier release already tells what an unedited cell held, so this
// file picks out only what it cannot tell.

export interface Insertion {
  /**
   * The status that the row's entry gets if a rollback deletes it again. `deleted`: the customer had deleted it, and
   * the mode put it back. `withdrawn`: it came back with such a row. `removed`: any other.
   */
  was: 'removed' | 'deleted' | 'withdrawn'
}

/** What a rollback needs to know of a change to a row that stays or is new. */
export interface TrailNote {
  /** The columns whose value was the customer's, and now counts as shipped or is overwritten. */
  edits: number[]
  /** The bases that the entry had of its own, and that it has lost or the release has passed by. */
  bases: Map<number, Base>
  inserted?: Insertion['was']
  /** The record has taken a row of the customer's own by its key, and this is what its entry said until then. */
  matched?: Insertion['was']
  /** The columns in which an operator chose to overwrite an edit. */
  reverted?: number[]
  /** By column, what was merged into a customer's value, where the shipped values alone cannot take it out again. */
  merges?: Map<number, PastMerge>
}

/**
 * Undefined where there is nothing to note, as is usual. The slots above `order` are new in the release. With
 * `isAskedFor`, an operator has chosen to overwrite edits, and a rollback leaves it at that.
 */
export function noteOf(
  facts: TenantFacts,
  change: RowChange,
  order: number,
  isAskedFor: boolean,
): TrailNote | undefined {
  const { facts: one, cells = [] } = change
  if (!one || change.kind === 'delete') return undefined
  const { task, entry, isMatch, placement } = one
  const isRestored = MODES[task.mode].exclusive && task.restore
  if (change.kind === 'insert') {
    const was = absenceOf(facts, one)
    return entry || slotOf(one) < order ? { edits: [], bases: new Map(), inserted: was } : undefined
  }
  // What a customer's own row held in a column that is shipped for the first time is theirs too.
  const isFilled = (column: number): boolean =>
    entry?.status === 'matched' && task.previous?.cells[column] === undefined
  const isTaken = ({ column, decision, base, shipped }: CellOutcome): boolean =>
    (decision === 'overwrite' && !isAskedFor) ||
    (decision === 'deliver' && isFilled(column)) ||
    (decision === 'unchanged' && (isMatch || base !== shipped))
  const edits = cells.filter(isTaken).map(({ column }) => column)
  const { softDelete } = tableOf(one)
  if (placement?.kind === 'undelete' && isRestored && softDelete !== undefined) edits.push(softDelete)
  // A customer who took back what `onRemove` had set has made an edit, though the cell then holds what is shipped.
  for (const [column, { set }] of task.goal === 'follow' && !isMatch ? (entry?.retired ?? []) : [])
    if (one.row && one.row[column] !== set) edits.push(column)
  const bases = entry?.bases && hasRow(change.entry ?? entry) && !isMatch ? lostBases(change, one) : undefined
  const overwritten = isAskedFor ? cells.filter(({ decision }) => decision === 'overwrite') : []
  const reverted = overwritten.length > 0 ? overwritten.map(({ column }) => column) : undefined
  const isShippedAgain = task.goal === 'follow' && task.previous?.dataset.dropped && !isMatch && one.row
  const merges = mergesOf(facts, one, cells, edits)
  const lost = withDisplacedFlags(bases ?? new Map(), one)
  return edits.length > 0 || lost.size > 0 || reverted || isShippedAgain || merges || isMatch
    ? { edits, bases: lost, matched: isMatch ? absenceOf(facts, one) : undefined, reverted, merges }
    : undefined
}

function mergesOf(
  facts: TenantFacts,
  one: RowFacts,
  cells: readonly CellOutcome[],
  edits: readonly number[],
): TrailNote['merges'] {
  const { record, previous = record } = one.task
  const merges = cells.flatMap(({ column, merge, shipped = null }): [number, PastMerge][] => {
    const merger = mergerOf({ record, previous }, column) ?? mergerOf({ record: previous, previous }, column)
    if (!merger || one.isMatch) return []
    if (merge) return isTold(merger, merge) ? [] : [[column, merge]]
    const from = edits.includes(column) ? baseOf(stateOf(one), column, resolverFor(facts)).origin : undefined
    return from === undefined
      ? []
      : [[column, { from, to: shipped, before: one.row?.[column] ?? null, after: shipped }]]
  })
  return merges.length > 0 ? new Map(merges) : undefined
}

/**
 * Merging backwards gives the customer's text again, so the merge need not be saved. That is usual, and texts are long.
 */
function isTold(merger: Merger, { from, to, before, after }: PastMerge): boolean {
  const back =
    merger.strategy === 'lines' ? mergeInside(merger, { ancestor: to, current: after, shipped: from }) : undefined
  return back?.value === before && back.overlaps.length === 0
}

/**
 * Adds a base for each `merge: { one }` flag that no release would tell a rollback about: that of a dropped record, or
 * one that a row had kept only because no other could take it.
 */
function withDisplacedFlags(bases: Map<number, Base>, { task, entry, flags, row }: RowFacts): Map<number, Base> {
  for (const { column, on } of task.record.dataset.choices)
    if (task.record.cells[column] === on && entry?.bases?.get(column)?.shipped === on && !bases.has(column))
      bases.set(column, { shipped: on })
  for (const [column, { decision }] of task.isActive ? [] : (flags ?? []))
    if (decision === 'deliver' && !bases.has(column)) bases.set(column, { shipped: row?.[column] as Value })
  return bases
}

function getsRow({ placement, isMatch }: RowFacts): boolean {
  return isMatch || placement?.kind === 'insert'
}

/** Said of a record without a row: the customer deleted that, or one that it went with. */
function wasDeleted({ entry }: RowFacts): boolean {
  return entry !== undefined && entry.status !== 'removed'
}

const followers = new WeakMap<TenantFacts, Set<number>>()

function absenceOf(facts: TenantFacts, one: RowFacts): Insertion['was'] {
  if (!wasDeleted(one)) return 'removed'
  if (one.task.restore) return MODES[one.task.mode].exclusive ? 'deleted' : 'removed'
  const returns = (row: RowFacts): boolean => getsRow(row) && wasDeleted(row)
  const following = getOrAdd(followers, facts, () =>
    dependentsOf(facts, {
      linksOf: ({ cells }) => cells.filter(isLink),
      startsAt: (row) => returns(row) && row.task.restore && MODES[row.task.mode].exclusive,
      passesOn: (row) => returns(row) && !row.task.restore,
    }),
  )
  return following.has(slotOf(one)) ? 'withdrawn' : 'removed'
}

/** The slots of the records that cannot do without one of package `id` that gets a row in this run, or that a condition no longer keeps away. */
export function comingWith(facts: TenantFacts, id: string): Set<number> {
  const arrives = (one: RowFacts): boolean => getsRow(one) || one.task.previous?.dataset.isUnmet === true
  return dependentsOf(facts, {
    linksOf: requiredLinks,
    startsAt: (one) => one.task.record.dataset.package === id && arrives(one),
    passesOn: arrives,
  })
}

function lostBases({ entry: written, cells = [] }: RowChange, { task, entry }: RowFacts): Map<number, Base> {
  const after = written ?? entry
  const lost = new Map<number, Base>()
  for (const [column, base] of entry?.bases ?? []) {
    const next = after?.bases?.get(column)
    const [shipped, nextShipped] = [
      shippedIn(base, task.previous ?? task.record, column),
      shippedIn(next, task.record, column),
    ]
    // A cell that holds an older value, as under `ignore`, must not pass for written if a release ships that value again.
    const isPassedBy =
      base.shipped !== undefined && !sameShipped(task.previous?.cells[column], task.record.cells[column])
    const isInConflictAgain = written && cells.some((cell) => cell.column === column && cell.decision === 'conflict')
    const hasLostAncestor = base.conflict && (!next?.conflict || next.ancestor !== base.ancestor)
    // A link's id is worked out afresh.
    const isTelling = !isLink(shipped) || base.shipped !== undefined || base.conflict
    const isLost = !sameShipped(shipped, nextShipped) || isPassedBy || isInConflictAgain || hasLostAncestor
    // The links of a record that was not shipped did not follow their targets, so no release tells that one was empty.
    const wasEmptyWhileDropped = task.previous?.dataset.dropped && base.stored === null && next?.stored !== null
    if ((isTelling && isLost) || wasEmptyWhileDropped) lost.set(column, { ...base, shipped })
  }
  return lost
}

/** What was last shipped to a cell of a tenant that has this version of the record. */
export function shippedIn(base: Base | undefined, record: ShippedRecord, column: number): Shipped {
  return base?.shipped === undefined ? shippedOrDefault(record, column) : base.shipped
}
