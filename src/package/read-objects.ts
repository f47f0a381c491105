import { asList, getOrAdd } from '../collections.js'
import type { Place, Problem } from '../errors/problem.js'
import { checkShape } from '../errors/shape.js'
import { didYouMean, quoted } from '../errors/wording.js'
import { isJsonObject, type Json, type JsonObject } from '../table/json.js'
import { matchName } from '../table/names.js'
import type { Dataset, DeclaredObject, Definition, Field } from './definition.js'
import { IMPLIED_FIELDS, LOOKUP_TYPES, SYSTEM_COLUMNS, storageOf } from './field-types.js'
import { defaultOf } from './objectstack/defaults.js'
import { extensionSchema, fieldSchema, nameSchema, objectSchema } from './schemas.js'

interface Members {
  fields?: JsonObject | null
  removedFields?: string[]
  indexes?: { fields: string[]; unique?: boolean | string }[] | null
}

/** An extension of the package's own object is folded into it. One of another package's object stands on its own. */
export function readObjects(
  objectItems: [Json, Place][],
  extensionItems: [Json, Place][],
  datasets: readonly Dataset[],
  problems: Problem[],
): Pick<Definition, 'objects' | 'extensions'> {
  const objects = new Map<string, DeclaredObject>()
  const extensions = new Map<string, DeclaredObject>()
  const taken = new Set<string>()
  for (const [input, at] of objectItems) {
    const place = isJsonObject(input) && typeof input.name === 'string' ? { ...at, object: input.name } : at
    const parsed = checkShape(objectSchema, input, place, problems)
    if (!parsed) continue
    if (taken.has(parsed.name.toLowerCase()))
      problems.push({ code: 'INVALID_SHAPE', ...place, message: 'the object is declared twice' })
    taken.add(parsed.name.toLowerCase())
    const object = {
      ...emptyObject(parsed.name, place),
      external: Boolean(parsed.external),
      global: parsed.tenancy?.enabled === false,
      settings: input as JsonObject,
    }
    addMembers(object, parsed, place, problems)
    objects.set(object.name, object)
  }
  for (const [input, at] of extensionItems) {
    const parsed = checkShape(extensionSchema, input, at, problems)
    if (!parsed) continue
    const place = { ...at, object: parsed.extend }
    addMembers(
      objects.get(parsed.extend) ?? getOrAdd(extensions, parsed.extend, () => emptyObject(parsed.extend, place)),
      parsed,
      place,
      problems,
    )
  }
  for (const object of objects.values()) {
    addImpliedFields(object, datasets)
    object.tenantField = tenantFieldOf(object)
    problems.push(...indexProblems(object))
  }
  for (const object of [...objects.values(), ...extensions.values()]) problems.push(...renameProblems(object))
  return { objects, extensions }
}

function emptyObject(name: string, place: Place): DeclaredObject {
  return {
    name,
    external: false,
    global: false,
    fields: new Map(),
    indexes: [],
    removedFields: [],
    settings: {},
    place,
  }
}

function addImpliedFields(object: DeclaredObject, datasets: readonly Dataset[]): void {
  const own = datasets.filter((dataset) => dataset.object === object.name)
  for (const name of IMPLIED_FIELDS) {
    // A file's header may already stand for a declared field, such as `createdBy`.
    if (matchName(name, [...object.fields.keys()], String).length > 0) continue
    const isUsed =
      object.indexes.some(({ fields }) => fields.includes(name)) ||
      own.some(({ records }) => records.some((record) => record[name] !== undefined))
    if (isUsed) object.fields.set(name, { ...toField(object.name, name, { type: 'text' }, {}), implied: true })
  }
}

function tenantFieldOf({ settings: { tenancy }, global, fields }: DeclaredObject): string | undefined {
  const name = isJsonObject(tenancy) && !global ? tenancy.tenantField : undefined
  return typeof name === 'string' && fields.get(name)?.storage === 'text' && !SYSTEM_COLUMNS.has(name)
    ? name
    : undefined
}

/** What is wrong with the fields that another package adds to `object`. */
export function fieldClashes(object: DeclaredObject, { fields, place }: DeclaredObject): Problem[] {
  return [...fields.values()].flatMap((field) => {
    const isRetyped = (object.fields.get(field.name) ?? field).storage !== field.storage
    const message = isRetyped
      ? 'its own package declares this field, with another kind of type'
      : nameClash(object, field)
    return message
      ? [{ code: 'INVALID_SHAPE', ...place, field: field.name, message, hint: 'Give the field another name.' }]
      : []
  })
}

