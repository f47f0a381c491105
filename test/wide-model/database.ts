import Database from 'better-sqlite3'
import pg from 'pg'
import { either } from '../support/suite.js'
import { COLUMNS, PRIMARY_KEYS, SCHEMA } from './schema.js'

/** Gives `fresh()`, which makes the app's empty tables for one history, and `close()`. */
export const openDatabases = either({ sqlite: inMemory, postgres: onServer })

function inMemory() {
  let handle: Database.Database | undefined
  const query = async (text) => {
    const statement = handle.prepare(text)
    return statement.reader ? statement.all() : void statement.run()
  }
  return {
    async fresh() {
      handle?.close()
      handle = new Database(':memory:').exec(SCHEMA)
      return appOf(handle, query)
    },
    close: async () => handle?.close(),
  }
}

async function onServer(db) {
  const pool = new pg.Pool({ connectionString: db.url })
  const emptied = [...Object.keys(COLUMNS).reverse(), 'orgs'].map((table) => `delete from ${table};`).join(' ')
  await db.exec(SCHEMA)
  return {
    async fresh() {
      await db.exec(`drop schema if exists seedkeep cascade; ${emptied}
        select setval('roles_id_seq', 1, false), setval('rules_id_seq', 1, false)`)
      return appOf(pool, db.sql)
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
const EVERY_ROW = Object.entries(COLUMNS)
  .map(([table, columns]) => `select '${table}' as source, cast(${jsonOf(columns)} as text) as stored from ${table}`)
  .join(' union all ')

/** What the app does to its own tables. `database` is the handle that it shares with Seedkeep. */
function appOf(database, query) {
  return {
    database,
    query,
    rows: async () => (await query(EVERY_ROW)).map(({ source, stored }) => [source, stored]),
    insert: (table, values) =>
      query(`insert into ${table} (${Object.keys(values)}) values (${Object.values(values).map(literal)})`),
    update: (row, values) => query(`update ${row.table} set ${equalities(values)} where ${where(row)}`),
    delete: (row) => query(`delete from ${row.table} where ${where(row)}`),
  }
}
