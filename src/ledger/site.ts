import { randomBytes } from 'node:crypto'
import type { DeclaredShape } from '../catalog/declared-table.js'
import type { FieldOutline } from '../compare/fields.js'
import type { SchemaStep, Session } from '../database/dialect.js'
import { DatabaseFailure } from '../database/failure.js'
import { runBuilt } from '../database/run-built.js'
import type { ColumnChange } from '../package/column-changes.js'
import type { Mode } from '../package/modes.js'
import type { IdShape } from '../table/id-shape.js'
import { FORMAT } from './migrations.js'
import { ledger, parseSaved, readLedger, unreadableLedger } from './tables.js'

/** The site-wide state, saved as JSON. It changes only under the site's exclusive lock. */
export interface SiteState {
  nextSlot: number
  packages: InstalledPackage[]
  /** The objects that packages have seeded. An entry names one by its position. */
  objects: { package: string; name: string }[]
  declared: DeclaredState[]
  existing: ExistingState[]
  /** Where tenants came from when the site was seeded. */
  tenantSource?: string
  /** Where each seeded table was found. Seedkeep 1.0 notes none. */
  homes?: TableHome[]
  /** The ledger has the tables `archive`, `trail`, `detail` and `action`, which Seedkeep 1.0 doesn't make. */
  keepsPast?: true
  /** The schema steps and unique indexes that the declared tables still lack, where each commits by itself. */
  unfinished?: { steps: { table: string; step: SchemaStep }[]; uniqueIndexes: string[] }
}

export interface TableHome {
  name: string
  /** Absent where it is the ledger's own, so that the two can be renamed or cloned together, and on SQLite. */
  schema?: string
  /** What told its rows apart when it was first noted. An entry that was written under another says so. */
  id: IdShape
}

/** An existing table that has been seeded, and the renames that the app's migrations are known to have made. */
export interface ExistingState {
  name: string
  formerNames: string[]
  /** The name of its tenant column, or `(its parent)`, or `(global)`. */
  tenancy: string
  changes: ColumnChange[]
  /** What the settings called it and its columns, where that was not their name. */
  alias?: string
  columnAliases?: [alias: string, name: string][]
}

export interface InstalledPackage {
  id: string
  version: string
  digest: string
  release: string
  /** The digests of the contents that were installed before. */
  superseded: string[]
  dependencies?: Record<string, string>
  /** The other packages' objects that it adds fields to. */
  extends?: string[]
  /** The objects that any of its versions has named with `ref()`. */
  refersTo?: string[]
  /** One of its versions has a dataset that Seedkeep 1.0 would misread. */
  hasNewSyntax?: true
  mode?: Mode
  uninstalled?: boolean
  /** The oldest first. */
  rollbacks?: Rollback[]
}

/** A rollback installs a copy of an earlier release, which also knows the records of those that it withdraws. */
export interface Rollback {
  /** The ids of the copy, of its original, and of the withdrawn releases. */
  release: string
  restores: string
  withdraws: string[]
  /** Those of the withdrawn contents. */
  digests: string[]
  /** The runs that installed them. */
  runs: string[]
  /** The slots above it were new in the withdrawn releases. */
  order: number
}

export interface DeclaredState extends DeclaredShape {
  name: string
  /** Null once no installed package declares it. */
  package: string | null
  computed: FieldOutline[]
  changes: ColumnChange[]
}

export interface LedgerSite {
  /** 0 where there is no ledger. */
  format: number
  /** Changes whenever `state` does. It is random, so that no reset or rollback can repeat one. */
  revision: string
  state: SiteState
  /** The saved lineage of each installed release, by the release's id. */
  lineages: Map<string, string>
}

export function randomId(): string {
  return randomBytes(9).toString('base64url')
}

const emptyState = (): SiteState => ({ nextSlot: 0, packages: [], objects: [], declared: [], existing: [] })

/** Returns `known` itself if nothing has changed since it was read. */
export async function readSite(session: Session, known?: LedgerSite): Promise<LedgerSite> {
  if (!(await session.dialect.hasLedger(session.query)))
    return { format: 0, revision: '', state: emptyState(), lineages: new Map() }
  const knownRevision = known?.format ? known.revision : '?'
  const query = ledger(session)
    .selectFrom('site')
    .leftJoin('release', (join) => join.on('installed', '=', 1).on('revision', '<>', knownRevision))
    .select(['format', 'revision', 'id', 'lineage'])
    .select((eb) => eb.case().when('revision', '<>', knownRevision).then(eb.ref('state')).end().as('state'))
  const rows = await readLedger(session, query)
  const [site] = rows
  if (!site)
    throw unreadableLedger('its site table is empty. Restore it from a backup, or drop all its tables to start afresh.')
  const format = Number(site.format)
  if (!(format >= 1 && format <= FORMAT))
    throw unreadableLedger(`it has format ${site.format}, and this Seedkeep reads up to ${FORMAT}. Upgrade Seedkeep.`)
  if (known && site.state === null) return known
  const lineages = new Map(rows.flatMap(({ id, lineage }) => (id && lineage ? [[id, lineage] as const] : [])))
  return {
    format,
    revision: site.revision,
    state: site.state ? parseSaved(site.state, "the site's state") : emptyState(),
    lineages,
  }
}

export async function readRevision(session: Session): Promise<string | undefined> {
  return (await readLedger(session, ledger(session).selectFrom('site').select('revision')))[0]?.revision
}

/**
 * For a transaction that sees the database as it was when it began. If a version has been installed since, this is a
 * serialization failure. Without it, a tenant could be put on a release that the ledger has dropped meanwhile.
 */
export async function assertSiteIsCurrent(session: Session): Promise<void> {
  if (!(await session.dialect.hasLedger(session.query))) return
  const [latest] = await runBuilt(session, ledger(session).selectFrom('site').select('revision').forShare())
  if (latest?.revision !== (await readRevision(session)))
    throw new DatabaseFailure('deadlock', 'a version has been installed since this transaction began')
}

/** Returns the new revision. */
export async function writeSite(session: Session, state: SiteState): Promise<string> {
  const revision = randomId()
  await runBuilt(
    session,
    ledger(session)
      .updateTable('site')
      .set({ revision, state: JSON.stringify(state) }),
  )
  return revision
}
