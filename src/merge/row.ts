import { type Expression, isLink, type ShippedRecord, shippedOrDefault } from '../catalog/catalog.js'
import { columnAt, constantDefault, type Planned, type Value } from '../table/table.js'
import { asShipped, baseOf, type FullBase, unlessDerivable } from './base.js'
import type { Policy } from './cell.js'
import type { Base, FlagTurn, Reversal } from './entry.js'
import { editOnReturn, reversed } from './reversed-cell.js'
import {
  type CellOutcome,
  isUnowned,
  isUntracked,
  mergerOf,
  type Resolver,
  type RowState,
  type Writes,
} from './row-state.js'
import { type DecidedCell, merged } from './shipped-cell.js'

export interface RowDecision {
  writes: Writes
  /** For the columns that are shipped or edited. */
  cells: CellOutcome[]
  bases: Map<number, Base> | undefined
}

/** The values of a new row, and the bases that its release can't give. */
export function decideInsert(record: ShippedRecord, resolver: Resolver): Pick<RowDecision, 'writes' | 'bases'> {
  const { table } = record.dataset
  const writes: Writes = table.columns.map(() => undefined)
  let bases: Map<number, Base> | undefined
  for (let column = 0; column < writes.length; column++) {
    if (record.cells[column] === undefined && !table.declared) {
      // The app may have changed the default since the release was installed.
      const stored = constantDefault(columnAt(table, column))
      if (stored !== record.dataset.defaults[column]) bases = (bases ?? new Map()).set(column, { stored })
      continue
    }
    const shipped = shippedOrDefault(record, column)
    if (typeof shipped !== 'object' || shipped === null) {
      writes[column] = shipped
      continue
    }
    const link = isLink(shipped) ? resolver.newLink(shipped, record, column) : undefined
    writes[column] = link
      ? (link.after ?? constantDefault(columnAt(table, column)))
      : resolver.evaluate(shipped as Expression, record, column)
    if (writes[column] !== link?.derived && !table.secrets.includes(column))
      bases = (bases ?? new Map()).set(column, { stored: writes[column] })
  }
  if (table.owner !== undefined && resolver.owner !== null && isUnowned(writes[table.owner]))
    writes[table.owner] = resolver.owner
  return { writes, bases }
}

/** Decides each cell of a row that is there, and works out its bases afterwards. With no policies, it only keeps them. */
export function decideRow(state: RowState, policies: readonly Policy[] | undefined, resolver: Resolver): RowDecision {
  const { record, previous = record, row } = state
  const { table } = record.dataset
  const decision: RowDecision = { writes: new Array(row.length).fill(undefined), cells: [], bases: undefined }
  for (const column of row.keys()) {
    const wasEverShipped =
      record.cells[column] !== undefined || previous.cells[column] !== undefined || state.bases?.has(column) === true
    const policy = policies && (policies[column] ?? 'leave')
    const reversal = reversalOf(state, column, policy)
    const isTracked = !isUntracked(table, column, wasEverShipped)
    if (!reversal && !isTracked) continue
    const base = baseOf(state, column, resolver)
    const decided = decideCell(state, column, base, reversal ?? policy, resolver)
    const { outcome, write, next } = state.accepts ? accepted(state, decided, base, policy, resolver) : decided
    decision.writes[column] = write
    if (!isTracked) continue
    if (outcome.shipped !== undefined || outcome.edited) decision.cells.push(outcome)
    const derived = unlessDerivable(next, record, column, resolver)
    const isStillInConflict = base.isInConflict && !reversal && write === undefined && isDisputed(state, outcome)
    const ancestor = isStillInConflict && outcome.decision !== 'conflict' ? base.origin : outcome.ancestor
    const saved =
      isStillInConflict || outcome.decision === 'conflict' ? { ...derived, conflict: true as const, ancestor } : derived
    if (saved) decision.bases = (decision.bases ?? new Map()).set(column, saved)
  }
  return decision
}

/** A revert overrules a rollback, except that a flag goes back to the row that had it for want of another. */
function reversalOf({ record, reversals }: RowState, column: number, policy: Policy | undefined): Reversal | undefined {
  const reversal = reversals?.get(column)
  if (!reversal || policy !== 'overwrite') return reversal
  const on = record.dataset.choices.find((choice) => choice.column === column)?.on
  return reversal.shipped === on && record.cells[column] !== on ? reversal : undefined
}

