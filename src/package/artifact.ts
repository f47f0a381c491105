import type { FieldType } from './field-types.js'
import type { Env, MergeSetting, Mode } from './modes.js'

/** A package as authors write it: ObjectStack's compiled artifact, with a few additions. */
export interface Package {
  manifest: Manifest
  /** Several packages in one artifact. Each keeps its collections inside its manifest. */
  packages?: readonly { manifest: Manifest & Partial<Pick<Package, 'objects' | 'objectExtensions' | 'data'>> }[]
  objects?: readonly ObjectDefinition[]
  objectExtensions?: readonly ObjectExtension[]
  data?: readonly DatasetDefinition[]
  /** Views, flows and other collections are carried along and never run. */
  [collection: string]: unknown
}

export interface Manifest {
  id: string
  version: string
  /** Semver ranges, by package id. */
  dependencies?: Readonly<Record<string, string>>
  [other: string]: unknown
}

/** `'global'` holds across tenants. `true` and `'organization'` hold within each. */
type Uniqueness = boolean | 'organization' | 'global'

export interface ObjectDefinition {
  name: string
  fields: Readonly<Record<string, FieldDefinition>>
  indexes?: readonly { fields: readonly string[]; unique?: Uniqueness }[]
  /** `tenantField` names a text field that holds the tenant's id too. */
  tenancy?: { enabled: boolean; tenantField?: string }
  /** Fields that were removed on purpose, and not renamed. */
  removedFields?: readonly string[]
  [other: string]: unknown
}

export interface ObjectExtension {
  extend: string
  fields?: Readonly<Record<string, FieldDefinition>>
  [other: string]: unknown
}

export interface FieldDefinition {
  type: FieldType
  required?: boolean
  unique?: Uniqueness
  index?: boolean
  multiple?: boolean
  reference?: string
  options?: readonly { value: string | number | boolean; label?: string; default?: boolean }[]
  defaultValue?: unknown
  renamedFrom?: string | readonly string[]
  /** The type that the field had, which makes the conversion no hazard when every value converts. */
  convertedFrom?: string | readonly string[]
  [other: string]: unknown
}

/** A CEL expression over `os.org`, or its source. */
export type CelCondition = string | { readonly dialect: 'cel'; readonly source: string }

export interface ColumnSettings {
  applyOn?: 'create' | 'always'
  /** In `merge` mode: how the author's change reaches a cell that the customer has changed too. */
  merge?: MergeSetting
  /** The name that an existing table's column had before one of the app's migrations. */
  renamedFrom?: string | readonly string[]
}

export interface DatasetDefinition {
  object: string
  externalId?: string | readonly string[]
  mode?: Mode
  env?: Env | readonly Env[]
  locale?: string | readonly string[]
  scope?: 'tenant' | 'global'
  /** Only the tenants for whose row this holds get the records. */
  when?: CelCondition
  /** With `locale`: a record takes the columns that it leaves out from its version without one. */
  inherit?: boolean
  columns?: Readonly<Record<string, ColumnSettings>>
  /** The name that an existing table had before one of the app's migrations. */
  renamedFrom?: string | readonly string[]
  onRemove?: 'keep' | 'delete' | { set: Readonly<Record<string, unknown>> }
  records?: readonly Readonly<Record<string, unknown>>[]
  /** The fields of the records that hold other tables' records, by name. */
  nested?: Readonly<Record<string, NestedDefinition>>
  /** A CSV, TSV, JSON, JSON Lines, YAML or xlsx file of records, relative to the package. */
  file?: string
  /** `text`: every value is spelled as text and read by its column's type. Inlining a CSV file sets it. */
  values?: 'text'
  /** What `1,234` means, where the file doesn't show it. */
  decimal?: '.' | ','
  /** What `03/04/2026` means, where the file doesn't show it. */
  dateOrder?: 'dmy' | 'mdy'
  delimiter?: string
  encoding?: string
  sheet?: string
  /** The file has an apostrophe before each cell that a spreadsheet would run as a formula. */
  formulaGuard?: boolean
  /** The texts that the file writes for null, such as `NULL`. */
  nulls?: readonly string[]
  /** The file's columns that go into no table. */
  skipColumns?: readonly string[]
}

/** Records that are written inside their parents. They take the parent's settings, unless they have their own. */
export interface NestedDefinition
  extends Omit<DatasetDefinition, 'records' | 'file' | 'encoding' | 'sheet' | 'formulaGuard'> {
  /** The column that refers to the parent, or the columns of a composite foreign key. */
  parent: string | readonly string[]
  /** The column that a child fills if it is written as a bare value. It is then the default `externalId`. */
  value?: string
}
