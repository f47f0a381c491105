import type { z } from 'zod'
import type { Context } from '../../engine/context.js'
import type { RunFilter } from '../../ledger/runs.js'
import { history, type PastRun } from '../../operations/queries/history.js'
import { assertOneSite } from './gate.js'
import type { Members, SiteFailure } from './members.js'
import type { sitesHistoryOptions } from './options.js'

export interface FleetHistory {
  /** The newest first. */
  runs: (PastRun & { site: string })[]
  /** The sites that could not be read. */
  failures: SiteFailure[]
}

export function fleetHistory(members: Members, options: z.output<typeof sitesHistoryOptions>): Promise<FleetHistory> {
  return acrossHistories(history, members, options)
}

/** A run's id begins with its time, so the sites' histories merge by id. */
export async function acrossHistories<Run extends PastRun>(
  read: (context: Context, filter: RunFilter) => Promise<Run[]>,
  members: Members,
  { sites: ids, concurrency, ...filter }: z.output<typeof sitesHistoryOptions> & RunFilter,
): Promise<{ runs: (Run & { site: string })[]; failures: SiteFailure[] }> {
  const sites = await members.list(ids)
  assertOneSite(filter.tenant, sites)
  let runs: (Run & { site: string })[] = []
  const failures = await members.each(sites, concurrency, async (context, { id: site }) => {
    const own = (await read(context, filter)).map((run) => ({ site, ...run }))
    runs = [...runs, ...own].sort((one, other) => (one.id < other.id ? 1 : -1)).slice(0, filter.limit)
  })
  return { runs, failures }
}
