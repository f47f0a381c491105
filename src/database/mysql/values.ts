import { type Storage, valueTypeOf } from '../../package/field-types.js'
import { encodeStored } from '../../table/encode.js'
import { canonicalNumber, isInteger } from '../../table/numbers.js'
import type { Column, TableName, Value, ValueType } from '../../table/table.js'
import { DatabaseFailure } from '../failure.js'
import type { Tuple } from '../writes.js'

// Values are written into the statement. Packages and ORMs differ in how they escape and type parameters, and some go
// by the app's `sql_mode`.

const DECLARED_TYPES: Record<Storage, string> = {
  text: 'longtext',
  decimal: 'decimal(65,30)',
  boolean: 'tinyint(1)',
  date: 'date',
  timestamp: 'datetime(6)',
  time: 'time(6)',
  json: 'json',
  list: 'json',
}

/**
 * MySQL's limits on a declared column's values. The plan has to find a value outside them, since a conversion that the
 * server refused half way could not be finished.
 */
const NARROWER: Partial<Record<Storage, ValueType>> = {
  decimal: { kind: 'decimal', precision: 65, scale: 30, neverRounds: true },
  date: { kind: 'date', isFinite: true },
  timestamp: { kind: 'timestamp', isFinite: true },
  // MariaDB's limit. MySQL's is higher.
  json: { kind: 'json', maxDepth: 31 },
}

export function columnTypes(storage: Storage): Pick<Column, 'type' | 'storage' | 'lossy'> {
  const lossy = ['decimal', 'timestamp', 'time', 'json'].includes(storage)
  return { type: NARROWER[storage] ?? valueTypeOf(storage), storage: DECLARED_TYPES[storage], ...(lossy && { lossy }) }
}

export function quote(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``
}

export function quoteTable({ schema, name }: TableName): string {
  return schema === undefined ? quote(name) : `${quote(schema)}.${quote(name)}`
}

