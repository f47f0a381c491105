import { SeedkeepError } from '../errors/error.js'
import type { Database, Session } from './dialect.js'
import type { Driver, DriverSettings } from './driver.js'
import type { Places } from './ledger-dialect.js'
import { underSavepoint } from './savepoint.js'

/** A URL, the path of a SQLite file, a `pg` Pool or a better-sqlite3 Database. */
export type DatabaseSource =
  string | { connect(): unknown; totalCount: number } | { prepare(sql: string): unknown; inTransaction: boolean }

/** The caller's open transaction: a `pg` client, a better-sqlite3 Database, or anything that can run a query on one. */
export type Transaction =
  | { query(sql: string, params: never[]): Promise<unknown> | unknown }
  | { prepare(sql: string): unknown; inTransaction: boolean }

/** A database that can also work inside the caller's transaction. */
export interface SiteDatabase extends Database {
  driver: Driver
  /** The database can hold a job queue, and the driver can serve it. */
  supportsRollouts: boolean
  /** All of `work` runs under one savepoint, so that its failure leaves nothing. */
  within<T>(transaction: Transaction, work: (database: Database) => Promise<T>): Promise<T>
}

const POSTGRES_URL = /^postgres(ql)?:\/\//i

const DIALECTS = {
  postgres: async (places: Places) => (await import('./postgres/dialect.js')).postgresDialect(places),
  sqlite: async (places: Places) => (await import('./sqlite/dialect.js')).sqliteDialect(places),
}

export function isPostgres(source: DatabaseSource): boolean {
  return typeof source === 'string' ? POSTGRES_URL.test(source) : 'totalCount' in source
}

/** The schema that a URL names in Prisma's way. Prisma writes `public` where none was chosen, so that says nothing. */
export function schemaInUrl(source: DatabaseSource): string | undefined {
  const query = typeof source === 'string' && isPostgres(source) ? source.split('?')[1] : undefined
  const schema = new URLSearchParams(query).get('schema')
  return schema && schema !== 'public' ? schema : undefined
}

/** Connects to nothing yet, and loads only the driver and the dialect in use. */
export async function openDatabase(
  source: DatabaseSource,
  lockTimeoutMs: number,
  places: Places,
): Promise<SiteDatabase> {
  const driver = await openDriver(source, { lockTimeoutMs, schema: places.schema })
  const dialect = await DIALECTS[driver.dialect](places)
  return {
    driver,
    dialect,
    supportsRollouts: dialect.ledger.queueSchema !== undefined && driver.queuePool !== undefined,
    read: (work) => driver.transact('read', (connection) => work({ ...connection, dialect })),
    write: (work) => driver.transact('write', (connection) => work({ ...connection, dialect })),
    within: (transaction, work) =>
      inTurn(transaction, () => driver.within(transaction, (connection) => work(borrowed({ ...connection, dialect })))),
    close: () => driver.close(),
  }
}

async function openDriver(source: DatabaseSource, settings: DriverSettings): Promise<Driver> {
  if (isPostgres(source)) return (await import('./drivers/pg.js')).openPg(source, settings)
  const file = typeof source === 'string' ? sqlitePath(source) : source
  return (await import('./drivers/better-sqlite3.js')).openBetterSqlite3(file, settings)
}

/** The last call on each caller's transaction. Calls that share one take turns, or their savepoints would overlap. */
const lastCalls = new WeakMap<object, Promise<unknown>>()

function inTurn<T>(transaction: object, work: () => Promise<T>): Promise<T> {
  const result = (lastCalls.get(transaction) ?? Promise.resolve()).then(work)
  lastCalls.set(
    transaction,
    result.catch(() => undefined),
  )
  return result
}

/** The caller's transaction as a database, whose own transactions are savepoints. Closing it does nothing. */
function borrowed(session: Session): Database {
  return {
    dialect: session.dialect,
    read: (work) => work(session),
    write: (work) => underSavepoint(session, () => work(session)),
    close: async () => undefined,
  }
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
