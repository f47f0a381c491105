import type { z } from 'zod'
import { asList } from '../../collections.js'
import type { Place, Problem } from '../../errors/problem.js'
import { checkShape } from '../../errors/shape.js'
import { quoted } from '../../errors/wording.js'
import { isJsonObject, type Json, type JsonObject } from '../../table/json.js'
import { looseName } from '../../table/names.js'
import { DEFAULT_KEY } from '../definition.js'
import { datasetSchema } from '../schemas.js'

/** One entry of `nested`: a dataset's settings, less those that say where its records are. */
export const nestedSchema = datasetSchema
  .omit({ records: true, file: true, encoding: true, sheet: true, formulaGuard: true })
  .extend({ parent: datasetSchema.shape.externalId.unwrap(), value: datasetSchema.shape.object.optional() })

/** Without these, nothing can be made of the children. */
const essentialsSchema = nestedSchema.pick({ object: true, parent: true, value: true, externalId: true }).strip()

/** What a child dataset takes from its parent, unless it has its own. */
const INHERITED = [
  ...['mode', 'env', 'locale', 'scope', 'onRemove', 'when', 'inherit'],
  ...['values', 'decimal', 'dateOrder', 'delimiter', 'nulls'],
]

/** How the children in one field of a dataset's records become a dataset of their own. */
export interface Nesting {
  /** The children's columns that refer to the parent. There are several only for a composite foreign key. */
  parent: string[]
  /** The column that a child fills if it is written as a bare value. */
  value?: string
  /** The flat dataset's settings, with the children's own `nested`. */
  settings: JsonObject & { object: string; externalId: string[] }
}

export function readNesting(
  written: Json | undefined,
  parentSettings: JsonObject,
  place: Place,
  problems: Problem[],
): Nesting | undefined {
  const own = isJsonObject(written) ? membersOf(written, (name) => !name.startsWith('_')) : written
  checkShape(nestedSchema, own, place, problems)
  const essentials = essentialsSchema.safeParse(own).data
  if (!essentials || !isJsonObject(own)) return undefined
  const { object, value, externalId = value ?? DEFAULT_KEY } = essentials
  const [parent, key] = [asList(essentials.parent), asList(externalId)]
  if (value !== undefined && isAmong(value, parent)) {
    const [message, hint] = [`${quoted(value)} is the parent's column`, "Name the link's other column."]
    problems.push({ code: 'INVALID_SHAPE', ...place, path: `${place.path}.value`, message, hint })
    return undefined
  }
  const { parent: _parent, value: _value, ...settings } = membersOf(own, isSound)
  const fullKey = [...parent.filter((column) => !isAmong(column, key)), ...key]
  return {
    parent,
    value,
    settings: { ...membersOf(parentSettings, isInherited), ...settings, object, externalId: fullKey },
  }
}

/** `onRemove: { set }` names the parent's columns, which the children don't have. */
function isInherited(name: string, value: Json): boolean {
  return INHERITED.includes(name) && isSound(name, value) && !(name === 'onRemove' && isJsonObject(value))
}

/** A bad setting is reported where it is written. It is not passed on, or it would be reported again. */
function isSound(name: string, value: Json): boolean {
  const shape: Record<string, z.ZodType> = nestedSchema.shape
  return Object.hasOwn(shape, name) ? shape[name]?.safeParse(value).success === true : INHERITED.includes(name)
}

function membersOf(settings: JsonObject, keeps: (name: string, value: Json) => boolean): JsonObject {
  return Object.fromEntries(
    Object.entries(settings).filter(([name, value]) => value !== undefined && keeps(name, value)),
  )
}

export function isAmong(name: string, columns: readonly string[]): boolean {
  return columns.some((column) => looseName(column) === looseName(name))
}

export function keyFieldsOf({ externalId }: JsonObject): string[] {
  return asList(externalId ?? DEFAULT_KEY).filter((field) => typeof field === 'string')
}

/** The columns that a dataset's settings name. */
export function columnsNamedIn(settings: JsonObject): string[] {
  const { columns, onRemove } = settings
  const maps = [columns, isJsonObject(onRemove) ? onRemove.set : undefined].filter(isJsonObject)
  return [...keyFieldsOf(settings), ...maps.flatMap((map) => Object.keys(map))]
}
