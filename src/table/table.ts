import { getOrAdd } from '../collections.js'

/**
 * A cell's value in canonical text: two cells hold the same value exactly when these are equal.
 * Dialects translate to and from it, so nothing above them knows how a value is stored.
 */
export type Value = string | null

/** A row's values, in the order of its table's columns. */
export type Row = Value[]

/**
 * A stand-in for an id that is not known yet: in a dry run, or where only the insert gives it. It is a number where
 * every real value is text, so it equals none of them, stays apart from them inside JSON, and cannot be passed to the
 * database.
 */
export type NewId = number & { readonly brand: 'NewId' }

/** Makes `NewId`s that differ from each other. */
export function newIdMaker(): (count: number) => NewId[] {
  let last = 0
  return (count) => Array.from({ length: count }, () => ++last as NewId)
}

/** A value in a decision: a real one, or a stand-in for an id that is not known yet. */
export type Planned = Value | NewId

/** A row's id: see `rowId`. */
export type RowId = string | NewId

/** Some of a row's values, by column. Undefined where there is none to write, or the database fills it in. */
export type Values = readonly (Planned | undefined)[]

export type ValueType =
  | {
      kind: 'text'
      maxLength?: number
      /** In UTF-8. */
      maxBytes?: number
      padded?: boolean
      /** What the column's equality ignores: case, accents, and spaces at the end. */
      caseless?: 'ascii' | 'unicode'
      accentless?: boolean
      ignoresPadding?: boolean
      /** The database has no JSON type, so apps keep objects and lists as text. */
      holdsJson?: boolean
    }
  /** `epoch`: the database has no boolean or time type, so apps keep those as integers, times in this unit. */
  | { kind: 'integer'; bits: number; unsigned?: boolean; epoch?: 'seconds' | 'milliseconds' }
  /** `inexact`: the database keeps a 64-bit integer or a double, and so not every decimal. `neverRounds`: digits past `scale` are refused. */
  | { kind: 'decimal'; precision?: number; scale?: number; inexact?: boolean; neverRounds?: boolean }
  /** `holdsIntegers`: the column is an 8-bit integer, which most apps use as a flag. */
  | { kind: 'boolean'; holdsIntegers?: boolean; unsigned?: boolean }
  /** `isFinite`: the column holds nothing past the year 9999, nor `infinity`. */
  | { kind: 'date' | 'timestamp'; isFinite?: boolean }
  | { kind: 'json'; maxDepth?: number }
  | { kind: 'float' | 'time' | 'bytes' | 'uuid' }
  /** `aliases`: by the app's name for a label, the label. */
  | { kind: 'enum'; labels: string[]; aliases?: ReadonlyMap<string, string> }
  /** `isSet`: it holds each of an enum's labels at most once, in the enum's order. */
  | { kind: 'array'; element: ValueType; isSet?: boolean }
  /** A type that only the database can parse. It travels as text. */
  | { kind: 'other' }

export interface Column {
  name: string
  /** The app's name for it, which packages and calls may use too. */
  alias?: string
  type: ValueType
  /** The dialect's own name for how the column is stored. */
  storage: string
  nullable: boolean
  /**
   * What a row gets when an insert leaves the column out: a constant, or SQL that the database computes. `make` gives
   * a default that only the app knows, which `database/` sends as if it were the database's.
   */
  default?: { value: Value; make?: () => Value } | { sql: string; make?: undefined } | { make: () => Value }
  /** The counter that hands out the column's values. */
  sequence?: string
  generated?: boolean
  /** The database may store something other than what it is sent. */
  lossy?: boolean
  /** An update that leaves the column out sets it to the current time. */
  isStampedOnUpdate?: boolean
}

export interface TableName {
  schema?: string
  name: string
}

export interface UniqueKey {
  name: string
  columns: number[]
  /** It covers only some rows, or holds expressions of its columns. It cannot stand in for a primary key. */
  partial?: boolean
  /** Present where comparing the values of `columns` does not tell what breaks it, so that the database must be asked. */
  definition?: IndexDefinition
  /** It is checked after a statement, not after each row. */
  deferrable?: boolean
}

