import { hasRow } from '../../merge/entry.js'
import { isHidden, type Row, rowId, type Table } from '../../table/table.js'
import { type Batch, type Landing, landingsOf, liveShares, type Removal, tableOf } from './batch.js'
import { buried } from './decide.js'
import { problemAtRow } from './failure.js'
import { holdersOf } from './match.js'

import { spareReferenced } from './referrers.js'

/**
 * Decides which rows go. A row that a surviving row refers to stays, so that no delete sets off a cascade.
 * With `deferred`, a dropped row that must stay for now is noted there, and not yet reported.
 */
export async function decideRemovals(
  batch: Batch,
  deletedEarlier: readonly Pick<Removal, 'table' | 'row'>[],
  deferred?: Set<number>,
): Promise<void> {
  const exclusive = batch.assignment.courses.flatMap((course) => course.exclusive.map(({ table }) => table))
  const doomed = landingsOf(
    batch.shares,
    ({ task, presence, next }) =>
      presence === 'present' && hasRow(next) && (task.goal === 'drop' || task.goal === 'purge'),
  ).flatMap((landing) => doom(landing, exclusive))
  for (const table of new Set(exclusive)) for (const stray of await straysIn(batch, table)) doomed.push(stray)
  const spared = await spareReferenced(batch, doomed, deletedEarlier)
  for (const removal of doomed) {
    const { landing, share } = removal
    if (spared.has(removal)) {
      const mayDefer =
        deferred &&
        landing?.task.record.feed.onRemove === 'delete' &&
        landing.task.goal === 'drop' &&
        !removal.isCustomers
      if (mayDefer) deferred.add(landing.task.record.identity.slot)
      else spare(removal, `rows of ${[...(spared.get(removal) ?? [])].join(', ')} refer to it`)
      if (landing?.task.goal === 'drop') share.pending.push(landing)
      continue
    }
    share.removals.push(removal)
    if (!landing?.entry) continue
    landing.action = 'delete'
    landing.writes = undefined
    landing.next = buried(
      { ...landing.entry, run: batch.run.id },
      landing.task.goal === 'purge' ? 'deleted' : 'removed',
    )
  }
}

function doom(landing: Landing, exclusive: readonly Table[]): Removal[] {
  const { task, share, entry, row, cells } = landing
  const table = tableOf(landing)
  const isCustomers = entry?.status !== 'seeded' || (cells ?? []).some(({ edited }) => edited)
  const removal: Removal = { share, table, row: row as Row, landing, isCustomers, isLate: false }
  if (task.goal === 'drop' && exclusive.includes(table)) return [removal]
  if (entry?.status !== 'seeded' || (task.goal === 'drop' && task.record.feed.onRemove !== 'delete')) return []
  if (task.goal === 'purge' || !isCustomers) return [removal]
  spare(removal, 'the customer has edited it')
  return []
}

function spare(removal: Removal, reason: string): void {
  const { share, landing } = removal
  share.warnings.push(problemAtRow(removal, { code: 'ROW_SPARED', message: `the row stays, because ${reason}` }))
  if (landing) landing.action = 'spare'
}

async function straysIn(batch: Batch, table: Table): Promise<Removal[]> {
  const shares = liveShares(batch)
  const found = await batch.rows.find(
    table,
    [],
    shares.map(({ among }) => ({ among, values: [] })),
    true,
  )
  const holders = await holdersOf(batch, table, shares, [...found.values()].flat())
  return shares.flatMap((share, at) =>
    (found.get(at) ?? [])
      .filter((row) => !holders.get(share)?.has(rowId(table, row)) && !isHidden(table, row))
      .map((row) => ({ share, table, row, isCustomers: true, isLate: false })),
  )
}
