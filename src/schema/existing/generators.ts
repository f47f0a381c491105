import { randomBytes, randomInt, randomUUID } from 'node:crypto'
import type { IdFormat, ResolvedSettings } from '../../settings.js'

/** The functions that make ids, and the values of columns with `generate`. `generatorName` gives the keys. */
export type Generators = Map<string, () => string>

/** The table and the column are named as in the settings. With no column, it is the table's id. */
export function generatorName(table: string, column?: string): string {
  return column === undefined ? table : `${table}\0${column}`
}

/** Loaded before any transaction, which on SQLite must not wait for an import. */
export async function loadGenerators({ tables }: ResolvedSettings): Promise<Generators> {
  const generators: Generators = new Map()
  for (const [table, { id, columns = {} }] of Object.entries(tables)) {
    if (typeof id === 'function') generators.set(generatorName(table), () => String(id()))
    else if (id !== undefined && id !== 'uuid') generators.set(generatorName(table), await load(id))
    for (const [column, { generate }] of Object.entries(columns))
      if (generate) generators.set(generatorName(table, column), await load(generate))
  }
  return generators
}

async function load(format: IdFormat | 'now'): Promise<() => string> {
  switch (format) {
    case 'now':
      return () => new Date().toISOString()
    case 'uuid':
      return randomUUID
    case 'uuid7':
      return (await import('uuid')).v7
    case 'cuid':
      return cuid
    case 'cuid2':
      return (await import('@paralleldrive/cuid2')).createId
    case 'ulid':
      return (await import('ulid')).monotonicFactory()
    default:
      return () => nanoid(Number(/\d+/.exec(format)?.[0] ?? 21))
  }
}

let cuidsMade = 0

/** `c`, the time, a counter and twelve random characters, in base 36. The package for this first version is deprecated. */
function cuid(): string {
  const block = (value: number, length: number): string => value.toString(36).padStart(length, '0').slice(-length)
  const random = (): string => block(randomInt(36 ** 6), 6)
  return `c${block(Date.now(), 8)}${block(cuidsMade++, 4)}${random()}${random()}`
}

/** Nano ID's alphabet is that of base64url. */
function nanoid(length: number): string {
  return randomBytes(length).toString('base64url').slice(0, length)
}
