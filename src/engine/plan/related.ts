import { groupBy, unique } from '../../collections.js'
import type { SiteState } from '../../ledger/site.js'
import { referredObjects } from '../../package/refs.js'
import type { SiteTables } from '../../schema/site-tables.js'
import type { Table } from '../../table/table.js'
import type { Incoming } from '../request.js'

/** The other packages that extend the covered ones' objects, or declare or extend the objects that those extend. */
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

/** The other installed packages that seed the same tables as the covered ones, or tables linked to those, and so on. */
export function relatedTo(
  { packages, objects }: SiteState,
  ids: readonly string[],
  incoming: readonly Incoming[],
  tables: SiteTables,
): string[] {
  const others = packages.filter(({ id, uninstalled }) => !uninstalled && !ids.includes(id)).map(({ id }) => id)
  if (others.length === 0) return []
  const seeded = new Map(
    [...ids, ...others].map((id) => {
      const coming = incoming.find(({ definition }) => definition.id === id)?.definition.datasets ?? []
      const names = [
        ...objects.flatMap((object) => (object.package === id ? [object.name] : [])),
        ...coming.map(({ object }) => object),
      ]
      return [id, unique(names).flatMap((name) => tables.find(name) ?? [])]
    }),
  )
  const linkedBy = (id: string): string[] => [
    ...(seeded.get(id) ?? []).flatMap(({ label, references }) => [label, ...references.map(({ object }) => object)]),
    ...(packages.find((known) => known.id === id)?.refersTo ?? []),
    ...incoming.flatMap(({ definition }) => (definition.id === id ? referredObjects(definition) : [])),
  ]
  const reaches = (id: string, other: string): boolean =>
    linkedBy(id).some((name) => seeded.get(other)?.some((table) => table === tables.find(name)))
  const found = new Set(ids)
  for (const id of found)
    for (const other of others) if (!found.has(other) && (reaches(id, other) || reaches(other, id))) found.add(other)
  return others.filter((id) => found.has(id))
}

/** The tables that more than one package has seeded. Only there can a record move between packages. */
export function sharedTables({ objects }: SiteState, tables: SiteTables): Set<Table> {
  const byTable = groupBy(objects, ({ name }) => tables.find(name))
  return new Set(
    [...byTable].flatMap(([table, own]) =>
      table && own.some((object) => object.package !== own[0]?.package) ? [table] : [],
    ),
  )
}
