import { getOrAdd, groupBy } from '../collections.js'
import type { Value } from '../table/table.js'
import { type Catalog, type Feed, type FormerKey, type Identity, NO_SLOT, type ShippedRecord } from './catalog.js'
import { overlap } from './identities.js'
import { identityText, keyText, keyValues, type TargetText } from './keys.js'
import { droppedDataset } from './lineage.js'
import type { RecordIndex } from './links.js'
import { keyWaves } from './waves.js'

/**
 * Decides, once for the whole site, which record of the installed version each incoming record is. It gets that
 * record's slot, so entries need no change when keys do. Records that nothing succeeds join the catalog as dropped.
 */
export function succeed(
  incoming: Catalog,
  installed: Catalog | undefined,
  reserve: (count: number) => number,
  otherPackages?: RecordIndex,
): void {
  // A reference in a key counts as its target, so it survives the target's rename.
  const bySlot: TargetText = ({ identity, key }, { object }) => {
    const { slot = NO_SLOT } = identity ?? otherPackages?.byAnyKey(object, key)?.identity ?? {}
    return slot === NO_SLOT ? key : `\0${slot}`
  }
  const heirsOf = groupBy(incoming.feeds, familyOf)
  const pastFeeds = groupBy(installed?.feeds ?? [], familyOf)
  const families = new Map(
    [...pastFeeds].map(([family, feeds]) => [family, new Family(feeds, heirsOf.get(family) ?? [], bySlot)]),
  )
  const records = incoming.feeds.flatMap((feed) => feed.records)
  const keyed = keyWaves(
    records.filter(({ feed }) => feed.key.length > 0),
    (record) => record,
  ).waves
  for (const wave of [...keyed, records.filter(({ feed }) => feed.key.length === 0)]) {
    const byFeed = groupBy(wave, (record) => record.feed)
    for (const rule of RULES) {
      for (const [feed, heirs] of byFeed) {
        const family = families.get(familyOf(feed))
        if (family) for (const heir of heirs) if (heir.identity.slot === NO_SLOT) family.inherit(heir, rule)
      }
    }
    for (const { identity } of wave) if (identity.slot === NO_SLOT) identity.slot = reserve(1)
  }
  for (const record of records)
    for (const values of record.was ?? []) remember(record.identity, { columns: record.feed.key, values })
  incoming.feeds.push(...[...families.values()].flatMap((family) => family.dropped(incoming.feeds)))
}

function familyOf({ table, global }: Feed): string {
  return JSON.stringify([table.label, global])
}

type Rule = (record: ShippedRecord, family: Family) => ShippedRecord | undefined

/** The ways to find a record's predecessor, surest first. */
const RULES: Rule[] = [
  function renamedInThisVersion(record, family) {
    if (!record.was) return undefined
    const holder = family.sameKey(record, record.feed.key)
    const isNews = (values: Value[]): boolean =>
      !holder?.identity.formerKeys?.some((former) => sameFormerKey(former, { columns: record.feed.key, values }))
    // A record that is shipped under its key already keeps its row, unless another takes that key from it.
    const holderStays = holder && !holder.feed.dropped && !family.isRenamedAway(holder, record.feed)
    if (holderStays) return undefined
    const news = record.was.filter(isNews)
    const vacated = news.filter((values) => !family.isShippedIn(record.feed, values))
    return family.withKeyAmong(vacated, record.feed.key) ?? family.withKeyAmong(news, record.feed.key)
  },
  function sameKey(record, family) {
    return family.sameKey(record, record.feed.key)
  },
  function sameKeyAsWritten(record, family) {
    return family.find(record.feed.key, identityText(record, record.feed.key), 'written')
  },
  function sameFormerExternalId(record, family) {
    return family
      .otherKeys(record.feed.key)
      .map((columns) => family.sameKey(record, columns) ?? family.withKeyAmong(record.was ?? [], columns))
      .find(Boolean)
  },
  function backToAFormerKey(record, family) {
    const own = keyValues(record, record.feed.key)
    return [...(own ? [own] : []), ...(record.was ?? [])]
      .map((values) => family.withFormerKey({ columns: record.feed.key, values }))
      .find(Boolean)
  },
]

function sameFormerKey(one: FormerKey, other: FormerKey): boolean {
  return JSON.stringify(one) === JSON.stringify(other)
}

function remember(identity: Identity, former: FormerKey): void {
  if (!identity.formerKeys?.some((known) => sameFormerKey(known, former)))
    identity.formerKeys = [...(identity.formerKeys ?? []), former]
}

/** The installed version's records for one table and scope, as they are handed on. */
class Family {
  readonly #feeds: Feed[]
  /** By slot, the datasets that have it. Those for different locales or envs may share one under different keys. */
  readonly #taken = new Map<number, Feed[]>()
  /** Where there are several datasets: those that each incoming record is in. */
  readonly #homes: Map<Identity, ShippedRecord[]>
  #seeking: Feed[] = []
  readonly #indexes = new Map<string, Map<string | undefined, ShippedRecord[]>>()
  readonly #renamedKeys = new Map<Feed, Set<string>>()
  readonly #shippedKeys = new Map<Feed, Set<string | undefined>>()
  #formers?: Map<string, ShippedRecord>

