import { type BoundDataset, type Catalog, type Condition, NO_ORDER, type ShippedRecord } from '../catalog/catalog.js'
import { owningRecords } from '../catalog/owners.js'
import { groupBy } from '../collections.js'
import { type Env, effectiveMode, type Mode } from '../package/modes.js'
import type { Table } from '../table/table.js'
import { type Lack, withUnmet } from './unmet.js'

/** A catalog as one tenant sees it. */
export interface View {
  /** That of the run that last installed its catalog. */
  order: number
  /** Every slot, with the version of its record that counts here. */
  records: Map<number, ShippedRecord>
  /** The datasets that the env, the locale and their own condition let through. */
  active: Set<BoundDataset>
  /** Records with one key whose conditions the tenant both meets. */
  rivals: [ShippedRecord, ShippedRecord][]
  /** The ids of the conditions that keep a record away: for each, the first that the tenant does not meet. */
  deciding: ReadonlySet<string>
  modeOf(dataset: BoundDataset): Mode
}

/** What a tenant's view depends on. `met` has the ids of the conditions that it meets. */
export interface Viewpoint {
  env: Env
  locale: string
  mode: Mode | null
  met?: readonly string[]
  lacks?: readonly Lack[]
}

export function viewOf(catalog: Catalog, { env, locale, mode, met = [], lacks = [] }: Viewpoint): View {
  const reached = activeDatasets(catalog, env, locale)
  const unmetOf = ({ conditions }: ShippedRecord): Condition | undefined =>
    conditions?.find(({ id }) => !met.includes(id))
  const rank = (record: ShippedRecord): number =>
    reached.has(record.dataset) ? 1 + Number(record.dataset.authored.locales.length > 0) + (unmetOf(record) ? 0 : 2) : 0
  const [records, rivals] = [new Map<number, ShippedRecord>(), new Map<number, [ShippedRecord, ShippedRecord]>()]
  const [unmet, deciding] = [new Map<number, Condition>(), new Set<string>()]
  for (const dataset of catalog.datasets) {
    for (const record of dataset.records) {
      const { slot } = record.identity
      const rival = records.get(slot)
      if (rival?.conditions && rank(record) === rank(rival) && rank(record) > 2) rivals.set(slot, [rival, record])
      const condition = reached.has(dataset) && unmetOf(record)
      if (condition) deciding.add(condition.id)
      if (rival && rank(record) <= rank(rival)) continue
      records.set(slot, record)
      if (condition) unmet.set(slot, condition)
      else if (rival) unmet.delete(slot)
    }
  }
  // A dataset that the tenant gets nothing of has no say over its table.
  const isMet = ({ authored, records: own }: BoundDataset): boolean =>
    own.length === 0 ? authored.when === undefined : own.some((record) => !unmetOf(record))
  const active = new Set([...reached].filter(isMet))
  return {
    order: catalog.restoredAt ?? catalog.order,
    records: unmet.size + lacks.length > 0 ? withUnmet(records, unmet, reached, lacks) : records,
    active,
    rivals: [...rivals.values()],
    deciding,
    modeOf: (dataset) => effectiveMode(dataset.authored.mode, mode ?? undefined),
  }
}

/** A tenant gets an object's datasets for its own locale or, if there are none, those for its language. */
function activeDatasets({ datasets }: Catalog, env: Env, locale: string): Set<BoundDataset> {
  const normal = (tag: string): string => tag.toLowerCase().replaceAll('_', '-')
  const parts = normal(locale).split('-')
  const wanted = parts.map((_, at) => parts.slice(0, parts.length - at).join('-'))
  const speaks = (dataset: BoundDataset, tag: string | undefined): boolean =>
    dataset.authored.locales.some((own) => normal(own) === tag)
  const byObject = groupBy(
    datasets.filter(({ authored }) => authored.env.includes(env)),
    (dataset) => dataset.table,
  )
  return new Set(
    [...byObject.values()].flatMap((siblings) => {
      const best = wanted.find((tag) => siblings.some((dataset) => speaks(dataset, tag)))
      return siblings.filter((dataset) => dataset.authored.locales.length === 0 || speaks(dataset, best))
    }),
  )
}

export const EMPTY_VIEW: View = {
  order: NO_ORDER,
  records: new Map(),
  active: new Set(),
  rivals: [],
  deciding: new Set(),
  modeOf: ({ authored }) => authored.mode,
}

/** One package in one tenant: the release that the tenant has, if any, and the installed one. */
export interface PackageViews {
  from: View | undefined
  installed: View
}

/**
 * Where records have moved between packages, leaves each record in the views of the package that has it now. That
 * package's `from` gains the record as the tenant got it from the other.
 */
export function withMovedRecords<T extends PackageViews>(packages: readonly T[], shared: ReadonlySet<Table>): T[] {
  const owning = (side: keyof PackageViews): Map<number, ShippedRecord> =>
    owningRecords(
      packages
        .flatMap((one) => one[side] ?? [])
        .map(({ order, records }) => ({
          order,
          records: [...records.values()].filter(({ dataset }) => shared.has(dataset.table)),
        })),
    )
  const [before, now] = [owning('from'), owning('installed')]
  const active = new Set(packages.flatMap(({ from }) => [...(from?.active ?? [])]))
  return packages.map((one) => {
    const isOwn = ([slot]: [number, ShippedRecord]): boolean => one.installed.records.get(slot) === now.get(slot)
    const keeps = (item: [number, ShippedRecord]): boolean => !now.has(item[0]) || isOwn(item)
    const gained = [...before].filter((item) => now.has(item[0]) && isOwn(item))
    const from = one.from ?? (gained.length > 0 ? EMPTY_VIEW : undefined)
    const stillActive = new Set([
      ...(from?.active ?? []),
      ...gained.map(([, { dataset }]) => dataset).filter((dataset) => active.has(dataset)),
    ])
    return {
      ...one,
      from: from && { ...from, active: stillActive, records: new Map([...[...from.records].filter(keeps), ...gained]) },
      installed: { ...one.installed, records: new Map([...one.installed.records].filter(keeps)) },
    }
  })
}
