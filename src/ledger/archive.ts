import { sql } from 'kysely'
import type { Session } from '../database/dialect.js'
import { runBuilt } from '../database/run-built.js'
import { releaseVersions, type StoredRelease } from './releases.js'
import type { InstalledPackage } from './site.js'
import { type LedgerTables, ledger, readLedger } from './tables.js'

// `release` holds only what is installed or in use, since Seedkeep 1.0 prunes the rest. Earlier releases are kept here.

/** `successor` is the release that replaced it, and `run` the run that did so. One that was rolled back has no successor. */
export type ArchivedRelease = Omit<LedgerTables['archive'], 'lineage' | 'body'>

/**
 * The releases that led up to one, the latest first. The line ends where Seedkeep 1.0 did the upgrade, since no row
 * then names the next release as its successor.
 */
export async function releasesBefore(session: Session, id: string, release: string): Promise<ArchivedRelease[]> {
  const query = ledger(session).selectFrom('archive').select(['id', 'package', 'version', 'digest', 'successor', 'run'])
  const all = await readLedger(session, query.where('package', '=', id))
  const before = (later: string): ArchivedRelease[] =>
    all.filter(({ successor }) => successor === later).flatMap((one) => [one, ...before(one.id)])
  return before(release)
}

export async function readArchived(session: Session, id: string): Promise<StoredRelease | undefined> {
  return (await readLedger(session, ledger(session).selectFrom('archive').selectAll().where('id', '=', id)))[0]
}

/** Keeps the release that `next` replaces, and drops those beyond the last `keep`, the installed one included. */
export async function archiveRelease(
  session: Session,
  replaced: InstalledPackage,
  next: InstalledPackage,
  { run, keep }: { run: string; keep: number },
): Promise<void> {
  const rollback = next.rollbacks?.find(({ release }) => release === next.release)
  const copy = ledger(session)
    .selectFrom('release')
    .select(['id', 'package', 'version', 'lineage', 'body'])
    .select([
      sql.lit(replaced.digest).as('digest'),
      sql.lit(rollback ? null : next.release).as('successor'),
      sql.lit(run).as('run'),
    ])
    .where('id', '=', replaced.release)
  const columns = ['id', 'package', 'version', 'lineage', 'body', 'digest', 'successor', 'run'] as const
  await runBuilt(session, ledger(session).insertInto('archive').columns(columns).expression(copy))
  if (rollback) {
    const earlier = ledger(session).updateTable('archive').where('successor', '=', rollback.restores)
    await runBuilt(session, earlier.set({ successor: next.release }))
  }
  const line = (await releasesBefore(session, next.id, next.release)).slice(0, keep - 1).map(({ id }) => id)
  // A tenant that has yet to be rolled back needs all that it is to leave behind.
  const inUse = await releaseVersions(session)
  const withdrawn = next.rollbacks?.flatMap(({ withdraws }) => withdraws) ?? []
  const wanted = [...line, ...(withdrawn.some((id) => inUse.has(id)) ? withdrawn : [])]
  const others = ledger(session).deleteFrom('archive').where('package', '=', next.id)
  await runBuilt(
    session,
    others.where((eb) => eb.not(session.dialect.ledger.oneOf('id', wanted))),
  )
}

/** Drops a package's earlier releases. Their trail stays until it expires. */
export async function forgetArchive(session: Session, id: string): Promise<void> {
  await runBuilt(session, ledger(session).deleteFrom('archive').where('package', '=', id))
}
