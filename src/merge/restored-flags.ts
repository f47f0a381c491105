import { columnAt } from '../table/table.js'
import { problemAtRow, type TenantChanges } from './changes.js'
import { groupsOf, isInTheWay, movesIn } from './flag-groups.js'

/** When a customer's values are put back, leaves out a flag that would give its group two flagged rows, or none. */
export function withoutSecondFlags(changes: TenantChanges): TenantChanges {
  let { rows } = changes
  for (const choice of changes.facts.cohort.choices) {
    const { column, off, dataset } = choice
    const refused = new Set(
      groupsOf(changes.facts, choice, rows).flatMap((group) => {
        const { arriving, staying, leaving } = movesIn(group)
        const isTaken =
          staying.some((member) => isInTheWay(choice, member)) || arriving.some(({ change }) => !change?.putsBack)
        const extra = arriving.slice(isTaken ? 0 : 1)
        const isLeftBare = !staying.some(({ isLive }) => isLive) && extra.length === arriving.length
        return [...extra, ...(isLeftBare ? leaving : [])].map(({ change }) => change)
      }),
    )
    rows = rows.map((change) => {
      if (!refused.has(change) || !change.putsBack || !('values' in change)) return change
      const field = columnAt(dataset.table, column).name
      const warning = problemAtRow(change, {
        code: 'UNDO_SKIPPED',
        field,
        message: 'it is not put back: another row has been chosen since',
      })
      return { ...change, warning, values: change.values.with(column, change.kind === 'insert' ? off : undefined) }
    })
  }
  return rows === changes.rows ? changes : { ...changes, rows }
}
