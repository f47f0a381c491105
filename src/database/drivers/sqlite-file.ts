import { messageOf } from '../../errors/error.js'
import type { DriverPackage } from '../driver.js'
import { DatabaseFailure } from '../failure.js'
import { fileClient, type OpenFile } from '../sqlite/connection.js'
import { sqliteDriver } from '../sqlite/driver.js'
import { betterSqlite3Files } from './better-sqlite3.js'
import { bunSqliteFiles } from './bun-sqlite.js'
import { nodeSqliteFiles } from './node-sqlite.js'

/** A path, opened with whichever SQLite there is. */
export const sqliteFile: DriverPackage = {
  owns: () => false,
  open: async (path, { lockTimeoutMs }) =>
    sqliteDriver(fileClient(await availableSqlite(), String(path), lockTimeoutMs), lockTimeoutMs),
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
