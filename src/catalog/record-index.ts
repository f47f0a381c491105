import { getOrAdd, groupBy } from '../collections.js'
import { tryJson } from '../table/encode.js'
import { columnIndex, type Value } from '../table/table.js'
import { type BoundDataset, NO_ORDER, type ShippedRecord } from './catalog.js'
import { authoredKey, canonicalKey } from './cells.js'
import { identityText, keyText } from './keys.js'

/** Finds records by the values of some columns, building each index when it is first needed. */
export class RecordIndex {
  readonly #datasets: Map<string, BoundDataset[]>
  readonly #indexes = new Map<BoundDataset, Map<string, Map<string, ShippedRecord>>>()
  readonly #formerKeys = new Map<string, ReturnType<typeof byFormerKey>>()

  constructor(datasets: readonly BoundDataset[]) {
    // A tenant's own record comes before a global one with its key, and a shipped one before a dropped one.
    const rank = (dataset: BoundDataset): number => Number(dataset.dropped) * 2 + Number(dataset.global)
    this.#datasets = groupBy(
      datasets.toSorted((one, other) => rank(one) - rank(other)),
      (dataset) => dataset.table.label,
    )
  }

  datasetsOf(object: string): BoundDataset[] {
    return this.#datasets.get(object) ?? []
  }

  find(dataset: BoundDataset, columns: readonly number[], parts: readonly Value[]): ShippedRecord | undefined {
    if (columns.length === 0 || columns.length !== parts.length) return undefined
    const index = getOrAdd(
      getOrAdd(this.#indexes, dataset, () => new Map()),
      columns.join(),
      () => {
        const records = new Map<string, ShippedRecord>()
        for (const record of dataset.records.toReversed()) {
          const text = identityText(record, columns)
          if (text !== undefined) records.set(text, record)
        }
        return records
      },
    )
    const asWritten = index.get(keyText(dataset.table, columns, parts))
    return (
      asWritten ??
      index.get(
        keyText(
          dataset.table,
          columns,
          canonicalKey(
            columns.map((column) => dataset.table.columns[column]?.type),
            parts,
          ),
        ),
      )
    )
  }

  /** The record with this key, which for a composite is a JSON list. */
  byKey(datasets: readonly BoundDataset[], key: string): ShippedRecord | undefined {
    for (const dataset of datasets) {
      const record = this.find(dataset, dataset.nameColumns, keyParts(key, dataset.nameColumns.length))
      if (record) return record
    }
    return undefined
  }

  /**
   * The record that a key meant when the catalog of this `order` was installed: one that has given it up since, else
   * the one that has it now, else any that has had it.
   */
  byKeyAsOf(object: string, key: string, order: number): ShippedRecord | undefined {
    const index = getOrAdd(this.#formerKeys, object, () => byFormerKey(this.datasetsOf(object)))
    const holders = index.get(key) ?? []
    const since = holders.find(({ until }) => until > order)
    return since?.record ?? this.byKey(this.datasetsOf(object), key) ?? holders.at(-1)?.record
  }

  /** Likewise for the values of some columns. Only where those are the record's key is their past known. */
  byColumnsAsOf(
    object: string,
    names: readonly string[],
    parts: readonly Value[],
    order: number,
  ): ShippedRecord | undefined {
    const datasets = this.datasetsOf(object)
    const [first] = datasets
    const key = first?.key.map((column) => parts[names.indexOf(first.table.columns[column]?.name ?? '')])
    const isKey = key?.length === names.length && !key.includes(undefined)
    return isKey ? this.byKeyAsOf(object, JSON.stringify(key), order) : this.byColumns(datasets, names, parts)
  }

  byColumns(
    datasets: readonly BoundDataset[],
    names: readonly string[],
    parts: readonly Value[],
  ): ShippedRecord | undefined {
    for (const dataset of datasets) {
      const record = this.find(
        dataset,
        names.flatMap((name) => columnIndex(dataset.table, name) ?? []),
        parts,
      )
      if (record) return record
    }
    return undefined
  }
}

/** For each key, the records that have had it, in the order in which they gave it up. */
function byFormerKey(datasets: readonly BoundDataset[]): Map<string, { record: ShippedRecord; until: number }[]> {
  const holders = datasets.flatMap(({ records }) =>
    records.flatMap((record) =>
      (record.identity.formerKeys ?? []).map(({ values, until = NO_ORDER }) => ({ record, values, until })),
    ),
  )
  holders.sort((one, other) => one.until - other.until)
  return groupBy(holders, ({ values }) => (values.length === 1 ? String(values[0]) : JSON.stringify(values)))
}

export function keyParts(key: string, length: number): Value[] {
  const list = length > 1 ? tryJson(key) : undefined
  return (Array.isArray(list) && authoredKey(list)) || [key]
}