/** Anything but plain ASCII goes in hex, which no character set of the connection's can change. */
export function textLiteral(text: string): string {
  if (/^[ -&(-[\]-~]*$/.test(text)) return `'${text}'`
  return /^[ -~\n\t]*$/.test(text) ? `'${text.replace(/['\\]/g, '$&$&')}'` : hexLiteral(text)
}

function hexLiteral(text: string): string {
  return `_utf8mb4 x'${Buffer.from(text).toString('hex')}'`
}

function isBytes({ type, storage }: Column): boolean {
  return type.kind === 'bytes' || (type.kind === 'uuid' && storage !== 'uuid')
}

function isBits({ storage }: Column): boolean {
  return storage.startsWith('bit(')
}

/** The value as the server spells it, and bytes in hex. */
export function spelled(column: Column, value: string): string {
  switch (column.type.kind) {
    case 'boolean':
      return value === 'true' ? '1' : value === 'false' ? '0' : value
    case 'timestamp':
      return value.replace(/^(.{10})T(.*)Z$/, '$1 $2')
    case 'array':
      return value.startsWith('[') ? (JSON.parse(value) as string[]).join() : value
    default:
      return isBytes(column) ? value.replace(/^\\x|-/g, '') : value
  }
}

/** A value to be stored. The column's own conversion then refuses what it cannot hold. */
export function literal(column: Column, value: Value): string {
  if (value === null) return 'null'
  if (column.type.kind === 'text') return textLiteral(value)
  const text = spelled(column, value)
  if (isBytes(column) && isHex(text)) return `x'${text}'`
  return ['integer', 'boolean'].includes(column.type.kind) && isInteger(text) ? text : textLiteral(text)
}

function isHex(text: string): boolean {
  return text.length % 2 === 0 && !/[^\da-f]/i.test(text)
}

/** A column of `textTable` as a value to be stored. */
export function assigned(text: string, column: Column): string {
  if (isBytes(column)) return `unhex(${text})`
  // Straight from one long column to another, MariaDB cuts a text that is too long without a word.
  return isBits(column) ? `cast(${text} as unsigned)` : `concat(${text})`
}

export function collationOf({ storage }: Column): string | undefined {
  return / collate (\w+)$/.exec(storage)?.[1]
}

/** A column of `textTable` as a value that compares with the column's, and by its index. */
export function compared(text: string, column: Column, exact: string): string {
  const { type, storage } = column
  const collation = collationOf(column) ?? exact
  const charset = collation.split('_')[0]
  // Unless the text has a bound, MariaDB overflows the length of the result, and finds any value too long for it.
  if (isBytes(column)) return `unhex(left(${text}, ${2 ** 29}))`
  if (storage === 'uuid') return `cast(${text} as uuid)`
  switch (type.kind) {
    case 'integer':
    case 'boolean':
      return `cast(${text} as ${type.kind === 'integer' && type.unsigned ? 'unsigned' : 'signed'})`
    case 'decimal':
      return `cast(${text} as decimal(65,${(type.precision ?? 0) - (type.scale ?? 0) > 35 ? type.scale : 30}))`
    case 'float':
      return `cast(${text} as ${storage === 'real' ? 'float' : 'double'})`
    case 'date':
      return `cast(${text} as date)`
    case 'timestamp':
      return `cast(${text} as datetime(6))`
    case 'time':
      return `cast(${text} as time(6))`
    default: {
      if (charset === 'utf8mb4') return `${text} collate ${collation}`
      // A letter that the column's character set lacks becomes a question mark, and must not match one.
      const converted = `convert(${text} using ${charset})`
      return `if(convert(${converted} using utf8mb4) = ${text} collate ${exact}, ${converted}, null) collate ${collation}`
    }
  }
}

/** The server takes `12abc` for 12 and `abc` for 0. Such a value is to match nothing. */
export function comparedText(column: Column, value: Value): Value {
  const text = value === null ? null : spelled(column, value)
  if (text === null || column.type.kind === 'text') return text
  if (['integer', 'boolean', 'decimal', 'float'].includes(column.type.kind)) {
    const number = canonicalNumber(text) ?? null
    return ['decimal', 'float'].includes(column.type.kind) || (number !== null && isInteger(number)) ? number : null
  }
  return isBytes(column) && !isHex(text) ? null : text
}

/** A table `j` of texts, whose columns are c0, c1 and so on. */
export function textTable(width: number, tuples: readonly Tuple[]): string {
  const columns = Array.from({ length: width }, (_, at) => `c${at} longtext character set utf8mb4 path '$[${at}]'`)
  return `json_table(${textLiteral(JSON.stringify(tuples))}, '$[*]' columns (${columns.join(', ')})) j`
}

/** Stands for bytes whose hex would not fit a packet, for which the server gives null. */
const TOO_LONG = '!'

export function readable(expression: string, column: Column): string {
  if (isBytes(column)) return `if(${expression} is null, null, coalesce(hex(${expression}), '${TOO_LONG}'))`
  // A float is printed with only six digits, which would hide an edit of the seventh.
  if (column.type.kind === 'float') return asText(`${expression} + 0e0`)
  return asText(isBits(column) || column.storage.includes('zerofill') ? `${expression} + 0` : expression)
}

export function asText(expression: string): string {
  return `convert(${expression} using utf8mb4)`
}

export function decoder(column: Column): (raw: unknown) => Value {
  const decode = (text: string): string => {
    if (column.storage === 'real') return shortestFloat(Number(text))
    if (!isBytes(column)) return text
    if (text !== TOO_LONG) return `\\x${text}`
    throw new DatabaseFailure('rejected', `a value in ${column.name} is longer than half of max_allowed_packet`)
  }
  return (raw) => (raw === null || raw === undefined ? null : encodeStored(column.type, decode(String(raw))))
}

/** The fewest digits that still give the same four-byte float. */
function shortestFloat(number: number): string {
  for (let digits = 1; digits < 9; digits++)
    if (Math.fround(Number(number.toPrecision(digits))) === Math.fround(number)) return number.toPrecision(digits)
  return number.toPrecision(9)
}
