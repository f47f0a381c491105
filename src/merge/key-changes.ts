import type { Problem } from '../errors/problem.js'
import { count } from '../errors/wording.js'
import { columnAt, textIn } from '../table/table.js'
import { changesOf, problemAtRow, rowAfter, type TenantChanges, type Update } from './changes.js'
import type { Inbound } from './removals.js'

/**
 * The problem where an update changes a value that other rows refer to, and their foreign key would not follow. Under
 * ON UPDATE SET NULL the database would wipe their links, the customers' own included, and report nothing.
 */
export function strandedLinks(changes: TenantChanges, references: readonly Inbound<Update>[]): Problem | undefined {
  for (const { table, columns, target, targetColumns, onUpdate, counts } of references) {
    const writes = changesOf([changes], 'update', 'delete').filter((write) => write.table.label === table.label)
    for (const update of changesOf([changes], 'update').filter((change) => counts.get(change))) {
      const [before, after] = [update.row, rowAfter(update)].map((row) => textIn(target, targetColumns, row))
      // A link that the run points at the new value is written after the change, which is too late to prevent a refusal.
      const leaving = writes.filter(
        (write) =>
          textIn(table, columns, write.row) === before &&
          (write.kind === 'delete' ||
            (columns.some((column) => write.values[column] !== undefined) &&
              (onUpdate === 'reset' || textIn(table, columns, rowAfter(write)) !== after))),
      )
      const left = (counts.get(update) ?? 0) - leaving.length
      if (left <= 0) continue
      const field = targetColumns.map((column) => columnAt(target, column).name).join(', ')
      const fate = onUpdate === 'reset' ? 'would lose' : 'would not follow'
      return problemAtRow(update, {
        code: 'ROW_REJECTED',
        message: `its ${field} cannot change: ${Number.isFinite(left) ? count(left, 'row') : 'any hidden rows'} of ${table.label} ${fate} the reference to it`,
        hint: 'Make that foreign key ON UPDATE CASCADE.',
      })
    }
  }
  return undefined
}
