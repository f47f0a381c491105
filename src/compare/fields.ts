import { likeness } from '../errors/wording.js'
import type { Field } from '../package/definition.js'
import { SYSTEM_COLUMNS } from '../package/field-types.js'

export type FieldOutline = Pick<Field, 'name' | 'type' | 'multiple' | 'storage' | 'implied'> & { required?: boolean }

export interface FieldChange {
  object: string
  field: string
  type: string
  required: boolean
  stored: boolean
}

export interface RetypedField {
  object: string
  field: string
  /** A type that `multiple` turns into a list ends in `[]`. */
  from: string
  to: string
  category: 'safe' | 'needs_confirm' | 'destructive'
}

export interface RenamedField {
  object: string
  from: string
  to: string
}

export interface SuspectedRename {
  object: string
  field: string
  /** The likeliest first. */
  candidates: string[]
  /** The object lists the field in `removedFields`. */
  intended: boolean
}

export interface FieldComparison {
  added: FieldChange[]
  removed: FieldChange[]
  retyped: RetypedField[]
  renamed: RenamedField[]
  suspectedRenames: SuspectedRename[]
}

/** `links` are the operator's renames, which come before the author's. */
export function compareFields(
  installed: readonly FieldOutline[],
  {
    name: object,
    fields,
    removedFields,
  }: { name: string; fields: ReadonlyMap<string, Field>; removedFields: readonly string[] },
  links: readonly RenamedField[],
): FieldComparison {
  const before = new Map(installed.map((field) => [field.name, field]))
  const gone = new Map([...before].filter(([name]) => !fields.has(name)))
  const fresh = new Map([...fields].filter(([name]) => !before.has(name)))
  const claims = [
    ...links.filter((link) => link.object === object),
    ...[...fresh.values()].flatMap(({ name, renamedFrom }) => renamedFrom.map((from) => ({ object, from, to: name }))),
  ]
  const renamed = claims.filter(
    ({ from, to }) => gone.has(from) && fresh.has(to) && gone.delete(from) && fresh.delete(to),
  )
  const retyped = [...fields.values()].flatMap((field) => {
    const previous = before.get(renamed.find(({ to }) => to === field.name)?.from ?? field.name)
    return (previous && retyping(object, previous, field)) ?? []
  })
  const describe = ({ name, type, required = false, storage }: FieldOutline): FieldChange => ({
    object,
    field: name,
    type,
    required,
    stored: storage !== undefined,
  })
  const candidates = [...fresh.values()].filter(hasOwnColumn)
  const suspects = candidates.length === 0 ? [] : [...gone.values()].filter(hasOwnColumn)
  return {
    added: [...fresh.values()].map(describe),
    removed: [...gone.values()].map(describe),
    retyped,
    renamed,
    suspectedRenames: suspects.map((field) => ({
      object,
      field: field.name,
      candidates: candidates
        .toSorted((one, other) => resemblance(field, other) - resemblance(field, one))
        .map(({ name }) => name),
      intended: removedFields.includes(field.name),
    })),
  }
}

export function retyping(object: string, before: FieldOutline, after: FieldOutline): RetypedField | undefined {
  const [from, to] = [typeLabel(before), typeLabel(after)]
  if (from === to) return undefined
  return {
    object,
    field: after.name,
    from,
    to,
    category: !before.storage ? 'safe' : after.storage ? 'needs_confirm' : 'destructive',
  }
}

function typeLabel({ type, multiple }: FieldOutline): string {
  return multiple ? `${type}[]` : type
}

function hasOwnColumn({ name, storage, implied }: FieldOutline): boolean {
  return storage !== undefined && !implied && !SYSTEM_COLUMNS.has(name)
}

function resemblance(one: FieldOutline, other: FieldOutline): number {
  return likeness(one.name, other.name) + (one.type === other.type ? 0.4 : one.storage === other.storage ? 0.2 : 0)
}
