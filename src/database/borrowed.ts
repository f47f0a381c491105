import { SeedkeepError } from '../errors/error.js'
import type { Database, Query, ResultRow, Session } from './dialect.js'
import { type FailureKind, toFailure } from './failure.js'
import { underSavepoint } from './sql.js'

/** Calls that share a transaction take turns, since their savepoints would otherwise cross. */
const queues = new WeakMap<object, Promise<unknown>>()

export function inTurn<T>(transaction: object, work: () => Promise<T>): Promise<T> {
  const result = (queues.get(transaction) ?? Promise.resolve()).then(work)
  queues.set(
    transaction,
    result.catch(() => undefined),
  )
  return result
}

/** The caller's transaction as a database, whose own transactions are savepoints. It is not Seedkeep's to close. */
export function borrowed(session: Session): Database {
  return {
    dialect: session.dialect,
    read: (work) => work(session),
    write: (work) => underSavepoint(session, () => work(session)),
    close: async () => undefined,
  }
}

/** Takes rows as a list or as `{ rows }`. */
export function queryThrough(client: object, kindOf: (code: string) => FailureKind): Query {
  if (!('query' in client) || typeof client.query !== 'function') {
    throw new SeedkeepError(
      'INVALID_REQUEST',
      "transaction must be a connection to the site's kind of database, or have query(sql, params).",
    )
  }
  const send = client.query.bind(client) as (sql: string, params: readonly unknown[]) => unknown
  return async (sql, params = []) => {
    try {
      const result = await send(sql, params)
      return (Array.isArray(result) ? result : ((result as { rows?: unknown } | undefined)?.rows ?? [])) as ResultRow[]
    } catch (error) {
      throw toFailure(error, kindOf)
    }
  }
}

export function notInTransaction(): SeedkeepError {
  return new SeedkeepError(
    'INVALID_REQUEST',
    'The connection given as transaction has no open transaction. Begin one, or leave the option out.',
  )
}
