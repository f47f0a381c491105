import { outsideReferences } from '../../catalog/external.js'
import { unique } from '../../collections.js'
import type { InstalledPackage, SiteState } from '../../ledger/site.js'
import type { Incoming } from '../request.js'
import type { Subject } from './packages.js'
import type { Release } from './release.js'

/** The other packages that have a say in the covered ones' tables, or in whose tables those have one: by extensions. */
export function partnersOf(
  { packages, declared }: SiteState,
  ids: readonly string[],
  incoming: readonly Incoming[],
): string[] {
  const extendedBy = (id: string): string[] => [
    ...(packages.find((known) => known.id === id)?.extends ?? []),
    ...(incoming.find(({ definition }) => definition.id === id)?.definition.extensions.keys() ?? []),
  ]
  const owners = unique([
    ...ids,
    ...declared.flatMap((object) => (ids.some((id) => extendedBy(id).includes(object.name)) && object.package) || []),
  ])
  const owned = declared.filter((object) => object.package && owners.includes(object.package)).map(({ name }) => name)
  return packages
    .map(({ id }) => id)
    .filter((id) => !ids.includes(id) && (owners.includes(id) || extendedBy(id).some((name) => owned.includes(name))))
}

/** The other packages whose rows a package refers to, if it is about to change. */
export async function linkedReleases(
  current: Release | undefined,
  incoming: Incoming | undefined,
  state: SiteState,
  load: (id: string) => Promise<Release>,
): Promise<Release[]> {
  const isChanging = current && incoming && !state.packages.some(({ digest }) => digest === incoming.digest)
  const linked = new Set(isChanging ? outsideReferences(current.catalog).map(({ link }) => link.object) : [])
  const releases: Release[] = []
  for (const { id, release } of state.packages) {
    if (id !== current?.package && state.objects.some((object) => object.package === id && linked.has(object.name)))
      releases.push(await load(release))
  }
  return releases
}

export function neighboursOf(subjects: readonly Subject[], state: SiteState): InstalledPackage[] {
  const touched = new Set(
    subjects.flatMap(({ release, outside }) => [
      ...release.catalog.feeds.map(({ table }) => table.label),
      ...outside.map(({ link }) => link.object),
    ]),
  )
  const others = state.packages.filter(
    ({ id, uninstalled }) => !uninstalled && !subjects.some(({ release }) => release.package === id),
  )
  return others.filter(({ id }) => state.objects.some((object) => object.package === id && touched.has(object.name)))
}
