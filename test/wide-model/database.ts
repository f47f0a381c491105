import Database from 'better-sqlite3'
import { appPool } from '../support/databases.js'
import { either, isSqlite } from '../support/suite.js'
import { migrationOf } from './migrations.js'
import { columnsOf, OTHER_TABLES, PRIMARY_KEYS, schemaOf, TABLES } from './schema.js'

/** Gives `fresh`, which makes the app's empty tables for one history, and `close()`. */
export const openDatabases = either({ sqlite: inMemory, postgres: onServer, mysql: onServer })

function inMemory() {
  let handle: Database.Database | undefined
  const query = async (text) => {
    const statement = handle.prepare(text)
    return statement.reader ? statement.all() : void statement.run()
  }
  return {
    async fresh(app) {
      handle?.close()
      handle = new Database(':memory:').exec(schemaOf(app))
      return appOf(app, handle, query, async (script) => void handle.exec(script))
    },
    close: async () => handle?.close(),
  }
}

async function onServer(db) {
  const pool = appPool(db.url)
  const tables = [...Object.keys(TABLES).reverse(), ...OTHER_TABLES]
  // Emptying the tables is quicker than making them.
  const each = (verb, names) => names.map((table) => `${verb} ${table};`).join(' ')
  const { forget, emptied, dropped } = either({
    postgres: {
      forget: async () => db.exec('drop schema if exists seedkeep cascade'),
      emptied: `${each('delete from', tables)} select setval(oid, 1, false) from pg_class where relkind = 'S'`,
      dropped: `drop table if exists ${tables}; drop function if exists tidy_up, on_insert`,
    },
    mysql: {
      forget: db.dropLedger,
      emptied: `set foreign_key_checks = 0; ${each('truncate', tables)} set foreign_key_checks = 1`,
      dropped: `drop table if exists ${tables}`,
    },
  })
  let made: string | undefined
  return {
    async fresh(app) {
      const schema = schemaOf(app)
      await forget()
      await db.exec(made === schema ? emptied : `${dropped}; ${schema}`)
      made = schema
      return appOf(app, pool, db.sql, (script) => {
        made = undefined
        return db.exec(script)
      })
    },
    close: () => pool.end(),
  }
}

const literal = (value) => (typeof value === 'string' ? `'${value}'` : String(value ?? null))
const equalities = (values) => Object.entries(values).map(([column, value]) => `${column} = ${literal(value)}`)
const where = ({ table, stored }) =>
  equalities(Object.fromEntries(PRIMARY_KEYS[table].map((column) => [column, stored[column]]))).join(' and ')

const jsonOf = (columns) =>
  `${either({ sqlite: 'json_object', postgres: 'json_build_object' })}(${columns.map((name) => `'${name}', ${['options', 'settings', 'tags'].includes(name) ? `'' || cast(${name} as text)` : name}`)})`
const everyRow = (permsKey) =>
  Object.entries(columnsOf(permsKey))
    .map(
      ([table, columns]) => `select '${table}' as source, cast(${jsonOf(columns)} as text) as "stored" from ${table}`,
    )
    .join(' union all ')

/** What the app does to its own tables. `database` is the handle that it shares with Seedkeep. */
function appOf(app, database, query, alter) {
  const migrated = new Set()
  return {
    ...app,
    migrated,
    migrate: (table) => migrated.add(table) && alter(migrationOf(table, app)),
    database,
    query,
    rows: async () => (await query(everyRow(app.permsKey))).map(({ source, stored }) => [source, stored]),
    insert(table, values) {
      const cells = Object.entries(values).map(([column, value]) => [column, literal(value)])
      // SQLite counts only an id that is the whole primary key.
      if (['rules', 'to_make'].includes(table) && migrated.has('rules') && isSqlite)
        cells.push([
          'id',
          '(select max(id) + 100 from (select id from rules union select id from to_make union select 0 as id))',
        ])
      return query(
        `insert into ${table} (${cells.map(([column]) => column)}) values (${cells.map(([, value]) => value)})`,
      )
    },
    update: (row, values) => query(`update ${row.table} set ${equalities(values)} where ${where(row)}`),
    delete: (row) => query(`delete from ${row.table} where ${where(row)}`),
  }
}
