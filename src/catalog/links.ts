import { getOrAdd } from '../collections.js'
import { columnAt, type Value } from '../table/table.js'
import {
  type BoundDataset,
  type Cells,
  type Identity,
  isLink,
  type Link,
  type LinkTarget,
  type Shipped,
  type ShippedRecord,
  simpleLinks,
} from './catalog.js'
import { keyValues } from './keys.js'
import { RecordIndex } from './record-index.js'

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
