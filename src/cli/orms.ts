import { existsSync, readFileSync, statSync } from 'node:fs'
import { posix } from 'node:path'
import { type Discovery, discoverInPrisma } from '../operations/queries/discover.js'
import { readPrismaSchema } from '../schema/prisma/read.js'

/** An ORM that the current folder is set up for. `schema` is a path from that folder. */
export type Orm =
  | { name: 'Prisma'; schema: string; client: string | undefined; found: Discovery }
  /** `exports`: by table, its name in the schema's module. */
  | { name: 'Drizzle'; schema: string | undefined; exports: Map<string, string> }

const EXTENSIONS = ['ts', 'mts', 'cts', 'js', 'mjs', 'cjs', 'json']
const DRIZZLE_TABLE = /^export const (\w+) = (?:pg|mysql|sqlite)Table\(\s*['"`]([^'"`]+)/gm

/** The ORMs' settings are searched as text, since running them needs the app's environment. */
export function findOrm(): Orm | undefined {
  const usual = ['prisma/schema.prisma', 'schema.prisma', 'prisma/schema']
  const prisma = [schemaIn(configText('prisma.config') ?? configText('.config/prisma')), ...usual].find(
    (path) => path !== undefined && existsSync(path),
  )
  if (prisma !== undefined) {
    const schema = readPrismaSchema(prisma)
    return { name: 'Prisma', schema: prisma, client: schema.client, found: discoverInPrisma(schema) }
  }
  const drizzle = configText('drizzle.config')
  if (drizzle === undefined) return undefined
  const schema = schemaIn(drizzle)
  const source = schema && statSync(schema, { throwIfNoEntry: false })?.isFile() ? readFileSync(schema, 'utf8') : ''
  const exports = [...source.matchAll(DRIZZLE_TABLE)].map(([, name = '', table = '']) => [table, name] as const)
  return { name: 'Drizzle', schema, exports: new Map(exports) }
}

function configText(stem: string): string | undefined {
  const file = EXTENSIONS.map((extension) => `${stem}.${extension}`).find((path) => existsSync(path))
  return file && readFileSync(file, 'utf8')
}

/** Reads `schema: 'a/b'` and `schema: path.join('a', 'b')`. */
function schemaIn(config = ''): string | undefined {
  const [, value = ''] = /\bschema['"]?\s*:\s*(['"`][^'"`]+['"`]|[\w.]+\([^)]*\))/.exec(config) ?? []
  const parts = [...value.matchAll(/['"`]([^'"`]+)['"`]/g)].map(([, part = '']) => part)
  return parts.length > 0 ? posix.join(...parts) : undefined
}
