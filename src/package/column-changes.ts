import { encodeText, isRefusal, tryJson } from '../table/encode.js'
import { isExactNumber, type Json } from '../table/json.js'
import { looseName } from '../table/names.js'
import type { Value, ValueType } from '../table/table.js'
import type { Storage } from './field-types.js'

/**
 * A step in a table's history. Whatever was saved before it is read through it.
 * `loose`: the column is an existing table's, whose name a package may spell in any style.
 */
export type ColumnChange = { column: string; renamedTo: string; loose?: true } | ({ column: string } & Conversion)

export interface Conversion {
  from: Storage
  to: Storage
}

export interface ColumnTrace {
  name: string
  conversions: Conversion[]
}

/** What became of the column that was called `name` before `changes`. */
export function traceColumn(name: string, changes: readonly ColumnChange[]): ColumnTrace {
  const trace: ColumnTrace = { name, conversions: [] }
  for (const change of changes) {
    if ('loose' in change ? looseName(change.column) !== looseName(trace.name) : change.column !== trace.name) continue
    if ('renamedTo' in change) trace.name = change.renamedTo
    else trace.conversions.push(change)
  }
  return trace
}

export type TypeOfStorage = (storage: Storage) => ValueType

/** A value that does not convert becomes null. Rows and their bases both go through here, so no false edit appears. */
export function convert(value: Value, conversions: readonly Conversion[], typeOf: TypeOfStorage): Value {
  let result = value
  for (const conversion of conversions)
    result = result === null ? null : convertOnce(result, conversion, typeOf(conversion.to))
  return result
}

function convertOnce(value: string, { from, to }: Conversion, type: ValueType): Value {
  const isJson = from === 'json' || from === 'list'
  if (to === 'list') return toList(value, from)
  if (to === 'json')
    return fitting(type, from === 'text' && /^\s*[[{]/.test(value) && tryJson(value) ? value : asJson(value, from))
  const single = isJson ? onlyValue(tryJson(value)) : value
  if (single === undefined) return from === 'json' && to === 'text' ? value : null
  if (from === 'boolean' && to === 'decimal') return value === 'true' ? '1' : '0'
  if (from === 'timestamp' && to === 'time') return fitting(type, value.slice(11, -1))
  return fitting(type, single)
}

function toList(value: string, from: Storage): Value {
  const parsed = from === 'json' || from === 'text' ? tryJson(value) : undefined
  return fitting({ kind: 'json' }, Array.isArray(parsed) ? value : `[${asJson(value, from)}]`)
}

function asJson(value: string, from: Storage): string {
  return ['json', 'list', 'decimal', 'boolean'].includes(from) ? value : JSON.stringify(value)
}

/** The text of a JSON scalar, or of the one element of a list. */
function onlyValue(json: Json | undefined): string | undefined {
  const value = Array.isArray(json) && json.length === 1 ? json[0] : json
  return isExactNumber(value) || (typeof value !== 'object' && value !== undefined) ? String(value) : undefined
}

function fitting(type: ValueType, text: string): Value {
  const encoded = encodeText(type, text)
  return isRefusal(encoded) ? null : encoded
}
