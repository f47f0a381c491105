import type { Planned } from '../../table/table.js'
import { type Merger, mergeInside } from './inside.js'

/** What one upgrade did to a cell that the customer had edited. */
export interface PastMerge {
  /** The shipped value that the customer's was based on, before and afterwards. */
  from: Planned
  to: Planned
  before: Planned
  after: Planned
}

export interface Unmerging {
  current: Planned
  /** The shipped value that `current` is based on, and the one that it is to be based on. */
  origin: Planned
  target: Planned
  /** The oldest first. An upgrade that is not among them is reversed by its shipped values alone. */
  merges: readonly PastMerge[]
}

/**
 * Takes the author's changes out of a cell again, the newest first, and keeps the customer's.
 * `isWhole`: none had to stay because the customer has changed the same place since.
 */
export function unmerge(
  merger: Merger,
  { current, origin, target, merges }: Unmerging,
): { value: Planned; isWhole: boolean } {
  let [value, base, isWhole] = [current, origin, true]
  const change = (ancestor: Planned, shipped: Planned): void => {
    if (ancestor === shipped) return
    const merged =
      value === ancestor ? { value: shipped, overlaps: [] } : mergeInside(merger, { ancestor, current: value, shipped })
    isWhole &&= merged?.overlaps.length === 0
    if (merged) value = merged.value
  }
  for (const { from, to, before, after } of merges.toReversed()) {
    change(base, to)
    change(after, before)
    base = from
  }
  change(base, target)
  return { value, isWhole }
}
