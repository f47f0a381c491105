import { columnAt } from '../table/table.js'
import { problemAtRow, type RowChange, type TenantChanges } from './changes.js'
import type { ChoiceIn } from './facts.js'
import { groupsOf, isInTheWay, movesIn } from './flag-groups.js'

/** When a customer's values are put back, leaves out a flag that would give its group two flagged rows, or none. */
export function withoutSecondFlags(changes: TenantChanges): TenantChanges {
  let { rows } = changes
  for (const choice of changes.facts.cohort.choices) {
    const reasons = new Map<RowChange | undefined, string>()
    for (const group of groupsOf(changes.facts, choice, rows)) {
      const { arriving, staying, leaving } = movesIn(group)
      const isTaken =
        staying.some((member) => isInTheWay(choice, member)) || arriving.some(({ change }) => !change?.putsBack)
      const extra = arriving.slice(isTaken ? 0 : 1)
      const isLeftBare = !staying.some(({ isLive }) => isLive) && extra.length === arriving.length
      for (const { change } of extra) reasons.set(change, 'another row has been chosen since')
      for (const { change } of isLeftBare ? leaving : []) reasons.set(change, 'no other row would have the flag')
    }
    rows = rows.map((change) => withoutFlag(change, choice, reasons.get(change)))
  }
  return rows === changes.rows ? changes : { ...changes, rows }
}

function withoutFlag(change: RowChange, { column, off }: ChoiceIn, reason: string | undefined): RowChange {
  if (!reason || !change.putsBack || !('values' in change)) return change
  const { tenant, table, facts } = change
  const field = columnAt(table, column).name
  const warning = problemAtRow(change, { code: 'UNDO_SKIPPED', field, message: `it is not put back: ${reason}` })
  const values = change.values.with(column, change.kind === 'insert' ? off : undefined)
  const isWritten = values.some((value, at) => value !== undefined && at !== table.updatedAt)
  return isWritten ? { ...change, warning, values } : { kind: 'unchanged', tenant, table, facts, warning }
}
