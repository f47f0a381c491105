import { keyWaves } from '../../catalog/waves.js'
import { filterMap } from '../../collections.js'
import { searchColumns } from '../../merge/adoption.js'
import { type Entry, hasRow } from '../../merge/entry.js'
import { type RowFacts, rowAt, type TenantFacts, tableOf, withRows } from '../../merge/facts.js'
import type { Candidates } from '../../merge/placement.js'
import { withFoundRow } from '../../merge/presence.js'
import { isSoftDeleted, rowId } from '../../table/table.js'
import type { Batch } from './batch.js'
import { matchRows, type Seeker } from './match.js'

/** Where a migration has changed a table's ids, finds the rows again: by what is left of the old id, else by key. */
export async function findMigrated(batch: Batch, found: TenantFacts[], lock: boolean): Promise<TenantFacts[]> {
  if (!found.some(({ rows }) => rows.some(isLost))) return found
  const byOldId = ({ rows }: TenantFacts): Seeker[] =>
    filterMap(rows.filter(isLost), (one) => {
      const { columns = [], values } = one.entry?.former ?? {}
      return columns.length > 0 ? { one, record: one.task.record, columns, values } : undefined
    })
  let tenants = await matchRows(batch, found, byOldId, foundAgain, lock)
  for (const wave of keyWaves(batch.cohort.tasks, ({ record, previous = record }) => previous).waves) {
    const byKey = (facts: TenantFacts): Seeker[] =>
      filterMap(wave, ({ record, previous = record }) => {
        const [one, columns] = [rowAt(facts, record.identity.slot) as RowFacts, searchColumns(previous)]
        return isLost(one) && !one.entry?.former?.isWhole && columns.length > 0
          ? { one, record: previous, columns }
          : undefined
      })
    tenants = await matchRows(batch, tenants, byKey, foundAgain, lock)
  }
  return tenants.map((facts) =>
    withRows(
      facts,
      facts.rows.filter(isLost).map((one) => withFoundRow(one, undefined)),
    ),
  )
}

function isLost({ entry, row }: RowFacts): boolean {
  return entry?.former !== undefined && hasRow(entry) && !row
}

/** The row keeps its entry, and so its bases. Where two rows could be it, neither is taken. */
function foundAgain(_facts: TenantFacts, one: RowFacts, { free }: Candidates): RowFacts {
  const table = tableOf(one)
  const live = free.filter((row) => !isSoftDeleted(table, row))
  const [row, ...others] = live.length > 0 ? live : free
  if (!row || others.length > 0) return one
  return withFoundRow({ ...one, entry: { ...(one.entry as Entry), row: rowId(table, row) } }, row)
}
