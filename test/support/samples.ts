import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { either } from './databases.js'
import { REAL_DATA } from './real-data.js'

/** Makes the empty tables of a sample database. MySQL's are SQLite's in its own spelling, under a usual collation. */
export function createSample(db, name) {
  const script = (dialect) => readFileSync(join(REAL_DATA, name, `schema.${dialect}.sql`), 'utf8')
  const respelled = () =>
    script('sqlite')
      .replace(/[[\]]/g, '`')
      .replaceAll('AUTOINCREMENT', 'AUTO_INCREMENT')
      .replaceAll('NVARCHAR', 'VARCHAR')
  return either({
    sqlite: () => db.exec(script('sqlite')),
    postgres: () => db.exec(`${script('postgres')}; reset search_path`),
    mysql: () =>
      db.raw(
        `alter database collate utf8mb4_unicode_ci; set foreign_key_checks = 0; ${respelled()} set foreign_key_checks = 1`,
      ),
  })()
}
