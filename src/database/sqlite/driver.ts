import { existsSync } from 'node:fs'
import { setImmediate as freshTurn, setTimeout as sleep } from 'node:timers/promises'
import type { Connection, Query, ResultRow } from '../dialect.js'
import { type Access, type Driver, notInTransaction, queryThrough } from '../driver.js'
import { DatabaseFailure, type Diagnosis, isFailure, toFailure } from '../failure.js'
import { underSavepoint } from '../savepoint.js'

const LONGEST_PAUSE_MS = 50
/** SQLite has no queue for its lock: a waiting process tries again every 100 ms, and by default gives up after 5 s. */
const TURN = { longestMs: 2000, gapMs: 110 }

export interface SqliteConnection {
  inTransaction(): boolean
  /** Refuses a write if `access` is `read`. An error's `code` is SQLite's name for it, such as SQLITE_BUSY. */
  run(sql: string, params: readonly unknown[], access: Access): ResultRow[] | Promise<ResultRow[]>
  close(): unknown
}

/** What an npm package for SQLite has to supply. */
export interface SqliteClient {
  /** The path of a file, or the app's own connection. */
  source: { path: string; open(path: string): SqliteConnection } | SqliteConnection
  /** A caller's transaction as a connection, if it is one of this package's. */
  adopt(transaction: object): SqliteConnection | undefined
}

type Work<T> = (connection: Connection) => Promise<T>

export function sqliteDriver({ source, adopt }: SqliteClient, lockTimeoutMs: number): Driver {
  let opened: SqliteConnection | undefined
  const connected = (): SqliteConnection => {
    if (!('path' in source)) return source
    opened ??= openFile(source.open, source.path)
    return opened
  }
  const givingWay = takingTurns()
  return {
    dialect: async (places) => (await import('./dialect.js')).sqliteDialect(places),
    async transact(access, work) {
      if (access === 'write') return givingWay(() => transact(connected(), access, lockTimeoutMs, work))
      if (opened || !('path' in source) || source.path === ':memory:' || existsSync(source.path))
        return transact(connected(), access, lockTimeoutMs, work)
      // A missing file reads as an empty database, and is not created.
      const empty = openFile(source.open, ':memory:')
      return transact(empty, access, lockTimeoutMs, work).finally(() => empty.close())
    },
    within: (transaction, work) => within(transaction, adopt(transaction), work),
    diagnose,
    async close() {
      await opened?.close()
    },
  }
}

function openFile(open: (path: string) => SqliteConnection, path: string): SqliteConnection {
  try {
    return open(path)
  } catch (error) {
    throw new DatabaseFailure('unavailable', `${path}: ${(toFailure(error, diagnose) as DatabaseFailure).reason}`)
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
 * app's code runs until it ends. While the database is busy it waits on timers, so the app can finish what it holds.
 */
async function transact<T>(connection: SqliteConnection, access: Access, timeoutMs: number, work: Work<T>): Promise<T> {
  const control = queryOn(connection, 'write')
  const deadline = Date.now() + timeoutMs
  for (let pause = 1; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    await freshTurn()
    if (!connection.inTransaction() && (await begin(control, access))) break
    if (Date.now() >= deadline) throw new DatabaseFailure('timeout', 'the database is locked')
    await sleep(pause * Math.random())
  }
  try {
    const result = await work({ query: queryOn(connection, access) })
    await control('commit')
    return result
  } catch (error) {
    if (connection.inTransaction()) await control('rollback')
    throw error
  }
}

/** False if another process is writing. SQLite's own wait is switched off meanwhile, since it blocks the event loop. */
async function begin(query: Query, access: Access): Promise<boolean> {
  if (access === 'read') return Boolean(await query('begin'))
  const timeout = (await query('pragma busy_timeout'))[0]?.timeout
  await query('pragma busy_timeout = 0')
  try {
    return Boolean(await query('begin immediate'))
  } catch (error) {
    if (isFailure(error, 'timeout')) return false
    throw error
  } finally {
    await query(`pragma busy_timeout = ${timeout}`)
  }
}

function queryOn(connection: SqliteConnection, access: Access): Query {
  return queryThrough({ query: (sql: string, params: unknown[]) => connection.run(sql, params, access) }, diagnose)
}

async function within<T>(transaction: object, connection: SqliteConnection | undefined, work: Work<T>): Promise<T> {
  if (connection && !connection.inTransaction()) throw notInTransaction()
  const query = connection ? queryOn(connection, 'write') : withoutBigInts(queryThrough(transaction, diagnose))
  return underSavepoint({ query }, () => work({ query }))
}

/** The app's connection may be set to give integers as BigInts. Those that need all their digits are read as text. */
function withoutBigInts(query: Query): Query {
  const plain = (row: ResultRow): ResultRow =>
    Object.fromEntries(
      Object.entries(row).map(([name, value]) => [name, typeof value === 'bigint' ? Number(value) : value]),
    )
  return async (sql, params) => (await query(sql, params)).map(plain)
}

function diagnose(code: string): Diagnosis {
  if (/^SQLITE_(BUSY|LOCKED)/.test(code)) return { kind: 'timeout' }
  const isUnusable = /^SQLITE_(CANTOPEN|NOTADB|CORRUPT|FULL|IOERR|READONLY|PERM|NOMEM)/.test(code)
  return { kind: isUnusable ? 'unavailable' : 'rejected' }
}
