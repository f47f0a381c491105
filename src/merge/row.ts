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
  type Planned,
  type Table,
  tenantColumn,
} from '../table/table.js'
import { type CellDecision, mergeCell, type Policy } from './cell.js'
import type { Base, Entry, Reversal } from './entry.js'

/** What a link's cell holds in one tenant, before and after the run. For a list of links, each value is a JSON list. */
export interface LinkValues {
  /** With the ids that its targets had before the run, deleted ones included. */
  before: Planned
  /** With the targets that are there after the run. Undefined for a single link whose target is not. */
  after: Planned | undefined
  /** What a later run will work out as `before`, so that it need not be stored. Undefined where it must be. */
  derived: Planned | undefined
  /** Where a global target's key has changed since the tenant's release and no cascade followed: the old value. */
  formerly: Planned | undefined
  /** A value that was once written for this link, as ON UPDATE CASCADE has left it. */
  cascaded(value: Planned): Planned
  /** The value is the link's key, stored before the settings made the column a reference. */
  isLeftover(value: Planned): boolean
  /** A value of this link without the targets that were deleted before the run. */
  withoutDeleted(value: Planned): Planned
  /** The target gets `after` only in this run. A cell that holds it now refers to another row, and will cascade with that. */
  isAwaited: boolean
  /** A target is no package's record, so the customer is free to rename or delete it. */
  isExternal: boolean
  /** Throws if a target is nowhere to be found. */
  assertResolved(): void
}

/** Gives links and expressions their values in one tenant. */
export interface Resolver {
  owner: Planned
  link(link: Link, record: ShippedRecord, column: number): LinkValues
  evaluate(expression: Expression, record: ShippedRecord, column: number): Planned
}

/** `Values` while they are being worked out. */
export type Writes = (Planned | undefined)[]

export interface CellOutcome {
  column: number
  decision: CellDecision
  base: Planned
  shipped: Planned | undefined
  edited: boolean
}

export interface RowDecision {
  writes: Writes
  /** For the columns that are shipped or edited. */
  cells: CellOutcome[]
  bases: Map<number, Base> | undefined
}

export interface RowState {
  record: ShippedRecord
  /** The record as the tenant last got it. Absent for a row that was just matched, whose base is then `record`. */
  previous: ShippedRecord | undefined
  bases: Entry['bases']
  row: readonly Planned[]
  reversals?: ReadonlyMap<number, Reversal>
}

export function isUnowned(value: Shipped | Planned | undefined): boolean {
  return value === undefined || value === null || value === SYSTEM_OWNER
}

