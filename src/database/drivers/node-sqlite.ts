import type { ResultRow } from '../dialect.js'
import { type OpenFile, type SqliteConnection, synchronousDriver } from '../sqlite/connection.js'

interface Statement {
  setReadBigInts(enabled: boolean): void
  setReturnArrays?(enabled: boolean): void
  all(...params: unknown[]): unknown[]
}

interface Handle {
  isTransaction: boolean
  prepare(sql: string): Statement
  close(): unknown
}

interface NodeSqlite {
  DatabaseSync: new (path: string, options?: { timeout: number }) => Handle
}

/** Node gives SQLite's result codes as numbers. These are the ones that don't mean a fault in the statement. */
const CODES: Record<number, string> = {
  3: 'SQLITE_PERM',
  5: 'SQLITE_BUSY',
  6: 'SQLITE_LOCKED',
  7: 'SQLITE_NOMEM',
  8: 'SQLITE_READONLY',
  10: 'SQLITE_IOERR',
  11: 'SQLITE_CORRUPT',
  13: 'SQLITE_FULL',
  14: 'SQLITE_CANTOPEN',
  26: 'SQLITE_NOTADB',
}

export const nodeSqlite = synchronousDriver<Handle>(
  (handle) => 'prepare' in handle && 'isTransaction' in handle,
  connection,
)

/** Undefined where Node has no SQLite, or one from before 22.16, which cannot tell whether it is in a transaction. */
export function nodeSqliteFiles(): OpenFile | undefined {
  const sqlite = process.getBuiltinModule('node:sqlite') as NodeSqlite | undefined
  if (!sqlite) return undefined
  const probe = new sqlite.DatabaseSync(':memory:')
  probe.close()
  return nodeSqlite.owns(probe) ? (path, timeout) => connection(new sqlite.DatabaseSync(path, { timeout })) : undefined
}

function connection(handle: Handle): SqliteConnection {
  return {
    inTransaction: () => handle.isTransaction,
    run(sql, params) {
      try {
        const statement = handle.prepare(sql)
        statement.setReadBigInts(false)
        statement.setReturnArrays?.(false)
        return statement.all(...params) as ResultRow[]
      } catch (error) {
        throw withNamedCode(error)
      }
    },
    close: () => handle.close(),
  }
}

/** An extended result code has the primary one in its lowest byte. */
function withNamedCode(error: unknown): unknown {
  if (!(error instanceof Error && 'errcode' in error)) return error
  return Object.assign(error, { code: CODES[Number(error.errcode) & 0xff] ?? 'SQLITE_ERROR' })
}
