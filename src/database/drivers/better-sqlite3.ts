import type { ResultRow } from '../dialect.js'
import type { Driver, DriverSettings } from '../driver.js'
import { DatabaseFailure } from '../failure.js'
import { type SqliteConnection, sqliteDriver } from '../sqlite/driver.js'

const STATEMENTS_KEPT = 200

interface Statement {
  reader: boolean
  readonly: boolean
  safeIntegers(toggle: boolean): Statement
  all(params: readonly unknown[]): unknown[]
  run(params: readonly unknown[]): unknown
}

interface Handle {
  inTransaction: boolean
  prepare(sql: string): Statement
  close(): unknown
}

const statements = new WeakMap<Handle, Map<string, Statement>>()

/** `source` is a file's path, or the app's own Database. */
export async function openBetterSqlite3(source: string | object, { lockTimeoutMs }: DriverSettings): Promise<Driver> {
  if (typeof source !== 'string') return sqliteDriver({ source: connection(source as Handle), adopt }, lockTimeoutMs)
  const { default: Database } = await import('better-sqlite3')
  const open = (path: string): SqliteConnection => connection(new Database(path, { timeout: lockTimeoutMs }))
  return sqliteDriver({ source: { path: source, open }, adopt }, lockTimeoutMs)
}

function adopt(transaction: object): SqliteConnection | undefined {
  return 'prepare' in transaction && 'inTransaction' in transaction ? connection(transaction as Handle) : undefined
}

function connection(handle: Handle): SqliteConnection {
  return {
    inTransaction: () => handle.inTransaction,
    run(sql, params, access) {
      const statement = prepared(handle, sql)
      if (access === 'read' && !statement.readonly)
        throw new DatabaseFailure('rejected', 'a read-only transaction cannot write')
      if (statement.reader) return statement.all(params) as ResultRow[]
      statement.run(params)
      return []
    },
    close: () => handle.close(),
  }
}

function prepared(handle: Handle, sql: string): Statement {
  // Some pragmas act when they are prepared, not when they are run.
  if (sql.startsWith('pragma')) return handle.prepare(sql).safeIntegers(false)
  const kept = statements.get(handle) ?? new Map<string, Statement>()
  const statement = kept.get(sql) ?? handle.prepare(sql).safeIntegers(false)
  if (kept.size >= STATEMENTS_KEPT) kept.clear()
  statements.set(handle, kept.set(sql, statement))
  return statement
}
