import { concat } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { overwritten, type Planned, type Table, type Values } from '../table/table.js'
import type { Entry } from './entry.js'
import { attempt, problemAt, type RowFacts, type TenantFacts } from './facts.js'
import type { CellOutcome } from './row-state.js'

interface Change {
  readonly tenant: string | null
  readonly table: Table
  /** Absent for a row that no record has. */
  readonly facts?: RowFacts
  /** The entry afterwards. Absent where it stays as it is. */
  readonly entry?: Entry
  readonly cells?: readonly CellOutcome[]
  /** The values that are written or deleted are the customer's, and not the author's. */
  readonly isCustomerData?: boolean
  /** The next upgrade looks at the record again. */
  readonly isPending?: boolean
  /** The row was to be deleted, and stays: for good, or until the tenants have let go of it. */
  readonly spared?: 'reported' | 'deferred'
  /** What an existing row was found to be, where the run takes it over. */
  readonly finding?: 'unedited' | 'edited' | 'missing'
  readonly warning?: Problem
  /** A new row that a trigger had just made, and that was given the record's values. */
  readonly wasThere?: boolean
  /** The journal item that it puts back. */
  readonly putsBack?: { run: string; object: string; id: string }
}

export interface Insert extends Change {
  readonly kind: 'insert'
  readonly values: Values
}

export interface Update extends Change {
  readonly kind: 'update'
  readonly facts: RowFacts
  readonly row: readonly Planned[]
  readonly values: Values
  /** A row that leaves the trash counts as inserted, and one that gets its `onRemove` values as removed. */
  readonly counts: 'inserted' | 'updated' | 'removed'
}

export interface Deletion extends Change {
  readonly kind: 'delete'
  readonly row: readonly Planned[]
  /** What becomes of the row if it has to stay. */
  readonly otherwise: RowChange
  /** A row that this run updates refers to it until then. */
  readonly isLate?: boolean
}

/** `skip`: a shipped record that is left without a row. */
interface NoWrite extends Change {
  readonly kind: 'skip' | 'unchanged'
}

export type Write = Insert | Update | Deletion
export type RowChange = Write | NoWrite

/** What a run does to one tenant, or to the global rows. One that has failed has no rows. */
export interface TenantChanges {
  readonly facts: TenantFacts
  readonly rows: readonly RowChange[]
  /** Those that belong to no one row. */
  readonly warnings?: readonly Problem[]
}

export function isWrite(change: RowChange): change is Write {
  return change.kind !== 'skip' && change.kind !== 'unchanged'
}

/** The changes of some kinds, of all the tenants. */
export function changesOf<K extends RowChange['kind']>(
  tenants: readonly TenantChanges[],
  ...kinds: K[]
): (RowChange & { kind: K })[] {
  const isWanted = (change: RowChange): change is RowChange & { kind: K } => kinds.includes(change.kind as K)
  const [only] = tenants
  return only && tenants.length === 1
    ? only.rows.filter(isWanted)
    : concat(tenants.map(({ rows }) => rows.filter(isWanted)))
}

export function rowAfter(change: Insert | Update): Values {
  return change.kind === 'insert' ? change.values : overwritten(change.row, change.values)
}

/** The changes, unless there is a problem that fails the tenant. */
export function failedIf(changes: TenantChanges, failure: Problem | undefined): TenantChanges {
  return failure && !changes.facts.failure ? { facts: { ...changes.facts, failure }, rows: [] } : changes
}

export function decideOrFail<F extends TenantFacts>(facts: F, decide: (facts: F) => TenantChanges): TenantChanges {
  return attempt(facts, decide, (failed) => ({ facts: failed, rows: [] }))
}

export function problemAtRow({ tenant, facts, table }: RowChange, problem: Problem): Problem {
  return facts
    ? problemAt(facts.task.record, { tenant }, problem)
    : { ...problem, object: table.label, ...(tenant && { tenant }) }
}
