import type { Catalog } from '../../catalog/catalog.js'
import { isExpression } from '../../catalog/catalog.js'
import { compile } from '../../catalog/compile.js'
import { externalReferences } from '../../catalog/external.js'
import { saveLineage } from '../../catalog/lineage.js'
import { resolveForeignLinks } from '../../catalog/links.js'
import { RecordIndex } from '../../catalog/record-index.js'
import { succeed } from '../../catalog/succession.js'
import { unique } from '../../collections.js'
import { noDifferences, type PackageComparison } from '../../compare/compare.js'
import type { Session } from '../../database/dialect.js'
import type { Problem } from '../../errors/problem.js'
import type { StoredRelease } from '../../ledger/releases.js'
import type { InstalledPackage, SiteState } from '../../ledger/site.js'
import type { Definition } from '../../package/definition.js'
import { expressionSource } from '../../package/expression.js'
import { isNewExpression, usesNewSyntax } from '../../package/new-syntax.js'
import { referredObjects } from '../../package/refs.js'
import type { SiteTables } from '../../schema/site-tables.js'
import type { Table } from '../../table/table.js'
import type { Incoming, PackageRequest } from '../request.js'
import { compareReleases } from './comparison.js'
import { relatedTo, sharedTables } from './related.js'
import { findSavedRelease, loadSavedRelease, Release, restoreRelease, type SavedRelease } from './release.js'
import { changesFor, restoredReleases, withRollback } from './restoration.js'

/** A package in a run. Both fields are as they are once the run's first transaction commits. */
export interface RunPackage {
  release: Release
  installed: InstalledPackage
}

export interface CoveredPackage extends RunPackage {
  /** The version before the run, unless there is none or it was uninstalled. */
  installedVersion: string | null
  incoming?: Incoming
  plan?: PackageComparison
  /** About the records that seem to be renamed without `$was`. */
  renameWarnings?: Problem[]
  /** Where `release` is not installed yet: its row for the ledger, and the release that it succeeds. */
  arrival?: StoredRelease
  predecessor?: Release
}

export interface Packages {
  packages: CoveredPackage[]
  /** The installed packages that the run doesn't cover, and whose rows may link to the covered ones' or be linked to. */
  related: RunPackage[]
  /** The records of both. */
  index: RecordIndex
  sharedTables: ReadonlySet<Table>
  /** A release that some tenant is on. Undefined where the ledger has lost it. */
  loadRelease(session: Session, id: string): Promise<Release | undefined>
}

interface Site {
  /** The covered packages. */
  ids: readonly string[]
  /** A draft, in which what the run installs is recorded. */
  state: SiteState
  tables: SiteTables
  /** The releases that need no reading, by id. */
  saved: ReadonlyMap<string, SavedRelease>
  request: PackageRequest
  newId(): string
}

export async function resolvePackages(session: Session, site: Site): Promise<Packages> {
  const { ids, state, tables, saved, request } = site
  const restore = async (reader: Session, id: string): Promise<Release> =>
    restoreRelease(id, saved.get(id) ?? (await loadSavedRelease(reader, id)), tables)
  const relatedIds = relatedTo(state, ids, request.incoming, tables)
  const current: Release[] = []
  for (const { id, release } of state.packages)
    if (ids.includes(id) || relatedIds.includes(id)) current.push(await restore(session, release))

  const arriving = newReleases(site, current)
  const releaseOf = (id: string): Release =>
    [...arriving, ...current].find((release) => release.package === id) as Release
  const index = indexOf([...ids, ...relatedIds].map(releaseOf))
  const isRestoring = request.incoming.some(({ restores }) => restores)
  const releases = new Map(
    [...current, ...arriving]
      .map((release) => (arriving.includes(release) && !isRestoring ? release : linked(release, index)))
      .map((release) => [release.id, release]),
  )
  return {
    packages: ids.map((id) =>
      recordInState(
        site,
        releaseOf(id),
        current.find((release) => release.package === id),
      ),
    ),
    related: state.packages
      .filter(({ id }) => relatedIds.includes(id))
      .map((installed) => ({ installed, release: releaseOf(installed.id) })),
    index,
    sharedTables: sharedTables(state, tables),
    async loadRelease(reader, id) {
      const found = releases.has(id) ? undefined : await findSavedRelease(reader, id, state.keepsPast)
      if (found) releases.set(id, linked(restoreRelease(id, found, tables), index))
      return releases.get(id)
    },
  }
}

function indexOf(releases: readonly Release[]): RecordIndex {
  return new RecordIndex(releases.flatMap(({ catalog }) => catalog.datasets))
}

function linked(release: Release, index: RecordIndex): Release {
  resolveForeignLinks(release.catalog.datasets, release.catalog.order, index)
  return release
}

function reserveIn(state: SiteState): (count: number) => number {
  return (count) => {
    state.nextSlot += count
    return state.nextSlot - count
  }
}

/**
 * A release for each incoming content that is not installed. The packages of one run are read as one, so an unchanged
 * package gets one too if another gives a key that it links to to a different record.
 */
