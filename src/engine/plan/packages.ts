import { compile } from '../../catalog/compile.js'
import { type OutsideReference, outsideReferences } from '../../catalog/external.js'
import { saveLineage } from '../../catalog/lineage.js'
import { RecordIndex } from '../../catalog/links.js'
import { succeed } from '../../catalog/succession.js'
import { unique } from '../../collections.js'
import { compareDefinitions, noDifferences, type PackageComparison } from '../../compare/compare.js'
import type { StoredRelease } from '../../ledger/releases.js'
import { type InstalledPackage, randomId, type SiteState } from '../../ledger/site.js'
import type { Definition } from '../../package/definition.js'
import type { SiteTables } from '../../schema/site-tables.js'
import type { Incoming, Request } from '../request.js'
import { Release } from './release.js'

/** A package that a run covers. */
export interface Subject {
  release: Release
  /** As it is once the run's first transaction commits. */
  installed: InstalledPackage
  /** The version before the run, unless there is none or it was uninstalled. */
  installedVersion: string | null
  outside: OutsideReference[]
  /** The release that `arrival` takes over from. */
  predecessor?: Release
  incoming?: Incoming
  plan?: PackageComparison
  /** The ledger's row for a content that is not installed yet. */
  arrival?: StoredRelease
}

interface Setting {
  state: SiteState
  tables: SiteTables
  request: Request
  others: readonly Release[]
}

/** Also records in `state` what the run installs. */
export function subjectOf(current: Release | undefined, incoming: Incoming | undefined, setting: Setting): Subject {
  const { state, request } = setting
  const known = state.packages.find(({ id }) => id === current?.package)
  const installedVersion = known && !known.uninstalled ? known.version : null
  const isNew = incoming !== undefined && incoming.digest !== known?.digest
  const { release, arrival } = isNew
    ? arrive(incoming, current, setting)
    : { release: current as Release, arrival: undefined }
  const { id, version, dependencies, extensions } = release.definition
  const digest = incoming?.digest ?? known?.digest ?? ''
  const superseded = unique([...(known?.superseded ?? []), ...(known ? [known.digest] : [])]).filter(
    (other) => other !== digest,
  )
  const installed: InstalledPackage = {
    id,
    version,
    digest,
    release: release.id,
    superseded,
    dependencies,
    extends: extensions.size > 0 ? [...extensions.keys()] : undefined,
    mode: request.mode ?? known?.mode,
    uninstalled: incoming ? undefined : known?.uninstalled,
  }
  if (known) state.packages[state.packages.indexOf(known)] = installed
  else state.packages.push(installed)

  const names = [
    ...release.catalog.feeds.map(({ table }) => table.label),
    ...release.compiled.homeless.map(({ object }) => object),
  ]
  for (const name of unique(names))
    if (!state.objects.some((object) => object.package === id && object.name === name))
      state.objects.push({ package: id, name })
  const plan =
    incoming &&
    (isNew
      ? compareDefinitions(current?.definition, incoming.definition, request.renames ?? [])
      : noDifferences(version))
  return {
    release,
    installed,
    installedVersion,
    outside: outsideReferences(release.catalog),
    incoming,
    plan,
    arrival,
    predecessor: isNew ? current : undefined,
  }
}

function arrive(
  incoming: Incoming,
  current: Release | undefined,
  { state, tables, request: { intent }, others }: Setting,
): Pick<Subject, 'release' | 'arrival'> {
  const changes = tables.changeCounts()
  const reserve = (count: number): number => {
    state.nextSlot += count
    return state.nextSlot - count
  }
  const succeeding = (previous: Release | undefined, definition: Definition): Release => {
    const compiled = compile(definition, tables.since(changes))
    succeed(
      compiled.catalog,
      previous?.catalog,
      reserve,
      new RecordIndex(others.flatMap(({ catalog }) => catalog.feeds)),
    )
    return new Release(randomId(), definition, compiled)
  }
  const earlier = intent.kind === 'adopt' ? intent.versions.slice(0, -1).map(({ definition }) => definition) : []
  const release = succeeding(earlier.reduce<Release | undefined>(succeeding, current), incoming.definition)
  const lineage = JSON.stringify({ ...saveLineage(release.catalog, incoming.definition, reserve), changes })
  return {
    release,
    arrival: {
      id: release.id,
      package: release.package,
      version: incoming.definition.version,
      lineage,
      body: incoming.body,
    },
  }
}
