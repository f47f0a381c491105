import { concat, groupBy } from '../collections.js'
import type { Value } from '../table/table.js'
import { type BoundDataset, type Catalog, isLink, NO_SLOT, type ShippedRecord, sameShipped } from './catalog.js'
import { droppedFrom } from './dropped.js'
import { identityText, keyValues } from './keys.js'
import { resolveForeignLinks } from './links.js'
import { owningRecords } from './owners.js'
import { type Heir, hasHad, Predecessors, remember } from './predecessors.js'
import { RecordIndex } from './record-index.js'
import { keyWaves } from './waves.js'

export interface Installation {
  /** Takes some unused slots, and returns the first. */
  reserve(count: number): number
  /** The incoming catalogs' order. Default: after all others. */
  order?: number
  /** The packages whose incoming content was installed before, so that its `$was` tells of an old rename. */
  returning?: readonly string[]
}

/**
 * Decides, once for the whole site, which installed record each incoming record is, and gives it that record's slot.
 * Entries therefore need no change when keys do. The packages of one run are read as one, so a record may move between
 * them. Records that nothing succeeds join their package's incoming catalog as dropped.
 */
export function succeed(incoming: readonly Catalog[], installed: readonly Catalog[], installation: Installation): void {
  const { order = installation.reserve(1), returning = [] } = installation
  const isReplaced = (id: string): boolean => incoming.some((catalog) => catalog.package === id)
  const shipped = incoming.flatMap(({ datasets }) => datasets)
  const families = familiesOf(shipped, installed, isReplaced)
  resolveForeignLinks(shipped, order, new RecordIndex([...shipped, ...installed.flatMap(({ datasets }) => datasets)]))

  const isKept = (slot: number): boolean => [...families.values()].some((family) => family.isTaken(slot))
  const recordsOf = (datasets: readonly BoundDataset[]): ShippedRecord[] =>
    concat(datasets.map(({ records }) => records))
  const keyed = recordsOf(shipped.filter(({ key }) => key.length > 0))
  const keyless = recordsOf(shipped.filter(({ key }) => key.length === 0))
  for (const wave of [...keyWaves(keyed, (record) => record).waves, keyless]) {
    for (const [name, heirs] of groupBy(families.size > 0 ? wave : [], ({ dataset }) => familyOf(dataset))) {
      const family = families.get(name)
      if (family) inherit(heirs, family, { order, returning, isKept })
    }
    for (const { identity } of wave) if (identity.slot === NO_SLOT) identity.slot = installation.reserve(1)
  }
  for (const { key: columns, records } of shipped)
    for (const { was, identity } of records)
      if (was) for (const values of was) if (!hasHad(identity, { columns, values })) remember(identity, columns, values)

  const after = [...incoming, ...installed.filter((catalog) => !isReplaced(catalog.package))]
  const everyShipped = new RecordIndex(after.flatMap(({ datasets }) => datasets.filter(({ dropped }) => !dropped)))
  for (const catalog of incoming) {
    catalog.order = order
    for (const family of families.values()) catalog.datasets.push(...droppedFrom(family, catalog, everyShipped))
  }
  resolveForeignLinks(shipped, order, new RecordIndex(after.flatMap(({ datasets }) => datasets)))
}

/** Records succeed each other only within one table and scope. */
function familyOf({ table, global }: BoundDataset): string {
  return global ? `global ${table.label}` : `tenant ${table.label}`
}

/**
 * By table and scope, the installed records that an incoming one may succeed. Of a package that the run doesn't
 * replace, those are only the records that it has dropped.
 */
function familiesOf(
  shipped: readonly BoundDataset[],
  installed: readonly Catalog[],
  isReplaced: (id: string) => boolean,
): Map<string, Predecessors> {
  const families = new Map<string, Predecessors>()
  for (const [name, datasets] of groupBy(
    installed.flatMap((catalog) => catalog.datasets),
    familyOf,
  )) {
    const all = concat(
      datasets.toSorted((one, other) => Number(one.dropped) - Number(other.dropped)).map(({ records }) => records),
    )
    const owning = datasets.every((dataset) => dataset.package === datasets[0]?.package)
      ? undefined
      : owningRecords(
          installed.map((catalog) => ({
            order: catalog.order,
            records: all.filter(({ dataset }) => dataset.package === catalog.package),
          })),
        )
    const available = all.filter(
      ({ dataset, identity }) =>
        (dataset.dropped || isReplaced(dataset.package)) &&
        (!owning || owning.get(identity.slot)?.dataset.package === dataset.package),
    )
    families.set(
      name,
      new Predecessors(
        available,
        shipped.filter((dataset) => familyOf(dataset) === name),
      ),
    )
  }
  return families
}

/**
 * Gives each heir its predecessor's identity. Each rule is tried on the heir's own package first, and then on the
 * others.
 */
function inherit(heirs: readonly ShippedRecord[], family: Predecessors, run: Succession): void {
  const attempt = (record: ShippedRecord, rule: Rule, inOwnPackage: boolean): boolean => {
    if (record.identity.slot !== NO_SLOT) return false
    const mayTake = ({ dataset }: ShippedRecord): boolean => !inOwnPackage || dataset.package === record.dataset.package
    const predecessor = rule({ record, mayTake }, family, run)
    if (!predecessor) return false
    family.take(predecessor, record)
    Object.assign(record.identity, predecessor.identity)
    const { key } = predecessor.dataset
    const values =
      key.length > 0 && identityText(predecessor, key) !== identityText(record, key) && keyValues(predecessor, key)
    if (values) remember(record.identity, key, values, run.order)
    return true
  }
  // One rename can free the way for another, as when B becomes C and A becomes B.
  const renaming = heirs.filter(({ was }) => was)
  while (renaming.filter((record) => attempt(record, renamed, false)).length > 0);
  for (const rule of RULES)
    for (const inOwnPackage of family.packages.length > 1 ? [true, false] : [false])
      for (const record of heirs) attempt(record, rule, inOwnPackage)
}

