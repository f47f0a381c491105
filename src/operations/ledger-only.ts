import type { Session } from '../database/dialect.js'
import type { Context } from '../engine/context.js'
import type { Report } from '../engine/report/report.js'
import { transaction } from '../engine/transaction.js'

/**
 * Runs an operation that writes to the ledger alone. It checks first without writing, so that a refusal creates no
 * file, and then again under the site's lock.
 */
export async function checkedThenDone(
  context: Context,
  lock: 'shared' | 'exclusive',
  dryRun: boolean,
  work: (session: Session, writes: boolean) => Promise<Report>,
): Promise<Report> {
  const preview = await context.database.read((session) => work(session, false))
  if (dryRun || !preview.changed) return { ...preview, dryRun }
  return transaction(context, async (session) => {
    await session.dialect.lockSite(session.query, lock)
    return work(session, true)
  })
}
