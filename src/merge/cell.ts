import type { CellPolicy } from '../package/modes.js'
import type { Value } from '../table/table.js'

/** `fixed`: written on insert only, so an edit there is nothing to report. */
export type Policy = CellPolicy | 'fixed'

export type CellDecision = 'unchanged' | 'leave' | 'deliver' | 'keep' | 'conflict' | 'overwrite'

export interface Cell {
  base: Value
  current: Value
  shipped: Value
}

export function mergeCell(policy: Policy, { base, current, shipped }: Cell): CellDecision {
  if (policy === 'fixed') return 'leave'
  if (policy === 'leave') return current === base || current === shipped ? 'leave' : 'keep'
  if (current === shipped) return 'unchanged'
  if (current === base) return 'deliver'
  if (policy === 'overwrite') return 'overwrite'
  return shipped === base ? 'keep' : 'conflict'
}
