import { rmSync } from 'node:fs'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import Database from 'better-sqlite3'
import pg from 'pg'
import { from as copyFrom } from 'pg-copy-streams'
import type { Cell } from './workload.js'

const COPY_ROWS_PER_CHUNK = 1000

/** What the benchmark needs of a database. */
export interface Target {
  name: 'SQLite' | 'PostgreSQL'
  url: string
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
      const database = new pg.Pool({ connectionString: url }).on('connect', (client) => {
        const query = client.query.bind(client) as (...args: unknown[]) => unknown
        const counted = (...args: unknown[]): unknown => {
          onStatement?.()
          return query(...args)
        }
        Object.assign(client, { query: counted })
      })
      return { database, close: () => database.end() }
    },
    versionSql: "select split_part(current_setting('server_version'), ' ', 1) as version",
    ledgerBytesSql: `select sum(pg_total_relation_size(oid)) as bytes from pg_class
      where relnamespace = 'seedkeep'::regnamespace and relkind = 'r'`,
  }
}

/** The workload holds no tab, line break or backslash, so nothing is escaped. */
function* copyText(rows: Cell[][]): Generator<string> {
  for (let start = 0; start < rows.length; start += COPY_ROWS_PER_CHUNK)
    yield rows
      .slice(start, start + COPY_ROWS_PER_CHUNK)
      .map((row) => `${row.join('\t')}\n`)
      .join('')
}

export async function connected<T>(target: Target, work: (connection: Connection) => Promise<T>): Promise<T> {
  const connection = await target.connect()
  return work(connection).finally(() => connection.close())
}
