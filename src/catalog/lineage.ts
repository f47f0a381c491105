import type { Dataset, Definition } from '../package/definition.js'
import type { Mode } from '../package/modes.js'
import { constantDefault, type Table } from '../table/table.js'
import {
  type BoundDataset,
  type Catalog,
  type Cells,
  type FormerKey,
  type Identity,
  NO_ORDER,
  type Tables,
} from './catalog.js'
import { linksByColumn, outerLinksAmong } from './links.js'
import { type SavedCells, saveCells, savedColumn, savedName } from './saved-cells.js'

/** What a version inherits from those before it. With the package's body it gives back the whole catalog. */
export interface Lineage {
  order?: number
  restoredAt?: number
  /** Per dataset, its records' slots as runs of [first slot, length]. */
  slots: [number, number][][]
  formerKeys: (Omit<FormerKey, 'columns'> & { slot: number; columns: string[] })[]
  dropped: DroppedDataset[]
  /** By existing table, its columns' constant defaults, which the app's migrations may change. */
  defaults: [string, SavedCells][]
}

interface DroppedDataset {
  object: string
  global: boolean
  isWithdrawn?: true
  mode: Mode
  key: string[]
  nameColumns: string[]
  defaults: SavedCells
  onRemove: 'keep' | 'delete' | { set: SavedCells }
  records: [number, SavedCells][]
}

/** A dataset that has no table yet gets slots all the same, so that it can land once the table is there. */
export function saveLineage(
  { datasets, order, restoredAt }: Catalog,
  definition: Definition,
  reserve: (count: number) => number,
): Lineage {
  const lineage: Lineage = {
    order,
    restoredAt,
    slots: [],
    formerKeys: [],
    dropped: datasets.filter((dataset) => dataset.dropped).map(saveDropped),
    defaults: [
      ...new Map(
        datasets
          .filter(({ table, dropped }) => !table.declared && !dropped)
          .map(({ table, defaults }) => [table.label, saveCells(table, defaults)]),
      ),
    ],
  }
  for (const authored of definition.datasets) {
    const dataset = datasets.find((dataset) => dataset.authored === authored)
    const { length } = authored.records
    lineage.slots.push(dataset ? runsOf(dataset) : [[reserve(length), length]])
  }
  const saved = new Set<Identity>()
  for (const { table, records } of datasets) {
    for (const { identity } of records) {
      if (!identity.formerKeys || saved.has(identity)) continue
      saved.add(identity)
      for (const { columns, ...key } of identity.formerKeys) {
        lineage.formerKeys.push({
          slot: identity.slot,
          columns: columns.map((column) => savedName(table, column)),
          ...key,
        })
      }
    }
  }
  return lineage
}

function runsOf({ records }: BoundDataset): [number, number][] {
  const runs: [number, number][] = []
  for (const { identity } of records) {
    const last = runs.at(-1)
    if (last && last[0] + last[1] === identity.slot) last[1]++
    else runs.push([identity.slot, 1])
  }
  return runs
}

function saveDropped({
  table,
  global,
  isWithdrawn,
  authored,
  key,
  nameColumns,
  defaults,
  onRemove,
  records,
}: BoundDataset): DroppedDataset {
  const names = (columns: number[]): string[] => columns.map((column) => savedName(table, column))
  return {
    object: table.label,
    global,
    isWithdrawn,
    mode: authored.mode,
    key: names(key),
    nameColumns: names(nameColumns),
    defaults: saveCells(table, defaults),
    onRemove: typeof onRemove === 'string' ? onRemove : { set: saveCells(table, onRemove.set) },
    records: records.map(({ identity, cells }) => [identity.slot, saveCells(table, cells)]),
  }
}

/** Gives a freshly compiled catalog the slots and the dropped records that it had when it was installed. */
export function restoreLineage(catalog: Catalog, lineage: Lineage, tables: Tables): void {
  catalog.order = lineage.order ?? NO_ORDER
  catalog.restoredAt = lineage.restoredAt
  for (const { authored, records } of catalog.datasets) {
    let at = 0
    for (const [first, length] of lineage.slots[authored.index] ?? []) {
      for (let slot = first; slot < first + length; slot++) {
        const record = records[at++]
        if (record) record.identity.slot = slot
      }
    }
  }
  for (const [name, saved] of lineage.defaults) {
    for (const { table, defaults } of catalog.datasets.filter((dataset) => dataset.table === tables.find(name)))
      restoreCells(saved, defaults, table, tables)
  }
  for (const saved of lineage.dropped) {
    const table = tables.find(saved.object)
    if (table) catalog.datasets.push(restoreDropped(catalog, saved, table, tables))
  }
  if (lineage.formerKeys.length > 0) restoreFormerKeys(catalog, lineage, tables)
}

function restoreCells(saved: SavedCells, into: Cells, table: Table, tables: Tables): void {
  for (const [name, cell] of Object.entries(saved)) {
    const found = savedColumn(name, table, tables.changesSince(table), tables.typeOf)
    if (found) into[found.column] = found.shipped(cell)
  }
}

function restoreFormerKeys({ datasets }: Catalog, lineage: Lineage, tables: Tables): void {
  const bySlot = new Map(
    datasets.flatMap((dataset) => dataset.records.map((record) => [record.identity.slot, record] as const)),
  )
  for (const { slot, columns, values, ...key } of lineage.formerKeys) {
    const record = bySlot.get(slot)
    if (!record) continue
    const { table } = record.dataset
    const found = columns.flatMap((name) => savedColumn(name, table, tables.changesSince(table), tables.typeOf) ?? [])
    if (found.length < columns.length) continue
    record.identity.formerKeys ??= []
    record.identity.formerKeys.push({
      columns: found.map(({ column }) => column),
      values: found.map(({ value }, at) => value(values[at] ?? null)),
      ...key,
    })
  }
}

function restoreDropped(catalog: Catalog, saved: DroppedDataset, table: Table, tables: Tables): BoundDataset {
  const columnsOf = (names: string[]): number[] =>
    names.flatMap((name) => savedColumn(name, table, tables.changesSince(table), tables.typeOf)?.column ?? [])
  const restore = (cells: SavedCells, into: Cells = new Array(table.columns.length + 1).fill(undefined)): Cells => {
    restoreCells(cells, into, table, tables)
    return into
  }
  const dataset: BoundDataset = {
    package: catalog.package,
    authored: droppedDataset(table, saved.mode),
    table,
    global: saved.global,
    dropped: true,
    isWithdrawn: saved.isWithdrawn,
    key: columnsOf(saved.key),
    nameColumns: columnsOf(saved.nameColumns),
    applyOn: new Map(),
    strategies: new Map(),
    choices: [],
    defaults: restore(saved.defaults, table.columns.map(constantDefault)),
    onRemove: typeof saved.onRemove === 'string' ? saved.onRemove : { set: restore(saved.onRemove.set) },
    records: [],
    outerLinks: [],
  }
  dataset.records = saved.records.map(([slot, cells], index) => ({
    dataset,
    index,
    identity: { slot },
    cells: restore(cells),
  }))
  dataset.outerLinks = outerLinksAmong(linksByColumn(dataset))
  return dataset
}

export function droppedDataset(table: Table, mode: Mode): Dataset {
  const object = table.label
  return {
    object,
    key: [],
    mode,
    env: [],
    locales: [],
    applyOn: new Map(),
    merges: new Map(),
    renamedFrom: [],
    renamedColumns: [],
    onRemove: 'keep',
    records: [],
    spelled: false,
    index: -1,
    place: { object },
  }
}
