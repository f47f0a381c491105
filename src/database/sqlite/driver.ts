import { setTimeout as sleep } from 'node:timers/promises'
import type { Connection, Query, ResultRow } from '../dialect.js'
import { type Access, type Driver, queryThrough } from '../driver.js'
import { DatabaseFailure, type Diagnosis, isFailure, SnapshotLost, toFailure } from '../failure.js'
import { underSavepoint } from '../savepoint.js'
import { whenFree } from '../waiting.js'

/** SQLite has no queue for its lock: a waiting process tries again every 100 ms, and by default gives up after 5 s. */
const TURN = { longestMs: 2000, gapMs: 110 }

/** How long a read holds the event loop before it pauses, where its work lets it. */
const LONGEST_READ_MS = 50

export interface SqliteTransaction {
  query: Query
  commit(): Promise<unknown>
  /** Always called last. Rolls back whatever was not committed. */
  end(): Promise<unknown>
}

/** What an npm package for SQLite has to supply. One that has a single connection gets it from `connection.ts`. */
export interface SqliteClient {
  /** Does not wait for a busy database: it gives undefined, or fails with SQLITE_BUSY. */
  begin(access: Access): Promise<SqliteTransaction | undefined>
  close(): Promise<void>
}

type Work<T> = (connection: Connection) => Promise<T>

export function sqliteDriver(client: SqliteClient, lockTimeoutMs: number): Driver {
  const givingWay = takingTurns()
  return {
    dialect: async (places) => (await import('./dialect.js')).sqliteDialect(places),
    async transact(access, work) {
      const run = () => transact(client, access, lockTimeoutMs, work)
      if (access === 'write') return givingWay(run)
      // A read finds the database busy only at its first statement, and the app's connection may be set not to wait.
      const attempt = () => unlessBusy(run().then((result) => ({ result })))
      return (await whenFree(attempt, lockTimeoutMs, locked)).result
    },
    within(transaction, work) {
      const query = withoutBigInts(queryThrough(transaction, diagnose))
      return underSavepoint({ query }, () => work({ query }))
    },
    diagnose,
    close: () => client.close(),
  }
}

/** Pauses after a long run of back-to-back writes, for long enough that a waiting process gets the lock. */
function takingTurns(): <T>(write: () => Promise<T>) => Promise<T> {
  let [began, ended] = [0, 0]
  return async (write) => {
    if (Date.now() - ended < TURN.gapMs && ended - began > TURN.longestMs) await sleep(TURN.gapMs + 1)
    if (Date.now() - ended >= TURN.gapMs) began = Date.now()
    try {
      return await write()
    } finally {
      ended = Date.now()
    }
  }
}

/**
 * The transaction begins on a fresh turn of the event loop and waits on nothing but settled promises, so none of the
 * app's code runs until it ends.
 */
async function transact<T>(client: SqliteClient, access: Access, timeoutMs: number, work: Work<T>): Promise<T> {
  const begin = () =>
    unlessBusy(client.begin(access).catch((error: unknown) => Promise.reject(toFailure(error, diagnose))))
  let [transaction, began, isOpen] = [await whenFree(begin, timeoutMs, locked), performance.now(), true]
  const query: Query = (sql, params) => transaction.query(sql, params)
  const pause = async (): Promise<boolean> => {
    if (performance.now() - began < LONGEST_READ_MS) return false
    const before = await schemaVersion(query)
    isOpen = false
    await transaction.commit().finally(transaction.end)
    // A read takes its lock with its first statement, and a writer that was waiting may have it by now.
    const resume = async (): Promise<unknown> => {
      const next = await begin()
      if (!next) return undefined
      ;[transaction, began, isOpen] = [next, performance.now(), true]
      const version = await unlessBusy(schemaVersion(query))
      isOpen = version !== undefined
      if (!isOpen) await next.end()
      return version
    }
    if ((await whenFree(resume, timeoutMs, locked)) !== before) throw new SnapshotLost()
    return true
  }
  try {
    const result = await work({ query, ...(access === 'read' && { pause }) })
    await transaction.commit()
    return result
  } finally {
    if (isOpen) await transaction.end()
  }
}

const locked = (): DatabaseFailure => new DatabaseFailure('timeout', 'the database is locked')

function unlessBusy<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => (isFailure(error, 'timeout') ? undefined : Promise.reject(error)))
}

async function schemaVersion(query: Query): Promise<unknown> {
  return (await query('pragma schema_version'))[0]?.schema_version
}

/** Switches SQLite's own wait for a lock off during `work`, since it blocks the event loop. */
export async function withoutWaiting(query: Query, work: () => Promise<unknown>): Promise<void> {
  const timeout = (await query('pragma busy_timeout'))[0]?.timeout
  await query('pragma busy_timeout = 0')
  try {
    await work()
  } finally {
    await query(`pragma busy_timeout = ${timeout}`)
  }
}

/** Makes the connection refuse writes. Gives the function that puts it back as it was. */
export async function forbidWrites(query: Query): Promise<() => Promise<unknown>> {
  const before = (await query('pragma query_only'))[0]?.query_only
  await query('pragma query_only = 1')
  return () => query(`pragma query_only = ${before}`)
}

/** The app's connection may be set to give integers as BigInts. Those that need all their digits are read as text. */
export function withoutBigInts(query: Query): Query {
  const plain = (row: ResultRow): ResultRow =>
    Object.values(row).some((value) => typeof value === 'bigint')
      ? Object.fromEntries(
          Object.entries(row).map(([name, value]) => [name, typeof value === 'bigint' ? Number(value) : value]),
        )
      : row
  return async (sql, params) => (await query(sql, params)).map(plain)
}

export function diagnose(code: string): Diagnosis {
  if (/^SQLITE_(BUSY|LOCKED)/.test(code)) return { kind: 'timeout' }
  const isUnusable = /^SQLITE_(CANTOPEN|NOTADB|CORRUPT|FULL|IOERR|READONLY|PERM|NOMEM)/.test(code)
  return { kind: isUnusable ? 'unavailable' : 'rejected' }
}
