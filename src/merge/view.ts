import { type BoundDataset, type Catalog, NO_ORDER, type ShippedRecord } from '../catalog/catalog.js'
import { owningRecords } from '../catalog/owners.js'
import { groupBy } from '../collections.js'
import { type Env, effectiveMode, type Mode } from '../package/modes.js'
import type { Table } from '../table/table.js'

/** A catalog as one tenant sees it. */
export interface View {
  /** That of its catalog. */
  order: number
  /** Every slot, with the version of its record that counts here. */
  records: Map<number, ShippedRecord>
  /** The datasets that the env and the locale let through. */
  active: Set<BoundDataset>
  modeOf(dataset: BoundDataset): Mode
}

export function viewOf(catalog: Catalog, { env, locale, mode }: { env: Env; locale: string; mode: Mode | null }): View {
  const active = activeDatasets(catalog, env, locale)
  const rank = (dataset: BoundDataset): number =>
    active.has(dataset) ? 1 + Number(dataset.authored.locales.length > 0) : 0
  const records = new Map<number, ShippedRecord>()
  for (const dataset of catalog.datasets) {
    for (const record of dataset.records) {
      const rival = records.get(record.identity.slot)
      if (!rival || rank(dataset) > rank(rival.dataset)) records.set(record.identity.slot, record)
    }
  }
  return {
    order: catalog.order,
    records,
    active,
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
