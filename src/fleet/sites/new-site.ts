import type { Session } from '../../database/dialect.js'
import { databaseName } from '../../database/name.js'
import type { Transaction } from '../../database/sources.js'
import type { SiteContext } from '../../engine/context.js'
import { SeedkeepError } from '../../errors/error.js'
import { readSite } from '../../ledger/site.js'
import type { PackageSource } from '../../package/load.js'
import { readOnce } from './work.js'

/** Throws where `addSite` would seed some other site than its caller means, or change the version of one that exists. */
export async function assertIsNew(
  { database, settings }: SiteContext,
  sources: readonly PackageSource[],
  transaction: Transaction | undefined,
): Promise<void> {
  const read = <T>(work: (session: Session) => Promise<T>): Promise<T> =>
    transaction ? database.within(transaction, (borrowed) => borrowed.read(work)) : database.read(work)
  const identify = ({ dialect, query }: Session): Promise<string> => dialect.identity(query)
  // The app's own pool may have no second connection to ask.
  if (
    transaction &&
    typeof settings.database === 'string' &&
    (await read(identify)) !== (await database.read(identify))
  )
    throw new SeedkeepError(
      'INVALID_REQUEST',
      `The transaction is on another database than the site, which is on ${databaseName(settings.database)}.`,
    )
  const installed = (await read(readSite)).state.packages.filter(({ uninstalled }) => !uninstalled)
  for (const { definition } of installed.length > 0 ? await readOnce(sources) : []) {
    const other = installed.find(({ id, version }) => id === definition.id && version !== definition.version)
    if (other)
      throw new SeedkeepError(
        'INVALID_REQUEST',
        `That site is not new: it has ${other.id} ${other.version}. Use apply.`,
      )
  }
}
