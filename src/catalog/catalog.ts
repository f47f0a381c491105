import { filterMap } from '../collections.js'
import type { Place } from '../errors/problem.js'
import type { ColumnChange, TypeOfStorage } from '../package/column-changes.js'
import { type Dataset, placeOfRecord } from '../package/definition.js'
import type { StrategyName } from '../package/modes.js'
import type { Table, Value } from '../table/table.js'

/** A package's records read against the tables that they go into. */
export interface Catalog {
  package: string
  /** Rises with each run that installs something, so it tells which of two catalogs was installed later. */
  order: number
  /** Where a rollback installed it again: the order of that run. */
  restoredAt?: number
  datasets: BoundDataset[]
}

/** One dataset bound to its table, or the records that an earlier version's dataset had and this one dropped. */
export interface BoundDataset {
  package: string
  /** The dataset as the package has it. */
  authored: Dataset
  table: Table
  global: boolean
  dropped: boolean
  /** Its records are `dropped` because only releases that were rolled back shipped them. */
  isWithdrawn?: true
  /** In one tenant's view: it holds the records that a condition keeps away. They count as `dropped` there. */
  isUnmet?: true
  /** The key's columns. Empty where a record's content is its identity. */
  key: number[]
  /** The columns that references name a record by. */
  nameColumns: number[]
  applyOn: Map<number, 'create' | 'always'>
  /** The columns whose cells are merged inside. */
  strategies: Map<number, StrategyName>
  choices: Choice[]
  /** What a new row gets in each column that its record leaves out, where that is not the database's own default. */
  defaults: Cells
  onRemove: 'keep' | 'delete' | { set: Cells }
  records: ShippedRecord[]
  /** The links in its records that have a target which the package doesn't ship. */
  outerLinks: Link[]
}

/** A column with `merge: { one }`: a flag that only one row has, among those that are alike in `parents`. */
export interface Choice {
  column: number
  parents: number[]
  /** The flag's values. */
  on: string
  off: Value
}

export interface ShippedRecord {
  dataset: BoundDataset
  /** Its position in the dataset. */
  index: number
  /** Shared by the versions of one record for different locales and envs. */
  identity: Identity
  cells: Cells
  /** The keys that `$was` lists. */
  was?: Value[][]
  /** What a tenant must meet to get it: its dataset's `when`, and its own. */
  conditions?: readonly Condition[]
  /** Another record has its key, under other conditions. */
  hasAlternative?: true
  /** In a dataset that `isUnmet`: the condition that keeps it away, or the record that it needs and the tenant doesn't get. */
  keptAwayBy?: Condition | ShippedRecord | 'another package'
}

export interface Condition {
  source: string
  /** A digest of the source, by which the ledger notes that a tenant meets it. */
  id: string
  /** The columns of the tenant's row that it reads. */
  columns: string[]
  /** Where it first stands. */
  place: Place
}

/** A record's number in the ledger. It stays the same through renames, key changes and drops. */
export interface Identity {
  slot: number
  /** The keys that it has had or has claimed with `$was`. */
  formerKeys?: FormerKey[]
}

export const NO_SLOT = -1

/** The `order` of a catalog that is not installed, or whose lineage records none. It comes before all others. */
export const NO_ORDER = -1

export interface FormerKey {
  columns: number[]
  values: Value[]
  /** The `order` of the catalog in which it gave the key up. Absent where it only claimed it, or that is not known. */
  until?: number
  /** Only a release that was rolled back gave it the key, so a `$was` that names it is no left-over. */
  isWithdrawn?: true
}

/** One per column, then one for the record's `$key`. Undefined where nothing is shipped. */
export type Cells = (Shipped | undefined)[]
export type Shipped = Value | Expression | Link

export interface Expression {
  source: string
}

export interface Link {
  /** The label of the target's table. */
  object: string
  /** The target's column whose value the cell holds. */
  column: string
  targets: LinkTarget[]
  /** For a JSON value with `ref()`s in it: that value as text, and a link for each of them. `targets` has theirs, in order. */
  template?: string
  parts?: Link[]
}

export interface LinkTarget {
  /** As the author wrote it. */
  key: string
  /** A workbook's formatted cell can name its target by its value or by the text that it shows. This is the less likely. */
  otherKey?: string
  /** Absent where no package has such a record, and the database must. */
  identity?: Identity
  /** The record is another package's, or one that this package has dropped. */
  foreign?: boolean
}

/** The tables that a package is read against. */
export interface Tables {
  find(name: string): Table | undefined
  /** How a table's columns were renamed or converted since the package was installed. */
  changesSince(table: Table): readonly ColumnChange[]
  typeOf: TypeOfStorage
}

export function isLink(shipped: Shipped | undefined): shipped is Link {
  return typeof shipped === 'object' && shipped !== null && 'targets' in shipped
}

/** The link itself or, for a JSON value with `ref()`s in it, the link of each. */
export function simpleLinks(link: Link): Link[] {
  return link.parts ?? [link]
}

/** The links that a record's row cannot be without: those in its key, or in a NOT NULL column. */
export function requiredLinks({ cells, dataset: { table, key } }: ShippedRecord): Link[] {
  return filterMap(table.columns.entries(), ([column, { nullable, type }]) => {
    const link = cells[column]
    return isLink(link) && !link.parts && type.kind !== 'json' && (!nullable || key.includes(column)) ? link : undefined
  })
}

export function templateLink(template: string, parts: Link[]): Link {
  return { ...(parts[0] as Link), targets: parts.flatMap(({ targets }) => targets), template, parts }
}

export function isExpression(shipped: Shipped | undefined): shipped is Expression {
  return typeof shipped === 'object' && shipped !== null && 'source' in shipped
}

export function labelColumn(table: Table): number {
  return table.columns.length
}

export function sameShipped(one: Shipped | undefined, other: Shipped | undefined): boolean {
  if (one === other) return true
  if (isExpression(one)) return isExpression(other) && one.source === other.source
  if (!isLink(one) || !isLink(other) || one.object !== other.object || one.targets.length !== other.targets.length)
    return false
  if (one.template !== other.template) return false
  return one.targets.every((target, at) => {
    const twin = other.targets[at] as LinkTarget
    return target.identity && twin.identity ? target.identity.slot === twin.identity.slot : target.key === twin.key
  })
}

/** What a record puts in a column of a new row: its own value, else the default. */
export function shippedOrDefault({ cells, dataset }: ShippedRecord, column: number): Shipped {
  const shipped = cells[column]
  return shipped === undefined ? (dataset.defaults[column] ?? null) : shipped
}

export function placeOf({ dataset, index }: ShippedRecord): Place {
  return dataset.dropped ? { object: dataset.table.label } : placeOfRecord(dataset.authored, index)
}
