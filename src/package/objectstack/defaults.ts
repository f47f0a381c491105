import type { Json } from '../../table/json.js'
import { expression, unknownVariable } from '../expression.js'
import type { Storage } from '../field-types.js'
import { envelopeOf, translated } from './dialects.js'

/** ObjectStack's spellings of a default that is worked out when the row is made. */
const TOKENS = new Map([
  ['today()', 'today()'],
  ['$today', 'today()'],
  ['now()', 'now()'],
  ['$now', 'now()'],
])
const TEMPORAL: readonly (Storage | undefined)[] = ['date', 'timestamp', 'time']

/** ObjectStack's engine binds these for a default. Seedkeep works a default out once for all records, and can't. */
const OF_THE_ROW = ['record', 'object']

/** A field's `defaultValue` in Seedkeep's terms. Undefined where it has none that Seedkeep can give. */
export function defaultOf(written: Json, storage: Storage | undefined): Json | undefined {
  const token = typeof written === 'string' && TEMPORAL.includes(storage) && TOKENS.get(written.trim().toLowerCase())
  if (token) return expression(token)
  const envelope = envelopeOf(written)
  if (!envelope) return written
  const { dialect, source } = envelope
  if (dialect === 'cel') return OF_THE_ROW.includes(unknownVariable(source) ?? '') ? undefined : written
  if (storage === 'json' || storage === 'list') return written
  if (/\{\{\s*(record|object)\b/.test(source)) return undefined
  const result = translated(envelope)
  return 'value' in result ? result.value : written
}
