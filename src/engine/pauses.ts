import type { Session } from '../database/dialect.js'
import { SnapshotLost } from '../database/failure.js'
import { readRevision } from '../ledger/site.js'
import type { Context } from './context.js'
import type { Target } from './plan/target.js'

// On SQLite a transaction holds the event loop. So a read of many tenants ends it now and then, and begins another.

/** A read that may `giveWay`. If the site changes in one of its pauses, it starts again and makes none. */
export function longRead<T>({ database }: Context, work: (session: Session) => Promise<T>): Promise<T> {
  return database.read(work).catch((error: unknown) => {
    if (!(error instanceof SnapshotLost)) throw error
    return database.read((session) => work({ ...session, pause: undefined }))
  })
}

/** Lets the app run, if it has waited for long. True if it has: what was read of tenants may be out of date then. */
export async function giveWay(session: Session, { site }: Target): Promise<boolean> {
  if (!(await session.pause?.())) return false
  if (site.format > 0 && (await readRevision(session)) !== site.revision) throw new SnapshotLost()
  return true
}
