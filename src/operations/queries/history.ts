import type { Context } from '../../engine/context.js'
import { type RunDetail, readDetails, runsFor } from '../../ledger/details.js'
import { type RunFilter, readRuns, type StoredRun } from '../../ledger/runs.js'
import { readSite } from '../../ledger/site.js'
import { journalHorizon } from '../../settings.js'

export interface PastRun extends StoredRun {
  /** By package, the version that the site or the tenants had: null where they had none, or Seedkeep 1.0 made the run. */
  from: Record<string, string | null>
  /** How many rows of it `undo` could still put back. */
  journaled: number
  /** How many tenants failed, and whether it got to all of them. Both are null for a run of Seedkeep 1.0. */
  failed: number | null
  finished: boolean | null
  /** Whom a sign-up was for. */
  tenant: string | null
  /** The runs that it undid or rolled back, and those that did so to it. */
  undid: string[]
  undoneBy: string[]
}

export function history(context: Context, filter: RunFilter): Promise<PastRun[]> {
  return context.database.read(async (session) => {
    const { format, state } = await readSite(session, context.memory.site)
    const among = state.keepsPast && filter.tenant !== undefined ? runsFor(session, filter.tenant) : undefined
    const runs = format === 0 ? [] : await readRuns(session, filter, among)
    const details = state.keepsPast
      ? await readDetails(
          session,
          runs.map(({ id }) => id),
        )
      : new Map()
    // The journal is only cleared by a run that writes, so it may hold what is past its time.
    const horizon = journalHorizon(context.settings, new Date())
    return runs.map((run) => ({
      ...withDetails(run, details),
      journaled: Date.parse(run.at) < horizon ? 0 : run.journaled,
    }))
  })
}

function withDetails(
  run: StoredRun,
  all: ReadonlyMap<string, Omit<RunDetail, 'tenants'>[]>,
): Omit<PastRun, 'journaled'> {
  const own = all.get(run.id)
  const formerVersion = (id: string, version: string): string | null => {
    const noted = (own ?? []).filter(({ from }) => Object.hasOwn(from, id)).map(({ from }) => from[id] ?? null)
    return !own ? null : noted.length > 0 ? (noted.find((one) => one !== null) ?? null) : version
  }
  return {
    ...run,
    from: Object.fromEntries(run.packages.map(({ id, version }) => [id, formerVersion(id, version)])),
    failed: own ? own.reduce((sum, { failed }) => sum + failed, 0) : null,
    finished: own ? own.some(({ isLast }) => isLast) : null,
    tenant: own?.find(({ tenant }) => tenant !== undefined)?.tenant ?? null,
    undid: own?.find(({ undid }) => undid)?.undid ?? [],
    undoneBy: [...all].flatMap(([id, details]) => (details.some(({ undid }) => undid?.includes(run.id)) ? [id] : [])),
  }
}