/** A unique index in its database's own SQL. Only `database/` reads the SQL. */
export interface IndexDefinition {
  /** `column`: the part is that column, compared as usual. `fold`: a function that makes values alike as its collation does. */
  parts: { sql: string; column?: number; fold?: 'lower' | 'rtrim' }[]
  where?: string
  /** The columns that the other parts and `where` read. */
  computedFrom: number[]
  nullsAreEqual?: boolean
}

export interface ForeignKey {
  columns: number[]
  target: TableName
  targetColumns: string[]
  /** The key is ON UPDATE CASCADE, and this connection enforces it. */
  cascades: boolean
}

/** What the database says of a table. Columns are named by their position in `columns`. */
export interface TableFacts extends TableName {
  /** The name in reports and the ledger: with its schema only where the search path doesn't find it. */
  label: string
  columns: Column[]
  primaryKey: number[]
  uniqueKeys: UniqueKey[]
  foreignKeys: ForeignKey[]
  hasTriggers: boolean
  /** An insert may make other rows. */
  hasInsertTriggers?: boolean
  /** PostgreSQL's rules, or SQLite's ON CONFLICT clauses, may turn a write into something else. */
  rewritesWrites?: boolean
  /** Its storage engine cannot undo a write. */
  lacksTransactions?: boolean
  /** The id of a deleted row may be given to a new one. */
  reusesIds: boolean
  /** Row-level security may hide rows from this connection. */
  hidesRows: boolean
}

/** Columns that hold the id, or another unique value, of rows in `object`. */
export interface Reference {
  columns: number[]
  object: string
  /** The referenced columns, in the same order. Absent: the target's id. */
  targetColumns?: string[]
  /** The cell is a JSON list of ids. */
  many?: boolean
  /** The database enforces it. */
  enforced: boolean
  /** When the referenced value changes, the database updates these columns to match. */
  cascades?: boolean
}

export type Tenancy =
  | { by: 'nothing' }
  | { by: 'column'; column: number }
  | { by: 'parent'; columns: number[]; parent: Table; parentColumns: number[] }

/** All that the engine knows of a table, whether a package declared it or introspection found it. */
export interface Table extends TableFacts {
  declared: boolean
  /** The app's name for it, which packages and calls may use too. */
  alias?: string
  /** The columns that tell rows apart: the primary key, or what stands in for it. */
  id: number[]
  /**
   * The id's columns as they were when the ledger first noted the table. Only present where a migration has changed
   * them since.
   */
  firstId?: [name: string, kind: string][]
  makeId?: () => string
  tenancy: Tenancy
  references: Reference[]
  secrets: number[]
  /** A column that new rows get the tenant's id in, besides the one that tells tenants apart. */
  tenantCopy?: number
  owner?: number
  createdAt?: number
  updatedAt?: number
  softDelete?: number
}

export function columnAt(table: TableFacts, index: number): Column {
  const column = table.columns[index]
  if (!column) throw new RangeError(`${table.label} has no column at ${index}`)
  return column
}

export function columnIndex(table: TableFacts, name: string): number | undefined {
  const index = table.columns.findIndex((column) => column.name === name)
  return index < 0 ? undefined : index
}

/** The first column that a counter fills in, or -1. */
export function counterColumn({ columns }: TableFacts): number {
  return columns.findIndex(({ sequence }) => sequence !== undefined)
}

export function tenantColumn({ tenancy }: Table): number | undefined {
  return tenancy.by === 'column' ? tenancy.column : undefined
}

/** Row-level security may hide its rows, or the parents that they get their tenant from. */
export function isLimited({ hidesRows, tenancy }: Table): boolean {
  return hidesRows || (tenancy.by === 'parent' && isLimited(tenancy.parent))
}

/** No two rows have the same values in these columns, whichever tenants they belong to. */
export function isUniqueEverywhere({ primaryKey, uniqueKeys }: TableFacts, columns: readonly number[]): boolean {
  const keys = [primaryKey, ...uniqueKeys.filter(({ partial }) => !partial).map((key) => key.columns)]
  return keys.some((key) => key.length > 0 && key.every((column) => columns.includes(column)))
}

/** The columns of the primary key, and of each unique key that has no condition, expression or collation of its own. */
export function plainKeys({ primaryKey, uniqueKeys }: TableFacts): number[][] {
  const plain = uniqueKeys.filter(({ partial, definition }) => !partial && !definition)
  return [primaryKey, ...plain.map(({ columns }) => columns)]
}

