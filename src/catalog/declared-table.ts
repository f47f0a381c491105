import type { DeclaredObject, Field } from '../package/definition.js'
import { expressionSource } from '../package/expression.js'
import { type FieldType, SECRET_TYPES, type Storage, SYSTEM_COLUMNS, valueTypeOf } from '../package/field-types.js'
import { isRefusal } from '../table/encode.js'
import type { Column, Reference, Table, Value, ValueType } from '../table/table.js'
import { timeOrderedId } from '../table/time-ordered-ids.js'
import { encodeField } from './cells.js'

/** A column of a declared table, as the ledger remembers it. */
export interface DeclaredColumn {
  name: string
  type: FieldType
  multiple: boolean
  storage: Storage
  reference?: string
  default: Value
  /** The default that rows older than the column were given. */
  initial: Value
  /** No field has this column any more. It keeps its data. */
  retired?: boolean
  /** See `Field`. */
  implied?: true
}

export interface DeclaredIndex {
  name: string
  columns: string[]
  unique: boolean
  /** Tenants whose rows break the unique index. It leaves them out until they are mended. */
  exempt?: string[]
  /** It is to hold across tenants, and is not built, since two tenants' rows break it. */
  unbuilt?: true
}

export interface DeclaredShape {
  global: boolean
  tenantField?: string
  columns: DeclaredColumn[]
  indexes: DeclaredIndex[]
}

/** How a database keeps each storage. */
export type ColumnTypes = (storage: Storage) => Pick<Column, 'type' | 'storage' | 'lossy'>

/** The types with no database's limits, for checking a package on its own. */
export const IDEAL_TYPES: ColumnTypes = (storage) => ({ type: valueTypeOf(storage), storage })

export function columnsOf(object: DeclaredObject, types: ColumnTypes): DeclaredColumn[] {
  return [...object.fields.values()].flatMap((field) => {
    const { name, type, multiple, storage, reference, implied } = field
    if (!storage) return []
    const value = SYSTEM_COLUMNS.has(name) ? null : constantOf(field, storage, types(storage).type)
    return [{ name, type, multiple, storage, reference, default: value, initial: value, implied }]
  })
}

function constantOf(field: Field, storage: Storage, type: ValueType): Value {
  if (field.default === undefined || expressionSource(field.default) !== undefined) return null
  const value = encodeField(type, field.default, { list: storage === 'list' })
  return isRefusal(value) ? null : value
}

export function describeDeclared(name: string, shape: DeclaredShape, types: ColumnTypes): Table {
  const columns: Column[] = [
    ...[...SYSTEM_COLUMNS].map(([name, storage]) => ({ name, ...types(storage), nullable: name !== 'id' })),
    ...shape.columns
      .filter((column) => !SYSTEM_COLUMNS.has(column.name))
      .map(({ name, storage, initial }) => ({ name, ...types(storage), nullable: true, default: { value: initial } })),
  ]
  const at = (name: string): number => columns.findIndex((column) => column.name === name)
  const references = shape.columns.flatMap(({ name, reference, storage }): Reference[] => {
    return reference ? [{ columns: [at(name)], object: reference, many: storage === 'list', enforced: false }] : []
  })
  return {
    name,
    label: name,
    declared: true,
    columns,
    primaryKey: [at('id')],
    id: [at('id')],
    // Ids that grow go at the end of their indexes, where random ones would touch every page.
    makeId: timeOrderedId,
    uniqueKeys: shape.indexes
      .filter((index) => index.unique && !index.unbuilt)
      .map((index) => ({ name: index.name, columns: index.columns.map(at) })),
    foreignKeys: [],
    references,
    tenancy: shape.global ? { by: 'nothing' } : { by: 'column', column: at('organization_id') },
    tenantCopy: shape.tenantField === undefined ? undefined : at(shape.tenantField),
    secrets: shape.columns.filter((column) => SECRET_TYPES.includes(column.type)).map((column) => at(column.name)),
    owner: at('owner_id'),
    createdAt: at('created_at'),
    updatedAt: at('updated_at'),
    hasTriggers: false,
    reusesIds: false,
    hidesRows: false,
  }
}
