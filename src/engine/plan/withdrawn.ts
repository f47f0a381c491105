import { type ShippedRecord, sameShipped } from '../../catalog/catalog.js'
import { getOrAdd, unique } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import type { Inputs, Standing } from '../../ledger/tenants.js'
import { trailOutline } from '../../ledger/trail.js'
import type { RunPackage } from './packages.js'
import type { Target } from './target.js'

interface Version {
  release: string
  record: ShippedRecord
}

/** The releases that a tenant is still on, or has been through, and that have been rolled back since. */
export interface Withdrawn {
  /** The oldest first. None where it is on the release that was restored. */
  releases: string[]
  /** The slots above it were new in those releases. */
  newSince: number
  /** The runs that installed them. */
  runs: string[]
  /** By slot, the records as those releases ship them. Records that were new in them are left out. */
  versions: Map<number, Version[]>
  /** By slot, the records of the release that was restored, where the tenant goes on to a later one. */
  restored?: ReadonlyMap<number, ShippedRecord>
  /** The records to look at although the tenant's release may agree with the installed one, and the tables that they refer to. */
  slots: number[]
  parents: string[]
}

/** Undefined where no rollback concerns a tenant on this release. */
export async function withdrawnFor(
  session: Session,
  { tables, loadRelease }: Target,
  { installed, release }: RunPackage,
  { release: own, inputs: then }: Standing,
  inputs: Inputs,
): Promise<Withdrawn | undefined> {
  const { rollbacks = [] } = installed
  const first = rollbacks.findIndex(({ withdraws }) => withdraws.includes(own ?? ''))
  if (first < 0) {
    const isRestored = rollbacks.some((one) => one.restores === own && one.release === release.id)
    return isRestored ? { releases: [], runs: [], newSince: 0, versions: new Map(), slots: [], parents: [] } : undefined
  }
  const since = rollbacks.slice(first)
  const releases = unique(since.flatMap(({ withdraws }) => withdraws.toReversed()))
  const newSince = Math.min(...since.map(({ order }) => order))
  const [versions, differing] = [new Map<number, Version[]>(), new Set<number>()]
  const earlier = release.view(inputs)
  for (const id of releases) {
    const view = (await loadRelease(session, id))?.view({ ...inputs, met: then?.met, lacks: then?.lacks })
    for (const [slot, record] of view?.records ?? []) {
      const wanted = earlier.records.get(slot)
      const isAlike =
        wanted &&
        earlier.active.has(wanted.dataset) === view?.active.has(record.dataset) &&
        record.cells.every((cell, column) => sameShipped(cell, wanted.cells[column]))
      // The tenant may have met a condition earlier, and still have the row.
      const { isUnmet } = record.dataset
      if (!isAlike || (isUnmet && slot >= newSince)) differing.add(slot)
      if ((isUnmet || view?.active.has(record.dataset)) && slot < newSince)
        getOrAdd(versions, slot, () => []).push({ release: id, record })
    }
  }
  const { slots, objects } = await trailOutline(session, releases)
  const references = objects.flatMap((name) => tables.find(name)?.references ?? [])
  const parents = references.flatMap(({ object }) => tables.find(object)?.label ?? [])
  const runs = since.flatMap((rollback) => rollback.runs)
  const back = since.at(-1)?.release ?? release.id
  const restored = back === release.id ? undefined : (await loadRelease(session, back))?.view(inputs).records
  return { releases, runs, newSince, versions, restored, slots: unique([...differing, ...slots]), parents }
}
