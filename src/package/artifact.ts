import type { FieldType } from './field-types.js'
import type { Env, Mode } from './modes.js'

/** A package as authors write it: ObjectStack's compiled artifact, with a few additions. */
export interface Package {
  manifest: { id: string; version: string; [other: string]: unknown }
  objects?: readonly ObjectDefinition[]
  objectExtensions?: readonly ObjectExtension[]
  data?: readonly DatasetDefinition[]
  /** Views, flows and other collections are carried along and never run. */
  [collection: string]: unknown
}

export interface ObjectDefinition {
  name: string
  fields: Readonly<Record<string, FieldDefinition>>
  indexes?: readonly { fields: readonly string[]; unique?: boolean }[]
  tenancy?: { enabled: boolean }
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
  unique?: boolean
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

export interface DatasetDefinition {
  object: string
  externalId?: string | readonly string[]
  mode?: Mode
  env?: Env | readonly Env[]
  locale?: string | readonly string[]
  scope?: 'tenant' | 'global'
  columns?: Readonly<Record<string, { applyOn?: 'create' | 'always' }>>
  onRemove?: 'keep' | 'delete' | { set: Readonly<Record<string, unknown>> }
  records?: readonly Readonly<Record<string, unknown>>[]
  /** A CSV file of records, relative to the package. */
  file?: string
  /** `text`: every value is spelled as text and read by its column's type. Inlining a CSV file sets it. */
  values?: 'text'
}
