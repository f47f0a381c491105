import type { Context } from '../../engine/context.js'
import { type ArchivedRelease, releasesBefore } from '../../ledger/archive.js'
import { readSite } from '../../ledger/site.js'

/** The releases that a package can be rolled back to, the latest first. */
export function earlierReleases(context: Context, id: string): Promise<ArchivedRelease[]> {
  return context.database.read(async (session) => {
    const { state } = await readSite(session, context.memory.site)
    const installed = state.packages.find((known) => known.id === id)
    return installed && state.keepsPast ? releasesBefore(session, id, installed.release) : []
  })
}
