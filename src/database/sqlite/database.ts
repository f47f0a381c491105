import { existsSync } from 'node:fs'
import { setImmediate as freshTurn, setTimeout as sleep } from 'node:timers/promises'
import { borrowed, inTurn, notInTransaction, queryThrough } from '../borrowed.js'
import type { Database, Query, ResultRow, Session } from '../dialect.js'
import { DatabaseFailure, type FailureKind, isFailure, toFailure } from '../failure.js'
import type { SiteDatabase } from '../open.js'
import { underSavepoint } from '../sql.js'
import { sqlite as dialect } from './dialect.js'

const STATEMENTS_KEPT = 200
const LONGEST_PAUSE_MS = 50
/** SQLite has no queue for its lock: a waiting process tries again every 100 ms, and by default gives up after 5 s. */
const TURN = { longestMs: 2000, gapMs: 110 }

interface Statement {
  reader: boolean
  readonly: boolean
  all(params: readonly unknown[]): unknown[]
  run(params: readonly unknown[]): unknown
}

export interface SqliteHandle {
  inTransaction: boolean
  prepare(sql: string): Statement
  close(): unknown
}

type Work<T> = (session: Session) => Promise<T>

const statements = new WeakMap<SqliteHandle, Map<string, Statement>>()

export async function openSqlite(source: string | SqliteHandle, lockTimeoutMs: number): Promise<SiteDatabase> {
  const Driver = typeof source === 'string' ? (await import('better-sqlite3')).default : undefined
  let handle = typeof source === 'string' ? undefined : source
  const open = (path: string): SqliteHandle => {
    try {
      return new (Driver as NonNullable<typeof Driver>)(path, { timeout: lockTimeoutMs })
    } catch (error) {
      throw new DatabaseFailure('unavailable', `${path}: ${(toFailure(error, kindOf) as DatabaseFailure).reason}`)
    }
  }
  const connected = (): SqliteHandle => {
    handle ??= open(source as string)
    return handle
  }
  const givingWay = takingTurns()
  return {
    dialect,
    async read(work) {
      if (handle || source === ':memory:' || existsSync(source as string))
        return transact(connected(), 'read', lockTimeoutMs, work)
      // A file that is not there yet reads as an empty database, and stays not there.
      const empty = open(':memory:')
      return transact(empty, 'read', lockTimeoutMs, work).finally(() => empty.close())
    },
    write: (work) => givingWay(() => transact(connected(), 'write', lockTimeoutMs, work)),
    within,
    async close() {
      if (handle !== source) handle?.close()
    },
  }
}

/** Leaves a gap in a long string of transactions, in which other processes can write. */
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
async function transact<T>(
  handle: SqliteHandle,
  access: 'read' | 'write',
  timeoutMs: number,
  work: Work<T>,
): Promise<T> {
  const deadline = Date.now() + timeoutMs
  for (let pause = 1; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    await freshTurn()
    if (!handle.inTransaction && begin(handle, access)) break
    if (Date.now() >= deadline) throw new DatabaseFailure('timeout', 'the database is locked')
    await sleep(pause * Math.random())
  }
  try {
    const result = await work({ dialect, query: queryOn(handle, access) })
    run(handle, 'commit')
    return result
  } catch (error) {
    if (handle.inTransaction) run(handle, 'rollback')
    throw error
  }
}

function begin(handle: SqliteHandle, access: 'read' | 'write'): boolean {
  if (access === 'read') return Boolean(run(handle, 'begin'))
  const timeout = run(handle, 'pragma busy_timeout')[0]?.timeout
  run(handle, 'pragma busy_timeout = 0')
  try {
    return Boolean(run(handle, 'begin immediate'))
  } catch (error) {
    if (isFailure(error, 'timeout')) return false
    throw error
  } finally {
    run(handle, `pragma busy_timeout = ${timeout}`)
  }
}

function queryOn(handle: SqliteHandle, access: 'read' | 'write'): Query {
  return async (sql, params) => run(handle, sql, params, access)
}

function run(handle: SqliteHandle, sql: string, params: readonly unknown[] = [], access = 'write'): ResultRow[] {
  try {
    const statement = prepared(handle, sql)
    if (access === 'read' && !statement.readonly)
      throw new DatabaseFailure('rejected', 'a read-only transaction cannot write')
    if (statement.reader) return statement.all(params) as ResultRow[]
    statement.run(params)
    return []
  } catch (error) {
    throw toFailure(error, kindOf)
  }
}

function prepared(handle: SqliteHandle, sql: string): Statement {
  // Some pragmas act when they are prepared, not when they are run.
  if (sql.startsWith('pragma')) return handle.prepare(sql)
  const kept = statements.get(handle) ?? new Map<string, Statement>()
  const statement = kept.get(sql) ?? handle.prepare(sql)
  if (kept.size >= STATEMENTS_KEPT) kept.clear()
  statements.set(handle, kept.set(sql, statement))
  return statement
}

function within<T>(transaction: object, work: (database: Database) => Promise<T>): Promise<T> {
  const handle = 'prepare' in transaction && 'inTransaction' in transaction ? (transaction as SqliteHandle) : undefined
  const query = handle ? queryOn(handle, 'write') : queryThrough(transaction, kindOf)
  return inTurn(transaction, async () => {
    if (handle && !handle.inTransaction) throw notInTransaction()
    const [deferring = {}] = await query('pragma defer_foreign_keys')
    try {
      return await underSavepoint({ query }, () => work(borrowed({ dialect, query })))
    } finally {
      if (Number(Object.values(deferring)[0]) === 0) await query('pragma defer_foreign_keys = off')
    }
  })
}

function kindOf(code: string): FailureKind {
  if (/^SQLITE_(BUSY|LOCKED)/.test(code)) return 'timeout'
  return /^SQLITE_(CANTOPEN|NOTADB|CORRUPT|FULL|IOERR|READONLY|PERM|NOMEM)/.test(code) ? 'unavailable' : 'rejected'
}
