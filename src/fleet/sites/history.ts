import type { z } from 'zod'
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

/** A run's id begins with its time, so the sites' histories merge by id. */
export async function fleetHistory(
  members: Members,
  { sites: ids, concurrency, ...filter }: z.output<typeof sitesHistoryOptions>,
): Promise<FleetHistory> {
  const sites = await members.list(ids)
  assertOneSite(filter.tenant, sites)
  let runs: FleetHistory['runs'] = []
  const failures = await members.each(sites, concurrency, async (context, { id: site }) => {
    const own = (await history(context, filter)).map((run) => ({ site, ...run }))
    runs = [...runs, ...own].sort((one, other) => (one.id < other.id ? 1 : -1)).slice(0, filter.limit)
  })
  return { runs, failures }
}
