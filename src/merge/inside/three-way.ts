/** The three texts of a merge. */
export interface Sides {
  /** The shipped value from which the customer started. */
  ancestor: string
  current: string
  shipped: string
}

export interface InsideMerge {
  /** The customer's value, with all that could be merged into it. */
  value: string
  /** The places that both sides changed, in words: `lines 3-4`, or a key's path. */
  overlaps: string[]
  /** What the next merge starts from. Without overlaps, that is the shipped value. */
  ancestor: string
}

/** One way to merge inside a cell. */
export interface Strategy {
  /** Undefined where a value does not suit it. */
  merge(sides: Sides): InsideMerge | undefined
  /** The two texts are one value, written differently. */
  isSame(one: string, other: string): boolean
}
