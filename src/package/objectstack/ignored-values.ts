import type { Problem } from '../../errors/problem.js'
import { isJsonObject, type Json, type JsonObject } from '../../table/json.js'
import { canonicalNumber } from '../../table/numbers.js'
import { type Dataset, type Definition, type Field, placeOfRecord } from '../definition.js'
import { expressionSource } from '../expression.js'
import { asWritten } from '../literal.js'
import { envelopeOf } from './dialects.js'
import { fieldFinder, fieldsOf } from './fields.js'
import { isBuiltByObjectStack } from './ignored-settings.js'

/** By setting: does a value, as text, break this bound? */
const BOUNDS: Record<string, (text: string, bound: number) => boolean> = {
  maxLength: (text, bound) => text.length > bound,
  minLength: (text, bound) => text.length < bound,
  max: (text, bound) => Number(text) > bound,
  min: (text, bound) => Number(text) < bound,
  scale: (text, bound) => (canonicalNumber(text)?.split('.')[1]?.length ?? 0) > bound,
}

/** ObjectStack checks a value against these, in lists or files that Seedkeep doesn't have. */
const UNCHECKED = ['valueDomain', 'accept', 'maxSize']

/** The ids that an expression can give a reference without any lookup. */
const KNOWN_ID = /^\s*(?:os\.org|os\.user|ctx\.user|current_user|user)\.id\s*$/

/** Advice on values that ObjectStack would refuse, fill in or work out. Each kind is reported once for a field. */
export function ignoredInRecords(definition: Definition, all: readonly Definition[]): Problem[] {
  const isBuilt = isBuiltByObjectStack(definition)
  return definition.datasets.flatMap((dataset) => adviseOnDataset(dataset, fieldsOf(dataset.object, all), isBuilt))
}

function adviseOnDataset(dataset: Dataset, fields: Map<string, Field>, isBuilt: boolean): Problem[] {
  const found = new Map<string, Problem>()
  const note = (at: number, field: string, message: string | undefined): void => {
    if (message && !found.has(field + message))
      found.set(field + message, { code: 'SETTING_IGNORED', ...placeOfRecord(dataset, at), field, message })
  }
  const fieldOf = fieldFinder(dataset, fields)
  const unfilled = dataset.mode === 'update' ? [] : [...fields.values()].filter((field) => whenLeftOut(field, isBuilt))
  const gives = (record: JsonObject, field: Field): boolean =>
    Object.keys(record).some((name) => fieldOf(name) === field && (record[name] ?? null) !== null)
  const checks = new Map<string, Check>()
  const checksPlainValues = [...fields.values()].some(
    ({ type, settings }) =>
      type === 'secret' || [...Object.keys(BOUNDS), ...UNCHECKED].some((name) => settings[name] !== undefined),
  )
  for (const [at, record] of dataset.records.entries()) {
    for (const name in record) {
      if (!checksPlainValues && typeof record[name] !== 'object') continue
      if (!checks.has(name)) checks.set(name, checkFor(fieldOf(name), isBuilt))
      note(at, name, checks.get(name)?.(record[name]))
    }
    for (const field of unfilled) if (!gives(record, field)) note(at, field.name, whenLeftOut(field, isBuilt))
  }
  return [...found.values()]
}

/** Says what ObjectStack would do otherwise with a value. */
type Check = (value: Json | undefined) => string | undefined

function checkFor(field: Field | undefined, isBuilt: boolean): Check {
  const { settings = {}, type } = field ?? {}
  const bounds = Object.entries(BOUNDS).flatMap(([name, breaks]) => {
    const bound = settings[name]
    return typeof bound === 'number' ? [{ name, bound, breaks }] : []
  })
  const unchecked = UNCHECKED.find((name) => settings[name] !== undefined)
  return (written) => {
    if (written === undefined || written === '') return undefined
    const value = isJsonObject(written) && written.dialect === 'literal' ? asWritten(written) : written
    if (typeof value === 'object') return ofObject(value, field, isBuilt)
    if (isBuilt && type === 'secret') return 'the secret is stored as it is written, where ObjectStack encrypts it'
    for (const { name, bound, breaks } of bounds)
      if (breaks(String(value), bound))
        return `${name}: ${bound} is not enforced: the value breaks it, and is stored all the same`
    return unchecked && `the value is not checked against ${unchecked}`
  }
}

function ofObject(value: Json, field: Field | undefined, isBuilt: boolean): string | undefined {
  if (value === null)
    return isBuilt && field?.default !== undefined ? 'null is stored, where ObjectStack stores the default' : undefined
  if (isBuilt && field?.required && field.storage === 'list' && Array.isArray(value) && value.length === 0)
    return 'the empty list is stored, where ObjectStack requires an element'
  if (!envelopeOf(value) && holdsExpression(value))
    return 'an expression inside a list or an object is stored as it is written, where ObjectStack evaluates it'
  const source = expressionSource(value)
  return source !== undefined && (field?.reference || field?.settings.referenceVia) && !KNOWN_ID.test(source)
    ? "the expression's result is stored as the id, where ObjectStack looks it up as a key"
    : undefined
}

/** What ObjectStack would put in a field that a record leaves out, and Seedkeep doesn't. */
function whenLeftOut({ type, storage, settings, default: own }: Field, isBuilt: boolean): string | undefined {
  const { defaultValue = null, autonumberFormat } = settings
  if (type === 'autonumber' && (isBuilt || autonumberFormat !== undefined))
    return 'no autonumber is generated, so the cell stays null'
  const isUser = typeof defaultValue === 'string' && /^\$?current_?user$/i.test(defaultValue)
  if (!storage || defaultValue === null || own !== undefined || isUser) return undefined
  return "defaultValue is not honoured on a lookup, or where it reads the record's other fields, so the cell stays null"
}

function holdsExpression(value: Json | undefined): boolean {
  if (Array.isArray(value)) return value.some(holdsExpression)
  return isJsonObject(value) && (envelopeOf(value) !== undefined || Object.values(value).some(holdsExpression))
}
