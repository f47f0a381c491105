import { getOrAdd, groupBy, unique } from '../collections.js'
import type { Value } from '../table/table.js'
import { type BoundDataset, type FormerKey, type Identity, NO_ORDER, type ShippedRecord } from './catalog.js'
import { meet } from './identities.js'
import { bySlot, identityText, keyText } from './keys.js'

function formerKeyText({ columns, values }: FormerKey): string {
  return JSON.stringify([columns, values])
}

export function hasHad({ formerKeys = [] }: Identity, key: FormerKey): boolean {
  return formerKeys.some((former) => !former.isWithdrawn && formerKeyText(former) === formerKeyText(key))
}

export function remember(identity: Identity, columns: number[], values: Value[], until?: number): void {
  identity.formerKeys = [...(identity.formerKeys ?? []), { columns, values, until }]
}

/** Another package's record was renamed to the key of a dropped one, so it is that record which the key now means. */
function tookKeyFrom(taker: ShippedRecord, record: ShippedRecord): boolean {
  const { dataset, identity } = record
  if (!dataset.dropped || taker.dataset.package === dataset.package) return false
  // Slots and orders come from one counter, so a slot tells when its record was new.
  return lastRenamed(taker) > Math.max(identity.slot, lastRenamed(record))
}

function lastRenamed(record: ShippedRecord): number {
  const isOther = ({ columns, values }: FormerKey): boolean =>
    keyText(record.dataset.table, columns, values) !== identityText(record, columns)
  const { formerKeys = [] } = record.identity
  return Math.max(NO_ORDER, ...formerKeys.filter(isOther).map(({ until = NO_ORDER }) => until))
}

/** An incoming record that is looking for its predecessor, and the records among which it may look. */
export interface Heir {
  record: ShippedRecord
  mayTake(installed: ShippedRecord): boolean
}

/** The installed records of one table and scope. Each can be taken once, by the incoming record that succeeds it. */
export class Predecessors {
  /** By slot, the datasets that have taken it. Those of one package may share it if no tenant gets two of them. */
  readonly #takers = new Map<number, BoundDataset[]>()
  readonly #indexes = new Map<string, Map<string | undefined, ShippedRecord[]>>()
  /** Where several datasets come in: each incoming record's versions in them. */
  readonly #versions: Map<Identity, ShippedRecord[]>
  /** The columns that the records were keyed by. */
  readonly keys: number[][]
  readonly packages: string[]

  /** `records` has the shipped ones before the dropped ones. */
  constructor(
    readonly records: readonly ShippedRecord[],
    readonly incoming: readonly BoundDataset[],
  ) {
    const datasets = unique(records.map(({ dataset }) => dataset))
    this.keys = [...new Map(datasets.map(({ key }) => [String(key), key])).values()]
    this.packages = unique(datasets.map((dataset) => dataset.package))
    this.#versions = groupBy(
      incoming.length > 1 ? incoming.flatMap(({ records }) => records) : [],
      ({ identity }) => identity,
    )
  }

  isTaken(slot: number): boolean {
    return this.#takers.has(slot)
  }

  take(predecessor: ShippedRecord, heir: ShippedRecord): void {
    getOrAdd(this.#takers, predecessor.identity.slot, () => []).push(...this.#datasetsOf(heir))
  }

  /** The record that has the heir's values in these columns. */
  sameKey(heir: Heir, columns: number[], references: 'bySlot' | 'asWritten' = 'bySlot'): ShippedRecord | undefined {
    return this.#find(
      heir,
      columns,
      identityText(heir.record, columns, references === 'bySlot' ? bySlot : undefined),
      references,
    )
  }

  /** The record with one of these keys: a shipped one before a dropped one, then the one that has had most of them. */
  withKeyAmong(heir: Heir, keys: Value[][], columns: number[]): ShippedRecord | undefined {
    const rank = ({ dataset, identity }: ShippedRecord): number =>
      (dataset.dropped ? 0 : keys.length + 1) + keys.filter((values) => hasHad(identity, { columns, values })).length
    return keys
      .filter((key) => key.length === columns.length)
      .flatMap((key) => this.#find(heir, columns, keyText(heir.record.dataset.table, columns, key), 'asWritten') ?? [])
      .sort((one, other) => rank(other) - rank(one))[0]
  }

  withFormerKey(heir: Heir, key: FormerKey): ShippedRecord | undefined {
    const index = getOrAdd(this.#indexes, 'former', () => {
      const holders = new Map<string, ShippedRecord[]>()
      for (const record of this.records)
        for (const former of record.identity.formerKeys ?? [])
          if (!former.isWithdrawn || !holders.has(formerKeyText(former))) holders.set(formerKeyText(former), [record])
      return holders
    })
    return index.size > 0 ? index.get(formerKeyText(key))?.find((record) => this.#isFree(record, heir)) : undefined
  }

  /** The incoming record that has this key, among those that can land beside the records of `dataset`. */
  shipping(dataset: BoundDataset, key: Value[]): ShippedRecord | undefined {
    return this.#incoming(dataset, key, 'shipping', (record) => [identityText(record, dataset.key)])
  }

  /** The incoming record whose `$was` names this key, likewise. */
  claiming(dataset: BoundDataset, key: Value[]): ShippedRecord | undefined {
    return this.#incoming(dataset, key, 'claiming', ({ was = [] }) =>
      was.map((values) => keyText(dataset.table, dataset.key, values)),
    )
  }

  #incoming(
    dataset: BoundDataset,
    key: Value[],
    name: string,
    textsOf: (record: ShippedRecord) => (string | undefined)[],
  ): ShippedRecord | undefined {
    const index = getOrAdd(this.#indexes, `${name} ${dataset.key}`, () => {
      const found = new Map<string | undefined, ShippedRecord[]>()
      for (const { records } of this.incoming)
        for (const record of records) for (const text of textsOf(record)) getOrAdd(found, text, () => []).push(record)
      return found
    })
    return index
      .get(keyText(dataset.table, dataset.key, key))
      ?.find((record) => dataset.dropped || meet(record.dataset, dataset))
  }

  #find(
    heir: Heir,
    columns: number[],
    text: string | undefined,
    references: 'bySlot' | 'asWritten',
  ): ShippedRecord | undefined {
    if (text === undefined) return undefined
    const index = getOrAdd(this.#indexes, `${references} ${columns}`, () =>
      groupBy(this.records, (record) => identityText(record, columns, references === 'bySlot' ? bySlot : undefined)),
    )
    const holders = index.get(text) ?? []
    const hasLostKey = (record: ShippedRecord): boolean =>
      holders.some((other) => tookKeyFrom(other, record) && this.#isFree(other, { ...heir, mayTake: () => true }))
    return holders.find((record) => this.#isFree(record, heir) && !hasLostKey(record))
  }

  #isFree(record: ShippedRecord, heir: Heir): boolean {
    const clashes = (taker: BoundDataset): boolean =>
      this.#datasetsOf(heir.record).some((own) => own.package !== taker.package || meet(own, taker))
    return heir.mayTake(record) && !this.#takers.get(record.identity.slot)?.some(clashes)
  }

  #datasetsOf(heir: ShippedRecord): BoundDataset[] {
    return (this.#versions.get(heir.identity) ?? [heir]).map(({ dataset }) => dataset)
  }
}
