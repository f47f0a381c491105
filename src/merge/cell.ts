import type { CellPolicy } from '../package/modes.js'
import type { Planned } from '../table/table.js'

/** `fixed`: written on insert only, so an edit there is nothing to report. */
export type Policy = CellPolicy | 'fixed'

export type CellDecision = 'unchanged' | 'leave' | 'deliver' | 'keep' | 'merged' | 'conflict' | 'overwrite'

export interface Cell {
  /** What was last shipped to the cell. */
  base: Planned
  current: Planned
  shipped: Planned
  /**
   * The cell equals `shipped`, and yet links to another row: one that holds the key now, and gives it up in this run.
   */
  isHomonym?: boolean
}

export interface CellMerge {
  decision: CellDecision
  /** Absent where the cell stays as it is. */
  write?: Planned
  /** Absent where the base stays as it is. */
  nextBase?: Planned
}

export function mergeCell(policy: Policy, { base, current, shipped, isHomonym }: Cell): CellMerge {
  if (policy === 'fixed') return { decision: 'leave' }
  if (policy === 'leave') return { decision: current === base || current === shipped ? 'leave' : 'keep' }
  if (current === shipped && !isHomonym) return { decision: 'unchanged', nextBase: shipped }
  if (current === base) return { decision: 'deliver', write: shipped, nextBase: shipped }
  if (policy === 'overwrite') return { decision: 'overwrite', write: shipped, nextBase: shipped }
  return { decision: shipped === base ? 'keep' : 'conflict', nextBase: shipped }
}
