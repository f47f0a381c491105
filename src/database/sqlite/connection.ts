import { existsSync } from 'node:fs'
import type { Query, ResultRow } from '../dialect.js'
import { type Access, type DriverPackage, notInTransaction, queryThrough } from '../driver.js'
import { DatabaseFailure, toFailure } from '../failure.js'
import type { SqliteClient, SqliteTransaction } from './client.js'
import { diagnose } from './diagnose.js'
import { sqliteDriver } from './driver.js'
import { forbidWrites, withoutWaiting } from './session-settings.js'

/** One synchronous connection, as better-sqlite3, node:sqlite and bun:sqlite have. */
export interface SqliteConnection {
  inTransaction(): boolean
  /** An error's `code` is SQLite's name for it, such as SQLITE_BUSY. */
  run(sql: string, params: readonly unknown[], access: Access): ResultRow[]
  /** `run` refuses a write if `access` is `read`. Otherwise SQLite is told to, which makes it compile its statements anew. */
  checksAccess?: boolean
  close(): unknown
}

/** Opens a connection that enforces foreign keys, and waits this long for a lock. */
export type OpenFile = (path: string, timeoutMs: number) => SqliteConnection

/** For a package whose handle is one connection, which is also the caller's transaction after `begin`. */
export function synchronousDriver<Handle>(
  owns: DriverPackage['owns'],
  connect: (handle: Handle) => SqliteConnection,
): DriverPackage {
  return {
    owns,
    async open(handle, { lockTimeoutMs }) {
      const connection = connect(handle as Handle)
      return sqliteDriver({ begin: (access) => begin(connection, access), close: async () => undefined }, lockTimeoutMs)
    },
    adopt(transaction) {
      if (!owns(transaction)) return undefined
      const connection = connect(transaction as Handle)
      if (!connection.inTransaction()) throw notInTransaction()
      return { query: async (sql, params) => connection.run(sql, params, 'write') }
    },
  }
}

/** A connection of Seedkeep's own, which is opened on first use. */
export function fileClient(openFile: OpenFile, path: string, timeoutMs: number): SqliteClient {
  const open = (file: string): SqliteConnection => {
    try {
      return openFile(file, timeoutMs)
    } catch (error) {
      throw new DatabaseFailure('unavailable', `${file}: ${(toFailure(error, diagnose) as DatabaseFailure).reason}`)
    }
  }
  let opened: SqliteConnection | undefined
  return {
    async begin(access) {
      if (access === 'write' || opened || path === ':memory:' || existsSync(path)) {
        opened ??= open(path)
        return begin(opened, access)
      }
      // A missing file reads as an empty database, and is not created.
      const empty = open(':memory:')
      const transaction = await begin(empty, access)
      return transaction && { ...transaction, end: async () => empty.close() }
    },
    close: async () => void opened?.close(),
  }
}

async function begin(connection: SqliteConnection, access: Access): Promise<SqliteTransaction | undefined> {
  if (connection.inTransaction()) return undefined
  const nothing = async (): Promise<void> => undefined
  if (access === 'glance') return { query: queryOn(connection, access), commit: nothing, end: nothing }
  const control = queryOn(connection, 'write')
  await (access === 'read' ? control('begin') : withoutWaiting(control, () => control('begin immediate')))
  const allowWrites = access === 'read' && !connection.checksAccess ? await forbidWrites(control) : undefined
  return {
    query: queryOn(connection, access),
    commit: () => control('commit'),
    async end() {
      if (connection.inTransaction()) await control('rollback')
      await allowWrites?.()
    },
  }
}

function queryOn(connection: SqliteConnection, access: Access): Query {
  return queryThrough({ query: (sql: string, params: unknown[]) => connection.run(sql, params, access) }, diagnose)
}
