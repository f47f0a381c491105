import { randomBytes } from 'node:crypto'
import { join } from 'node:path'
import mysql from 'mysql2'
import pg from 'pg'
import { fromDrizzle } from 'seedkeep/adapters'
import { inject } from 'vitest'
import { asMysqlAdmin } from './mysql-server.js'
import { asAdmin } from './postgres-server.js'

/*
 * The drivers that `drivers.test.ts` runs on. Each is set up as awkwardly as an app might: with its own parsers,
 * transforms and integer modes. An entry has:
 *
 * - `kind`: the database, which picks the SQL
 * - `isAvailable`: whether this runtime can run it
 * - `hasUrl`, `hasDrizzle`: false if the object below has no `url`, or no `drizzle`
 * - `connect(folder)`: an empty database, as an object with
 *   - `database`: what `openSite` takes
 *   - `url`: another way into the same database, if there is one
 *   - `run(sql)`: runs one statement as the app, and gives the first column of its rows as text
 *   - `transaction(work)`: calls `work(transaction, run)` in a transaction of the driver's own making
 *   - `drizzle(work)`: the same through Drizzle, if that supports the driver
 *   - `configuration()`: shows how the app has set the driver
 *   - `close()`
 */

const isBun = 'bun' in process.versions
const hasPostgres = inject('postgresUrl') !== ''
const nodeSqlite = isBun ? undefined : process.getBuiltinModule('node:sqlite')
const BetterSqlite3 = isBun
  ? undefined
  : await import('better-sqlite3')
      .then(({ default: Database }) => new Database(':memory:').close() && Database)
      .catch(() => undefined)

const firstColumn = (rows) => [...rows].map((row) => String(Object.values(row)[0]))
const shout = (text) => text.toUpperCase()
const { TEXT, INT4, INT8, BOOL } = pg.types.builtins
/** Each adds a space, which `run` takes off again. */
const PARSERS = Object.fromEntries([TEXT, INT4, INT8, BOOL].map((type) => [type, (text) => ` ${text}`]))
const trimmed = (rows) => firstColumn(rows).map((text) => text.trim())

async function byHand(run, transaction, work) {
  await run('begin')
  try {
    await work(transaction, run)
  } catch (error) {
    await run('rollback')
    throw error
  }
  await run('commit')
}

const throughDrizzle = (db, work, method = 'execute') =>
  db.transaction((tx) => work(fromDrizzle(tx), (sql) => tx[method](sql)))

const EMPTY = 'drop schema if exists seedkeep cascade; drop schema public cascade; create schema public'
let serverUrl: string | undefined

/** Emptying a database is several times quicker than making one. */
async function emptyPostgres() {
  if (!serverUrl) {
    const name = `${inject('databasePrefix')}${randomBytes(4).toString('hex')}`
    await asAdmin(inject('postgresUrl'), `create database ${name}`)
    serverUrl = Object.assign(new URL(inject('postgresUrl')), { pathname: name }).href
  }
  await asAdmin(serverUrl, EMPTY)
  return serverUrl
}

function nodePostgres(Connection) {
  return async () => {
    const url = await emptyPostgres()
    const types = { getTypeParser: (type) => PARSERS[type] ?? String }
    const database = new Connection({ connectionString: url, types }).on('error', () => undefined)
    const isPool = Connection === pg.Pool
    if (!isPool) await database.connect()
    const on = (client) => async (sql) => trimmed((await client.query(sql)).rows)
    return {
      database,
      url,
      run: on(database),
      async transaction(work) {
        const client = isPool ? await database.connect() : database
        await byHand(on(client), client, work).finally(() => client.release?.())
      },
      drizzle: async (work) => throughDrizzle((await import('drizzle-orm/node-postgres')).drizzle(database), work),
      configuration: async () => [
        (await database.query("select 1 as one, current_setting('lock_timeout') as wait")).rows,
        Object.hasOwn(database, 'query'),
      ],
      close: () => database.end(),
    }
  }
}

function postgresJs(name) {
  return async () => {
    const [url, { default: postgres }] = [await emptyPostgres(), await import(name)]
    const database = postgres(url, {
      max: 3,
      onnotice: () => undefined,
      transform: { column: { from: shout }, value: { from: (value) => ` ${value}` } },
      types: {
        text: { to: TEXT, from: [TEXT], serialize: shout, parse: PARSERS[TEXT] },
        integer: { to: INT4, from: [INT4, INT8], serialize: () => '0', parse: BigInt },
      },
    })
    const on = (sql) => async (text) => trimmed(await sql.unsafe(text))
    return {
      database,
      url,
      run: on(database),
      transaction: (work) => database.begin((sql) => work(sql, on(sql))),
      drizzle: async (work) => throughDrizzle((await import('drizzle-orm/postgres-js')).drizzle(database), work),
      configuration: async () => [...(await database`select 1 as one, ${'a'}::text, current_setting('lock_timeout')`)],
      close: () => database.end({ timeout: 0 }),
    }
  }
}

