import { unique } from '../collections.js'
import type { DeclaredObject, Field } from '../package/definition.js'
import { SECRET_TYPES, SYSTEM_COLUMNS } from '../package/field-types.js'
import type { Json } from '../table/json.js'
import type { RenamedField } from './fields.js'
import { isSameValue } from './outline.js'
import { fromAndTo, type ShippedValue } from './values.js'

export const FIELD_SETTINGS = ['label', 'required', 'unique', 'default', 'options'] as const

export interface ChangedField {
  object: string
  /** For a unique index over several fields, their names with ", " between them. */
  field: string
  setting: (typeof FIELD_SETTINGS)[number]
  /** Each is absent where that version has no such setting. */
  from?: ShippedValue
  to?: ShippedValue
}

const MASK = '***'

const READERS = {
  label: ({ settings }) => settings.label,
  required: ({ required }) => required,
  default: (field) => field.default ?? field.settings.defaultValue,
  options: ({ settings }) => settings.options,
} satisfies Partial<Record<ChangedField['setting'], (field: Field) => Json | undefined>>

/** The settings that differ, of the fields that both versions have. */
export function changedFields(
  before: DeclaredObject,
  after: DeclaredObject,
  renames: readonly RenamedField[],
): ChangedField[] {
  const newName = (name: string): string => renames.find(({ from }) => from === name)?.to ?? name
  const changes = [...before.fields.values()].flatMap((old) => {
    const field = after.fields.get(newName(old.name))
    return field ? settingChanges(after.name, old, field) : []
  })
  return [...changes, ...uniqueChanges(before, after, newName)]
}

function settingChanges(object: string, before: Field, after: Field): ChangedField[] {
  const isSecret = [before, after].some(({ type }) => SECRET_TYPES.includes(type))
  return (Object.keys(READERS) as (keyof typeof READERS)[]).flatMap((setting) => {
    const [from, to] = [before, after].map((field) => READERS[setting](field) ?? undefined)
    const shown = (value: Json | undefined): Json | undefined =>
      isSecret && value !== undefined && (setting === 'default' || setting === 'options') ? MASK : value
    return isSameValue(from, to) ? [] : [{ object, field: after.name, setting, ...fromAndTo(shown(from), shown(to)) }]
  })
}

/** A field's own `unique` and an entry in the object's `indexes` are two ways to say one thing. */
function uniqueChanges(
  before: DeclaredObject,
  after: DeclaredObject,
  newName: (name: string) => string,
): ChangedField[] {
  const listed = ({ indexes }: DeclaredObject, nameOf: (name: string) => string) =>
    indexes
      .filter((index) => index.unique)
      .map(({ fields, unique }) => ({
        id: JSON.stringify(fields.map(nameOf).sort()),
        fields: fields.map(nameOf),
        unique,
      }))
  const [old, current] = [listed(before, newName), listed(after, String)]
  const oldNames = [...before.fields.keys()].map(newName)
  const isInBoth = (name: string): boolean =>
    SYSTEM_COLUMNS.has(name) || oldNames.includes(name) === after.fields.has(name)
  return unique([...current, ...old].map(({ id }) => id)).flatMap((id): ChangedField[] => {
    const [from, to] = [old, current].map((indexes) => {
      const kinds = indexes.filter((index) => index.id === id).map((index) => index.unique)
      return kinds.includes('global') ? 'global' : kinds.length > 0
    })
    const { fields = [] } = [...current, ...old].find((index) => index.id === id) ?? {}
    // One that comes or goes with its fields is a part of that change.
    if (from === to || !fields.some(isInBoth)) return []
    return [{ object: after.name, field: fields.join(', '), setting: 'unique', from, to }]
  })
}

/** Rows that were allowed may clash now, which fails their tenant. */
export function tightensUnique({ setting, from, to }: ChangedField): boolean {
  return setting === 'unique' && (from === false || to === 'global')
}
