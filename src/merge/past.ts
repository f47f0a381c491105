import type { ShippedRecord } from '../catalog/catalog.js'
import type { Planned } from '../table/table.js'
import type { FormerTie } from './entry.js'
import type { PastMerge } from './inside/unmerge.js'
import type { Loss } from './losses.js'
import { isUnowned } from './row-state.js'
import type { Task } from './tasks.js'
import type { Insertion } from './trail.js'

// What a rollback knows of a tenant's time on the withdrawn releases.

/** One item of a tenant's trail, read against today's tables. */
export interface Step extends Loss {
  inserted?: Insertion['was']
  /** The record took a row of the customer's own. `was` is why it had none. */
  matched?: FormerTie & Insertion
  /** The columns that an operator reverted. */
  reverted: readonly number[]
  merges: ReadonlyMap<number, PastMerge>
  /** The earlier release had dropped the record already, and yet the row was there. */
  wasDropped?: boolean
  /** The record in the withdrawn releases that the tenant may have had before this step. */
  versionsBefore: readonly ShippedRecord[]
}

/** What happened to one tenant while it was on the releases that are rolled back. */
export interface Past {
  /** The oldest first. */
  steps: readonly Step[]
  /** The tenant's first release of the package was one of the withdrawn ones. */
  isNewcomer: boolean
  /** The record is older than the withdrawn releases, and no upgrade was to look at it again. */
  wasSettled(slot: number): boolean
  /** The record in each withdrawn release that ships it. Undefined where its package is not being rolled back. */
  versionsOf(task: Task): readonly ShippedRecord[] | undefined
  /** The record's package goes to the very release that was restored, and not on to a later one. */
  isRestoring(task: Task): boolean
  /** The record in the release that was restored, where its package goes on to a later one. */
  restoredOf(slot: number): ShippedRecord | undefined
  /** The run was one that installed a withdrawn release, or came later. */
  isSince(run: string): boolean
  /** The slots from here on were new in the withdrawn releases. */
  newSince: number
}

/**
 * By column, the customer's latest value among those that the steps took, and the step that took it. Of a deleted row,
 * those are all but the ones that equal their base.
 */
export function editsIn(steps: readonly Step[]): Map<number, { value: Planned; step: Step }> {
  const edits = new Map<number, { value: Planned; step: Step }>()
  for (const step of steps) {
    const { isRow, values, entry, table, reverted } = step
    for (const column of reverted) edits.delete(column)
    for (const [column, value] of values.entries()) {
      const base = isRow ? entry?.bases?.get(column) : undefined
      const isClaimed = base && column === table.owner && isUnowned(base.stored)
      // Only a live row is deleted, so that says nothing of whether an earlier step took it out of the trash.
      const isLiveMark = isRow && !base && column === table.softDelete
      if (value !== undefined && base?.stored !== value && !isClaimed && !isLiveMark) edits.set(column, { value, step })
    }
  }
  return edits
}