function mysql2(hasPromises) {
  return async () => {
    const name = `${inject('mysqlPrefix')}${randomBytes(4).toString('hex')}`
    await asMysqlAdmin(inject('mysqlUrl'), `create database ${name} character set utf8mb4`)
    const url = Object.assign(new URL(inject('mysqlUrl')), { pathname: name }).href
    const core = mysql.createPool({
      uri: url,
      connectionLimit: 3,
      rowsAsArray: true,
      namedPlaceholders: true,
      timezone: '+05:00',
      typeCast: (field) => ` ${field.string('utf8')}`,
    })
    core.on('connection', (one) => one.query("set sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES', time_zone = '+05:00'"))
    const pool = core.promise()
    const on = (session) => async (sql) => {
      const [rows] = await session.query({ sql, namedPlaceholders: false })
      return Array.isArray(rows) ? trimmed(rows) : []
    }
    return {
      database: hasPromises ? pool : core,
      url,
      run: on(pool),
      async transaction(work) {
        const one = await pool.getConnection()
        await byHand(on(one), hasPromises ? one : one.connection, work).finally(() => one.release())
      },
      drizzle: async (work) => throughDrizzle((await import('drizzle-orm/mysql2')).drizzle(pool), work),
      configuration: async () => (await pool.query('select 1, @@sql_mode, @@time_zone, @@innodb_lock_wait_timeout'))[0],
      close: () => pool.end().then(() => asMysqlAdmin(url, `drop database ${name}`)),
    }
  }
}

/** It takes seconds to start, so there is one for all the tests. */
let embedded: Promise<unknown> | undefined

async function pglite() {
  embedded ??= import('@electric-sql/pglite').then(({ PGlite }) =>
    PGlite.create({ parsers: PARSERS, serializers: { [TEXT]: shout, [INT4]: () => '0' } }),
  )
  const database = await embedded
  await database.exec(EMPTY)
  const on = (session) => async (sql) => trimmed((await session.query(sql)).rows)
  return {
    database,
    run: on(database),
    transaction: (work) => database.transaction((tx) => work(tx, on(tx))),
    drizzle: async (work) => throughDrizzle((await import('drizzle-orm/pglite')).drizzle(database), work),
    configuration: async () =>
      (await database.query("select 1 as one, $1::text, current_setting('lock_timeout')", ['a'])).rows,
    close: () => undefined,
  }
}

export async function stopPglite() {
  await (await embedded)?.close()
  embedded = undefined
}

const SQLITE_SETTINGS = 'select 1 as one, * from pragma_busy_timeout, pragma_query_only, pragma_foreign_keys'

function synchronous(open, drizzleModule = undefined) {
  return async (folder) => {
    const url = join(folder, 'app.db')
    const database = open(url)
    database.exec('pragma busy_timeout = 4321; pragma synchronous = off')
    const all = (sql) => {
      const statement = database.prepare(sql)
      return statement.reader === false ? statement.run() && [] : statement.all()
    }
    const run = async (sql) => firstColumn(all(sql))
    const drizzle = async (work) => byHand(run, fromDrizzle((await import(drizzleModule)).drizzle(database)), work)
    return {
      database,
      url,
      run,
      transaction: (work) => byHand(run, database, work),
      drizzle: drizzleModule && drizzle,
      configuration: async () => all(SQLITE_SETTINGS),
      close: () => database.close(),
    }
  }
}

function libsql(intMode, isFile) {
  return async (folder) => {
    const url = isFile ? `file:${join(folder, 'app.db')}` : undefined
    const database = (await import('@libsql/client')).createClient({ url: url ?? ':memory:', intMode, timeout: 4321 })
    const on = (session) => async (sql) => firstColumn((await session.execute(sql)).rows)
    return {
      database,
      url,
      run: on(database),
      async transaction(work) {
        const transaction = await database.transaction('write')
        await work(transaction, on(transaction))
          .then(() => transaction.commit())
          .finally(() => transaction.close())
      },
      drizzle: async (work) => throughDrizzle((await import('drizzle-orm/libsql')).drizzle(database), work, 'run'),
      configuration: async () => (await database.execute(SQLITE_SETTINGS)).rows,
      close: () => database.close(),
    }
  }
}

const server = { kind: 'postgres', isAvailable: hasPostgres }
const mysqlServer = { kind: 'mysql', isAvailable: inject('mysqlUrl') !== '' }
const sqlite = { kind: 'sqlite', isAvailable: true }

export const DRIVERS = [
  { name: 'a pg Pool', ...server, connect: nodePostgres(pg.Pool) },
  { name: 'a pg Client', ...server, connect: nodePostgres(pg.Client) },
  { name: 'postgres.js 4', ...server, connect: postgresJs('postgres') },
  { name: 'postgres.js 3', ...server, connect: postgresJs('postgres-3') },
  { name: 'PGlite', kind: 'postgres', isAvailable: true, hasUrl: false, connect: pglite },
  { name: 'mysql2', ...mysqlServer, connect: mysql2(true) },
  { name: 'mysql2 with callbacks', ...mysqlServer, hasDrizzle: false, connect: mysql2(false) },
  {
    name: 'better-sqlite3',
    ...sqlite,
    isAvailable: BetterSqlite3 !== undefined,
    connect: synchronous((path) => new BetterSqlite3(path).defaultSafeIntegers(true), 'drizzle-orm/better-sqlite3'),
  },
  {
    name: 'node:sqlite',
    ...sqlite,
    isAvailable: nodeSqlite !== undefined,
    hasDrizzle: false,
    connect: synchronous((path) => new nodeSqlite.DatabaseSync(path, { readBigInts: true, returnArrays: true })),
  },
  {
    name: 'bun:sqlite',
    ...sqlite,
    isAvailable: isBun,
    connect: synchronous(
      (path) => new (process.getBuiltinModule('bun:sqlite').Database)(path, { safeIntegers: true, strict: true }),
      'drizzle-orm/bun-sqlite',
    ),
  },
  { name: 'libSQL on a file', ...sqlite, connect: libsql('string', true) },
  { name: 'libSQL in memory', ...sqlite, hasUrl: false, connect: libsql('bigint', false) },
]
