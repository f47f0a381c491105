import { compile } from '../../catalog/compile.js'
import { restoreLineage } from '../../catalog/lineage.js'
import { restore } from '../../catalog/restoration.js'
import type { RenamedField } from '../../compare/fields.js'
import type { ReleaseLineage } from '../../ledger/releases.js'
import type { Rollback, SiteState } from '../../ledger/site.js'
import { traceColumn } from '../../package/column-changes.js'
import type { Definition } from '../../package/definition.js'
import type { SiteTables } from '../../schema/site-tables.js'
import type { Incoming, Restoration } from '../request.js'
import { Release } from './release.js'

// How a rollback's earlier releases are installed again.

/** The copies of the earlier releases, with the slots that those had. `order` is the rollback's own. */
export function restoredReleases(
  incoming: readonly Incoming[],
  current: readonly Release[],
  tables: SiteTables,
  order: number,
  newId: () => string,
): Release[] {
  const restored = incoming.flatMap(({ definition, restores }) => {
    if (!restores) return []
    const compiled = compile(definition, tables.since(changesFor(restores, tables)))
    restoreLineage(compiled.catalog, restores.lineage, tables.since(restores.lineage.changes))
    return [
      { release: new Release(newId(), definition, compiled), catalog: compiled.catalog, newSince: restores.order },
    ]
  })
  restore(
    restored,
    current.map(({ catalog }) => catalog),
    order,
  )
  return restored.map(({ release }) => release)
}

/**
 * The column changes that an earlier release need not be read through. A declared table is changed back to suit it. An
 * existing table is not, so there it is read through all the renames since.
 */
export function changesFor({ lineage }: Restoration, tables: SiteTables): ReleaseLineage['changes'] {
  const isDeclared = ([name]: [string, number]): boolean => Boolean(tables.find(name)?.declared)
  return [...tables.changeCounts().filter(isDeclared), ...lineage.changes.filter((count) => !isDeclared(count))]
}

/** The renames that give a declared table's columns the names that they had in an earlier release. */
export function renamesBack(
  { declared }: SiteState,
  { objects, extensions }: Definition,
  { changes }: ReleaseLineage,
): RenamedField[] {
  return [...objects.values(), ...extensions.values()].flatMap(({ name: object, fields }) => {
    const since = declared.find(({ name }) => name === object)?.changes.slice(new Map(changes).get(object) ?? 0) ?? []
    const links = [...fields.keys()].map((to) => ({ object, from: traceColumn(to, since).name, to }))
    return links.filter(({ from, to }) => from !== to)
  })
}

/**
 * Prepares `state` for a rollback's renames: the column to be renamed counts as in use even if its field was removed,
 * and a later column that has the wanted name is retired.
 */
export function clearWayFor(renames: readonly RenamedField[], state: SiteState): void {
  for (const { object, from, to } of renames)
    for (const column of state.declared.find(({ name }) => name === object)?.columns ?? [])
      if (column.name === from || column.name === to) column.retired = column.name === to || undefined
}

export function withRollback(
  earlier: Rollback[] | undefined,
  restoration: Restoration | undefined,
  release: string,
): Rollback[] | undefined {
  if (!restoration) return earlier
  const { restores, withdraws, digests, runs, order } = restoration
  return [...(earlier ?? []), { release, restores, withdraws, digests, runs, order }]
}
