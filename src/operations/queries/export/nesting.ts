import { groupBy } from '../../../collections.js'
import { LABEL } from '../../../package/definition.js'
import { looseName } from '../../../table/names.js'
import type { Row, Value } from '../../../table/table.js'
import type { ExportedDataset, ExportedReference } from './export.js'
import { KEY_NAMES } from './keys.js'

/** An exported table, and those that go under it. */
export interface Branch {
  dataset: ExportedDataset
  children: NestedBranch[]
}

export interface NestedBranch extends Branch {
  /** The field of the parent's records that holds these. */
  name: string
  /** The column that refers to the parent. */
  parent: string
  /** What tells one parent's children apart. Empty where a parent has only one. */
  key: string[]
  /** The column by which a child that has nothing else is written as a bare value. */
  value?: string
  rowsOf(parent: Row): Row[]
}

/** Puts each table under its parent, where it clearly has one. The others stay at the top. */
export function nestTables(datasets: readonly ExportedDataset[]): Branch[] {
  const links = new Map<ExportedDataset, ExportedReference>()
  for (const dataset of datasets) {
    const link = linkToParent(dataset, datasets)
    if (link && !leadsTo(link.object, dataset, links)) links.set(dataset, link)
  }
  // Nesting changes a table's key, which only its own children can follow. A table that stays on top may hold up another.
  const isReferredTo = ({ object }: ExportedDataset): boolean =>
    datasets.some((other) => other.references.some((one) => one.object === object && one !== links.get(other)))
  while ([...links.keys()].some((dataset) => isReferredTo(dataset) && links.delete(dataset)));

  const childrenOf = (parent: ExportedDataset): NestedBranch[] => {
    const taken = [...parent.columns.map(({ name }) => name), ...parent.secrets]
    return [...links].flatMap(([dataset, link]) => {
      if (link.object !== parent.object) return []
      const name = fieldName(dataset, parent, taken)
      taken.push(name)
      const rows = groupBy(dataset.records, (row) => cellIn(dataset, row, link.column))
      const rowsOf = (row: Row): Row[] => rows.get(keyIn(parent, row)) ?? []
      return { dataset, name, parent: link.column, ...ownKey(dataset, link), rowsOf, children: childrenOf(dataset) }
    })
  }
  return datasets.flatMap((dataset) => (links.has(dataset) ? [] : { dataset, children: childrenOf(dataset) }))
}

/** Of several candidates, those in the key count, then those to the tenant's own rows, then the one that the table is named after. */
function linkToParent(dataset: ExportedDataset, all: readonly ExportedDataset[]): ExportedReference | undefined {
  const isInKey = ({ column }: ExportedReference): boolean => dataset.key.includes(column)
  const findsEveryParent = ({ object, column }: ExportedReference): boolean => {
    const parent = all.find((other) => other.object === object && other !== dataset)
    const keys = new Set(parent?.records.map((row) => keyIn(parent, row)))
    return parent !== undefined && dataset.records.every((row) => keys.has(cellIn(dataset, row, column)))
  }
  const preferences: ((reference: ExportedReference) => boolean)[] = [
    isInKey,
    ({ isWithinTenant }) => isWithinTenant,
    ({ object }) => withoutPrefix(dataset.object, object) !== undefined,
  ]
  const [only, ...others] = preferences.reduce(
    (candidates, isPreferred) => (candidates.some(isPreferred) ? candidates.filter(isPreferred) : candidates),
    dataset.references.filter((one) => one.isSingle && (one.isRequired || isInKey(one)) && findsEveryParent(one)),
  )
  return others.length === 0 ? only : undefined
}

function leadsTo(object: string, end: ExportedDataset, links: Map<ExportedDataset, ExportedReference>): boolean {
  const next = [...links].find(([dataset]) => dataset.object === object)?.[1]
  return object === end.object || (next !== undefined && leadsTo(next.object, end, links))
}

/** A table that needed labels may not need them under its parent, where fewer rows are to be told apart. */
function ownKey(dataset: ExportedDataset, link: ExportedReference): Pick<NestedBranch, 'key' | 'value'> {
  const columns = dataset.columns.filter(({ name }) => name !== link.column && name !== LABEL)
  const isValue = (name: string): boolean =>
    columns.length === 1 || dataset.references.some(({ column, isSingle }) => isSingle && column === name)
  const tellsApart = (name: string): boolean => {
    const pairs = dataset.records.map((row) => [link.column, name].map((column) => cellIn(dataset, row, column)))
    const texts = new Set(pairs.map((pair) => JSON.stringify(pair).toLowerCase()))
    return pairs.every(([, own]) => own) && texts.size === pairs.length
  }
  const plain = columns.filter(({ type }) => type.kind !== 'json' && type.kind !== 'array').map(({ name }) => name)
  const candidates = [...plain.filter((name) => KEY_NAMES.includes(looseName(name))), ...plain.filter(isValue)]
  const better = dataset.key.includes(LABEL) ? candidates.find(tellsApart) : undefined
  const key = better === undefined ? dataset.key.filter((name) => name !== link.column) : [better]
  const [only, ...others] = key
  return { key, value: only !== undefined && only !== LABEL && others.length === 0 && isValue(only) ? only : undefined }
}

/** `role_permissions` goes under `roles` as `permissions`. */
function fieldName({ object }: ExportedDataset, parent: ExportedDataset, taken: readonly string[]): string {
  const isFree = (name: string): boolean => !taken.some((other) => looseName(other) === looseName(name))
  const whole = unqualified(object).replace(/^[$_]+/, '')
  let name = [withoutPrefix(object, parent.object) ?? whole, whole].find(isFree) ?? whole
  while (!isFree(name)) name += '_rows'
  return name
}

/** The rest of a table's name, if it starts with the other's, in the singular or not. */
function withoutPrefix(table: string, other: string): string | undefined {
  const [name, plural] = [unqualified(table), unqualified(other).toLowerCase()]
  return [plural, plural.replace(/s$/, ''), plural.replace(/es$/, ''), plural.replace(/ies$/, 'y')]
    .filter((prefix) => name.toLowerCase().startsWith(prefix))
    .map((prefix) => /^(?:_+|(?=[A-Z][a-z]))([A-Za-z].*)/.exec(name.slice(prefix.length))?.[1])
    .find(Boolean)
}

function unqualified(table: string): string {
  return table.slice(table.lastIndexOf('.') + 1)
}

function cellIn({ columns }: ExportedDataset, row: Row, column: string | undefined): Value {
  return row[columns.findIndex(({ name }) => name === column)] ?? null
}

/** A table that others refer to is keyed by one column. */
function keyIn(dataset: ExportedDataset, row: Row): Value {
  return cellIn(dataset, row, dataset.key[0])
}
