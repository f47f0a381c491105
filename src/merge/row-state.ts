import { SYSTEM_OWNER } from '../catalog/binding.js'
import type { Expression, Link, Shipped, ShippedRecord } from '../catalog/catalog.js'
import { columnAt, isComputedOnInsert, type Planned, type Table, tenantColumn } from '../table/table.js'
import type { CellDecision } from './cell.js'
import type { Entry, FlagTurn, Reversal } from './entry.js'
import type { Merger } from './inside/inside.js'
import type { PastMerge } from './inside/unmerge.js'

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
  /** A condition or a rollback takes a target away. */
  isTakenAway: boolean
  /** Throws if a target is nowhere to be found. */
  assertResolved(): void
}

/** Gives links and expressions their values in one tenant. */
export interface Resolver {
  owner: Planned
  link(link: Link, record: ShippedRecord, column: number): LinkValues
  /** For a new row, which has no past to compare. Throws if a target is nowhere to be found. */
  newLink(link: Link, record: ShippedRecord, column: number): Pick<LinkValues, 'after' | 'derived'>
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
  /** In a conflict: what the next merge starts from, if that is known, and the places inside the cell that both changed. */
  ancestor?: Planned
  overlaps?: string[]
  /** What was done to the customer's value of a cell that is merged inside. */
  merge?: PastMerge
  /** Its conflict is over: by a merge, because the author took the change back, or as someone asked. */
  settled?: 'merged' | 'resolved'
}

export interface RowState {
  record: ShippedRecord
  /** The record as the tenant last got it. Absent for a row that was just matched, whose base is then `record`. */
  previous: ShippedRecord | undefined
  bases: Entry['bases']
  row: readonly Planned[]
  reversals?: ReadonlyMap<number, Reversal>
  flags?: ReadonlyMap<number, FlagTurn>
  /** The columns in which the customer's value is accepted as it stands. */
  accepts?: readonly number[] | 'all'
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

/** How a column's cells are merged inside, if they are. A dropped record's go by what it last had. */
export function mergerOf(
  { record, previous }: Pick<RowState, 'record' | 'previous'>,
  column: number,
): Merger | undefined {
  const { strategies, table } = (record.dataset.dropped && previous ? previous : record).dataset
  const strategy = strategies.get(column)
  if (!strategy) return undefined
  const { type, lossy } = columnAt(table, column)
  return { strategy, type, rewrites: lossy ? 'spelling' : table.hasTriggers ? 'case' : undefined }
}
