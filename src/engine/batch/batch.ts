import type { Among, Session } from '../../database/dialect.js'
import type { Problem } from '../../errors/problem.js'
import type { StoredEntry } from '../../ledger/entries.js'
import { GLOBAL } from '../../ledger/tables.js'
import type { Entry } from '../../merge/entry.js'
import type { CellOutcome, Surroundings, Writes } from '../../merge/row.js'
import type { Task } from '../../merge/tasks.js'
import type { Evaluate } from '../../package/expression.js'
import type { Row, Table } from '../../table/table.js'
import type { Assignment } from '../plan/cohorts.js'
import type { Prepared } from '../plan/target.js'
import type { Member } from '../plan/tenants.js'
import type { Found } from './outside.js'
import type { Rows } from './rows.js'
import { surroundingsOf } from './surroundings.js'

/** Tenants with one assignment, read and written together. */
export interface Batch {
  session: Session
  rows: Rows
  prepared: Prepared
  assignment: Assignment
  shares: Share[]
  /** The global rows that the tenants' records link to. They are only read. */
  globals: Share | undefined
  /** `revived`: the slots of the global rows that the run has brought back. */
  run: { id: string; clock: Date; evaluate: Evaluate; revived: ReadonlySet<number> }
  dryRun: boolean
}

/** One tenant's part of a batch. */
export interface Share {
  member: Member
  among: Among
  /** The ledger has no entry for it, whatever the package. */
  isNew: boolean
  /** By slot. */
  landings: Map<number, Landing>
  outside: Map<string, Found>
  removals: Removal[]
  /** Deleted rows that no record has, and that an undo puts back. */
  returning: { table: Table; values: Writes }[]
  warnings: Problem[]
  /** Records that could not have their way, and get another try at the next upgrade. */
  pending: Landing[]
  failure?: Problem
  surroundings: Surroundings
}

/**
 * - `present`: the row is there
 * - `hidden`: its soft-delete column is set
 * - `gone`: it has been deleted
 * - `uncertain`: a row has its id, but may be another
 * - `none`: the record has never had a row
 */
export type Presence = 'present' | 'hidden' | 'gone' | 'uncertain' | 'none'

/** One record in one tenant. */
export interface Landing {
  task: Task
  share: Share
  stored: StoredEntry | undefined
  entry: Entry | undefined
  presence: Presence
  /** As it was read. */
  row: Row | undefined
  /** The row was found by its key in this run. */
  isMatch: boolean
  /** What is written to it is the customer's own, and so no base. */
  isUndone?: true
  /** `restore` takes a hidden row out of hiding, and `spare` leaves one that was to be deleted. */
  action: 'none' | 'skip' | 'insert' | 'restore' | 'delete' | 'spare'
  writes: Writes | undefined
  cells: CellOutcome[] | undefined
  /** The entry afterwards. Undefined where it stays as it is. */
  next: Entry | undefined
}

export interface Removal {
  share: Share
  table: Table
  row: Row
  /** Absent for a row that no record has. */
  landing?: Landing
  /** It is edited, or the customer's own. */
  isCustomers: boolean
  /** A row that this run changes refers to it until then. */
  isLate: boolean
}

export function newShare(batch: Batch, member: Member, tasks: readonly Task[]): Share {
  const isNew = [...member.standings.values()].every(({ release }) => release === null)
  const among = member.id === GLOBAL ? null : member.id
  const share = {
    member,
    among,
    isNew,
    landings: new Map(),
    outside: new Map(),
    removals: [],
    returning: [],
    warnings: [],
    pending: [],
  } as Omit<Share, 'surroundings'> as Share
  share.surroundings = surroundingsOf(batch, share)
  for (const task of tasks) {
    share.landings.set(task.record.identity.slot, {
      task,
      share,
      stored: undefined,
      entry: undefined,
      presence: 'none',
      row: undefined,
      isMatch: false,
      action: 'none',
      writes: undefined,
      cells: undefined,
      next: undefined,
    })
  }
  return share
}

/** The shares that have not failed. */
export function liveShares({ shares }: Batch): Share[] {
  return shares.filter(({ failure }) => !failure)
}

export function landingsOf(shares: readonly Share[], wanted: (landing: Landing) => boolean): Landing[] {
  const landings: Landing[] = []
  for (const share of shares)
    if (!share.failure) for (const landing of share.landings.values()) if (wanted(landing)) landings.push(landing)
  return landings
}

export function tableOf({ task }: Landing): Table {
  return task.record.feed.table
}

/** Its row is there once the run is done, unless the run deletes it. */
export function hasRowAfter({ presence, action }: Landing): boolean {
  return presence === 'present' || action === 'insert' || action === 'restore'
}

/** The row with the run's writes. A new row's is undefined where the database fills it in. */
export function rowAfter({ row, writes, action }: Landing): Writes {
  if (action === 'insert' || !row) return writes ?? []
  return writes ? row.map((value, column) => (writes[column] === undefined ? value : writes[column])) : row
}
