import type { Lineage } from '../catalog/lineage.js'
import type { Session } from '../database/dialect.js'
import { runBuilt } from '../database/run-built.js'
import { type LedgerTables, ledger, parseSaved, readLedger } from './tables.js'

export interface ReleaseLineage extends Lineage {
  /** How many column changes each declared table had been through when the release was installed. */
  changes: [string, number][]
}

export type StoredRelease = Omit<LedgerTables['release'], 'installed'>

export async function readRelease(session: Session, id: string): Promise<StoredRelease | undefined> {
  return (await readLedger(session, ledger(session).selectFrom('release').selectAll().where('id', '=', id)))[0]
}

export async function releaseVersions(session: Session): Promise<Map<string, string>> {
  const releases = await readLedger(session, ledger(session).selectFrom('release').select(['id', 'version']))
  return new Map(releases.map(({ id, version }) => [id, version]))
}

export function parseLineage(text: string): ReleaseLineage {
  return parseSaved(text, "a version's lineage")
}

export async function installRelease(session: Session, release: StoredRelease): Promise<void> {
  await runBuilt(
    session,
    ledger(session)
      .updateTable('release')
      .set({ installed: 0 })
      .where('package', '=', release.package)
      .where('installed', '=', 1),
  )
  await runBuilt(
    session,
    ledger(session)
      .insertInto('release')
      .values({ ...release, installed: 1 }),
  )
}

/** Deletes the releases that are not installed and have no tenant on them. Tenants only move to installed ones. */
export async function pruneReleases(session: Session): Promise<void> {
  // A snapshot doesn't show the tenants that have signed up since it began.
  if (session.hasSnapshot) return
  const inUse = ledger(session).selectFrom('standing').select('release').where('release', 'is not', null).distinct()
  // Within a deletion, the search would wait for the standings that other runs are writing.
  const search = ledger(session)
    .selectFrom('release')
    .select('id')
    .where('installed', '=', 0)
    .where('id', 'not in', inUse)
  const unused = (await readLedger(session, search)).map(({ id }) => id)
  if (unused.length > 0) await runBuilt(session, ledger(session).deleteFrom('release').where('id', 'in', unused))
}

export async function forgetPackage(session: Session, id: string, objects: readonly number[]): Promise<void> {
  await runBuilt(session, ledger(session).deleteFrom('entry').where(session.dialect.ledger.oneOf('object', objects)))
  await runBuilt(session, ledger(session).deleteFrom('standing').where('package', '=', id))
  await runBuilt(session, ledger(session).deleteFrom('release').where('package', '=', id))
}
