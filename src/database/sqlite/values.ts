import { type Storage, valueTypeOf } from '../../package/field-types.js'
import { encodeStored } from '../../table/encode.js'
import { canonicalNumber, fitsInteger } from '../../table/numbers.js'
import type { Column, Value } from '../../table/table.js'
import type { TimeFormat } from '../dialect.js'
import type { Bind } from '../shared/syntax.js'

type Bound = string | number | bigint | Buffer | null

/** Past this, an integer in a DATETIME column counts milliseconds: as seconds it would be the year 5138. */
const MILLISECONDS_FROM = 1e11

/** A column's storage is its SQL type and, for a timestamp, its format after a colon. */
export function columnTypes(storage: Storage): Pick<Column, 'type' | 'storage'> {
  if (storage === 'decimal') return { type: { kind: 'decimal', inexact: true }, storage: 'numeric' }
  return {
    type: valueTypeOf(storage),
    storage: storage === 'boolean' ? 'integer' : storage === 'timestamp' ? 'text:iso' : 'text',
  }
}

export function withTimeFormat(column: Column, format: TimeFormat): Column {
  const { type } = column
  if (type.kind === 'timestamp') return { ...column, storage: `datetime:${format}` }
  return type.kind === 'integer' && (format === 'seconds' || format === 'milliseconds')
    ? { ...column, type: { ...type, epoch: format } }
    : column
}

/** SQLITE_MAX_VARIABLE_NUMBER, since 3.32. */
const MAX_PARAMETERS = 32_766
const TUPLES_AS_PARAMETERS = 500
const TUPLES_AS_JSON = 100_000
const COLUMNS_AS_JSON = 4

/**
 * Many short tuples can be sent as one JSON parameter. The planner assumes that it holds only a few, and without an
 * index would scan the table once per tuple, so this is done only for joins on a primary key.
 */
export function tuplesPerStatement(columnCount: number, byPrimaryKey?: readonly Column[]): number {
  const fitsJson =
    columnCount <= COLUMNS_AS_JSON && byPrimaryKey?.every(({ type }) => type.kind === 'text' || type.kind === 'integer')
  return fitsJson ? TUPLES_AS_JSON : Math.min(TUPLES_AS_PARAMETERS, Math.floor(MAX_PARAMETERS / columnCount))
}

export function relation(
  columns: readonly Column[],
  tuples: readonly (readonly Value[])[],
  bind: Bind,
  alike: readonly number[] = [],
): string {
  if (tuples.length > TUPLES_AS_PARAMETERS)
    return `select ${columns.map((_, at) => `value ->> ${at}`).join(', ')} from temp.json_each(${bind(JSON.stringify(tuples))})`
  const encoders = columns.map(encoder)
  const bindCell = (tuple: readonly Value[], at: number): string => {
    const value = tuple[at] ?? null
    return bind(value === null ? null : encoders[at]?.(value))
  }
  const values = (sent: readonly number[]): string => {
    for (const tuple of tuples) for (const at of sent) bindCell(tuple, at)
    const placeholders = `(${sent.map(() => '?').join()})`
    return `values ${placeholders}${`,${placeholders}`.repeat(tuples.length - 1)}`
  }
  const all = [...columns.keys()]
  const varying = all.filter((at) => !alike.includes(at))
  if (alike.length === 0 || varying.length === 0) return values(all)
  const selected = all.map((at) =>
    alike.includes(at) ? bindCell(tuples[0] ?? [], at) : `column${varying.indexOf(at) + 1}`,
  )
  // Without a WHERE, an upsert's ON CONFLICT would be read as part of a join.
  return `select ${selected.join(', ')} from (${values(varying)}) where true`
}

function encoder({ type, storage }: Column): (value: string) => Bound {
  switch (type.kind) {
    case 'integer':
    case 'decimal':
    case 'float':
    case 'other':
      return toNumber
    case 'boolean':
      return (value) => (value === 'true' ? 1n : value === 'false' ? 0n : value)
    case 'bytes':
      return (value) => (value.startsWith('\\x') ? Buffer.from(value.slice(2), 'hex') : value)
    case 'timestamp': {
      const format = storage.split(':')[1] as TimeFormat
      return (value) => toTime(value, format)
    }
    default:
      return (value) => value
  }
}

function toNumber(value: string): Bound {
  if (/^(?:0|[1-9]\d{0,14})$/.test(value)) return BigInt(Number(value))
  if (canonicalNumber(value) !== value) return value
  return fitsInteger(value, 64) ? BigInt(value) : Number(value)
}

function toTime(value: string, format: TimeFormat): Bound {
  const milliseconds = format === 'iso' ? Number.NaN : Date.parse(value)
  if (Number.isNaN(milliseconds)) return value
  if (format === 'iso-offset') return value.replace(/Z$/, '+00:00')
  if (format === 'text') return value.replace('T', ' ').replace(/(\.000)?Z$/, '')
  return BigInt(format === 'seconds' ? Math.floor(milliseconds / 1000) : milliseconds)
}

/** Drivers round an integer past 2^53, and Prisma's fails on bytes that an expression gives, so both come as text. */
export function readable(expression: string): string {
  return `case typeof(${expression}) when 'integer' then cast(${expression} as text) when 'blob' then '\\x' || lower(hex(${expression})) else ${expression} end`
}

export function decoder({ type }: Column): (raw: unknown) => Value {
  return (raw) => {
    if (raw === null || raw === undefined) return null
    const text = typeof raw === 'number' ? (canonicalNumber(String(raw)) ?? String(raw)) : String(raw)
    const isEpoch = (type.kind === 'timestamp' || type.kind === 'date') && /^-?\d{1,15}$/.test(text)
    if (!isEpoch) return encodeStored(type, text)
    return encodeStored(
      type,
      new Date(Number(text) * (Math.abs(Number(text)) < MILLISECONDS_FROM ? 1000 : 1)).toISOString(),
    )
  }
}

export function literal(column: Column, value: Value): string {
  const bound = value === null ? null : encoder(column)(value)
  if (Buffer.isBuffer(bound)) return `x'${bound.toString('hex')}'`
  return typeof bound === 'string' ? textLiteral(bound) : String(bound).replace('Infinity', '9e999')
}

export function textLiteral(text: string): string {
  return `'${text.replaceAll("'", "''")}'`
}