/** The columns of the primary key and of each unique key, less the tenant column: what must differ among one tenant's rows. */
export function uniqueWithinTenant(table: Table): number[][] {
  const keys = [table.primaryKey, ...table.uniqueKeys.map(({ columns }) => columns)]
  return keys.map((columns) => columns.filter((column) => column !== tenantColumn(table)))
}

/** Every column that a unique key depends on. */
export function columnsRead({ columns, definition }: UniqueKey): number[] {
  return definition ? [...new Set([...columns, ...definition.computedFrom])] : columns
}

export function constantDefault(column: Column): Value {
  return column.default && 'value' in column.default ? column.default.value : null
}

/** The column's value is computed when an insert leaves it out. */
export function isComputedOnInsert(column: Column): boolean {
  return column.sequence !== undefined || (column.default !== undefined && !('value' in column.default))
}

const required = new WeakMap<Table, number[]>()

/** The NOT NULL columns outside the primary key that nothing in the database fills in. */
export function requiredColumns(table: Table): number[] {
  const isRequired = ({ nullable, default: fallback, sequence, generated }: Column, at: number): boolean =>
    !nullable && !fallback && !sequence && !generated && !table.hasInsertTriggers && !table.primaryKey.includes(at)
  return getOrAdd(required, table, () => table.columns.flatMap((column, at) => (isRequired(column, at) ? [at] : [])))
}

/** No value is a `NewId`. */
export function areReal<V extends Planned | undefined>(values: readonly V[]): values is readonly Exclude<V, NewId>[] {
  return values.every((value) => typeof value !== 'number')
}

export function pick<V extends Planned>(row: readonly (V | undefined)[], columns: readonly number[]): (V | null)[] {
  return columns.map((column) => row[column] ?? null)
}

/** A row's id as one string: the value itself, or a JSON list for a composite id. */
export function rowId<V extends Planned>(table: Table, row: readonly (V | undefined)[]): string | NonNullable<V> {
  const only = table.id.length === 1 ? row[table.id[0] as number] : undefined
  return only ?? JSON.stringify(pick(row, table.id))
}

export function idValues(table: Table, id: RowId): Planned[] {
  return table.id.length === 1 ? [id] : (JSON.parse(String(id)) as Planned[])
}

/** The value as the column's equality sees it. */
export function folded(type: ValueType | undefined, value: string): string {
  if (type?.kind !== 'text') return value
  const bare = type.ignoresPadding && value.endsWith(' ') ? value.replace(/(?<! ) +$/, '') : value
  if (type.caseless === 'ascii') return bare.replace(/[A-Z]/g, (letter) => letter.toLowerCase())
  const lower = type.caseless ? bare.toLowerCase() : bare
  // In other scripts a mark may make another letter, as in the Cyrillic й.
  return type.accentless && /[^ -~]/.test(lower) ? lower.normalize('NFD').replace(/(?<=[a-z])\p{M}+/gu, '') : lower
}

/** One string for the values of `columns`, equal where the database would find them equal. */
export function tupleText(table: TableFacts, columns: readonly number[], values: readonly Planned[]): string {
  const typeAt = (at: number): ValueType | undefined => table.columns[columns[at] as number]?.type
  return JSON.stringify(values.map((value, at) => (typeof value === 'string' ? folded(typeAt(at), value) : value)))
}

/** `tupleText` of what a row holds in `columns`. */
export function textIn(table: TableFacts, columns: readonly number[], row: Values): string {
  return tupleText(table, columns, pick(row, columns))
}

/** The row with `values` written over it. */
export function overwritten(row: Values, values: Values): Planned[] {
  return row.map((value, column) => (values[column] === undefined ? (value ?? null) : values[column]))
}

/** Its soft-delete column, a time or a flag, is set. A time that every new row gets, such as 1970, stands for none. */
export function isSoftDeleted({ softDelete = -1, columns }: Table, row: Values): boolean {
  const [mark = null, column] = [row[softDelete], columns[softDelete]]
  if (!column || mark === null || mark === 'false' || mark === '0') return false
  return column.type.kind === 'boolean' || mark !== constantDefault(column)
}

/** The `storage` of a column whose table cannot be seen, as when a package is checked without a database. */
export const UNKNOWN_STORAGE = 'unknown'
