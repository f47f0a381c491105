import type { Shipped } from '../catalog/catalog.js'
import type { FormerId } from '../table/id-shape.js'
import type { Planned, RowId, Value } from '../table/table.js'
import type { CellDecision } from './cell.js'
import type { Merger } from './inside/inside.js'
import type { PastMerge } from './inside/unmerge.js'

/**
 * - `seeded`: Seedkeep inserted the row
 * - `matched`: the row was there already, and is the customer's
 * - `deleted`: the customer deleted it, or it was purged
 * - `withdrawn`: it went together with a row that it needs, and comes back with that row
 * - `removed`: Seedkeep deleted it when the author dropped its record
 */
export const ENTRY_STATUSES = ['seeded', 'matched', 'deleted', 'withdrawn', 'removed'] as const
export type EntryStatus = (typeof ENTRY_STATUSES)[number]

/** What the ledger knows of one record in one tenant. */
export interface Entry {
  /** The row's id. It outlives the row, which may come back under it. */
  row: RowId | null
  /** The id that the ledger has, where a migration has changed the table's ids. `row` is then null until the row is found again. */
  former?: FormerId
  status: EntryStatus
  /** It is `deleted` by a purge, and not by the customer. */
  isPurged?: true
  /** The run that last wrote the row. */
  run: string
  /** By column, where the base is not simply what the tenant's release ships. */
  bases?: ReadonlyMap<number, Base>
  /** By column, what `onRemove` set and what was there before. */
  retired?: ReadonlyMap<number, { before: Planned; set: Planned }>
  /**
   * Tells the row from a later one with the same id, in a table that reuses ids. `run` first met the row. `at` is the
   * row's creation time, or else the key that it had when `link` named it.
   */
  birth?: { run: string; at: Planned }
}

export interface Base {
  /** What the author last shipped to the cell. */
  shipped?: Shipped
  /** What the cell came to hold: an expression's result, a trigger's work, a link's ids. */
  stored?: Planned
  /** The author has changed the cell since the customer edited it. */
  conflict?: true
  /** In a conflict: the shipped value from which the customer started. Absent where that is not known. */
  ancestor?: Planned
}

/** The base that a rollback gives a cell. The cell gets that value too, unless it has been edited since. */
export interface Reversal extends Base {
  shipped: Shipped
  /** The customer's value that a withdrawn release took. */
  edit?: Planned
  /** Where the cell is merged inside: how, and what the withdrawn releases merged into the customer's value. */
  inside?: { merger: Merger; merges: readonly PastMerge[] }
}

/** What a record had before it took a row of the customer's own. */
export interface FormerTie {
  entry: Entry
  /** Its own row, which was in the app's trash. */
  row?: readonly Planned[]
}

/** What tells a referenced row from another that has taken its id. */
export interface ParentIdentity {
  /** Where it is a record's. */
  slot?: number
  /** Where its table reuses ids: its creation time, or else a digest of its texts. */
  mark?: Planned
  /** The id and the mark of the table's newest row, if that is a later one. No lower id is reused while it is there. */
  witness?: [id: string, mark: Planned]
  /** It is neither the tenant's row nor a global one. */
  isOthers?: true
}

export function hasRow(entry: Entry | undefined): entry is Entry & { row: RowId } {
  return entry?.status === 'seeded' || entry?.status === 'matched'
}

/** The entry once its row is gone. It keeps the row's id, and no bases. */
export function withoutRow({ row, run }: Entry, status: EntryStatus): Entry {
  return { row, run, status }
}

/** A decision on a row's flag under `merge: { one }`, or on its parent. It overrules what merging that cell alone would give. */
export interface FlagTurn {
  value: Value
  decision: CellDecision
  /** Absent where the base stays as it is. */
  base?: Value
  /** Set where the shipped flag cannot be delivered yet, so that the next upgrade looks at the row again. */
  waits?: { warning?: string }
}
