import { SeedkeepError } from '../errors/error.js'
import type { Database } from './dialect.js'
import type { PgPool } from './postgres/database.js'
import type { SqliteHandle } from './sqlite/database.js'

/** A URL, the path of a SQLite file, a `pg` Pool or a better-sqlite3 Database. */
export type DatabaseSource =
  string | { connect(): unknown; totalCount: number } | { prepare(sql: string): unknown; inTransaction: boolean }

/** The caller's open transaction: a `pg` client, a better-sqlite3 Database, or anything that can run a query on one. */
export type Transaction =
  | { query(sql: string, params: never[]): Promise<unknown> | unknown }
  | { prepare(sql: string): unknown; inTransaction: boolean }

/** A database that can also work inside the caller's transaction. */
export interface SiteDatabase extends Database {
  /** Where the database is PostgreSQL. */
  pool?: PgPool
  /** All of `work` runs under one savepoint, so that its failure leaves nothing. */
  within<T>(transaction: Transaction, work: (database: Database) => Promise<T>): Promise<T>
}

const POSTGRES_URL = /^postgres(ql)?:\/\//i

/** Connects to nothing yet, and loads only the driver in use. */
export async function openDatabase(source: DatabaseSource, lockTimeoutMs: number): Promise<SiteDatabase> {
  if (typeof source === 'string' ? POSTGRES_URL.test(source) : 'totalCount' in source) {
    const { openPostgres } = await import('./postgres/database.js')
    return openPostgres(source as string | PgPool, lockTimeoutMs)
  }
  const { openSqlite } = await import('./sqlite/database.js')
  return openSqlite(typeof source === 'string' ? sqlitePath(source) : (source as SqliteHandle), lockTimeoutMs)
}

function sqlitePath(source: string): string {
  const path = source.replace(/^(?:sqlite|file):(?:\/\/)?([^?]*).*$/is, '$1')
  // A mistyped URL must not become the name of a new file, password and all.
  if (/^[a-z][\w+.-]+:\/|:[^/\\]*@|\b(?:host|dbname|password)=/i.test(path)) {
    throw new SeedkeepError('INVALID_SETTINGS', 'The database must be a postgres:// URL or the path of a SQLite file.')
  }
  return path
}

export function isPlainPath(source: string): boolean {
  return !/^[a-z][\w+.-]+:|^:memory:$/i.test(source)
}
