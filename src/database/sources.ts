import { SeedkeepError } from '../errors/error.js'
import type { Driver, DriverSettings } from './driver.js'

/** A URL, the path of a SQLite file, or the app's own pool or connection. */
export type DatabaseSource =
  string | { connect(): unknown; totalCount: number } | { prepare(sql: string): unknown; inTransaction: boolean }

/** The caller's open transaction: a connection of one of the known drivers, or anything that can run a query on one. */
export type Transaction =
  | { query(sql: string, params: never[]): Promise<unknown> | unknown }
  | { prepare(sql: string): unknown; inTransaction: boolean }

interface KnownDriver {
  kind: 'postgres' | 'mysql' | 'sqlite'
  /** The URLs that it opens. */
  url?: RegExp
  /** Whether an object is this package's pool or connection. It goes by members, since the package may not be installed. */
  owns(handle: object): boolean
  load(): Promise<(source: string | object, settings: DriverSettings) => Promise<Driver>>
}

const DRIVERS: KnownDriver[] = [
  {
    kind: 'postgres',
    url: /^postgres(ql)?:\/\//i,
    owns: (handle) => 'totalCount' in handle,
    load: async () => (await import('./drivers/pg.js')).openPg,
  },
  {
    kind: 'mysql',
    url: /^(mysql|mariadb):\/\//i,
    owns: (handle) => 'getConnection' in handle,
    load: async () => (await import('./drivers/mysql2.js')).openMysql2,
  },
  {
    kind: 'sqlite',
    // Any other text is taken for a path.
    url: /^/,
    owns: (handle) => 'inTransaction' in handle,
    load: async () => (await import('./drivers/better-sqlite3.js')).openBetterSqlite3,
  },
]

export const EXPECTED_SOURCE = 'expected a URL, a path, a pg Pool or a better-sqlite3 Database'

function driverFor(source: unknown): KnownDriver | undefined {
  if (typeof source === 'string') return source === '' ? undefined : DRIVERS.find(({ url }) => url?.test(source))
  return typeof source === 'object' && source !== null ? DRIVERS.find(({ owns }) => owns(source)) : undefined
}

export function isDatabaseSource(source: unknown): boolean {
  return driverFor(source) !== undefined
}

export async function openDriver(source: DatabaseSource, settings: DriverSettings): Promise<Driver> {
  const { kind, load } = driverFor(source) as KnownDriver
  return (await load())(kind === 'sqlite' && typeof source === 'string' ? sqlitePath(source) : source, settings)
}

/** One database holds several schemas, and has policies for row-level security. */
export function hasSchemasAndPolicies(source: DatabaseSource): boolean {
  return driverFor(source)?.kind === 'postgres'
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
