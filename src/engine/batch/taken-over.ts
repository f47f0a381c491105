import { unique } from '../../collections.js'
import { GLOBAL } from '../../ledger/tables.js'
import { type RowFacts, slotOf, type TenantFacts, tableOf, withRows } from '../../merge/facts.js'
import { type RowId, rowId } from '../../table/table.js'
import type { Batch } from './batch.js'

/**
 * Marks the dropped records whose rows another package has matched in an earlier run, as it does while their own
 * package is uninstalled. Both entries then name the row, and only the record that is still shipped may write to it.
 */
export async function withRowsTakenOver(
  { store, target, cohort }: Batch,
  found: TenantFacts[],
): Promise<TenantFacts[]> {
  if (target.sharedTables.size === 0) return found
  const leaving = cohort.tasks.filter(({ record, goal }) => record.dataset.dropped && goal !== 'lookup')
  const tables = unique(leaving.map(({ record }) => record.dataset.table)).filter((one) => target.sharedTables.has(one))
  const isShipped = (slot: number): boolean =>
    cohort.moves.some(({ to }) => to.records.get(slot)?.dataset.dropped === false)
  let tenants = found
  for (const table of tables) {
    const rowsIn = ({ rows }: TenantFacts): RowFacts[] =>
      rows.filter((one) => one.row && tableOf(one) === table && one.task.goal !== 'lookup' && !isShipped(slotOf(one)))
    const idOf = ({ row = [] }: RowFacts): RowId => rowId(table, row)
    const scopes = tenants.map(({ tenant }) => tenant ?? GLOBAL)
    const claims = await store.claims(table, scopes, tenants.flatMap(rowsIn).map(idOf))
    const held = new Set(
      claims.filter(({ slot }) => isShipped(slot)).map(({ tenant, row }) => JSON.stringify([tenant, row])),
    )
    tenants = tenants.map((facts) => {
      const lost = rowsIn(facts).filter((one) => held.has(JSON.stringify([facts.tenant ?? GLOBAL, idOf(one)])))
      return withRows(
        facts,
        lost.map((one) => ({ ...one, isTakenOver: true })),
      )
    })
  }
  return tenants
}