  constructor(
    feeds: Feed[],
    heirs: Feed[],
    readonly bySlot: TargetText,
  ) {
    this.#homes = groupBy(heirs.length > 1 ? heirs.flatMap(({ records }) => records) : [], ({ identity }) => identity)
    this.#feeds = feeds.toSorted((one, other) => Number(one.dropped) - Number(other.dropped))
  }

  #isFree({ identity }: ShippedRecord): boolean {
    return !this.#taken
      .get(identity.slot)
      ?.some((taker) => this.#seeking.some((feed) => overlap(feed.dataset, taker.dataset)))
  }

  #records(): ShippedRecord[] {
    return this.#feeds.flatMap((feed) => feed.records)
  }

  find(columns: number[], text: string | undefined, references: 'slots' | 'written'): ShippedRecord | undefined {
    if (text === undefined) return undefined
    const index = getOrAdd(this.#indexes, `${references} ${columns}`, () =>
      groupBy(this.#records(), (record) =>
        identityText(record, columns, references === 'slots' ? this.bySlot : undefined),
      ),
    )
    return index.get(text)?.find((record) => this.#isFree(record))
  }

  sameKey(record: ShippedRecord, columns: number[]): ShippedRecord | undefined {
    return this.find(columns, identityText(record, columns, this.bySlot), 'slots')
  }

  /** A record that is still shipped comes before a dropped one. */
  withKeyAmong(keys: Value[][], columns: number[]): ShippedRecord | undefined {
    const { table } = this.#feeds[0] as Feed
    const found = keys
      .filter((key) => key.length === columns.length)
      .flatMap((key) => this.find(columns, keyText(table, columns, key), 'written') ?? [])
    return found.find(({ feed }) => !feed.dropped) ?? found[0]
  }

  withFormerKey(former: FormerKey): ShippedRecord | undefined {
    this.#formers ??= new Map(
      this.#records().flatMap((record) =>
        (record.identity.formerKeys ?? []).map((key) => [JSON.stringify(key), record] as const),
      ),
    )
    const record = this.#formers.size > 0 ? this.#formers.get(JSON.stringify(former)) : undefined
    return record && this.#isFree(record) ? record : undefined
  }

  otherKeys(columns: number[]): number[][] {
    const others = this.#feeds.map((feed) => feed.key).filter((key) => String(key) !== String(columns))
    return [...new Map(others.map((key) => [String(key), key])).values()]
  }

  isRenamedAway(holder: ShippedRecord, feed: Feed): boolean {
    const { records, table, key } = feed
    const claimed = getOrAdd(
      this.#renamedKeys,
      feed,
      () => new Set(records.flatMap(({ was = [] }) => was.map((values) => keyText(table, key, values)))),
    )
    return claimed.has(identityText(holder, key) ?? '')
  }

  isShippedIn(feed: Feed, values: Value[]): boolean {
    const keys = getOrAdd(
      this.#shippedKeys,
      feed,
      () => new Set(feed.records.map((record) => identityText(record, feed.key))),
    )
    return keys.has(keyText(feed.table, feed.key, values))
  }

  inherit(heir: ShippedRecord, rule: Rule): void {
    this.#seeking = (this.#homes.get(heir.identity) ?? [heir]).map(({ feed }) => feed)
    const predecessor = rule(heir, this)
    if (!predecessor) return
    getOrAdd(this.#taken, predecessor.identity.slot, () => []).push(...this.#seeking)
    Object.assign(heir.identity, predecessor.identity)
    const { key } = predecessor.feed
    const values =
      key.length > 0 && identityText(predecessor, key) !== identityText(heir, key)
        ? keyValues(predecessor, key)
        : undefined
    if (values) remember(heir.identity, { columns: key, values })
  }

  /** A dropped record follows the onRemove of the version that drops it, or its own if its dataset is gone too. */
  dropped(incoming: Feed[]): Feed[] {
    return this.#feeds.flatMap((past) => {
      const left = past.records.filter(({ identity }) => !this.#taken.has(identity.slot))
      if (left.length === 0) return []
      for (const { identity } of left) this.#taken.set(identity.slot, [])
      const heirs = past.dropped ? [] : incoming.filter((feed) => familyOf(feed) === familyOf(past))
      const likeness = ({ dataset }: Feed): number =>
        (['locales', 'env', 'key'] as const).filter(
          (setting) => String(dataset[setting]) === String(past.dataset[setting]),
        ).length
      const { onRemove, dataset } = heirs.toSorted((one, other) => likeness(other) - likeness(one))[0] ?? past
      const feed: Feed = {
        ...past,
        dataset: droppedDataset(past.table, dataset.mode),
        dropped: true,
        onRemove,
        records: [],
      }
      feed.records = left.map(({ identity, cells }, index) => ({ feed, index, identity, cells }))
      return [feed]
    })
  }
}
