import { encodeText, isRefusal } from '../../table/encode.js'
import type { Column, ValueType } from '../../table/table.js'

/** A row of information_schema.columns. */
export interface RawColumn {
  name: string
  position: number
  /** `int`, and `int(10) unsigned`. */
  dataType: string
  columnType: string
  collation: string | null
  nullable: string
  default: string | null
  extra: string
  formula: string | null
}

const INTEGER_BITS: Record<string, number> = { tinyint: 8, smallint: 16, mediumint: 24, int: 32, bigint: 64 }
const TEXT_BYTES: Record<string, number> = { tinytext: 2 ** 8 - 1, text: 2 ** 16 - 1, mediumtext: 2 ** 24 - 1 }
const BYTES = /binary$|blob$|^(geom|point|linestring|polygon|multi|vector)/

/** `holdsJson`: MariaDB's JSON is text with a check on it. */
export function toColumn(raw: RawColumn, isMariaDb: boolean, holdsJson: boolean): Column {
  const { type, lossy } = holdsJson ? { type: { kind: 'json' as const }, lossy: false } : toType(raw)
  const generated = /(virtual|stored) generated/i.test(raw.extra)
  const collated = raw.collation && raw.dataType !== 'uuid' ? ` collate ${raw.collation}` : ''
  return {
    name: raw.name,
    type,
    storage: raw.dataType === 'float' ? 'real' : `${raw.columnType}${collated}`,
    nullable: raw.nullable === 'YES',
    default: generated ? undefined : toDefault(raw, type, isMariaDb),
    sequence: /auto_increment/i.test(raw.extra) ? 'auto_increment' : undefined,
    generated,
    lossy,
    isStampedOnUpdate: /on update/i.test(raw.extra) || undefined,
  }
}

function toType({ dataType, columnType, collation }: RawColumn): { type: ValueType; lossy?: boolean } {
  const [size, scale] = (/^\w+\((\d+(?:,\d+)?)\)/.exec(columnType)?.[1]?.split(',') ?? []).map(Number)
  const unsigned = / unsigned/.test(columnType) || undefined
  const bits = INTEGER_BITS[dataType]
  if (dataType === 'tinyint' && size === 1) return { type: { kind: 'boolean', holdsIntegers: true, unsigned } }
  if (bits) return { type: { kind: 'integer', bits, unsigned } }
  if (columnType === 'binary(16)' || dataType === 'uuid') return { type: { kind: 'uuid' } }
  // A short value is padded to a BINARY column's length.
  if (BYTES.test(dataType)) return { type: { kind: 'bytes' }, lossy: dataType === 'binary' }
  if (/char$|text$/.test(dataType))
    return { type: textType(collation, dataType.endsWith('char') ? size : undefined, dataType) }
  switch (dataType) {
    case 'bit':
      return { type: size === 1 ? { kind: 'boolean' } : { kind: 'integer', bits: size ?? 1, unsigned: true } }
    case 'year':
      return { type: { kind: 'integer', bits: 16 }, lossy: true }
    case 'decimal':
      return { type: { kind: 'decimal', precision: size, scale }, lossy: true }
    case 'float':
    case 'double':
      return { type: { kind: 'float' }, lossy: true }
    case 'datetime':
    case 'timestamp':
      return { type: { kind: 'timestamp', isFinite: true }, lossy: true }
    case 'date':
      return { type: { kind: 'date', isFinite: true } }
    case 'time':
    case 'json':
      return { type: { kind: dataType }, lossy: true }
    case 'enum':
    case 'set': {
      const labels = [...columnType.matchAll(/'((?:[^'\\]|''|\\.)*)'/gs)].map(([, label = '']) => unescaped(label))
      // The catalog has a question mark for an emoji. The server then has to judge the values.
      if (labels.some((label) => label.includes('?'))) return { type: textType(collation), lossy: true }
      const element = { kind: 'enum' as const, labels }
      return { type: dataType === 'enum' ? element : { kind: 'array', element, isSet: true } }
    }
    default:
      return { type: { kind: 'other' }, lossy: true }
  }
}

/** A language's own collation keeps some accented letters apart, such as ñ in Spanish. */
const IGNORES_ACCENTS = /^utf8(mb[34])?_(general|unicode|unicode_520|0900_ai|uca1400_ai|uca1400_nopad_ai)(_nopad)?_ci$/

function textType(collation: string | null, maxLength?: number, dataType?: string): ValueType {
  const name = collation ?? ''
  return {
    kind: 'text',
    maxLength,
    maxBytes: name.startsWith('utf8') ? TEXT_BYTES[dataType ?? ''] : undefined,
    padded: dataType === 'char',
    caseless: name.endsWith('_ci') ? 'unicode' : undefined,
    accentless: IGNORES_ACCENTS.test(name) || undefined,
    ignoresPadding: !/_0900_|_nopad_/.test(name) || undefined,
  }
}

const ESCAPES: Record<string, string> = { 0: '\0', n: '\n', r: '\r', Z: '\x1a' }

function unescaped(text: string): string {
  return text.replace(/''|\\(.)/gs, (_, letter?: string) => (letter === undefined ? "'" : (ESCAPES[letter] ?? letter)))
}

/** MySQL's catalog escapes the quotes in an expression once more. */
export function expressionSql(text: string, isMariaDb: boolean): string {
  return isMariaDb ? text : text.replace(/\\(['\\])/g, '$1')
}

/** MariaDB's catalog gives every default as SQL. MySQL's gives a constant as bare text, and marks an expression. */
function toDefault(raw: RawColumn, type: ValueType, isMariaDb: boolean): Column['default'] {
  if (raw.default === null) return undefined
  const isSql = isMariaDb || /default_generated/i.test(raw.extra)
  const sql = isSql ? expressionSql(raw.default, isMariaDb) : raw.default
  if (isSql && sql === 'NULL') return undefined
  const [, inQuotes, number] = /^(?:_\w+)?'((?:[^'\\]|''|\\.)*)'$|^(-?[\d.]+)$/s.exec(sql) ?? []
  const bits = raw.dataType === 'bit' ? /^b'([01]+)'$/.exec(sql)?.[1] : undefined
  const text = bits ? String(BigInt(`0b${bits}`)) : !isSql ? sql : inQuotes === undefined ? number : unescaped(inQuotes)
  // The catalog garbles bytes and emoji, and on MySQL all but ASCII in an expression. The server has to supply those.
  const isGarbled = type.kind === 'bytes' || (isSql && !isMariaDb ? /[^\0-~]/ : /\?/).test(text ?? '')
  if (type.kind !== 'text' && text?.startsWith('0000-00-00')) return { value: text }
  const value = text === undefined || isGarbled ? undefined : encodeText(type, text)
  return value === undefined || isRefusal(value) ? { sql } : { value }
}
