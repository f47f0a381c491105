import { getOrAdd } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { quoted } from '../../errors/wording.js'
import { isFlat, type Json, type JsonObject } from '../../table/json.js'
import { itemsIn } from '../bodies.js'
import { type Dataset, type Definition, type Field, isSystemObject, placeOfRecord } from '../definition.js'
import { type Envelope, envelopeOf, isForLater, translated } from './dialects.js'
import { fieldFinder, fieldsOf } from './fields.js'
import { isBuiltByObjectStack } from './ignored-settings.js'

/** ObjectStack takes a value of these forms for a row's id, and stores it unchecked. */
const ID = /^(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{24})$/i

/** A value in Seedkeep's terms, or why it stays as it is. */
type Translation = { value: Json } | Pick<Problem, 'code' | 'message' | 'hint'> | undefined

/**
 * Rewrites the values that ObjectStack spells its own way: templates, schedules and `referenceVia` pointers. The body
 * is rewritten too, so to a site that has the package in its first spelling, this is an ordinary upgrade.
 */
export function translateRecords(definition: Definition, all: readonly Definition[], problems: Problem[]): Definition {
  const isBuilt = isBuiltByObjectStack(definition)
  const datasets = definition.datasets.map((dataset) => translateDataset(dataset, all, isBuilt, problems))
  const changed = new Map(
    datasets.filter((dataset, at) => dataset !== definition.datasets[at]).map(({ index, records }) => [index, records]),
  )
  if (changed.size === 0) return definition
  const data = itemsIn(definition.body, 'data').map((written, index) =>
    changed.has(index) ? { ...(written as JsonObject), records: changed.get(index) } : written,
  )
  const { body, untranslated = body } = definition
  return { ...definition, datasets, body: { ...body, data }, untranslated }
}

function translateDataset(
  dataset: Dataset,
  all: readonly Definition[],
  isBuilt: boolean,
  problems: Problem[],
): Dataset {
  const fields = fieldsOf(dataset.object, all)
  const fieldOf = fieldFinder(dataset, fields)
  const hasPointers = [...fields.values()].some(({ settings }) => settings.referenceVia !== undefined)
  if (!hasPointers && dataset.records.every(isFlat)) return dataset
  const pointer = pointerTranslator(all)
  const translate = (record: JsonObject, name: string): Translation => {
    const [value, field] = [record[name], fieldOf(name)]
    const envelope = envelopeOf(value)
    if (envelope) return translateEnvelope(value as JsonObject, envelope, field, isBuilt)
    const via = field?.type === 'text' ? field.settings.referenceVia : undefined
    if (typeof via !== 'string' || typeof value !== 'string' || value === '') return undefined
    return pointer(value, via, record[Object.keys(record).find((other) => fieldOf(other)?.name === via) ?? via])
  }
  const reported = new Set<string>()
  const records = dataset.records.map((record, at) => {
    let result = record
    for (const field in record) {
      const translation = (hasPointers || typeof record[field] === 'object') && translate(record, field)
      if (!translation) continue
      if ('value' in translation) result = { ...result, [field]: translation.value }
      else if (!reported.has(field + translation.message)) {
        reported.add(field + translation.message)
        problems.push({ ...translation, ...placeOfRecord(dataset, at), field })
      }
    }
    return result
  })
  return records.some((record, at) => record !== dataset.records[at]) ? { ...dataset, records } : dataset
}

/** A column that holds JSON, as any existing table's may, can be meant to hold the template itself. */
function translateEnvelope(
  written: JsonObject,
  envelope: Envelope,
  field: Field | undefined,
  isBuilt: boolean,
): Translation {
  if (envelope.dialect === 'cel') return undefined
  const holdsJson = !field || field.storage === 'json' || field.storage === 'list'
  if (holdsJson && isForLater(written, envelope, isBuilt)) {
    const message = `the ${envelope.dialect} expression is taken for the app's own, and stored as it is written, where ObjectStack evaluates it`
    return { code: 'SETTING_IGNORED', message }
  }
  const result = translated(envelope)
  return 'value' in result
    ? result
    : { code: 'INVALID_VALUE', message: `the template ${result.reason}`, hint: result.hint }
}

/** A pointer is the key of a row, in the object that the field `via` names. */
function pointerTranslator(
  all: readonly Definition[],
): (key: string, via: string, object: Json | undefined) => Translation {
  const shipped = new Map<string, Set<Json | undefined>>()
  const namesIn = (object: string): Set<Json | undefined> =>
    new Set(
      all
        .flatMap(({ datasets }) => datasets.filter((dataset) => dataset.object === object))
        .flatMap(({ records, key }) => records.flatMap((record) => ['id', ...key].map((field) => record[field]))),
    )
  const ignored = (reason: string, hint: string): Translation => ({
    code: 'SETTING_IGNORED',
    message: `referenceVia is not honoured, and the value is stored as text: ${reason}`,
    hint,
  })
  return (key, via, object) => {
    if (typeof object !== 'string' || object === '')
      return ignored(`${quoted(via)} names no object`, `Give the record a value for ${quoted(via)}.`)
    if (ID.test(key) && !getOrAdd(shipped, object, () => namesIn(object)).has(key)) return undefined
    const declared = all.map(({ objects }) => objects.get(object)).find(Boolean)
    if (declared ? declared.external : isSystemObject(object))
      return ignored(`${quoted(object)} may have no table here`, 'If it has one, write ref(object, key).')
    return { value: { dialect: 'ref', object, key } }
  }
}
