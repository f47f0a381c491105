import { isExpression, isLink, type Shipped, sameShipped } from '../catalog/catalog.js'
import type { Planned } from '../table/table.js'
import { asShipped, baseOf, type FullBase, type KnownBase } from './base.js'
import { mergeCell, type Policy } from './cell.js'
import { isRespelling, type Merger, mergeInside } from './inside/inside.js'
import { type CellOutcome, type LinkValues, mergerOf, type Resolver, type RowState } from './row-state.js'

/** What becomes of one cell of a row that is there. */
export interface DecidedCell {
  outcome: CellOutcome
  write?: Planned
  next: KnownBase
}

/**
 * Merges what is shipped into one cell. A link of several columns counts as one value: if the customer has changed one
 * of them, the author's change to another is a conflict.
 */
export function merged(
  state: RowState,
  column: number,
  base: FullBase,
  policy: Policy,
  resolver: Resolver,
): DecidedCell {
  const own = mergedAlone(state, column, base, policy, resolver)
  const { cells, dataset } = state.record
  if (own.outcome.decision !== 'deliver' || policy !== 'merge' || sameShipped(base.shipped, cells[column])) return own
  const isEdited = (other: number): boolean =>
    other !== column &&
    cells[other] !== undefined &&
    mergedAlone(state, other, baseOf(state, other, resolver), policy, resolver).outcome.edited
  const isSplit = dataset.table.references.some(({ columns }) => columns.includes(column) && columns.some(isEdited))
  return isSplit
    ? { outcome: { ...own.outcome, decision: 'conflict', edited: true, ancestor: base.origin }, next: own.next }
    : own
}

function mergedAlone(state: RowState, column: number, base: FullBase, asked: Policy, resolver: Resolver): DecidedCell {
  const { record, row } = state
  const shipped = record.cells[column] as Shipped
  // A row whose shipped id was taken has another one, and keeps it.
  const hasFreshId =
    typeof base.shipped === 'string' && base.stored !== base.shipped && record.dataset.table.id.includes(column)
  const policy = hasFreshId ? 'fixed' : asked
  const isNews = !sameShipped(base.shipped, shipped)
  const isLeft = policy === 'leave' || policy === 'fixed'
  const link = isLink(shipped) ? resolver.link(shipped, record, column) : undefined
  if (isNews && !isLeft) link?.assertResolved()

  const plain = (): Planned =>
    isExpression(shipped) ? resolver.evaluate(shipped, record, column) : (shipped as Planned)
  const seen = base.isRespelled ? base.stored : base.seen
  const [held, merger] = [row[column] ?? null, mergerOf(state, column)]
  const isOverwritten = policy === 'overwrite' && held !== base.seen
  const wanted = link ? linkWanted(link, { ...base, seen }, isNews, isOverwritten) : isNews ? plain() : seen
  const isWanted = merger && isNews && wanted !== undefined && held !== seen && isRespelling(merger, wanted, held)
  const current = isWanted ? wanted : base.isRespelled ? seen : held
  // The author has not changed the link, but its target came back or took another id. The cell then follows in every
  // mode.
  const follows = link !== undefined && !isNews && wanted !== undefined && wanted !== seen
  // A withdrawn link has nothing to overwrite an edit with.
  const merges = (follows && isLeft) || (wanted === undefined && policy === 'overwrite')
  const isHomonym = link?.isAwaited && current === link.after
  const cell = { base: seen, current, shipped: wanted === undefined ? seen : wanted, isHomonym }
  const { decision, write, nextBase } = mergeCell(merges ? 'merge' : policy, cell)
  const whole: DecidedCell = {
    outcome: {
      column,
      decision: follows && decision === 'conflict' ? 'keep' : decision,
      base: seen,
      shipped: cell.shipped,
      edited: current !== seen && (current !== cell.shipped || isHomonym === true),
    },
    write,
    next: nextBase === undefined ? base : { shipped, stored: nextBase },
  }
  // An edit stays an edit while the record that the tenant's conditions pick happens to ship the same value. Were the
  // base to move, the next change of conditions would overwrite it.
  if (decision === 'unchanged' && current !== seen && (record.hasAlternative || link?.isTakenAway))
    return { ...whole, next: base }
  if (merger && follows && decision === 'conflict' && !base.isInConflict) return following(whole, base, held, merger)
  if (merger && base.isRespelled && write !== undefined) {
    const { value = write } = mergeInside(merger, { ancestor: seen, current: held, shipped: write }) ?? {}
    return { ...whole, write: value === held ? undefined : value }
  }
  const isDisputed = whole.outcome.decision === 'conflict' || (base.isInConflict && whole.outcome.decision === 'keep')
  return isDisputed && policy === 'merge' ? fromAncestor(whole, base.origin, held, merger) : whole
}

/** Lets the links inside an edited cell follow their targets. The base follows only as far as the cell does. */
function following(whole: DecidedCell, base: FullBase, current: Planned, merger: Merger): DecidedCell {
  const { value } = mergeInside(merger, { ancestor: base.stored, current, shipped: whole.next.stored }) ?? {}
  const moved = mergeInside(merger, { ancestor: current, current: base.stored, shipped: value })
  if (!moved || value === current) return { ...whole, next: base }
  return {
    outcome: { ...whole.outcome, decision: 'merged' },
    write: value,
    next: { ...whole.next, stored: moved.value },
  }
}

/** Both sides have changed the cell, now or in an earlier release. This compares both with what the customer started from. */
function fromAncestor(
  whole: DecidedCell,
  ancestor: Planned | undefined,
  current: Planned,
  merger: Merger | undefined,
): DecidedCell {
  const { outcome, next } = whole
  const shipped = asShipped(next)
  if (ancestor === undefined) return whole
  if (ancestor === shipped) return { next, outcome: { ...outcome, decision: 'keep', settled: 'merged' } }
  const inside = merger && mergeInside(merger, { ancestor, current, shipped })
  if (!inside) return { next, outcome: { ...outcome, ancestor } }
  const { value, overlaps } = inside
  const write = value === current ? undefined : value
  const ending: Partial<CellOutcome> =
    overlaps.length > 0
      ? { decision: 'conflict', ancestor: inside.ancestor, overlaps }
      : { decision: write === undefined ? 'keep' : 'merged', settled: 'merged' }
  const hasMoved = write !== undefined || inside.ancestor !== ancestor
  const merge = hasMoved ? { from: ancestor, to: inside.ancestor, before: current, after: value } : undefined
  return { next, write, outcome: { ...outcome, ...ending, merge } }
}

/**
 * The value that a link's cell is to hold. Undefined where the link is withdrawn. A list may keep the id of a row that was
 * deleted, but one that is written over an edit gets no such id.
 */
function linkWanted(link: LinkValues, base: FullBase, isNews: boolean, isOverwritten: boolean): Planned | undefined {
  if (isNews || link.after === undefined || link.isLeftover(base.seen)) return link.after
  if (isOverwritten) return link.isExternal ? link.withoutDeleted(base.seen) : link.after
  return link.isExternal || link.after === link.withoutDeleted(base.stored) ? base.seen : link.after
}
