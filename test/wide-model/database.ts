import Database from 'better-sqlite3'
import pg from 'pg'
import { either } from '../support/suite.js'
import { columnsOf, PRIMARY_KEYS, schemaOf, TABLES } from './schema.js'

/** Gives `fresh`, which makes the app's empty tables for one history, and `close()`. */
export const openDatabases = either({ sqlite: inMemory, postgres: onServer })

function inMemory() {
  let handle: Database.Database | undefined
  const query = async (text) => {
    const statement = handle.prepare(text)
    return statement.reader ? statement.all() : void statement.run()
  }
  return {
    async fresh(permsKey) {
      handle?.close()
      handle = new Database(':memory:').exec(schemaOf(permsKey))
      return appOf(handle, query, permsKey)
    },
    close: async () => handle?.close(),
  }
}

async function onServer(db) {
  const pool = new pg.Pool({ connectionString: db.url })
  const tables = [...Object.keys(TABLES).reverse(), 'orgs']
  // Emptying the tables is quicker than making them.
  const emptied = `${tables.map((table) => `delete from ${table};`).join(' ')}
    select setval(oid, 1, false) from pg_class where relkind = 'S'`
  let made: string | undefined
  return {
    async fresh(permsKey) {
      const reset = made === permsKey ? emptied : `drop table if exists ${tables}; ${schemaOf(permsKey)}`
      await db.exec(`drop schema if exists seedkeep cascade; ${reset}`)
      made = permsKey
      return appOf(pool, db.sql, permsKey)
    },
    close: () => pool.end(),
  }
}

const literal = (value) => (typeof value === 'string' ? `'${value}'` : String(value ?? null))
const equalities = (values) => Object.entries(values).map(([column, value]) => `${column} = ${literal(value)}`)
const where = ({ table, stored }) =>
  equalities(Object.fromEntries(PRIMARY_KEYS[table].map((column) => [column, stored[column]]))).join(' and ')

const jsonOf = (columns) =>
  `${either({ sqlite: 'json_object', postgres: 'json_build_object' })}(${columns.map((name) => `'${name}', ${name}`)})`
const everyRow = (permsKey) =>
  Object.entries(columnsOf(permsKey))
    .map(([table, columns]) => `select '${table}' as source, cast(${jsonOf(columns)} as text) as stored from ${table}`)
    .join(' union all ')

/** What the app does to its own tables. `database` is the handle that it shares with Seedkeep. */
function appOf(database, query, permsKey) {
  return {
    database,
    query,
    rows: async () => (await query(everyRow(permsKey))).map(({ source, stored }) => [source, stored]),
    insert: (table, values) =>
      query(`insert into ${table} (${Object.keys(values)}) values (${Object.values(values).map(literal)})`),
    update: (row, values) => query(`update ${row.table} set ${equalities(values)} where ${where(row)}`),
    delete: (row) => query(`delete from ${row.table} where ${where(row)}`),
  }
}
