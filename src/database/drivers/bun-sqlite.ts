import type { ResultRow } from '../dialect.js'
import { type OpenFile, type SqliteConnection, synchronousDriver } from '../sqlite/connection.js'

interface Statement {
  safeIntegers(enabled: boolean): unknown
  all(params: readonly unknown[]): unknown[]
  finalize(): void
}

interface Handle {
  inTransaction: boolean
  prepare(sql: string): Statement
  close(): unknown
}

export const bunSqlite = synchronousDriver<Handle>(
  (handle) => 'inTransaction' in handle && 'fileControl' in handle,
  connection,
)

/** Only on Bun. */
export function bunSqliteFiles(): OpenFile {
  const { Database } = process.getBuiltinModule('bun:sqlite') as { Database: new (path: string) => Handle }
  return (path, timeoutMs) => {
    const opened = connection(new Database(path))
    // Unlike the other drivers, it leaves foreign keys unchecked.
    for (const pragma of ['foreign_keys = on', `busy_timeout = ${timeoutMs}`])
      opened.run(`pragma ${pragma}`, [], 'write')
    return opened
  }
}

function connection(handle: Handle): SqliteConnection {
  return {
    inTransaction: () => handle.inTransaction,
    run(sql, params) {
      const statement = handle.prepare(sql)
      try {
        statement.safeIntegers(false)
        return statement.all(params.map((param) => keepingMark(handle, param))) as ResultRow[]
      } finally {
        // A statement that is kept would hold the file open after the app has closed it.
        statement.finalize()
      }
    },
    close: () => handle.close(),
  }
}

/**
 * Keeps a text's leading U+FEFF or U+FFFE. Bun binds such text as UTF-16, and SQLite takes the first character for a
 * byte order mark and drops it. So a real mark is put in front.
 */
function keepingMark(handle: Handle, param: unknown): unknown {
  if (typeof param !== 'string' || !/^[\ufeff\ufffe]/.test(param)) return param
  const probe = handle.prepare("select 1 where ? = ''")
  const dropsMark = probe.all(['\ufeff']).length > 0
  probe.finalize()
  return dropsMark ? `\ufeff${param}` : param
}
