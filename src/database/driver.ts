import { SeedkeepError } from '../errors/error.js'
import type { Connections } from './connections.js'
import type { Connection, Dialect, Query, ResultRow } from './dialect.js'
import { type Diagnose, toFailure } from './failure.js'
import type { Places } from './ledger-dialect.js'

/** `read` is a snapshot that cannot write, and creates no file. `glance` is the same with no snapshot, where that saves statements. */
export type Access = 'glance' | 'read' | 'write'

export type Work<T> = (connection: Connection) => Promise<T>

export interface DriverSettings {
  lockTimeoutMs: number
  /** PostgreSQL only: it goes first in the search path, for the sake of the app's triggers and defaults. */
  schema?: string
  /** A URL's or a path's connections are borrowed from these, and the driver keeps none. */
  connections?: Connections
}

/** Connections and transactions through one npm package. The SQL that is sent over them comes from the `Dialect`. */
export interface Driver {
  /** Loads the dialect of the database that it reaches. */
  dialect(places: Places): Promise<Dialect>
  /** Runs `work` in a new transaction, and commits when it resolves. */
  transact<T>(access: Access, work: Work<T>): Promise<T>
  /** Runs `work` under a savepoint in the caller's transaction, whose settings are then put back. */
  within<T>(transaction: object, work: Work<T>): Promise<T>
  diagnose: Diagnose
  /** The `pg` Pool that graphile-worker needs. Absent where the driver has none to give. */
  queuePool?: object
  /** Closes only what the driver itself opened. */
  close(): Promise<void>
}

/** A caller's transaction in the form that every `Driver` takes. It gives rows as a list or as `{ rows }`. */
export interface Queryable {
  query(sql: string, params: readonly unknown[]): Promise<unknown>
}

/** How Seedkeep takes one npm package's objects. Each file in `drivers/` gives one. */
export interface DriverPackage {
  /** Whether an object is this package's pool or connection. It goes by members, since the package may not be installed. */
  owns(handle: object): boolean
  /** `source` is an object that it owns, or a URL that it is listed for. */
  open(source: string | object, settings: DriverSettings): Promise<Driver>
  /** Undefined if the caller's transaction is not one of this package's. Throws if it is, and is plainly not open. */
  adopt?(transaction: object): Queryable | undefined
}

/** A `Query` over `client.query(sql, params)`, which may return rows as a list or as `{ rows }`. Its errors are classified. */
export function queryThrough(client: object, diagnose: Diagnose): Query {
  const send = senderOf(client)
  return async (sql, params = []) => {
    try {
      const result = await send(sql, params)
      return (Array.isArray(result) ? result : ((result as { rows?: unknown } | undefined)?.rows ?? [])) as ResultRow[]
    } catch (error) {
      throw toFailure(error, diagnose)
    }
  }
}

export function senderOf(client: object): (sql: string, params: readonly unknown[]) => unknown {
  if ('query' in client && typeof client.query === 'function') return client.query.bind(client)
  throw new SeedkeepError(
    'INVALID_REQUEST',
    "transaction must be a connection to the site's kind of database, or have query(sql, params).",
  )
}

export function notInTransaction(): SeedkeepError {
  return new SeedkeepError(
    'INVALID_REQUEST',
    'The connection given as transaction has no open transaction. Begin one, or leave the option out.',
  )
}