interface Succession {
  /** The slots above it are new. */
  order: number
  returning: readonly string[]
  /** An incoming record has taken the slot. */
  isKept(slot: number): boolean
}

type Rule = (heir: Heir, family: Predecessors, run: Succession) => ShippedRecord | undefined

/** The ways to find a record's predecessor where `$was` names none, surest first. */
const RULES: Rule[] = [
  (heir, family) => family.sameKey(heir, heir.record.dataset.key),
  (heir, family, run) => family.sameKey(withSameTargets(heir, run), heir.record.dataset.key, 'asWritten'),
  function underAnotherExternalId(heir, family) {
    const { dataset, was = [] } = heir.record
    return family.keys
      .filter((columns) => String(columns) !== String(dataset.key))
      .map((columns) => family.sameKey(heir, columns) ?? family.withKeyAmong(heir, was, columns))
      .find(Boolean)
  },
  function backToAFormerKey(heir, family, run) {
    const { dataset, was = [] } = heir.record
    const own = keyValues(heir.record, dataset.key)
    return [...(own ? [own] : []), ...was]
      .map((values) => family.withFormerKey(withSameTargets(heir, run), { columns: dataset.key, values }))
      .find(Boolean)
  },
]

/**
 * Two keys can read the same and link to different records, where a target's key has been reused. They are then
 * different keys, unless `$was` says otherwise, or the new target only stands in for one that is dropped.
 */
function withSameTargets({ record, mayTake }: Heir, { order, isKept }: Succession): Heir {
  const slotIn = ({ cells }: ShippedRecord, column: number): number | undefined => {
    const link = cells[column]
    return isLink(link) ? link.targets[0]?.identity?.slot : undefined
  }
  const isRetargeted = (installed: ShippedRecord): boolean =>
    record.dataset.key.some((column) => {
      const [before, now] = [slotIn(installed, column), slotIn(record, column)]
      return before !== undefined && now !== undefined && before !== now && (now < order || isKept(before))
    })
  return {
    record,
    mayTake: (installed) => mayTake(installed) && Boolean(record.was || installed.was || !isRetargeted(installed)),
  }
}

/** The record that `$was` names, unless `$was` is left over from an earlier version. */
const renamed: Rule = (heir, family, { returning }) => {
  const { record } = heir
  const { dataset, was = [] } = record
  const { key: columns } = dataset
  const holder = family.sameKey(heir, columns)
  const isShipped = holder !== undefined && !holder.dataset.dropped
  // A record that is shipped under its key already keeps its row, unless another one claims that key.
  if (isShipped && !family.claiming(dataset, keyValues(holder, columns) ?? [])) return undefined
  // Say the record is C, `$was` lists A, B and C, and the installed C was once A. Then `others` is A and B, `news` is
  // B, and B is `vacated` if this version ships no B.
  const listed = was.filter((values) => family.shipping(dataset, values)?.identity !== record.identity)
  const others = withoutLeftOvers(heir, listed, family)
  const news = others.filter((values) => !holder || !hasHad(holder.identity, { columns, values }))
  const vacated = news.filter((values) => !family.shipping(dataset, values))
  const named = family.withKeyAmong(heir, vacated, columns) ?? family.withKeyAmong(heir, news, columns)
  if (named || !isShipped || !swapsKeys(record, family)) return named

  // The keys have been swapped before. They are swapped again if the installed version doesn't have this `$was`.
  // Where it does, the two packages read the same, and only the records' other values can tell.
  const partner = family.withKeyAmong(heir, others, columns)
  const isRestated =
    !returning.includes(dataset.package) &&
    was.some((values) => !holder.was?.some((old) => String(old) === String(values)))
  return partner && (isRestated || likeness(record, partner) > likeness(record, holder)) ? partner : undefined
}

/** Where `$was` lists A and B, and the installed B was once A, then A is B's past, and not the record that is A now. */
function withoutLeftOvers(heir: Heir, keys: Value[][], family: Predecessors): Value[][] {
  const { key: columns } = heir.record.dataset
  const follows = (later: Value[], values: Value[]): boolean => {
    const record = family.withKeyAmong(heir, [later], columns)
    return record !== undefined && !record.dataset.dropped && hasHad(record.identity, { columns, values })
  }
  return keys.filter((key) => !keys.some((other) => follows(other, key) && !follows(key, other)))
}

/** Following `$was` from key to key leads back to the record. */
function swapsKeys(record: ShippedRecord, family: Predecessors): boolean {
  const reached = new Set([record])
  for (const one of reached) {
    for (const values of one.was ?? []) {
      const next = family.shipping(record.dataset, values)
      if (next?.identity === record.identity && one.identity !== record.identity) return true
      if (next) reached.add(next)
    }
  }
  return false
}

/** In how many columns outside the key two records agree. */
function likeness({ cells, dataset }: ShippedRecord, other: ShippedRecord): number {
  return cells.filter((shipped, column) => !dataset.key.includes(column) && sameShipped(shipped, other.cells[column]))
    .length
}
