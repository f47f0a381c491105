import { SYSTEM_OWNER } from '../catalog/binding.js'
import {
  type Expression,
  isExpression,
  isLink,
  type Link,
  type Shipped,
  type ShippedRecord,
  sameShipped,
  shippedOrDefault,
} from '../catalog/catalog.js'
import {
  columnAt,
  constantDefault,
  isComputedOnInsert,
  type Row,
  type Table,
  tenantColumn,
  type Value,
} from '../table/table.js'
import { type CellDecision, mergeCell, type Policy } from './cell.js'
import type { Base, Entry } from './entry.js'

/** What a link comes to in one tenant. */
export interface LinkValues {
  /** With the ids that its targets had before the run, deleted ones included. */
  before: Value
  /** Where a global target's value has changed since the tenant's release: what it was then. */
  formerly: Value | undefined
  /** With the targets that are there after the run. Undefined for a single link whose target is not. */
  after: Value | undefined
  /** `after`, with deleted targets still under their old ids. Undefined where the ledger alone can't give it. */
  derived: Value | undefined
  /** A value of this link without the targets that were deleted before the run. */
  withoutDeleted(value: Value): Value
  /** The targets that the ledger doesn't know. A customer is free to rename or delete those. */
  isOutside: boolean
  /** Throws if a target is nowhere to be found. */
  assertResolved(): void
}

/** The parts of a decision that depend on the tenant. */
export interface Surroundings {
  owner: Value
  link(link: Link, record: ShippedRecord, column: number): LinkValues
  evaluate(expression: Expression, record: ShippedRecord, column: number): Value
}

/** By column. Undefined where nothing is written. */
export type Writes = (Value | undefined)[]

export interface CellOutcome {
  column: number
  decision: CellDecision
  base: Value
  shipped: Value | undefined
  edited: boolean
}

export interface RowDecision {
  writes: Writes
  /** For the columns that are shipped or edited. */
  cells: CellOutcome[]
  bases: Entry['bases']
}

export interface RowState {
  record: ShippedRecord
  /** Absent for a row that the record has just met, whose base is then the record. */
  previous: ShippedRecord | undefined
  bases: Entry['bases']
  row: Row
}

export function isUnowned(value: Shipped | undefined): boolean {
  return value === undefined || value === null || value === SYSTEM_OWNER
}

/** A column whose value says nothing of what the customer did. */
export function isUntracked(table: Table, column: number, isShipped: boolean): boolean {
  if (table.secrets.includes(column) || column === table.updatedAt || column === tenantColumn(table)) return true
  if (isShipped) return false
  const facts = columnAt(table, column)
  return (
    Boolean(facts.generated) ||
    isComputedOnInsert(facts) ||
    table.id.includes(column) ||
    column === table.createdAt ||
    column === table.softDelete
  )
}

/** The values of a new row, and the bases that its release can't give. */
export function decideInsert(record: ShippedRecord, surroundings: Surroundings): Pick<RowDecision, 'writes' | 'bases'> {
  const { table } = record.feed
  const writes: Writes = new Array(table.columns.length).fill(undefined)
  let bases: Entry['bases']
  for (let column = 0; column < writes.length; column++) {
    if (record.cells[column] === undefined && !table.declared) {
      // The app may have changed the default since the release was installed.
      const stored = constantDefault(columnAt(table, column))
      if (stored !== record.feed.defaults[column]) bases = (bases ?? new Map()).set(column, { stored })
      continue
    }
    const shipped = shippedOrDefault(record, column)
    if (typeof shipped !== 'object' || shipped === null) {
      writes[column] = shipped
      continue
    }
    const link = isLink(shipped) ? surroundings.link(shipped, record, column) : undefined
    link?.assertResolved()
    writes[column] = link
      ? (link.after ?? constantDefault(columnAt(table, column)))
      : surroundings.evaluate(shipped as Expression, record, column)
    if (writes[column] !== link?.derived && !table.secrets.includes(column))
      bases = (bases ?? new Map()).set(column, { stored: writes[column] })
  }
  if (table.owner !== undefined && surroundings.owner !== null && isUnowned(writes[table.owner]))
    writes[table.owner] = surroundings.owner
  return { writes, bases }
}

/** Decides each cell of a row that is there, and works out its bases afterwards. With no policies, it only keeps them. */
export function decideRow(
  state: RowState,
  policies: readonly Policy[] | undefined,
  surroundings: Surroundings,
): RowDecision {
  const { record, previous = record, row } = state
  const { table } = record.feed
  const decision: RowDecision = { writes: new Array(row.length).fill(undefined), cells: [], bases: undefined }
  for (const [column, current] of row.entries()) {
    const shipped = record.cells[column]
    const wasEverShipped =
      shipped !== undefined || previous.cells[column] !== undefined || state.bases?.has(column) === true
    if (isUntracked(table, column, wasEverShipped)) continue
    const base = baseOf(state, column, surroundings)
    const isClaimable = column === table.owner && isUnowned(base.stored) && isUnowned(shipped)
    const { outcome, next } =
      shipped === undefined || isClaimable || !policies
        ? unshipped(base, column, isClaimable ? base.seen : current)
        : merged(state, column, base, policies[column] ?? 'leave', surroundings)
    if (outcome.shipped !== undefined || outcome.edited) decision.cells.push(outcome)
    if (isWritten(outcome)) decision.writes[column] = outcome.shipped
    const inConflict =
      outcome.decision === 'conflict' || (state.bases?.get(column)?.conflict && outcome.edited && !isWritten(outcome))
    const derived = unlessDerivable(next, record, column, surroundings)
    const saved = inConflict ? { ...derived, conflict: true as const } : derived
    if (saved) decision.bases = (decision.bases ?? new Map()).set(column, saved)
  }
  return decision
}

