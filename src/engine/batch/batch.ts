import { getOrAdd } from '../../collections.js'
import { newRunId } from '../../ledger/runs.js'
import { type Evaluate, evaluatorAt } from '../../package/expression.js'
import { encodeStored } from '../../table/encode.js'
import { type Column, columnAt, type RowId, type Table } from '../../table/table.js'
import type { Handoff } from '../handoff.js'
import type { Cohort } from '../plan/cohorts.js'
import type { Target } from '../plan/target.js'
import type { Scope } from '../plan/tenants.js'
import type { Store } from '../store/store.js'

/** Tenants of one cohort, or the global rows, that are read and written together. */
export interface Batch {
  run: RunClock
  store: Store
  target: Target
  cohort: Cohort
  scopes: readonly Scope[]
  global: Scope
  carry: Carry
}

/** What the pass over the global rows tells the passes after it. */
export interface Carry {
  /** By slot, the global rows that the run has brought back or matched anew, with the id that each had before. */
  revived: ReadonlyMap<number, RowId | null>
  /** The slots of dropped global rows that tenants' rows still referred to. */
  deferred: ReadonlySet<number>
}

export const NO_CARRY: Carry = { revived: new Map(), deferred: new Set() }

/** A run's id, and the time as it sees it. */
export interface RunClock {
  id: string
  /** The time that expressions see, whichever process evaluates them. */
  began: Date
  evaluate: Evaluate
  /** The value for a `created_at` or `updated_at` column. */
  timeFor(table: Table, column: number): string
}

export function startClock(resumes?: Handoff): RunClock {
  const now = new Date()
  const began = resumes ? new Date(resumes.at) : now
  const times = new Map<Column, string>()
  return {
    id: resumes?.run ?? newRunId(),
    began,
    evaluate: evaluatorAt(began),
    timeFor(table, at) {
      const column = columnAt(table, at)
      // Where ids are reused, the creation time tells a seeded row from a later one with the same id. It is set a
      // second back, so that no later row can have the same.
      const setBack = table.reusesIds && at === table.createdAt ? 1000 : 0
      return getOrAdd(times, column, () => spelled(new Date(now.getTime() - setBack).toISOString(), column))
    },
  }
}

/** A text column gets a time in the form that its default gives. */
function spelled(iso: string, { type, default: fallback }: Column): string {
  const isSqlTime =
    type.kind === 'text' && fallback && 'sql' in fallback && /current_timestamp|datetime\(/i.test(fallback.sql)
  return isSqlTime ? iso.slice(0, 19).replace('T', ' ') : encodeStored(type, iso)
}
