import { type Choice, sameShipped } from '../../catalog/catalog.js'
import { baseOf } from '../../merge/base.js'
import { type RowFacts, type TenantFacts, unlessFailing } from '../../merge/facts.js'
import { resolverFor, stateOf } from '../../merge/links.js'
import { policiesFor } from '../../merge/policies.js'
import { unretired } from '../../merge/presence.js'
import { isDisputed } from '../../merge/row.js'
import type { CellOutcome } from '../../merge/row-state.js'
import { shippedIn } from '../../merge/trail.js'
import type { Value } from '../../table/table.js'
import { cellsOf, shown } from './inspect.js'
export const HOLD_UPS = ['conflict', 'ignore', 'applyOn', 'one', 'lagging'] as const

/** What `drift` and `explain` say of a cell besides its values. Each is there only where it applies. */
export interface CellDetails {
  /** In a conflict: the shipped value from which the customer started. Null also where that is not known. */
  ancestor?: Value
  /** In a conflict inside the cell: the lines of the customer's text, or the paths of the keys, that both changed. */
  overlaps?: string[]
  /** For a link: the keys of the rows whose ids `shipped` and `current` hold. Null for a row that has no key, or is gone. */
  keys?: { shipped: string[]; current: (string | null)[] }
}

/** A shipped cell of a row that is there. */
export interface JudgedCell extends CellOutcome {
  isConflict: boolean
  /** Why the author's change has not arrived, if there is one. */
  heldUpBy: (typeof HOLD_UPS)[number] | undefined
  details: CellDetails
}

/** With `onlyNotable`, it leaves out the cells that hold what is shipped and always did, as nearly all do. */
export function judgeCells(facts: TenantFacts, one: RowFacts, onlyNotable = false): JudgedCell[] {
  const state = stateOf(one, unretired(one))
  const { record, mode } = one.task
  const { applyOn, choices, dropped } = record.dataset
  const isNotable = ({ column, decision, edited }: CellOutcome): boolean =>
    decision !== 'unchanged' || edited || state.bases?.get(column)?.conflict === true
  const cells = cellsOf(facts, one)
  return (onlyNotable ? cells.filter(isNotable) : cells).map((outcome) => {
    const { column, decision, overlaps } = outcome
    const known = state.bases?.get(column)
    const isConflict =
      !dropped &&
      (decision === 'conflict' || (known?.conflict === true && isDisputed(state, { ...outcome, settled: undefined })))
    const isNews = !sameShipped(shippedIn(known, state.previous ?? record, column), record.cells[column])
    const isHeldUp = isConflict || (!dropped && isNews && (decision === 'deliver' || decision === 'merged'))
    const policy = isHeldUp && policiesFor(record.dataset, mode)[column]
    const holds = (choice: Choice): boolean =>
      [choice.column, ...choice.parents].includes(column) && state.row[choice.column] === choice.on
    const causes: [JudgedCell['heldUpBy'], boolean][] = [
      ['applyOn', policy === 'fixed' && applyOn.has(column)],
      ['ignore', policy === 'leave'],
      ['conflict', isConflict],
      ['one', known?.shipped !== undefined && choices.some(holds)],
      ['lagging', policy !== 'fixed'],
    ]
    const ancestor = isConflict && shown(unlessFailing(facts, () => baseOf(state, column, resolverFor(facts)).origin))
    const details = ancestor === false ? {} : { ancestor, ...(overlaps && { overlaps }) }
    return {
      ...outcome,
      isConflict,
      heldUpBy: isHeldUp ? causes.find(([, applies]) => applies)?.[0] : undefined,
      details,
    }
  })
}
