import { getOrAdd, groupBy } from '../collections.js'
import { tryJson } from '../table/encode.js'
import { columnAt, columnIndex, type Value } from '../table/table.js'
import {
  type BoundDataset,
  type Cells,
  type Identity,
  isLink,
  type Link,
  type LinkTarget,
  NO_ORDER,
  type Shipped,
  type ShippedRecord,
  simpleLinks,
} from './catalog.js'
import { authoredKey, canonicalKey } from './cells.js'
import { identityText, keyText, keyValues } from './keys.js'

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

/** Points each reference at the package's own record for it, where there is one. */
export function resolveLinks(datasets: readonly BoundDataset[]): void {
  const index = new RecordIndex(datasets)
  for (const dataset of datasets) {
    const candidates = (object: string): BoundDataset[] =>
      index.datasetsOf(object).filter((other) => other.global || !dataset.global)
    const columns = linksByColumn(dataset)
    for (const links of columns) resolveColumn(links, candidates((links[0] as Link).object), index)
    dataset.outerLinks = outerLinksAmong(columns)
  }
  linkComposites(datasets, (object, names, parts) => index.byColumns(index.datasetsOf(object), names, parts))
}

/**
 * Points each remaining reference at the record that its key meant when the catalog of this `order` was installed.
 * A package that is not released again thus keeps its targets, whatever becomes of their keys.
 */
export function resolveForeignLinks(datasets: readonly BoundDataset[], order: number, installed: RecordIndex): void {
  for (const { object, targets } of datasets.flatMap(({ outerLinks }) => outerLinks)) {
    for (const target of targets) {
      if (target.identity && !target.foreign) continue
      target.identity = installed.byKeyAsOf(object, target.key, order)?.identity
      target.foreign = true
    }
  }
  linkComposites(datasets, (object, names, parts) => installed.byColumnsAsOf(object, names, parts, order), true)
}

export function outerLinksAmong(columns: readonly Link[][]): Link[] {
  return columns.flatMap((links) => links.filter(({ targets }) => targets.some(({ identity }) => !identity)))
}

export function linksByColumn({ records, onRemove }: BoundDataset): Link[][] {
  const links = new Map<string | number, Set<Link>>()
  const objects: string[] = []
  const latest: Link[] = []
  const collect = (cells: Cells): void => {
    for (let column = 0; column < cells.length; column++) {
      const link = cells[column]
      if (!isLink(link) || link === latest[column]) continue
      latest[column] = link
      // A `ref()` may name another object in each record.
      objects[column] ??= link.object
      if (link.parts || link.object !== objects[column])
        for (const part of simpleLinks(link)) getOrAdd(links, `${column} ${part.object}`, () => new Set()).add(part)
      else getOrAdd(links, column, () => new Set()).add(link)
    }
  }
  for (const { cells } of records) collect(cells)
  if (typeof onRemove === 'object') collect(onRemove.set)
  return [...links.values()].map((same) => [...same])
}

/**
 * Finds the targets of one column's links. A value is first read as a key and then as a shipped id. But if some value
 * is no key and all are ids, all are read as ids: that an album is called "5150" must not redirect a link to the id
 * 5150.
 */
function resolveColumn(links: Link[], datasets: BoundDataset[], index: RecordIndex): void {
  if (datasets.length === 0) return
  const targets: LinkTarget[] = []
  for (const link of links) for (const target of link.targets) targets.push(target)
  const referenced = [(links[0] as Link).column]
  for (const target of targets) {
    const { key, otherKey } = target
    if (otherKey !== undefined && !index.byKey(datasets, key) && index.byKey(datasets, otherKey)) target.key = otherKey
  }
  const byKey = targets.map(({ key }) => index.byKey(datasets, key)?.identity)
  const byId: (Identity | undefined)[] = byKey.includes(undefined)
    ? targets.map(({ key }) => index.byColumns(datasets, referenced, [key])?.identity)
    : []
  const allIds = byId.length > 0 && !byId.includes(undefined)
  for (const [at, target] of targets.entries()) target.identity = allIds ? byId[at] : (byKey[at] ?? byId[at])
}

/** The columns of a composite foreign key are written as values. Where they name a record, they become links to it. */
function linkComposites(
  datasets: readonly BoundDataset[],
  find: (object: string, names: readonly string[], parts: readonly Value[]) => ShippedRecord | undefined,
  foreign?: true,
): void {
  const assignments: [ShippedRecord, number, Link][] = []
  for (const { table, records } of datasets.filter(({ dropped }) => !dropped)) {
    for (const { object, columns, targetColumns = [] } of table.references.filter(
      ({ columns }) => columns.length > 1,
    )) {
      const isOpen = (cell: Shipped | undefined): boolean =>
        typeof cell === 'string' || (isLink(cell) && cell.object === object && cell.targets[0]?.foreign === true)
      for (const record of records) {
        const open = columns.filter((column) => isOpen(record.cells[column]) && !columnAt(table, column).generated)
        const parts = open.length > 0 ? keyValues(record, columns) : undefined
        if (!parts || parts.includes(null)) continue
        const identity = find(object, targetColumns, parts)?.identity
        for (const column of open) {
          const [key, name] = [parts, targetColumns].map((list) => list[columns.indexOf(column)]) as [string, string]
          if (identity)
            assignments.push([record, column, { object, column: name, targets: [{ key, identity, foreign }] }])
          else record.cells[column] = key
        }
      }
    }
  }
  for (const [record, column, link] of assignments) record.cells[column] = link
}
