import { overwritten } from '../table/table.js'
import type { RowChange, TenantChanges } from './changes.js'
import { resolverFor, stateOf } from './links.js'
import { decideRow } from './row.js'
import { isUnowned } from './row-state.js'

/** Also gives `owner` the seeded rows that have none. That is no edit: it moves no base and no `updated_at`. */
export function withOwner(changes: TenantChanges, owner: string): TenantChanges {
  const claim = (change: RowChange): RowChange => {
    const { table, facts: one } = change
    const isSeeded = one?.presence === 'present' && !one.isMatch && one.entry?.status === 'seeded'
    if (table.owner === undefined || !isSeeded || !one.row || change.kind === 'delete' || change.kind === 'insert')
      return change
    const written = change.kind === 'update' ? change.values : []
    if (!isUnowned(overwritten(one.row, written)[table.owner])) return change
    const values = one.row.map((_, column) => (column === table.owner ? owner : written[column]))
    // With these, what a trigger does on the way is read back, and does not pass for an edit.
    const readBack = table.hasTriggers && {
      entry: one.entry,
      cells: decideRow(stateOf(one), undefined, resolverFor(changes.facts)).cells,
    }
    return { counts: 'updated', ...readBack, ...change, kind: 'update', facts: one, row: one.row, values }
  }
  return { ...changes, rows: changes.rows.map(claim) }
}
