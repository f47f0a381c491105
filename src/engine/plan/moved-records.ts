import type { Catalog, ShippedRecord } from '../../catalog/catalog.js'
import { compile } from '../../catalog/compile.js'
import { keyLabel, keyOf, keyValues } from '../../catalog/keys.js'
import { RecordIndex } from '../../catalog/record-index.js'
import { concat } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import type { Problem } from '../../errors/problem.js'
import { count, quoted, quotedLabel } from '../../errors/wording.js'
import type { Request } from '../request.js'
import type { CoveredPackage } from './packages.js'
import { type Target, turnedAway } from './target.js'

// What to say where a record passes between two packages, and a run has only one of them.

export async function incompleteMoves(session: Session, target: Target): Promise<Problem[]> {
  const warnings: Problem[] = []
  for (const one of target.packages.filter(({ arrival }) => arrival))
    warnings.push(...(one.incoming?.restores ? notGivenBack(one) : []), ...(await notTakenOver(session, target, one)))
  return warnings
}

/** The run would drop records that move to a package which `ifNewer` turns away, and so leave them with neither. */
export function movesTurnedAway({ packages, site, tables, index }: Target, request: Request): Problem[] {
  const before = packages.flatMap(({ predecessor }) => predecessor?.catalog.datasets ?? [])
  const skipped = before.length > 0 ? turnedAway(site.state, request) : []
  if (skipped.length === 0) return []
  const earlier = new RecordIndex(before)
  const kept = slotsOf(concat(packages.map(({ release }) => shippedBy(release.catalog))))
  const isLeftOver = (record: ShippedRecord): boolean =>
    namesakes(earlier, record).some(({ dataset, identity }) => !dataset.dropped && !kept.has(identity.slot)) &&
    namesakes(index, record).every(({ dataset }) => dataset.dropped)
  return skipped.flatMap(({ definition }): Problem[] => {
    const { id, version } = definition
    const moving = shippedBy(compile(definition, tables.since(tables.changeCounts())).catalog).filter(isLeftOver)
    if (moving.length === 0) return []
    const message = `${named(moving)} would move to ${id} ${version}, which was rolled back or is older than the installed version`
    return [{ code: 'MOVE_INCOMPLETE', message, hint: `Give ${id} a new version too.` }]
  })
}

/** A rollback's earlier release is not the author's to change, so the usual hint is no use. */
export function withWayBack(problem: Problem, { incoming }: Request): Problem {
  const hint =
    'Roll both packages back in one run. If the other has no earlier version, ship a new version of each that moves the record back.'
  return problem.code === 'OWNED_ELSEWHERE' && incoming.some(({ restores }) => restores)
    ? { ...problem, hint }
    : problem
}

/** The withdrawn releases took records from a package that does not get them back, so no release says what their rows held. */
function notGivenBack({ release, predecessor, incoming }: CoveredPackage): Problem[] {
  const wasShipped = slotsOf(predecessor ? shippedBy(predecessor.catalog) : [])
  const own = new Set(incoming?.restores?.lineage.dropped.flatMap(({ records }) => records.map(([slot]) => slot)))
  const left = concat(
    release.catalog.datasets
      .filter(({ dropped, isWithdrawn }) => dropped && !isWithdrawn)
      .map(({ records }) => records),
  ).filter(({ identity: { slot } }) => wasShipped.has(slot) && !own.has(slot))
  if (left.length === 0) return []
  const message = `${quoted(release.package)} took ${named(left)} from another package, so those rows are not put back as they were`
  return [{ code: 'MOVE_INCOMPLETE', message, hint: 'Roll back the package that had them, too.' }]
}

/** An uninstalled package hands nothing over, so the ledger's notes on its records are not read for those with their keys. */
async function notTakenOver(
  session: Session,
  target: Target,
  { release, predecessor }: CoveredPackage,
): Promise<Problem[]> {
  const { packages, objects } = target.state
  const seeds = (name: string): boolean =>
    release.catalog.datasets.some(({ table }) => table === target.tables.find(name))
  const uninstalled = packages.filter(
    ({ id, uninstalled }) => uninstalled && objects.some((object) => object.package === id && seeds(object.name)),
  )
  if (uninstalled.length === 0) return []
  const had = slotsOf(predecessor ? shippedBy(predecessor.catalog) : [])
  const arriving = shippedBy(release.catalog).filter(({ identity }) => !had.has(identity.slot))
  const warnings: Problem[] = []
  for (const { id, release: last } of uninstalled) {
    const theirs = new RecordIndex((await target.loadRelease(session, last))?.catalog.datasets ?? [])
    const same = arriving.filter((record) => namesakes(theirs, record).length > 0)
    if (same.length === 0) continue
    warnings.push({
      code: 'MOVE_INCOMPLETE',
      message: `${quoted(id)}, which is uninstalled, shipped ${named(same)} too. Its values count as customers' edits, and rows that they deleted may come back`,
      hint: `If this is only a plan, hand them over instead: apply this package together with a version of ${id} that lacks them. After the run, see \`seedkeep drift\`.`,
    })
  }
  return warnings
}

/** The records that have the key of this one, or a key that its `$was` names. */
function namesakes(index: RecordIndex, record: ShippedRecord): ShippedRecord[] {
  const { table, key, global } = record.dataset
  const keys = [keyValues(record, key) ?? [], ...(record.was ?? [])]
  const datasets = index.datasetsOf(table.label).filter((dataset) => dataset.global === global)
  return datasets.flatMap((dataset) => keys.flatMap((values) => index.find(dataset, key, values) ?? []))
}

function slotsOf(records: readonly ShippedRecord[]): Set<number> {
  return new Set(records.map(({ identity }) => identity.slot))
}

function shippedBy({ datasets }: Catalog): ShippedRecord[] {
  return concat(datasets.filter(({ dropped }) => !dropped).map(({ records }) => records))
}

function named(records: readonly ShippedRecord[]): string {
  const [first] = records as [ShippedRecord]
  const others = slotsOf(records).size - 1
  const name = `${first.dataset.table.label} ${quotedLabel(keyLabel(keyOf(first)))}`
  return others > 0 ? `${name} and ${count(others, 'other record')}` : name
}
