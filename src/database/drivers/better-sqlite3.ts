import type { ResultRow } from '../dialect.js'
import { DatabaseFailure } from '../failure.js'
import { type OpenFile, type SqliteConnection, synchronousDriver } from '../sqlite/connection.js'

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

/** A bun:sqlite Database has these members too, so that driver is asked first. */
export const betterSqlite3 = synchronousDriver<Handle>(
  (handle) => 'prepare' in handle && 'inTransaction' in handle,
  connection,
)

/** Throws if the package is not installed, or its native part was not built for this runtime. */
export async function betterSqlite3Files(): Promise<OpenFile> {
  const { default: Database } = await import('better-sqlite3')
  // The native part is loaded by the first connection.
  new Database(':memory:').close()
  return (path, timeout) => connection(new Database(path, { timeout }))
}

function connection(handle: Handle): SqliteConnection {
  return {
    inTransaction: () => handle.inTransaction,
    checksAccess: true,
    run(sql, params, access) {
      const statement = prepared(handle, sql)
      if (access !== 'write' && !statement.readonly)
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