function decideCell(
  state: RowState,
  column: number,
  base: FullBase,
  how: Reversal | Policy | undefined,
  resolver: Resolver,
): DecidedCell {
  const { record, row, flags } = state
  const [shipped, current, turn] = [record.cells[column], row[column] ?? null, flags?.get(column)]
  if (turn) {
    const wanted = isLink(shipped) ? resolver.link(shipped, record, column).after : (shipped as Value)
    return turned(turn, { column, base: base.seen, shipped: wanted, edited: current !== base.seen }, base, current)
  }
  if (typeof how === 'object') return reversed(state, column, base, how, resolver)
  const isClaimable = column === record.dataset.table.owner && isUnowned(base.stored) && isUnowned(shipped)
  if (how && shipped !== undefined && !isClaimable) return merged(state, column, base, how, resolver)
  const edited = !isClaimable && current !== base.seen
  // A link that went with its target must not pass for an edit once that row is back.
  const next = isLink(base.shipped) && !edited ? { ...base, stored: base.seen } : base
  return { outcome: { column, decision: 'leave', base: base.seen, shipped: undefined, edited }, next }
}

function turned(turn: FlagTurn, cell: Omit<CellOutcome, 'decision'>, base: FullBase, current: Planned): DecidedCell {
  const { value, decision, base: shipped } = turn
  return {
    outcome: { ...cell, decision, ancestor: base.origin },
    write: value === current ? undefined : value,
    next: shipped === undefined ? base : { shipped, stored: shipped },
  }
}

/**
 * The conflict in a cell is still open: the cell is edited, or it lacks a shipped flag that the customer gave to
 * another row.
 */
export function isDisputed({ record, row }: RowState, { column, edited, settled }: CellOutcome): boolean {
  const isFlagWithheld = record.dataset.choices.some(
    (choice) => choice.column === column && record.cells[column] === choice.on && row[column] !== choice.on,
  )
  return !settled && (edited || isFlagWithheld)
}

/**
 * Ends a conflict by accepting the customer's value. In a column that was named, it also gives up a shipped change that
 * the mode has held back.
 */
function accepted(
  state: RowState,
  decided: DecidedCell,
  base: FullBase,
  policy: Policy | undefined,
  resolver: Resolver,
): DecidedCell {
  const { outcome, write } = decided
  const { accepts, record } = state
  const { column } = outcome
  const isNamed = accepts !== 'all' && accepts?.includes(column)
  if (!policy || record.cells[column] === undefined || !(isNamed || accepts === 'all')) return decided
  const own = merged(state, column, base, 'merge', resolver)
  const isOpen =
    outcome.decision === 'conflict' ||
    (write === undefined && base.isInConflict && isDisputed(state, outcome)) ||
    (write === undefined && (own.outcome.decision === 'conflict' || (isNamed && own.write !== undefined)))
  if (!isOpen) return decided
  const [from, to, before] = [base.origin, asShipped(own.next), state.row[column] ?? null]
  const merge =
    from === undefined || !mergerOf(state, column) ? undefined : { from, to, before, after: write ?? before }
  return { outcome: { ...outcome, decision: 'keep', edited: true, settled: 'resolved', merge }, write, next: own.next }
}

/** What one cell of a row that is there holds after the run. */
export function cellAfter(state: RowState, column: number, policy: Policy, resolver: Resolver): Planned {
  const current = state.row[column] ?? null
  const reversal = reversalOf(state, column, policy)
  if (!reversal && (state.record.cells[column] === undefined || policy === 'fixed')) return current
  const base = baseOf(state, column, resolver)
  const { write } = reversal
    ? reversed(state, column, base, reversal, resolver)
    : merged(state, column, base, policy, resolver)
  return write === undefined ? current : write
}

/** A row that a rollback brings back, with the values and the bases that it had. */
export function decideReturn(
  record: ShippedRecord,
  reversals: ReadonlyMap<number, Reversal>,
  resolver: Resolver,
): Pick<RowDecision, 'writes' | 'bases'> {
  const cells = record.cells.map((cell, column) => (reversals.has(column) ? reversals.get(column)?.shipped : cell))
  const { writes, bases = new Map() } = decideInsert({ ...record, cells }, resolver)
  for (const [column, reversal] of reversals) {
    const { shipped, stored: noted } = reversal
    const { edit, ...conflict } = editOnReturn(reversal)
    const stored = noted === undefined ? (writes[column] ?? null) : noted
    const isTracked = column !== record.dataset.table.owner && !isUntracked(record.dataset.table, column, true)
    const base = isTracked ? unlessDerivable({ shipped, stored }, record, column, resolver) : undefined
    writes[column] = edit === undefined ? stored : edit
    const isInConflict = isTracked && conflict.conflict && writes[column] !== stored
    if (base || isInConflict) bases.set(column, isInConflict ? { ...base, ...conflict } : base)
    else bases.delete(column)
  }
  return { writes, bases }
}