export type KnownBase = Required<Pick<Base, 'shipped' | 'stored'>>

/** A cell's base in full. `seen` is the stored value as deletions of link targets may have changed it. */
interface FullBase extends KnownBase {
  seen: Value
}

export function baseOf(
  { record, previous, bases, row }: RowState,
  column: number,
  surroundings: Surroundings,
): FullBase {
  const known = bases?.get(column)
  const shipped = known?.shipped === undefined ? shippedOrDefault(previous ?? record, column) : known.shipped
  const link = isLink(shipped) ? surroundings.link(shipped, record, column) : undefined
  const derive = (): Value => {
    if (link)
      return previous ? (link.formerly === row[column] ? (row[column] ?? null) : link.before) : (link.after ?? null)
    if (!isExpression(shipped)) return shipped as Value
    return previous || record.cells[column] === undefined ? null : surroundings.evaluate(shipped, record, column)
  }
  const stored = known?.stored === undefined ? derive() : known.stored
  const current = row[column] ?? null
  const isClaimed = column === record.feed.table.owner && isUnowned(stored) && current === surroundings.owner
  return { shipped, stored, seen: isClaimed || (link && current === link.withoutDeleted(stored)) ? current : stored }
}

interface Merged {
  outcome: CellOutcome
  next: KnownBase
}

function unshipped(base: FullBase, column: number, current: Value): Merged {
  return {
    outcome: { column, decision: 'leave', base: base.seen, shipped: undefined, edited: current !== base.seen },
    next: base,
  }
}

/** What one cell of a row that is there holds after the run. */
export function cellAfter(state: RowState, column: number, policy: Policy, surroundings: Surroundings): Value {
  const current = state.row[column] ?? null
  if (state.record.cells[column] === undefined || policy === 'fixed') return current
  const { outcome } = merged(state, column, baseOf(state, column, surroundings), policy, surroundings)
  return isWritten(outcome) ? (outcome.shipped as Value) : current
}

function isWritten({ decision }: CellOutcome): boolean {
  return decision === 'deliver' || decision === 'overwrite'
}

function merged(
  { record, row }: RowState,
  column: number,
  base: FullBase,
  asked: Policy,
  surroundings: Surroundings,
): Merged {
  const shipped = record.cells[column] as Shipped
  const landedUnderFreshId =
    typeof base.shipped === 'string' && base.stored !== base.shipped && record.feed.table.id.includes(column)
  const policy = landedUnderFreshId ? 'fixed' : asked
  const current = row[column] ?? null
  const isNews = !sameShipped(base.shipped, shipped)
  const isLeft = policy === 'leave' || policy === 'fixed'
  const link = isLink(shipped) ? surroundings.link(shipped, record, column) : undefined
  if (isNews && !isLeft) link?.assertResolved()

  const wanted = ((): Value | undefined => {
    if (!link)
      return !isNews
        ? base.seen
        : isExpression(shipped)
          ? surroundings.evaluate(shipped, record, column)
          : (shipped as Value)
    if (isNews || link.after === undefined) return link.after
    return link.isOutside || link.after === link.withoutDeleted(base.stored) ? base.seen : link.after
  })()
  // A target that came back or took another id is no news from the author, so its links follow in every mode.
  const follows = link !== undefined && !isNews && wanted !== undefined && wanted !== base.seen
  const cell = { base: base.seen, current, shipped: wanted === undefined ? base.seen : wanted }
  const verdict = mergeCell(
    follows && isLeft ? 'merge' : wanted === undefined && policy === 'overwrite' ? 'merge' : policy,
    cell,
  )
  const decision = follows && verdict === 'conflict' ? 'keep' : verdict
  const outcome = {
    column,
    decision,
    base: base.seen,
    shipped: cell.shipped,
    edited: current !== base.seen && current !== cell.shipped,
  }
  return { outcome, next: isLeft && !follows ? base : { shipped, stored: cell.shipped } }
}

/** Shipped values are stored once per release, so an entry holds only what that doesn't tell. */
function unlessDerivable(
  { shipped, stored }: KnownBase,
  record: ShippedRecord,
  column: number,
  surroundings: Surroundings,
): Base | undefined {
  const isOwn = sameShipped(shipped, shippedOrDefault(record, column))
  const own = record.cells[column]
  const derived = isLink(shipped)
    ? isOwn && isLink(own)
      ? surroundings.link(own, record, column).derived
      : undefined
    : shipped
  if (isOwn && stored === derived) return undefined
  return { shipped: isOwn ? undefined : shipped, stored: stored === derived ? undefined : stored }
}
