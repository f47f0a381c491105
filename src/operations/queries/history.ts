import type { Context } from '../../engine/context.js'
import { readRuns, type StoredRun } from '../../ledger/runs.js'
import { readSite } from '../../ledger/site.js'
import { journalHorizon } from '../../settings.js'

export interface PastRun extends StoredRun {
  /** How many rows of it `undo` could still put back. */
  journaled: number
}

export function history(context: Context, filter: { id?: string; before?: string; limit: number }): Promise<PastRun[]> {
  return context.database.read(async (session) => {
    const runs = (await readSite(session, context.memory.site)).format === 0 ? [] : await readRuns(session, filter)
    // The journal is only cleared by a run that writes, so it may hold what is past its time.
    return runs.map((run) =>
      Date.parse(run.at) < journalHorizon(context.settings, new Date()) ? { ...run, journaled: 0 } : run,
    )
  })
}
