import type { Connections } from './connections.js'
import type { Database, Session } from './dialect.js'
import type { Driver } from './driver.js'
import type { Places } from './ledger-dialect.js'
import { underSavepoint } from './savepoint.js'
import { type DatabaseSource, openDriver, type Transaction } from './sources.js'

/** A database that can also work inside the caller's transaction. */
export interface SiteDatabase extends Database {
  driver: Driver
  /** The database can hold a job queue, and the driver can serve it. */
  supportsRollouts: boolean
  /** All of `work` runs under one savepoint, so that its failure leaves nothing. */
  within<T>(transaction: Transaction, work: (database: Database) => Promise<T>): Promise<T>
}

/** Connects to nothing yet, and loads only the driver and the dialect in use. */
export async function openDatabase(
  source: DatabaseSource,
  lockTimeoutMs: number,
  places: Places,
  connections?: Connections,
): Promise<SiteDatabase> {
  const driver = await openDriver(source, { lockTimeoutMs, schema: places.schema, connections })
  const dialect = await driver.dialect(places)
  return {
    driver,
    dialect,
    supportsRollouts: dialect.ledger.queueSchema !== undefined && driver.queuePool !== undefined,
    glance: (work) => driver.transact('glance', (connection) => work({ ...connection, dialect })),
    read: (work) => driver.transact('read', (connection) => work({ ...connection, dialect })),
    write: (work) => driver.transact('write', (connection) => work({ ...connection, dialect })),
    within: (transaction, work) =>
      inTurn(transaction, () => driver.within(transaction, (connection) => work(borrowed({ ...connection, dialect })))),
    close: () => driver.close(),
  }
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
    glance: (work) => work(session),
    read: (work) => work(session),
    write: (work) => underSavepoint(session, () => work(session)),
    close: async () => undefined,
  }
}