function newReleases({ state, tables, request, newId }: Site, current: readonly Release[]): Release[] {
  const known = ({ definition }: Incoming): InstalledPackage | undefined =>
    state.packages.find(({ id }) => id === definition.id)
  const changed = request.incoming.filter((one) => one.digest !== known(one)?.digest || one.restores)
  if (changed.length === 0) return []
  // The renames of a content that was rolled back have been undone, so they are news again.
  const isReturning = (one: Incoming): boolean | undefined =>
    known(one)?.superseded.includes(one.digest) &&
    !known(one)?.rollbacks?.some(({ digests }) => digests.includes(one.digest))
  const returning = changed.filter(isReturning).map(({ definition }) => definition.id)
  const before = indexOf(current)
  let latest = current.map((release) => linked(release, before))
  if (changed.some(({ restores }) => restores))
    return restoredReleases(changed, latest, tables, reserveIn(state)(1), newId)
  const install = (definitions: readonly Definition[]): void => {
    const releases = definitions.map(
      (definition) => new Release(newId(), definition, compile(definition, tables.since(tables.changeCounts()))),
    )
    const catalogs = (some: readonly Release[]): Catalog[] => some.map(({ catalog }) => catalog)
    succeed(catalogs(releases), catalogs(latest), { reserve: reserveIn(state), returning })
    latest = [...latest.filter((old) => !releases.some((release) => release.package === old.package)), ...releases]
  }
  for (const earlier of request.takesOverFrom ?? []) install([earlier])
  install(changed.map(({ definition }) => definition))

  const after = indexOf(latest)
  const isRedirected = ({ catalog }: Release): boolean =>
    externalReferences(catalog).some(({ link, key }) => {
      const [then, now] = [before, after].map(
        (index) => index.byKeyAsOf(link.object, key, Number.POSITIVE_INFINITY)?.identity.slot,
      )
      return then !== undefined && then !== now
    })
  const redirected = request.incoming.filter(
    (one) =>
      !changed.includes(one) &&
      current.some((release) => release.package === one.definition.id && isRedirected(release)),
  )
  if (redirected.length > 0) install(redirected.map(({ definition }) => definition))
  return latest.filter((release) => !current.includes(release))
}

function needsNewerCode({ definition, catalog }: Release): boolean {
  const cells = catalog.datasets.flatMap(({ records }) =>
    records.flatMap((record) => record.cells.filter(isExpression)),
  )
  const fields = [...definition.objects.values(), ...definition.extensions.values()].flatMap((one) => [
    ...one.fields.values(),
  ])
  const sources = [
    ...cells.map(({ source }) => source),
    ...fields.flatMap((field) => expressionSource(field.default) ?? []),
  ]
  return usesNewSyntax(definition) || unique(sources).some(isNewExpression)
}

function recordInState(
  { state, tables, request }: Site,
  release: Release,
  current: Release | undefined,
): CoveredPackage {
  const { id, version, dependencies, extensions } = release.definition
  const known = state.packages.find((other) => other.id === id)
  const incoming = request.incoming.find(({ definition }) => definition.id === id)
  const digest = incoming?.digest ?? known?.digest ?? ''
  const refersTo = unique([
    ...(known?.refersTo ?? []),
    ...(incoming && release !== current ? referredObjects(incoming.definition) : []),
  ])
  const installed: InstalledPackage = {
    id,
    version,
    digest,
    release: release.id,
    superseded: unique(known ? [...known.superseded, known.digest] : []).filter((other) => other !== digest),
    dependencies,
    extends: extensions.size > 0 ? [...extensions.keys()] : undefined,
    refersTo: refersTo.length > 0 ? refersTo : undefined,
    hasNewSyntax: known?.hasNewSyntax ?? ((release !== current && needsNewerCode(release)) || undefined),
    mode: request.mode ?? known?.mode,
    rollbacks: withRollback(known?.rollbacks, incoming?.restores, release.id),
    uninstalled: incoming ? undefined : known?.uninstalled,
  }
  if (known) state.packages[state.packages.indexOf(known)] = installed
  else state.packages.push(installed)
  const names = [
    ...release.catalog.datasets.map(({ table }) => table.label),
    ...release.compiled.tableless.map(({ object }) => object),
  ]
  for (const name of unique(names))
    if (!state.objects.some((object) => object.package === id && object.name === name))
      state.objects.push({ package: id, name })

  const covered = { release, installed, incoming, installedVersion: known && !known.uninstalled ? known.version : null }
  if (!incoming || release === current) return { ...covered, plan: incoming && noDifferences(version) }
  const lineage = {
    ...saveLineage(release.catalog, release.definition, reserveIn(state)),
    changes: incoming.restores ? changesFor(incoming.restores, tables) : tables.changeCounts(),
  }
  return {
    ...covered,
    ...compareReleases(current, release, tables, request),
    arrival: { id: release.id, package: id, version, lineage: JSON.stringify(lineage), body: incoming.body },
    predecessor: current,
  }
}
