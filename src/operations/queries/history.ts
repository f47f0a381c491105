import type { Context } from '../../engine/context.js'
import { SAMPLES } from '../../engine/report/tally.js'
import type { Problem } from '../../errors/problem.js'
import { failedRuns, type ReadDetail, type RunDetail, readDetails, runsFor } from '../../ledger/details.js'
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

/** A run with what else the ledger knows of it, which only the console shows. */
export interface RecordedRun extends PastRun {
  story: {
    /** When it last wrote, in milliseconds since 1970. */
    lastTime: number
    isStopped: boolean
    /** Its failures kept its version from being installed. */
    isRefused: boolean
    /** The first few of each. */
    failures: NonNullable<RunDetail['failures']>
    skipped: Problem[]
    /** The runs that took it back have left something out. */
    isUndoneInPart: boolean
  }
}

export async function history(context: Context, filter: RunFilter): Promise<PastRun[]> {
  return (await recordedRuns(context, filter)).map(({ story: _, ...run }) => run)
}

export function recordedRuns(context: Context, filter: RunFilter): Promise<RecordedRun[]> {
  return context.database.read(async (session) => {
    const { format, state } = await readSite(session, context.memory.site)
    if (format === 0 || (filter.hasFailures && !state.keepsPast)) return []
    const runs = await readRuns(session, filter, {
      among: state.keepsPast && filter.tenant !== undefined ? runsFor(session, filter.tenant) : undefined,
      only: filter.hasFailures ? failedRuns(session) : undefined,
    })
    const ids = runs.map(({ id }) => id)
    const details = state.keepsPast ? await readDetails(session, ids) : new Map<string, ReadDetail[]>()
    // The journal is only cleared by a run that writes, so it may hold what is past its time.
    const horizon = journalHorizon(context.settings, new Date())
    return runs.map((run) => ({
      ...withDetails(run, details),
      journaled: Date.parse(run.at) < horizon ? 0 : run.journaled,
    }))
  })
}

function withDetails(run: StoredRun, all: ReadonlyMap<string, ReadDetail[]>): Omit<RecordedRun, 'journaled'> {
  const own = all.get(run.id)
  const formerVersion = (id: string, version: string): string | null => {
    const noted = (own ?? []).filter(({ from }) => Object.hasOwn(from, id)).map(({ from }) => from[id] ?? null)
    return !own ? null : noted.length > 0 ? (noted.find((one) => one !== null) ?? null) : version
  }
  const undoings = [...all].filter(([, details]) => details.some(({ undid }) => undid?.includes(run.id)))
  return {
    ...run,
    from: Object.fromEntries(run.packages.map(({ id, version }) => [id, formerVersion(id, version)])),
    failed: own ? own.reduce((sum, { failed }) => sum + failed, 0) : null,
    finished: own ? own.some(({ isLast }) => isLast) : null,
    tenant: own?.find(({ tenant }) => tenant !== undefined)?.tenant ?? null,
    undid: own?.find(({ undid }) => undid)?.undid ?? [],
    undoneBy: undoings.map(([id]) => id),
    story: {
      lastTime: (own ?? []).reduce((last, { time }) => Math.max(last, time), Date.parse(run.at)),
      isStopped: own?.some(({ isStopped }) => isStopped) ?? false,
      isRefused: own?.some(({ isRefused }) => isRefused) ?? false,
      failures: own?.flatMap(({ failures = [] }) => failures).slice(0, SAMPLES) ?? [],
      skipped: own?.flatMap(({ skipped = [] }) => skipped).slice(0, SAMPLES) ?? [],
      isUndoneInPart: undoings.at(-1)?.[1].some(({ skipped, failed }) => skipped || failed > 0) ?? false,
    },
  }
}
