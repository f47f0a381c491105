import { type Storage, valueTypeOf } from '../../package/field-types.js'
import { type Elements, formatArrayLiteral } from '../../table/array-literal.js'
import { encodeStored } from '../../table/encode.js'
import type { Column, Value, ValueType } from '../../table/table.js'
import type { Bind } from '../shared/syntax.js'

const DECLARED_TYPES: Record<Storage, string> = {
  text: 'text',
  decimal: 'numeric',
  boolean: 'boolean',
  date: 'date',
  timestamp: 'timestamptz',
  time: 'time',
  json: 'jsonb',
  list: 'jsonb',
}

export function columnTypes(storage: Storage): Pick<Column, 'type' | 'storage'> {
  return { type: valueTypeOf(storage), storage: DECLARED_TYPES[storage] }
}

/**
 * One parameter per column, however many rows, and each a plain string, which every driver and ORM passes on untouched.
 * A column whose values are all the same is sent once.
 * Casts leave out the type's length: `::varchar(5)` would truncate a long value, which the insert should refuse.
 */
export function relation(
  columns: readonly Column[],
  tuples: readonly (readonly Value[])[],
  bind: Bind,
  alike: readonly number[] = [],
): string {
  const arrays = new Map<string, string>()
  // One column is always an array, which gives the number of rows.
  const counting = Math.max(
    columns.findIndex((_, at) => !alike.includes(at)),
    0,
  )
  const casts = columns.map((column, at) => {
    // As a subquery it is cast once, and not for each row.
    if (at !== counting && alike.includes(at))
      return `(select ${bind(toText(column, tuples[0]?.[at] ?? null))}::text::${column.storage})`
    const values = tuples.map((tuple) => toText(column, tuple[at] ?? null))
    const isConstant = at !== counting && values.length > 1 && values.every((value) => value === values[0])
    if (isConstant) return `${bind(values[0])}::text::${column.storage}`
    arrays.set(`c${at}`, `${bind(formatArrayLiteral(values))}::text[]`)
    return `u.c${at}::${column.storage}`
  })
  return `select ${casts.join(', ')} from unnest(${[...arrays.values()].join(', ')}) as u(${[...arrays.keys()].join(', ')})`
}

export function toText({ type }: Column, value: Value): Value {
  return type.kind === 'array' && value?.startsWith('[') ? formatArrayLiteral(JSON.parse(value) as Elements) : value
}

/** JSON spells times as ISO 8601 whatever the connection's DateStyle. */
export function readable(expression: string, { type }: Column): string {
  if (isTemporal(type)) return `to_json(${expression}) #>> '{}'`
  return type.kind === 'bytes' ? `E'\\\\x' || encode(${expression}, 'hex')` : `${expression}::text`
}

function isTemporal(type: ValueType): boolean {
  return type.kind === 'array' ? isTemporal(type.element) : type.kind === 'date' || type.kind === 'timestamp'
}

export function decoder({ type }: Column): (raw: unknown) => Value {
  return (raw) => (raw === null || raw === undefined ? null : encodeStored(type, String(raw)))
}

export function literal(column: Column, value: Value): string {
  const text = toText(column, value)
  return text === null ? 'null' : `${textLiteral(text)}::${column.storage}`
}

export function textLiteral(text: string): string {
  return `E'${text.replace(/['\\]/g, '$&$&')}'`
}
