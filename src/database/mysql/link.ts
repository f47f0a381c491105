import { SeedkeepError } from '../../errors/error.js'
import type { Query } from '../dialect.js'

/** All the ledgers of a database take their locks in it. */
export const LOCK_TABLE = 'seedkeep_lock'

/** What a driver learns from its first connection. The dialect reads it only once there has been one. */
export interface Server {
  /** False until the server has been asked, and when it is to be asked again. */
  isKnown: boolean
  isMariaDb: boolean
  /** It keeps tables' names in lower case. */
  foldsNames?: boolean
  /** `max_allowed_packet`. */
  packetBytes: number
  /** The name of the connection's database. */
  database: string
  /** The lines of `show grants`. */
  grants: string[]
}

/**
 * What the dialect knows of the transaction behind a `Query`. The driver attaches it with `linked`, and `linkOf` finds
 * it.
 */
export interface Link {
  /** It is the caller's, and so may see the database as it was when it began. */
  isBorrowed: boolean
  /** Reads must see what others have committed since then. */
  seesLatest: boolean
  /** It is not to wait for a row that someone else holds. */
  isImpatient: boolean
  /** Runs a statement that commits, such as DDL, and begins a new transaction. */
  commitWith(sql: string): Promise<void>
  /** Keeps other runs waiting until this one ends, across such commits. */
  holdSchemaLock(): Promise<void>
  /** Runs `work` on another connection, which sees only what is committed. */
  outside<T>(work: (query: Query) => Promise<T>): Promise<T>
}

const links = new WeakMap<Query, Link>()

export function linked(query: Query, link: Link): Query {
  links.set(query, link)
  return query
}

export function linkOf(query: Query): Link {
  return links.get(query) as Link
}

export function needsOwnTransaction(): SeedkeepError {
  return new SeedkeepError(
    'INVALID_REQUEST',
    "This call has to create or change tables, which on MySQL would commit the caller's transaction. Nothing was written. Apply the package once without transaction.",
  )
}
