import type { AppColumn, IdFormat } from '../../settings.js'
import type { Constant, Field, PrismaSchema } from './read.js'

/** What only Prisma's client knows of a field. An id's generator is a setting of its table. */
export function columnSettings(field: Field, { enums }: PrismaSchema): AppColumn {
  const values = enums.find(({ name }) => name === field.type)?.values
  const generate = field.isId && idFormat(field) ? undefined : generated(field)
  const constant = generate ? undefined : constantOf(field)
  return {
    ...(field.dbName && field.dbName !== field.name && { column: field.dbName }),
    ...(values && { labels: Object.fromEntries(values.map(({ name, dbName }) => [name, dbName ?? name])) }),
    ...(generate && { generate }),
    ...(constant !== undefined && { default: constant }),
  }
}

export function idFormat(field: Field): IdFormat | undefined {
  const { name, args: [argument] = [] } = callIn(field) ?? {}
  if (name === 'uuid') return argument === 7 ? 'uuid7' : 'uuid'
  if (name === 'cuid') return argument === 2 ? 'cuid2' : 'cuid'
  if (name === 'nanoid') return argument === undefined ? 'nanoid' : `nanoid(${Number(argument)})`
  return name === 'ulid' ? 'ulid' : undefined
}

/** The client sends `now()` itself. The database's own would be in another form on SQLite, and in the session's zone on PostgreSQL. */
function generated(field: Field): AppColumn['generate'] {
  const isNow = field.isUpdatedAt || callIn(field)?.name === 'now'
  return isNow && !isTimeOfDay(field) ? 'now' : idFormat(field)
}

function callIn({ default: fallback }: Field): { name: string; args: Constant[] } | undefined {
  return typeof fallback === 'object' && !Array.isArray(fallback) ? fallback : undefined
}

/** A time of day, and a decimal, which the parser rounds, are left to the database's default. */
function constantOf(field: Field): unknown {
  const { default: fallback, type } = field
  if (fallback === undefined || callIn(field) || isTimeOfDay(field) || type === 'Decimal') return undefined
  const read = (value: unknown): unknown => {
    if (type === 'Bytes') return `\\x${Buffer.from(String(value), 'base64').toString('hex')}`
    return type === 'Json' ? JSON.parse(String(value)) : value
  }
  return Array.isArray(fallback) ? fallback.map(read) : (read(fallback) ?? undefined)
}

function isTimeOfDay({ nativeType }: Field): boolean {
  return nativeType?.[0] === 'Time' || nativeType?.[0] === 'Timetz'
}
