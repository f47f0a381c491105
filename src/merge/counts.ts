export const OUTCOMES = [
  'inserted',
  'updated',
  'unchanged',
  'kept',
  'conflicts',
  'overwritten',
  'skipped',
  'removed',
] as const
export type Outcome = (typeof OUTCOMES)[number]

/**
 * Rows, summed over tenants. Each shipped record is one of `inserted`, `updated`, `unchanged` and `skipped`.
 * `kept` (of which some are `conflicts`) and `overwritten` count the rows among those in which the run met an edit.
 */
export type Counts = Record<Outcome, number>

export function zeroCounts(): Counts {
  return countsFrom(() => 0)
}

export function addCounts(one: Counts, other: Counts): Counts {
  return countsFrom((outcome) => one[outcome] + other[outcome])
}

export function countsFrom(countOf: (outcome: Outcome) => number): Counts {
  return Object.fromEntries(OUTCOMES.map((outcome) => [outcome, countOf(outcome)])) as Counts
}
