export const MODE_NAMES = ['ignore', 'merge', 'upsert', 'update', 'replace', 'insert'] as const
export type Mode = (typeof MODE_NAMES)[number]
export const DEFAULT_MODE: Mode = 'ignore'

export const ENV_NAMES = ['prod', 'dev', 'test'] as const
export type Env = (typeof ENV_NAMES)[number]

/** What a run does with a cell of a row that is already there. */
export type CellPolicy = 'leave' | 'merge' | 'overwrite'

export const STRATEGY_NAMES = ['lines', 'json', 'set'] as const
export type StrategyName = (typeof STRATEGY_NAMES)[number]

/** How a column is merged where both sides changed it. `one`: only one row has it set, or one for each of these parents. */
export type MergeSetting = StrategyName | { one: true | readonly string[] }

/** The columns that `{ one }` names. */
export function parentsOf(merge: MergeSetting): readonly string[] {
  return typeof merge === 'string' || merge.one === true ? [] : merge.one
}

interface ModeRules {
  cells: CellPolicy
  /** A record that has no row gets one. */
  inserts: boolean
  /** The rows are exactly the records: deleted ones come back, and all others go. */
  exclusive: boolean
}

export const MODES: Record<Mode, ModeRules> = {
  ignore: { cells: 'leave', inserts: true, exclusive: false },
  merge: { cells: 'merge', inserts: true, exclusive: false },
  upsert: { cells: 'overwrite', inserts: true, exclusive: false },
  update: { cells: 'overwrite', inserts: false, exclusive: false },
  replace: { cells: 'overwrite', inserts: true, exclusive: true },
  insert: { cells: 'leave', inserts: true, exclusive: false },
}

/** Older ObjectStack artifacts carry an `upsert` that nobody chose, so the operator may put another mode in its place. */
export function effectiveMode(authored: Mode, operators: Mode | undefined): Mode {
  return operators && (authored === 'upsert' || authored === 'update') ? operators : authored
}
