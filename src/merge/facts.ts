import { type BoundDataset, type Choice, type Link, placeOf, type ShippedRecord } from '../catalog/catalog.js'
import { keyLabel, keyOf } from '../catalog/keys.js'
import type { Problem } from '../errors/problem.js'
import type { Refusal } from '../table/encode.js'
import type { Planned, RowId, Table, Value, Values, ValueType } from '../table/table.js'
import type { Entry, EntryStatus, FlagTurn, Reversal } from './entry.js'
import type { Task } from './tasks.js'

/**
 * - `present`: the row is there
 * - `softDeleted`: its soft-delete column is set
 * - `gone`: it has been deleted
 * - `uncertain`: a row has its id, but may be another
 * - `hidden`: it cannot be seen, and row-level security may be why
 * - `none`: the record has never had a row
 */
export type Presence = 'present' | 'softDeleted' | 'gone' | 'uncertain' | 'hidden' | 'none'

/** What becomes of a record that has no live row. */
export type Placement =
  | { kind: 'insert' | 'undelete' }
  /** `blocker`: the row that has its key, where a unique index allows no second. */
  | { kind: 'skip'; blocker?: RowId }

/** What is known of one record in one tenant. */
export interface RowFacts {
  readonly task: Task
  readonly entry: Entry | undefined
  readonly row: readonly Planned[] | undefined
  readonly presence: Presence
  /** The row was found by its key in this run, and not through the entry. */
  readonly isMatch: boolean
  /** Earlier in this run the record got another row. `entry.row` is the old id, which links may still hold. */
  readonly hasNewRow: boolean
  readonly placement: Placement | undefined
  /** The record is dropped, and another package's record has matched its row in an earlier run. */
  readonly isTakenOver?: boolean
  /** In a rollback: by column, what becomes of the cells, and the status that a deleted row had. */
  readonly reversals?: ReadonlyMap<number, Reversal>
  readonly returnsAs?: EntryStatus
  /** A rollback leaves the record with a row that has missed what is shipped, since it is or was in the app's trash. */
  readonly missedInTrash?: boolean
  /** By column, where its flag depends on other rows. */
  readonly flags?: ReadonlyMap<number, FlagTurn>
}

/** The result of looking up a link's target that no package ships. */
export type External = { value: Planned } | 'softDeleted' | 'ambiguous'

export function externalName({ object, column }: Link, key: string): string {
  return JSON.stringify([object, column, key])
}

export type ChoiceIn = Choice & { dataset: BoundDataset }

/** What is the same for all the tenants of a cohort. */
export interface CohortFacts {
  /** By slot, the position of each record in `rows`. */
  readonly positions: Pick<ReadonlyMap<number, number>, 'get'>
  /** The datasets whose tables are to hold no other rows. */
  readonly exclusive: readonly BoundDataset[]
  /** The flags that only one row may have, in the tables that there is work in. */
  readonly choices: readonly ChoiceIn[]
  /** By package: it has never landed in these tenants, was adopted and not applied since, or was purged. */
  readonly history: ReadonlyMap<string, 'new' | 'adopted' | 'purged' | undefined>
}

/** All that a decision about one tenant, or about the global rows, depends on. */
export interface TenantFacts {
  /** Null for the global rows. */
  readonly tenant: string | null
  readonly owner: Value
  readonly cohort: CohortFacts
  readonly rows: readonly RowFacts[]
  /** The global rows that a tenant's records link to. */
  readonly globals?: TenantFacts
  /** By `externalName`. */
  readonly external: ReadonlyMap<string, External>
  /** By column, the ids and other generated values that the new rows are given, in the order of `rows`. */
  readonly newIds?: ReadonlyMap<number, Values>
  /** The rows of exclusive tables that no record has. */
  readonly strays?: readonly { table: Table; row: readonly Planned[] }[]
  /** For each of the cohort's choices, the rows that have the flag. */
  readonly flagged?: ReadonlyMap<ChoiceIn, readonly (readonly Planned[])[]>
  /** By slot, what this run is known to make of the rows that were in another's way. Null for those that it deletes. */
  readonly yielding?: ReadonlyMap<number, Values | null>
  readonly run: { id: string; timeFor(table: Table, column: number): string }
  evaluate(source: string, type: ValueType): Planned | Refusal
  /** Why the tenant is out of the run. */
  readonly failure?: Problem
}

export function rowAt(facts: TenantFacts | undefined, slot: number): RowFacts | undefined {
  return facts && (facts.rows[facts.cohort.positions.get(slot) ?? -1] ?? rowAt(facts.globals, slot))
}

/** The facts with `changed` in place of what they said of the same records. */
export function withRows<F extends TenantFacts>(facts: F, changed: readonly RowFacts[]): F {
  if (changed.length === 0) return facts
  const rows = [...facts.rows]
  for (const row of changed) rows[facts.cohort.positions.get(slotOf(row)) as number] = row
  return { ...facts, rows }
}

/**
 * The record's facts with a placement. The fields are listed because a first load calls this for every row, and a
 * spread is slower.
 */
export function placed(one: RowFacts, placement: Placement): RowFacts {
  const { task, entry, row, presence, isMatch, hasNewRow } = one
  return one.reversals ? { ...one, placement } : { task, entry, row, presence, isMatch, hasNewRow, placement }
}

export function newIdOf({ newIds, cohort }: TenantFacts, one: RowFacts, column: number): Planned | undefined {
  return newIds?.get(column)?.[cohort.positions.get(slotOf(one)) as number]
}

export function slotOf({ task }: RowFacts): number {
  return task.record.identity.slot
}

export function tableOf({ task }: RowFacts): Table {
  return task.record.dataset.table
}

/** Its row is there once the run is done, unless the run deletes it. */
export function willHaveRow({ presence, placement }: RowFacts): boolean {
  return presence === 'present' || (placement !== undefined && placement.kind !== 'skip')
}

/** Something that stops one tenant, and holds up no other. */
export class TenantFailure extends Error {
  constructor(readonly problem: Problem) {
    super(problem.message)
  }
}

export function problemAt(record: ShippedRecord, { tenant }: { tenant: string | null }, problem: Problem): Problem {
  return { ...placeOf(record), key: keyLabel(keyOf(record)), ...(tenant && { tenant }), ...problem }
}

/** Takes one step for a tenant. If the tenant has failed, or fails in it, `failed` gives the result. */
export function attempt<F extends TenantFacts, T>(facts: F, step: (facts: F) => T, failed: (facts: F) => T): T {
  try {
    return facts.failure ? failed(facts) : step(facts)
  } catch (error) {
    if (!(error instanceof TenantFailure)) throw error
    return failed({ ...facts, failure: error.problem })
  }
}

/** The facts after one more step, or with the failure that it ended in. */
export function advance<F extends TenantFacts>(facts: F, step: (facts: F) => F): F {
  return attempt(facts, step, (failed) => failed)
}

/**
 * What `answer` gives, or undefined if the tenant has failed or `answer` throws a `TenantFailure`, which is then
 * dropped.
 */
export function unlessFailing<T>(facts: TenantFacts, answer: () => T): T | undefined {
  return attempt(facts, answer, () => undefined)
}
