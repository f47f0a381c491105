import { randomBytes } from 'node:crypto'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import mysql from 'mysql2/promise'
import pg from 'pg'
import { inject, vi } from 'vitest'
import { createMysql } from './mysql-database.js'
import { asAdmin } from './postgres-server.js'

export const dialect = process.env.SEEDKEEP_TEST_DIALECT
export const isPostgres = dialect === 'postgres'
export const isMysql = dialect === 'mysql'
export const isSqlite = dialect === 'sqlite'
export const isAvailable = isSqlite || inject(`${dialect}Url`) !== ''

/** What holds for the database under test. Where MySQL is not named, it gets what SQLite does. */
export const either = (choices) => (dialect in choices ? choices[dialect] : choices.sqlite)

/** An empty database, and the app's own connection to it. */
export function createDatabase(folder: string) {
  return either({ sqlite: createSqlite, postgres: createPostgres, mysql: () => createMysql() })(folder)
}

/** Joins a template's parts with placeholders. A plain string is taken as it is. */
function statement(parts, mark) {
  return typeof parts === 'string' ? parts : parts.reduce((text, part, at) => `${text}${mark(at)}${part}`)
}

async function createSqlite(folder: string) {
  const url = join(folder, `${randomBytes(4).toString('hex')}.db`)
  let handle: Database.Database | undefined
  // Opened on first use, so that a test can see whether Seedkeep created the file.
  const connect = () => {
    handle ??= new Database(url, { timeout: 20_000 })
    return handle
  }
  return {
    url,
    connect,
    async sql(parts, ...values) {
      const prepared = connect().prepare(statement(parts, () => '?'))
      const bound = values.map((value) => (typeof value === 'boolean' ? Number(value) : value))
      if (prepared.reader) return prepared.all(bound)
      prepared.run(bound)
      return []
    },
    exec: async (script: string) => void connect().exec(script),
    drop: async () => void handle?.close(),
  }
}

/** Numbers come back as numbers and booleans as 0 or 1, as they do from SQLite, so that one expectation serves both. */
const { BOOL, INT8, NUMERIC, DATE, JSON: JSON_TYPE, JSONB } = pg.types.builtins
const parsers = {
  [BOOL]: (text) => Number(text === 't'),
  [INT8]: Number,
  [NUMERIC]: Number,
  [DATE]: String,
  [JSON_TYPE]: compact,
  [JSONB]: compact,
}
const types = { getTypeParser: (oid) => parsers[oid] ?? pg.types.getTypeParser(oid) }

function compact(text: string) {
  return JSON.stringify(JSON.parse(text))
}

/** Emptying a database is several times quicker than making one. */
const emptied: string[] = []
const EMPTY = `rollback; reset all; set role none;
  select pg_terminate_backend(pid) from pg_stat_activity
  where datname = current_database() and pid <> pg_backend_pid() and backend_type = 'client backend';
  do $$ declare name text; begin
    for name in select oid::regnamespace from pg_namespace where nspname !~ '^(pg_|information_schema)' loop
      execute format('drop schema %s cascade', name);
    end loop;
  end $$;
  create schema public; grant usage on schema public to public`

export async function createPostgres() {
  const reused = emptied.pop()
  const name = reused ?? `${inject('databasePrefix')}${randomBytes(4).toString('hex')}`
  if (!reused) await asAdmin(inject('postgresUrl'), `create database ${name}`)
  const url = Object.assign(new URL(inject('postgresUrl')), { pathname: name }).href
  const client = new pg.Client({ connectionString: url, types })
  await client.connect()
  return {
    url,
    connect: () => client,
    sql: async (parts, ...values) =>
      (
        await client.query(
          statement(parts, (at) => `$${at}`),
          values,
        )
      ).rows,
    exec: async (script: string) => void (await client.query(script)),
    async drop() {
      await client.query(EMPTY).finally(() => client.end())
      emptied.push(name)
    },
  }
}

/** How each database words a broken unique index. */
export const NOT_UNIQUE = /unique|duplicate entry/i

/** An id that the database counts up and never reuses. */
export const SERIAL = either({ sqlite: 'integer primary key autoincrement', postgres: 'serial primary key' })

/**
 * A trigger that runs `body` before each row of `event` is written in PostgreSQL, and after it in SQLite. MySQL runs
 * `body.mysql` before, or else SQLite's after.
 */
export function trigger(name, event, table, body) {
  return either({
    sqlite: `create trigger ${name} after ${event} on ${table} begin ${body.sqlite}; end;`,
    mysql: `create trigger ${name} ${body.mysql ? 'before' : 'after'} ${event.replace(/ of .*/, '')} on ${table} for each row begin ${body.mysql ?? body.sqlite}; end;`,
    postgres: `create function ${name}() returns trigger language plpgsql as $$ begin ${body.postgres}; return new; end $$;
      create trigger ${name} before ${event} on ${table} for each row execute function ${name}();`,
  })
}

/** A pool's `end` resolves before its connections have closed, so emptying the database may still cut one off. */
export function appPool(url: string, more = {}) {
  if (url.startsWith('mysql:')) return mysql.createPool({ uri: url, connectionLimit: more.max })
  return new pg.Pool({ connectionString: url, ...more }).on('error', () => undefined)
}

/** A connection of the app's own, and a way to count the statements that some work sends over it. */
export function counting(url: string) {
  let statements = 0
  const watched = (client) => {
    const query = client.query.bind(client)
    client.query = (...args) => ++statements && query(...args)
  }
  const database = isSqlite ? new Database(url, { verbose: () => statements++ }) : appPool(url)
  if (!isSqlite) database.on(isMysql ? 'connection' : 'connect', watched)
  const sent = async (work) => {
    statements = 0
    // On SQLite a read that takes long pauses, and that takes statements.
    const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now())
    await work().finally(() => clock.mockRestore())
    return statements
  }
  return { database, sent, close: () => (isSqlite ? database.close() : database.end()) }
}

/** `npm run soak` is running, and not the suite. */
export const isSoak = process.env.SEEDKEEP_TEST_MODE === 'soak'
/** Every test runs on every database, as in the soak and in `npm test -- --mode all`. */
export const isExhaustive = isSoak || process.env.SEEDKEEP_TEST_MODE === 'all'