function addMembers(
  object: DeclaredObject,
  { fields, indexes, removedFields = [] }: Members,
  owner: Place,
  problems: Problem[],
): void {
  object.removedFields.push(...removedFields)
  for (const [name, input] of Object.entries(fields ?? {})) {
    const place = { ...owner, path: `${owner.path}.fields.${name}`, field: name }
    const parsed = checkShape(fieldSchema, input, place, problems)
    if (!parsed || !checkShape(nameSchema, name, place, problems)) continue
    const field = toField(object.name, name, parsed, input as JsonObject)
    const message = nameClash(object, field)
    if (message) problems.push({ code: 'INVALID_SHAPE', ...place, message, hint: 'Give the field another name.' })
    else object.fields.set(name, field)
    if (field.storage && (parsed.unique || parsed.index))
      object.indexes.push({ fields: [name], unique: uniqueness(parsed.unique) })
  }
  for (const index of indexes ?? []) object.indexes.push({ fields: index.fields, unique: uniqueness(index.unique) })
}

function uniqueness(written: boolean | string | null | undefined): boolean | 'global' {
  return written === 'global' ? written : Boolean(written)
}

function toField(
  object: string,
  name: string,
  parsed: ReturnType<typeof fieldSchema.parse>,
  settings: JsonObject,
): Field {
  const { type } = parsed
  const storage = storageOf(type, parsed.multiple ?? false)
  const implied = type === 'tree' ? object : type === 'user' ? 'sys_user' : undefined
  const isLookup = LOOKUP_TYPES.includes(type)
  const chosen = parsed.options?.filter((option) => option.default).map((option) => option.value) ?? []
  const written = parsed.defaultValue ?? (storage === 'list' && chosen.length > 0 ? chosen : chosen[0])
  return {
    name,
    type,
    multiple: storage !== storageOf(type, false),
    storage,
    required: parsed.required ?? false,
    reference: isLookup ? (parsed.reference ?? implied) : undefined,
    options:
      parsed.options?.length && type !== 'tags' ? parsed.options.map((option) => String(option.value)) : undefined,
    // A lookup's default names the current user, and a seed has none.
    default: isLookup || written === undefined ? undefined : defaultOf(written, storage),
    renamedFrom: asList(parsed.renamedFrom),
    convertedFrom: asList(parsed.convertedFrom),
    settings,
  }
}

function nameClash(object: DeclaredObject, { name, storage }: Field): string | undefined {
  if (name.startsWith('$')) return 'names that start with $ are reserved'
  const system = SYSTEM_COLUMNS.get(name)
  if (system && system !== storage)
    return `every table has a ${system} column of this name, which can't hold the field's type`
  const lower = name.toLowerCase()
  const twin = [...SYSTEM_COLUMNS.keys(), ...object.fields.keys()].find(
    (other) => other !== name && other.toLowerCase() === lower,
  )
  return twin && `the name differs from ${quoted(twin)} only in case, and SQLite can't tell them apart`
}

function indexProblems({ indexes, fields, place }: DeclaredObject): Problem[] {
  return indexes
    .flatMap((index) => index.fields)
    .filter((name) => !fields.has(name) && !SYSTEM_COLUMNS.has(name))
    .map((name) => ({
      code: 'UNKNOWN_COLUMN',
      ...place,
      field: name,
      message: 'an index names a field that the object lacks',
      hint: didYouMean(name, fields.keys()),
    }))
}

function renameProblems({ fields, place }: DeclaredObject): Problem[] {
  const problems: Problem[] = []
  const claims = new Map<string, string>()
  for (const { name, renamedFrom } of fields.values()) {
    const refuse = (message: string, hint: string): number =>
      problems.push({ code: 'INVALID_RENAME', ...place, field: name, message, hint })
    for (const former of new Set(renamedFrom)) {
      const rival = claims.get(former)
      if (fields.has(former)) {
        refuse(
          `renamedFrom names ${quoted(former)}, which is still declared`,
          'To swap or reuse a name, free it in one version and take it in the next.',
        )
      } else if (SYSTEM_COLUMNS.has(former) || SYSTEM_COLUMNS.has(name)) {
        refuse('the columns that every table has cannot take part in a rename', 'Remove renamedFrom.')
      } else if (rival) {
        refuse(
          `both this field and ${quoted(rival)} claim to be renamed from ${quoted(former)}`,
          'Keep renamedFrom on one of them.',
        )
      }
      claims.set(former, name)
    }
  }
  return problems
}
