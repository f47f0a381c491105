import { resolve } from 'node:path'
import { SeedkeepError } from '../errors/error.js'
import type { Driver, DriverPackage, DriverSettings, Queryable } from './driver.js'
import { betterSqlite3 } from './drivers/better-sqlite3.js'
import { bunSqlite } from './drivers/bun-sqlite.js'
import { libsql } from './drivers/libsql.js'
import { mysql2 } from './drivers/mysql2.js'
import { nodeSqlite } from './drivers/node-sqlite.js'
import { pgPool, withoutSchema } from './drivers/pg.js'
import { pgClient } from './drivers/pg-client.js'
import { pglite } from './drivers/pglite.js'
import { postgresJs } from './drivers/postgres-js.js'
import { sqliteFile } from './drivers/sqlite-file.js'
import { LOCK_TABLE } from './mysql/link.js'

/** A Database of better-sqlite3 or bun:sqlite, or a DatabaseSync of node:sqlite. */
type SqliteHandle = { prepare(sql: string): unknown } & ({ inTransaction: boolean } | { isTransaction: boolean })

/** A URL, the path of a SQLite file, or the app's own pool or connection. */
export type DatabaseSource =
  | string
  | { connect(): unknown; totalCount: number } // pg Pool
  | { connect(): unknown; escapeLiteral(text: string): string } // pg Client
  | { unsafe(sql: string): unknown; reserve(): unknown } // postgres.js
  | { exec(sql: string): unknown; waitReady: Promise<void> } // PGlite
  | { getConnection: unknown; releaseConnection: unknown } // mysql2 Pool
  | { executeMultiple(sql: string): unknown; protocol: string } // libSQL
  | SqliteHandle

/** The caller's open transaction: a connection of one of the known drivers, or anything that can run a query on one. */
export type Transaction =
  | { query(sql: string, params: never[]): Promise<unknown> | unknown }
  | { unsafe(sql: string): unknown } // postgres.js
  | { beginTransaction: unknown } // mysql2
  | { executeMultiple(sql: string): unknown; commit(): unknown } // libSQL
  | SqliteHandle

interface KnownDriver extends DriverPackage {
  kind: 'postgres' | 'mysql' | 'sqlite'
  /** The URLs that it opens. */
  url?: RegExp
}

/** The first that fits is taken. None loads its npm package before it is opened. */
const DRIVERS: KnownDriver[] = [
  { kind: 'postgres', url: /^postgres(ql)?:\/\//i, ...pgPool },
  { kind: 'postgres', ...pgClient },
  { kind: 'postgres', ...postgresJs },
  { kind: 'postgres', ...pglite },
  { kind: 'mysql', url: /^(mysql|mariadb):\/\//i, ...mysql2 },
  { kind: 'sqlite', ...bunSqlite },
  { kind: 'sqlite', ...betterSqlite3 },
  { kind: 'sqlite', ...nodeSqlite },
  { kind: 'sqlite', ...libsql },
  // Any other text is taken for a path.
  { kind: 'sqlite', url: /^/, ...sqliteFile },
]

export const EXPECTED_SOURCE =
  'expected a URL, a path, or a pool or connection of pg, postgres.js, PGlite, better-sqlite3, node:sqlite, bun:sqlite or @libsql/client, or a pool of mysql2'

function driverFor(source: unknown): KnownDriver | undefined {
  if (typeof source === 'string') return source === '' ? undefined : DRIVERS.find(({ url }) => url?.test(source))
  // The handle of postgres.js is a function.
  return Object(source) === source ? DRIVERS.find(({ owns }) => owns(source as object)) : undefined
}

export function isDatabaseSource(source: unknown): boolean {
  return driverFor(source) !== undefined
}

export async function openDriver(source: DatabaseSource, settings: DriverSettings): Promise<Driver> {
  const { kind, open } = driverFor(source) as KnownDriver
  const driver = await open(kind === 'sqlite' && typeof source === 'string' ? sqlitePath(source) : source, settings)
  return { ...driver, within: (transaction, work) => driver.within(adopt(transaction, kind) ?? transaction, work) }
}

/** A caller's transaction may be of any driver for the site's kind of database, not only of the one that the site uses. */
export function adopt(transaction: object, kind?: KnownDriver['kind']): Queryable | undefined {
  for (const driver of DRIVERS) {
    const adopted = (kind ?? driver.kind) === driver.kind ? driver.adopt?.(transaction) : undefined
    if (adopted) return adopted
  }
  return undefined
}

export function kindOf(source: DatabaseSource): string | undefined {
  return driverFor(source)?.kind
}

/** Equal for two sources that are plainly one database. */
export function identityOf(source: DatabaseSource): unknown {
  if (typeof source !== 'string') return source
  if (kindOf(source) !== 'sqlite') return withoutSchema(source)
  const path = sqlitePath(source)
  return path === ':memory:' ? Symbol() : resolve(path)
}

/** It can hold the job queue of rollouts. */
export function canQueue(source: unknown): boolean {
  return driverFor(source)?.open === pgPool.open
}

/** One database holds several schemas, and has policies for row-level security. */
export function hasSchemasAndPolicies(source: DatabaseSource): boolean {
  return driverFor(source)?.kind === 'postgres'
}

/** Where Seedkeep's tables are on the database of a Prisma `provider`. `sharedTables` is as in `Dialect`. */
export function layoutFor(provider: string | undefined): { hasOwnSchema: boolean; sharedTables: string[] } {
  return {
    hasOwnSchema: provider !== 'sqlite' && provider !== 'mysql',
    sharedTables: provider === 'mysql' ? [LOCK_TABLE] : [],
  }
}

/** The schema that a URL names in Prisma's way. Prisma writes `public` where none was chosen, so that says nothing. */
export function schemaInUrl(source: DatabaseSource): string | undefined {
  const query = typeof source === 'string' && hasSchemasAndPolicies(source) ? source.split('?')[1] : undefined
  const schema = new URLSearchParams(query).get('schema')
  return schema && schema !== 'public' ? schema : undefined
}

function sqlitePath(source: string): string {
  const path = source.replace(/^(?:sqlite|file):(?:\/\/)?([^?]*).*$/is, '$1')
  // A mistyped URL must not become the name of a new file, password and all.
  if (/^[a-z][\w+.-]+:\/|:[^/\\]*@|\b(?:host|dbname|password)=/i.test(path)) {
    throw new SeedkeepError(
      'INVALID_SETTINGS',
      'The database must be a postgres:// or mysql:// URL, or the path of a SQLite file.',
    )
  }
  return path
}

export function isPlainPath(source: string): boolean {
  return !/^[a-z][\w+.-]+:|^:memory:$/i.test(source)
}
