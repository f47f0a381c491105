import { keyWaves } from '../../catalog/waves.js'
import { filterMap, groupBy } from '../../collections.js'
import { searchColumns } from '../../merge/adoption.js'
import { type Entry, hasRow } from '../../merge/entry.js'
import { type RowFacts, rowAt, type TenantFacts, tableOf, withRows } from '../../merge/facts.js'
import type { Candidates } from '../../merge/placement.js'
import { asCascaded, withFoundRow } from '../../merge/presence.js'
import { isSoftDeleted, rowId, type Table } from '../../table/table.js'
import type { Batch } from './batch.js'
import { matchRows, type Seeker } from './match.js'

/** Where a migration has changed a table's ids, finds the rows again: by what is left of the old id, else by key. */
export async function findMigrated(batch: Batch, found: TenantFacts[], lock: boolean): Promise<TenantFacts[]> {
  if (!found.some(({ rows }) => rows.some(isLost))) return found
  // A value that holds a link is known only once the link's target has been found.
  const { waves } = keyWaves(batch.cohort.tasks, ({ record, previous = record }) => previous)
  let tenants = found
  for (const seek of [byOldId, byKey]) {
    for (const wave of waves) {
      const seekers = (facts: TenantFacts): Seeker[] =>
        filterMap(wave, ({ record }) => {
          const one = rowAt(facts, record.identity.slot) as RowFacts
          return isLost(one) ? seek(one, facts) : undefined
        })
      tenants = await matchRows(batch, tenants, seekers, foundAgain, lock)
    }
  }
  const renamed = renamedIds(tenants)
  const byRenamedId = ({ rows }: TenantFacts): Seeker[] =>
    filterMap(rows, (one) => {
      const values = isLost(one) && renamed.has(tableOf(one)) ? one.entry?.former?.ifRenamed : undefined
      return values && { one, record: one.task.record, columns: tableOf(one).id, values }
    })
  if (renamed.size > 0) tenants = await matchRows(batch, tenants, byRenamedId, foundAgain, lock)
  return tenants.map((facts) =>
    withRows(
      facts,
      facts.rows.filter(isLost).map((one) => withFoundRow(one, undefined)),
    ),
  )
}

/** The tables whose id columns have only been renamed: every row that was found by its key has its old id. */
function renamedIds(tenants: readonly TenantFacts[]): Set<Table> {
  const found = tenants.flatMap(({ rows }) => rows.filter(({ entry, row }) => entry?.former?.ifRenamed && row))
  const isUnmoved = ({ entry }: RowFacts): boolean => entry?.row === entry?.former?.row
  return new Set([...groupBy(found, tableOf)].flatMap(([table, own]) => (own.every(isUnmoved) ? [table] : [])))
}

function byOldId(one: RowFacts, facts: TenantFacts): Seeker | undefined {
  const { columns = [], values = [] } = one.entry?.former ?? {}
  if (columns.length === 0) return undefined
  return { one, record: one.task.record, columns, values: asCascaded(facts, one, columns, values) }
}

function byKey(one: RowFacts): Seeker | undefined {
  const { record, previous = record } = one.task
  const columns = one.entry?.former?.isWhole ? [] : searchColumns(previous)
  // The mode may have held a new key back.
  const cells = previous.cells.map((cell, column) => one.entry?.bases?.get(column)?.shipped ?? cell)
  return columns.length > 0 ? { one, record: { ...previous, cells }, columns } : undefined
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
