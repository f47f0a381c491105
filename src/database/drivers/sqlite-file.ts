import { messageOf } from '../../errors/error.js'
import type { Connections, Opener } from '../connections.js'
import type { Access, DriverPackage } from '../driver.js'
import { DatabaseFailure } from '../failure.js'
import type { SqliteClient, SqliteTransaction } from '../sqlite/client.js'
import { fileClient, type OpenFile } from '../sqlite/connection.js'
import { sqliteDriver } from '../sqlite/driver.js'
import { betterSqlite3Files } from './better-sqlite3.js'
import { bunSqliteFiles } from './bun-sqlite.js'
import { nodeSqliteFiles } from './node-sqlite.js'

/** The SQLite library that loads here. It is looked for only once, since that opens a database. */
let available: OpenFile | undefined

/** A path, opened with whichever SQLite there is. */
export const sqliteFile: DriverPackage = {
  owns: () => false,
  async open(source, { lockTimeoutMs, connections }) {
    available ??= await availableSqlite()
    const [openFile, path] = [available, String(source)]
    const open = (): SqliteClient => fileClient(openFile, path, lockTimeoutMs)
    // A database in memory lives only as long as its connection.
    if (!connections || path === ':memory:') return sqliteDriver(open(), lockTimeoutMs)
    const opener = { key: path, open, close: (client: SqliteClient) => client.close() }
    return sqliteDriver(
      { begin: (access) => beginOnLoan(connections, opener, access), close: async () => undefined },
      lockTimeoutMs,
    )
  },
}

async function beginOnLoan(
  connections: Connections,
  opener: Opener<SqliteClient>,
  access: Access,
): Promise<SqliteTransaction | undefined> {
  const { connection, giveBack } = await connections.borrow(opener)
  let transaction: SqliteTransaction | undefined
  try {
    transaction = await connection.begin(access)
  } finally {
    if (!transaction) giveBack()
  }
  const end = transaction?.end
  return transaction && end && { ...transaction, end: () => end().finally(giveBack) }
}

async function availableSqlite(): Promise<OpenFile> {
  // Bun cannot load better-sqlite3, even where it is installed.
  if (process.versions.bun) return bunSqliteFiles()
  try {
    return await betterSqlite3Files()
  } catch (error) {
    const builtIn = nodeSqliteFiles()
    if (builtIn) return builtIn
    throw new DatabaseFailure(
      'unavailable',
      `a SQLite file needs better-sqlite3, which did not load (${messageOf(error).split('\n')[0]})`,
      { hint: 'Run npm install better-sqlite3, or use Node 22.16 or later, which has SQLite built in.' },
    )
  }
}