/** A column whose value says nothing of what the customer did. */
export function isUntracked(table: Table, column: number, isShipped: boolean): boolean {
  if (table.secrets.includes(column) || column === table.updatedAt || column === tenantColumn(table)) return true
  if (column === table.tenantCopy) return true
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
export function decideInsert(record: ShippedRecord, resolver: Resolver): Pick<RowDecision, 'writes' | 'bases'> {
  const { table } = record.dataset
  const writes: Writes = new Array(table.columns.length).fill(undefined)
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
    const link = isLink(shipped) ? resolver.link(shipped, record, column) : undefined
    link?.assertResolved()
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
  for (const [column, current] of row.entries()) {
    const shipped = record.cells[column]
    const wasEverShipped =
      shipped !== undefined || previous.cells[column] !== undefined || state.bases?.has(column) === true
    const reversal = policies?.[column] === 'overwrite' ? undefined : state.reversals?.get(column)
    const isTracked = !isUntracked(table, column, wasEverShipped)
    if (!reversal && !isTracked) continue
    const base = baseOf(state, column, resolver)
    const isClaimable = column === table.owner && isUnowned(base.stored) && isUnowned(shipped)
    const { outcome, write, next } = reversal
      ? reversed(state, column, base, reversal, resolver)
      : shipped === undefined || isClaimable || !policies
        ? unshipped(base, column, isClaimable ? base.seen : current)
        : merged(state, column, base, policies[column] ?? 'leave', resolver)
    decision.writes[column] = write
    if (!isTracked) continue
    if (outcome.shipped !== undefined || outcome.edited) decision.cells.push(outcome)
    const inConflict =
      outcome.decision === 'conflict' ||
      (!reversal && state.bases?.get(column)?.conflict && outcome.edited && write === undefined)
    const derived = unlessDerivable(next, record, column, resolver)
    const saved = inConflict ? { ...derived, conflict: true as const } : derived
    if (saved) decision.bases = (decision.bases ?? new Map()).set(column, saved)
  }
  return decision
}

export type KnownBase = Required<Pick<Base, 'shipped' | 'stored'>>

interface FullBase extends KnownBase {
  /** What the cell holds if nobody has edited it: `stored`, unless a link's target was deleted or the row claimed. */
  seen: Planned
}

export function baseOf({ record, previous, bases, row }: RowState, column: number, resolver: Resolver): FullBase {
  const known = bases?.get(column)
  const shipped = known?.shipped === undefined ? shippedOrDefault(previous ?? record, column) : known.shipped
  const link = isLink(shipped) ? resolver.link(shipped, record, column) : undefined
  const derive = (): Planned => {
    if (link)
      return previous ? (link.formerly === row[column] ? (row[column] ?? null) : link.before) : (link.after ?? null)
    if (!isExpression(shipped)) return shipped as Planned
    return previous || record.cells[column] === undefined ? null : resolver.evaluate(shipped, record, column)
  }
  const current = row[column] ?? null
  const noted = known?.stored === undefined ? derive() : link ? link.cascaded(known.stored) : known.stored
  // A link that leads to its target is unedited, even if a migration has given that row another id.
  const isOnTarget = link && current !== null && noted !== null && (current === link.before || link.isLeftover(current))
  const stored = isOnTarget ? current : noted
  const isClaimed = column === record.dataset.table.owner && isUnowned(stored) && current === resolver.owner
  return { shipped, stored, seen: isClaimed || (link && current === link.withoutDeleted(stored)) ? current : stored }
}

interface Merged {
  outcome: CellOutcome
  write?: Planned
  next: KnownBase
}

function unshipped(base: FullBase, column: number, current: Planned): Merged {
  return {
    outcome: { column, decision: 'leave', base: base.seen, shipped: undefined, edited: current !== base.seen },
    next: base,
  }
}

/** What one cell of a row that is there holds after the run. */
export function cellAfter(state: RowState, column: number, policy: Policy, resolver: Resolver): Planned {
  const current = state.row[column] ?? null
  const reversal = policy === 'overwrite' ? undefined : state.reversals?.get(column)
  if (!reversal && (state.record.cells[column] === undefined || policy === 'fixed')) return current
  const base = baseOf(state, column, resolver)
  const { write } = reversal
    ? reversed(state, column, base, reversal, resolver)
    : merged(state, column, base, policy, resolver)
  return write === undefined ? current : write
}

/** Merges the reversal's value in as if it were shipped, in any mode, and then puts the customer's own back over it. */
function reversed(state: RowState, column: number, known: FullBase, reversal: Reversal, resolver: Resolver): Merged {
  const { shipped, edit } = reversal
  const [{ table }, current] = [state.record.dataset, state.row[column] ?? null]
  const base = table.secrets.includes(column) ? { shipped: String(current), stored: current, seen: current } : known
  const record = { ...state.record, cells: state.record.cells.with(column, shipped) }
  const own = merged({ ...state, record }, column, base, 'merge', resolver)
  const stored = reversal.stored === undefined ? own.next.stored : reversal.stored
  const isEdited = current !== base.seen || own.outcome.decision === 'conflict'
  const wanted = edit === undefined ? reversal.stored : edit
  const write = isEdited ? undefined : wanted === undefined ? own.write : wanted === base.seen ? undefined : wanted
  const edited = isEdited ? own.outcome.edited : edit !== undefined
  const decision = !edited ? own.outcome.decision : reversal.conflict ? 'conflict' : 'keep'
  const isClaimed = column === table.owner && write !== undefined && isUnowned(write) && resolver.owner !== null
  return {
    outcome: { ...own.outcome, decision, edited },
    write: isClaimed ? resolver.owner : write,
    next: { shipped, stored },
  }
}

/** A row that a rollback brings back, with the values and the bases that it had. */
export function decideReturn(
  record: ShippedRecord,
  reversals: ReadonlyMap<number, Reversal>,
  resolver: Resolver,
): Pick<RowDecision, 'writes' | 'bases'> {
  const cells = record.cells.map((cell, column) => (reversals.has(column) ? reversals.get(column)?.shipped : cell))
  const { writes, bases = new Map() } = decideInsert({ ...record, cells }, resolver)
  for (const [column, { shipped, stored: noted, edit }] of reversals) {
    const stored = noted === undefined ? (writes[column] ?? null) : noted
    const isTracked = column !== record.dataset.table.owner && !isUntracked(record.dataset.table, column, true)
    const base = isTracked ? unlessDerivable({ shipped, stored }, record, column, resolver) : undefined
    writes[column] = edit === undefined ? stored : edit
    if (base) bases.set(column, base)
    else bases.delete(column)
  }
  return { writes, bases }
}

/** A link of several columns is one value: where the customer has changed a part, the author's change to another is a conflict. */
function merged(state: RowState, column: number, base: FullBase, policy: Policy, resolver: Resolver): Merged {
  const own = mergedAlone(state, column, base, policy, resolver)
  const { cells, dataset } = state.record
  if (own.outcome.decision !== 'deliver' || policy !== 'merge' || sameShipped(base.shipped, cells[column])) return own
  const isEdited = (other: number): boolean =>
    other !== column &&
    cells[other] !== undefined &&
    mergedAlone(state, other, baseOf(state, other, resolver), policy, resolver).outcome.edited
  const isSplit = dataset.table.references.some(({ columns }) => columns.includes(column) && columns.some(isEdited))
  return isSplit ? { outcome: { ...own.outcome, decision: 'conflict', edited: true }, next: own.next } : own
}

function mergedAlone(
  { record, row }: RowState,
  column: number,
  base: FullBase,
  asked: Policy,
  resolver: Resolver,
): Merged {
  const shipped = record.cells[column] as Shipped
  // A row whose shipped id was taken has another one, and keeps it.
  const hasFreshId =
    typeof base.shipped === 'string' && base.stored !== base.shipped && record.dataset.table.id.includes(column)
  const policy = hasFreshId ? 'fixed' : asked
  const current = row[column] ?? null
  const isNews = !sameShipped(base.shipped, shipped)
  const isLeft = policy === 'leave' || policy === 'fixed'
  const link = isLink(shipped) ? resolver.link(shipped, record, column) : undefined
  if (isNews && !isLeft) link?.assertResolved()

  const plain = (): Planned =>
    isExpression(shipped) ? resolver.evaluate(shipped, record, column) : (shipped as Planned)
  const wanted = link ? linkWanted(link, base, isNews) : isNews ? plain() : base.seen
  // A target that came back or took another id is no news from the author, so its links follow in every mode.
  const follows = link !== undefined && !isNews && wanted !== undefined && wanted !== base.seen
  // A withdrawn link has nothing to overwrite an edit with.
  const merges = (follows && isLeft) || (wanted === undefined && policy === 'overwrite')
  const isHomonym = link?.isAwaited && current === link.after
  const cell = { base: base.seen, current, shipped: wanted === undefined ? base.seen : wanted, isHomonym }
  const { decision, write, nextBase } = mergeCell(merges ? 'merge' : policy, cell)
  return {
    outcome: {
      column,
      decision: follows && decision === 'conflict' ? 'keep' : decision,
      base: base.seen,
      shipped: cell.shipped,
      edited: current !== base.seen && (current !== cell.shipped || isHomonym === true),
    },
    write,
    next: nextBase === undefined ? base : { shipped, stored: nextBase },
  }
}

/** Undefined where the link is withdrawn. */
function linkWanted(link: LinkValues, base: FullBase, isNews: boolean): Planned | undefined {
  if (isNews || link.after === undefined || link.isLeftover(base.seen)) return link.after
  return link.isExternal || link.after === link.withoutDeleted(base.stored) ? base.seen : link.after
}

/** Shipped values are stored once per release, so an entry holds only what that doesn't tell. */
function unlessDerivable(
  { shipped, stored }: KnownBase,
  record: ShippedRecord,
  column: number,
  resolver: Resolver,
): Base | undefined {
  const isOwn = sameShipped(shipped, shippedOrDefault(record, column))
  const own = record.cells[column]
  const derived = isLink(shipped)
    ? isOwn && isLink(own)
      ? resolver.link(own, record, column).derived
      : undefined
    : shipped
  if (isOwn && stored === derived) return undefined
  return { shipped: isOwn ? undefined : shipped, stored: stored === derived ? undefined : stored }
}
