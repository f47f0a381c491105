import type { Place, Problem } from '../../errors/problem.js'
import { count } from '../../errors/wording.js'
import { tryJson } from '../../table/encode.js'
import { isJsonObject, type Json, type JsonObject } from '../../table/json.js'
import { CONDITION, type RecordSource } from '../definition.js'
import { expressionSource } from '../expression.js'
import { toJson } from '../to-json.js'
import { isKeyWrapper } from '../written-keys.js'
import { fieldIn, type KeyParts, referenceTo } from './keys.js'
import { isAmong, type Nesting } from './settings.js'

/** A record, and where the author wrote it. */
export interface Placed {
  record: JsonObject
  place: Place
  /** Absent at the top level. */
  parent?: Parent
}

export interface Parent extends Placed {
  /** Undefined if it has none that its children could refer to. */
  key: KeyParts | undefined
  /** The keys that it may have had in an earlier version. */
  formerKeys: KeyParts[]
}

export interface Reading {
  /** By a list's path, the lines of its items. */
  sources: ReadonlyMap<string, RecordSource>
  problems: Problem[]
}

/** The records in one field of a parent, each with the reference to it, and under its condition. */
export function childrenOf(
  parent: Parent,
  field: string,
  nesting: Nesting,
  isText: boolean,
  reading: Reading,
): Placed[] {
  const { problems, sources } = reading
  const path = `${parent.place.path}.${field}`
  const items = itemsOf(parent.record, field, isText, { ...parent.place, path, field }, problems)
  const links = items.length > 0 && linksTo(parent, field, nesting, problems)
  if (!links) return []
  const lines = sources.get(path)?.lines
  return items.flatMap((item, at) => {
    const line = lines?.[at] ?? parent.place.line
    const place = { ...parent.place, ...(line && { line }), path: `${path}[${at}]`, object: nesting.settings.object }
    const own = ownFields(item, nesting, place, problems)
    const condition = own && bothConditions(parent.record[CONDITION], own[CONDITION])
    const record = own && { ...links, ...own, ...(condition !== undefined && { [CONDITION]: condition }) }
    return record ? [{ record, place, parent }] : []
  })
}

/** In a file of text cells, the list is JSON text. */
function itemsOf(record: JsonObject, field: string, isText: boolean, place: Place, problems: Problem[]): Json[] {
  const written = (Object.hasOwn(record, field) ? record[field] : undefined) ?? []
  const isCell = isText && typeof written === 'string'
  const list = isCell ? toJson(tryJson(written.trim() || '[]'), place, problems) : written
  if (Array.isArray(list)) return list
  const hint = isCell ? 'Write a JSON list in the cell, such as ["read", "write"].' : 'Write a list, even of one.'
  problems.push({ code: 'INVALID_SHAPE', ...place, message: 'expected a list of nested records', hint })
  return []
}

/** The cells by which a child refers to its parent. */
function linksTo(
  { key, place }: Parent,
  field: string,
  { parent }: Nesting,
  problems: Problem[],
): JsonObject | undefined {
  if (key && (parent.length === 1 || parent.length === key.length)) return cellsFor(key, parent)
  const [message, hint] = key
    ? [
        `its key has ${count(key.length, 'part')}, but "parent" names ${count(parent.length, 'column')}`,
        'Name the one column that refers to the parent, or a column for each part of its key.',
      ]
    : [
        'the record has no key of its own by which its nested records could refer to it',
        "Give it one that is no expression, or use externalId: '$key' and give each record a $key.",
      ]
  problems.push({ code: 'MISSING_KEY', ...place, field, message, hint })
  return undefined
}

export function cellsFor(key: KeyParts, columns: readonly string[]): JsonObject {
  return Object.fromEntries(columns.map((column, at) => [column, columns.length === 1 ? referenceTo(key) : key[at]]))
}

function ownFields(item: Json, { parent, value }: Nesting, place: Place, problems: Problem[]): JsonObject | undefined {
  if (value !== undefined && item !== null && isBareValue(item, value)) return { [value]: item }
  if (!isJsonObject(item)) {
    const message = `a nested record must be ${value === undefined ? '' : 'a value or '}an object`
    const hint = 'To list bare values, name their column with "value" in the nested settings.'
    problems.push({ code: 'INVALID_SHAPE', ...place, message, ...(value === undefined && { hint }) })
    return undefined
  }
  const field = Object.keys(item).find((name) => item[name] !== undefined && isAmong(name, parent))
  if (field === undefined) return item
  const message = 'this column refers to the parent, which the nesting gives already'
  problems.push({ code: 'INVALID_VALUE', ...place, field, message, hint: 'Leave it out of the nested record.' })
  return undefined
}

/** An expression, a literal, a `ref()` and `{ externalId }` are objects, and yet one value. */
function isBareValue(item: Json, column: string): boolean {
  if (!isJsonObject(item)) return true
  const isEnvelope = typeof item.dialect === 'string' && ('source' in item || 'key' in item)
  return (isEnvelope || isKeyWrapper(item)) && fieldIn(item, column) === undefined
}

/** A condition that is no expression is passed on as it is, to be refused when its dataset is read. */
function bothConditions(outer: Json | undefined, inner: Json | undefined): Json | undefined {
  const given = [outer, inner].filter((condition): condition is Json => (condition ?? '') !== '')
  if (given.length < 2) return given[0]
  const sources = given.map((condition) => (typeof condition === 'string' ? condition : expressionSource(condition)))
  if (sources.includes(undefined)) return given[sources.indexOf(undefined)]
  return { dialect: 'cel', source: sources.map((source) => `(${source})`).join(' && ') }
}
