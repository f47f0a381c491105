import { rmSync } from 'node:fs'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import Database from 'better-sqlite3'
import mysql from 'mysql2/promise'
import pg from 'pg'
import { from as copyFrom } from 'pg-copy-streams'
import type { Cell } from './workload.js'

const ROWS_PER_CHUNK = 1000

/** What the benchmark needs of a database. */
export interface Target {
  name: 'SQLite' | 'PostgreSQL' | 'MariaDB'
  url: string
  /** The most that a first load may take, in times the floor. */
  loadLimit: number
  /** Leaves an empty database. */
  reset(): Promise<void>
  /** Does what the database would have done on its own by now, had the steps been days apart. */
  settle(): Promise<void>
  connect(): Promise<Connection>
  /** What an app would give to `openSite`. `onStatement` is called for each statement sent through it. */
  handle(onStatement?: () => void): { database: object; close(): unknown }
  versionSql: string
  ledgerBytesSql: string
}

export interface Connection {
  /** `?` stands for a parameter. */
  query(sql: string, values?: Cell[]): Promise<Record<string, unknown>[]>
  /** One statement for each row, prepared once. */
  each(sql: string, rows: Cell[][]): Promise<void>
  /** The fastest way in. */
  load(table: string, columns: string[], rows: Cell[][]): Promise<void>
  close(): unknown
}

export function sqliteTarget(url: string): Target {
  // ObjectStack's driver sets these, so every contender gets them.
  const open = (verbose?: () => void): Database.Database => {
    const database = new Database(url, { verbose })
    database.pragma('journal_mode = wal')
    database.pragma('synchronous = normal')
    return database
  }
  return {
    name: 'SQLite',
    url,
    loadLimit: 2.5,
    async reset() {
      for (const suffix of ['', '-wal', '-shm']) rmSync(url + suffix, { force: true })
    },
    settle: async () => undefined,
    async connect() {
      const database = open()
      const statements = new Map<string, Database.Statement>()
      const prepared = (sql: string): Database.Statement =>
        statements.get(sql) ?? (statements.set(sql, database.prepare(sql)).get(sql) as Database.Statement)
      const each = async (sql: string, rows: Cell[][]): Promise<void> => {
        const statement = prepared(sql)
        for (const row of rows) statement.run(row.map((cell) => (typeof cell === 'boolean' ? Number(cell) : cell)))
      }
      return {
        async query(sql, values = []) {
          if (prepared(sql).reader) return prepared(sql).all(values) as Record<string, unknown>[]
          prepared(sql).run(values)
          return []
        },
        each,
        load: (table, columns, rows) =>
          each(`insert into ${table} (${columns}) values (${columns.map(() => '?')})`, rows),
        close: () => database.close(),
      }
    },
    handle(onStatement) {
      const database = open(onStatement)
      return { database, close: () => database.close() }
    },
    versionSql: 'select sqlite_version() as version',
    ledgerBytesSql: "select sum(pgsize) as bytes from dbstat where name glob '*seedkeep_*'",
  }
}

