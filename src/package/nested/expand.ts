import { unique } from '../../collections.js'
import type { Place, Problem } from '../../errors/problem.js'
import { quoted } from '../../errors/wording.js'
import { isJsonObject, type Json, type JsonObject } from '../../table/json.js'
import { matchName } from '../../table/names.js'
import { type Body, itemsIn } from '../bodies.js'
import type { Origin, RecordSource } from '../definition.js'
import { COMPUTED_TYPES } from '../field-types.js'
import { childrenOf, type Placed, type Reading } from './children.js'
import { asFlatRecords, asParents, type Level } from './parents.js'
import { columnsNamedIn, isAmong, readNesting } from './settings.js'

interface Expansion extends Reading {
  /** The stored fields that the artifact declares for an object. */
  declaredFields(object: Json | undefined): string[]
}

interface FlatDataset {
  dataset: Json
  path: string
  source?: RecordSource
}

/** A level, with what only the expansion needs of it. */
interface Nest extends Level {
  /** Where its settings stand. */
  place: Place & { path: string }
  value?: string
  source?: RecordSource
}

/**
 * Spells each nested dataset as a flat one, right after its parent, so that nothing else need know about nesting.
 * The origin that comes back says where each child was written.
 */
export function expandNested(bodies: readonly Body[], origin: Origin, problems: Problem[]): [Body[], Origin] {
  const sources = new Map(origin.sources)
  const expansion: Expansion = { sources, problems, declaredFields: (object) => declaredFields(object, bodies) }
  const expanded = bodies.map((body) => {
    const data = itemsIn(body.artifact, 'data')
    if (!data.some(hasNested)) return body
    const flat = data.flatMap((dataset, at): FlatDataset[] => {
      const path = body.paths.get('data')?.[at] ?? ''
      if (!hasNested(dataset)) return [{ dataset, path }]
      return expandDataset(dataset, { ...(origin.file && { file: origin.file }), path }, expansion)
    })
    for (const { path, source } of flat) if (source) sources.set(path, source)
    const artifact = { ...body.artifact, data: flat.map(({ dataset }) => dataset) }
    const paths = flat.map(({ path }) => path)
    return { ...body, artifact, paths: new Map(body.paths).set('data', paths) }
  })
  return [expanded, { ...origin, sources }]
}

export function hasNested(dataset: Json | undefined): dataset is JsonObject & { nested: JsonObject } {
  return isJsonObject(dataset) && isJsonObject(dataset.nested)
}

function expandDataset(dataset: JsonObject, at: Nest['place'], expansion: Expansion): FlatDataset[] {
  const place = typeof dataset.object === 'string' ? { ...at, object: dataset.object } : at
  const source = expansion.sources.get(at.path)
  const written = itemsIn(dataset, 'records')
  const records = written.map((record, index): Placed => {
    const inFile = source && { file: source.file, line: source.lines[index] }
    return {
      record: isJsonObject(record) ? record : {},
      place: { ...place, ...inFile, path: `${at.path}.records[${index}]` },
    }
  })
  const nest: Nest = { settings: dataset, parent: [], records, place, source }
  const { nested: _, ...own } = dataset
  if (Array.isArray(own.records)) own.records = withoutChildren(written, nest)
  return [{ dataset: own, path: at.path }, ...descendantsOf(nest, expansion)]
}

function descendantsOf(nest: Nest, expansion: Expansion): FlatDataset[] {
  const { settings } = nest
  if (!hasNested(settings)) return []
  const parents = asParents(nest)
  return Object.entries(settings.nested).flatMap(([name, written]) => {
    const place = { ...nest.place, path: `${nest.place.path}.nested.${name}` }
    if (written === undefined || !isFreeName(name, nest, place, expansion)) return []
    const nesting = readNesting(written, settings, place, expansion.problems)
    if (!nesting) return []
    const records = fieldsFor(name, nest).flatMap((field) =>
      parents.flatMap((parent) => childrenOf(parent, field, nesting, settings.values === 'text', expansion)),
    )
    // While the parent's file is unread, so are the children.
    const file = settings.records === undefined && typeof settings.file === 'string' ? { file: settings.file } : {}
    const child: Nest = {
      ...nesting,
      settings: { ...nesting.settings, ...file },
      records,
      place: { ...place, object: nesting.settings.object },
      source: nest.source,
    }
    return [asFlat(child, expansion.problems), ...descendantsOf(child, expansion)]
  })
}

/** `nulls` and `skipColumns` are used up here, as a file's are, since Seedkeep 1.0 would not apply them to a stored body. */
function asFlat(nest: Nest, problems: Problem[]): FlatDataset {
  const { nested: _nested, skipColumns: _skipped, nulls, ...dataset } = nest.settings
  if (dataset.file === undefined) dataset.records = withoutChildren(asFlatRecords(nest, problems), nest)
  const places = nest.records.map(({ place }) => place)
  const isNullSettled = Array.isArray(nulls) && nulls.length === 0
  const { file = nest.place.file, mayHideNulls } = nest.source ?? {}
  const source = { file, lines: [], places, mayHideNulls: mayHideNulls && !isNullSettled }
  return { dataset, path: nest.place.path, source }
}

function withoutChildren(records: readonly Json[], nest: Nest): Json[] {
  const names = hasNested(nest.settings) ? Object.keys(nest.settings.nested) : []
  const fields = new Set(names.flatMap((name) => (isColumn(name, nest) ? [] : fieldsFor(name, nest))))
  return records.map((record) =>
    fields.size > 0 && isJsonObject(record)
      ? Object.fromEntries(Object.entries(record).filter(([field]) => !fields.has(field)))
      : record,
  )
}

/** A file's header may differ from the name in case and spacing, as it may from a column's. */
function fieldsFor(name: string, { settings, records }: Nest): string[] {
  if (settings.values !== 'text') return [name]
  return matchName(name, unique(records.flatMap(({ record }) => Object.keys(record))), String)
}

function isColumn(name: string, { settings, value }: Nest): boolean {
  return name.startsWith('$') || name === value || isAmong(name, columnsNamedIn(settings))
}

function isFreeName(name: string, nest: Nest, place: Place, { declaredFields, problems }: Expansion): boolean {
  if (!isColumn(name, nest) && !declaredFields(nest.settings.object).includes(name)) return true
  const use = name.startsWith('$') ? 'starts with $, as the settings of a record do' : 'is also needed as a column'
  const hint = 'Give the nested records another name, here and in the records.'
  problems.push({ code: 'INVALID_SHAPE', ...place, message: `${quoted(name)} ${use}`, hint })
  return false
}

function declaredFields(object: Json | undefined, bodies: readonly Body[]): string[] {
  const isComputed = (field: Json | undefined): boolean =>
    isJsonObject(field) && COMPUTED_TYPES.some((type) => type === field.type)
  return bodies
    .flatMap(({ artifact }) => [...itemsIn(artifact, 'objects'), ...itemsIn(artifact, 'objectExtensions')])
    .filter(isJsonObject)
    .filter(({ name, extend }) => (extend ?? name) === object)
    .flatMap(({ fields }) => Object.entries(isJsonObject(fields) ? fields : {}))
    .flatMap(([name, field]) => (isComputed(field) ? [] : [name]))
}
