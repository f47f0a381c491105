import type { ValueType } from '../table/table.js'

/** How a declared field's values are kept. Two field types with one storage share a column. */
export type Storage = 'text' | 'decimal' | 'boolean' | 'date' | 'timestamp' | 'time' | 'json' | 'list'

const TYPES_BY_STORAGE = {
  text: [
    'text',
    'textarea',
    'markdown',
    'richtext',
    'html',
    'code',
    'email',
    'url',
    'phone',
    'color',
    'password',
    'secret',
    'autonumber',
    'select',
    'radio',
    'lookup',
    'master_detail',
    'tree',
    'user',
    'image',
    'file',
    'avatar',
    'video',
    'audio',
    'signature',
    'qrcode',
  ],
  decimal: ['number', 'currency', 'percent', 'rating', 'progress', 'slider'],
  boolean: ['boolean', 'toggle'],
  date: ['date'],
  timestamp: ['datetime'],
  time: ['time'],
  json: ['json', 'location', 'address', 'composite', 'record', 'repeater', 'vector'],
  list: ['multiselect', 'checkboxes', 'tags'],
} as const satisfies Record<Storage, readonly string[]>

export const COMPUTED_TYPES = ['formula', 'summary'] as const

export type FieldTypeOf<Kept extends Storage> = (typeof TYPES_BY_STORAGE)[Kept][number]
export type FieldType = FieldTypeOf<Storage> | (typeof COMPUTED_TYPES)[number]

const STORAGE_OF = new Map<string, Storage>(
  Object.entries(TYPES_BY_STORAGE).flatMap(([storage, types]) =>
    types.map((type) => [type, storage as Storage] as const),
  ),
)

export const FIELD_TYPES = [...Object.values(TYPES_BY_STORAGE).flat(), ...COMPUTED_TYPES]
export const LOOKUP_TYPES: readonly FieldType[] = ['lookup', 'master_detail', 'tree', 'user']
export const SECRET_TYPES: readonly FieldType[] = ['password', 'secret']

/** The columns of every declared table. A field may have one of these names if it has the same storage. */
export const SYSTEM_COLUMNS: ReadonlyMap<string, Storage> = new Map([
  ['id', 'text'],
  ['organization_id', 'text'],
  ['owner_id', 'text'],
  ['created_at', 'timestamp'],
  ['updated_at', 'timestamp'],
])

/** ObjectStack gives every object these too. Here an object gets one, as text, where its package uses it. */
export const IMPLIED_FIELDS = ['created_by', 'updated_by', 'owning_business_unit_id']

/** Undefined for a computed field, which has no column. */
export function storageOf(type: FieldType, multiple: boolean): Storage | undefined {
  const storage = STORAGE_OF.get(type)
  return multiple && storage && storage !== 'json' ? 'list' : storage
}

export function valueTypeOf(storage: Storage): ValueType {
  return { kind: storage === 'list' ? 'json' : storage }
}