export function postgresTarget(serverUrl: string, database = 'seedkeep_bench'): Target {
  const url = Object.assign(new URL(serverUrl), { pathname: database }).href
  return {
    name: 'PostgreSQL',
    url,
    loadLimit: 2.5,
    async reset() {
      const admin = new pg.Client(serverUrl)
      await admin.connect()
      await admin.query(`drop database if exists ${database} with (force)`)
      await admin.query(`create database ${database}`)
      await admin.end()
    },
    async settle() {
      const client = new pg.Client(url)
      await client.connect()
      const { rows } = await client.query(
        'select relid::regclass as name from pg_stat_user_tables where pg_relation_size(relid) > 0',
      )
      for (const { name } of rows) await client.query(`vacuum analyze ${name}`)
      await client.end()
    },
    async connect() {
      const client = new pg.Client(url)
      await client.connect()
      const names = new Map<string, string>()
      const numbered = (sql: string): string => sql.split('?').reduce((text, part, at) => `${text}$${at}${part}`)
      return {
        query: async (sql, values) => (await client.query(numbered(sql), values)).rows,
        async each(sql, rows) {
          if (!names.has(sql)) names.set(sql, `s${names.size}`)
          const [name, text] = [names.get(sql), numbered(sql)]
          for (const values of rows) await client.query({ name, text, values })
        },
        load: (table, columns, rows) =>
          pipeline(Readable.from(copyText(rows)), client.query(copyFrom(`copy ${table} (${columns}) from stdin`))),
        close: () => client.end(),
      }
    },
    handle(onStatement) {
      const database = new pg.Pool({ connectionString: url }).on('connect', (client) =>
        countQueries(client, onStatement),
      )
      return { database, close: () => database.end() }
    },
    versionSql: "select split_part(current_setting('server_version'), ' ', 1) as version",
    ledgerBytesSql: `select sum(pg_total_relation_size(oid)) as bytes from pg_class
      where relnamespace = 'seedkeep'::regnamespace and relkind = 'r'`,
  }
}

export function mysqlTarget(serverUrl: string, database = 'seedkeep_bench'): Target {
  const url = Object.assign(new URL(serverUrl), { pathname: database }).href
  const target: Target = {
    name: 'MariaDB',
    url,
    loadLimit: 3,
    async reset() {
      const admin = await mysql.createConnection(serverUrl)
      await admin.query(`drop database if exists ${database}`)
      await admin.query(`create database ${database} character set utf8mb4`)
      await admin.end()
    },
    settle: () =>
      connected(target, async ({ query }) => {
        for (const row of await query('show tables')) await query(`analyze table ${Object.values(row)}`)
      }),
    async connect() {
      const connection = await mysql.createConnection(url)
      // The server takes no zone in a time.
      const spelled = (row: Cell[]): Cell[] =>
        row.map((cell) => (typeof cell === 'string' && cell[10] === 'T' && cell[23] === 'Z' ? cell.slice(0, 23) : cell))
      return {
        query: async (sql, values = []) =>
          (await connection.query(sql, spelled(values)))[0] as Record<string, unknown>[],
        async each(sql, rows) {
          for (const row of rows) await connection.execute(sql, spelled(row))
        },
        async load(table, columns, rows) {
          for (let start = 0; start < rows.length; start += ROWS_PER_CHUNK)
            await connection.query(`insert into ${table} (${columns}) values ?`, [
              rows.slice(start, start + ROWS_PER_CHUNK).map(spelled),
            ])
        },
        close: () => connection.end(),
      }
    },
    handle(onStatement) {
      const database = mysql.createPool(url)
      database.pool.on('connection', (connection) => countQueries(connection, onStatement))
      return { database, close: () => database.end() }
    },
    versionSql: "select substring_index(version(), '-', 1) as version",
    ledgerBytesSql: `select sum(data_length + index_length) as bytes from information_schema.tables
      where table_schema = database() and table_name like 'seedkeep%'`,
  }
  return target
}

function countQueries(client: { query: unknown }, onStatement?: () => void): void {
  const query = (client.query as (...args: unknown[]) => unknown).bind(client)
  client.query = (...args: unknown[]): unknown => {
    onStatement?.()
    return query(...args)
  }
}

/** The workload holds no tab, line break or backslash, so nothing is escaped. */
function* copyText(rows: Cell[][]): Generator<string> {
  for (let start = 0; start < rows.length; start += ROWS_PER_CHUNK)
    yield rows
      .slice(start, start + ROWS_PER_CHUNK)
      .map((row) => `${row.join('\t')}\n`)
      .join('')
}

export async function connected<T>(target: Target, work: (connection: Connection) => Promise<T>): Promise<T> {
  const connection = await target.connect()
  return work(connection).finally(() => connection.close())
}
