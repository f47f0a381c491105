import Database from 'better-sqlite3'
import { drizzle as drizzleSqlite } from 'drizzle-orm/better-sqlite3'
import { drizzle as drizzleMysql } from 'drizzle-orm/mysql2'
import { drizzle as drizzlePostgres } from 'drizzle-orm/node-postgres'
import knex from 'knex'
import {
  CamelCasePlugin,
  Kysely,
  sql as kyselySql,
  MysqlDialect,
  ParseJSONResultsPlugin,
  PostgresDialect,
  SqliteDialect,
} from 'kysely'
import mysql from 'mysql2/promise'
import pg from 'pg'
import { fromDrizzle, fromKnex, fromKysely } from 'seedkeep/adapters'
import { appPool } from './support/databases.js'
import { dataset, seeds, statuses } from './support/packages.js'
import { startPgBouncer } from './support/pgbouncer.js'
import {
  CLI,
  counts,
  describe,
  either,
  expect,
  failure,
  isMysql,
  isSqlite,
  it,
  node,
  onPostgres,
  onServers,
  SERIAL,
  someoneWaits,
} from './support/suite.js'

/** Each opens a transaction in its library's way, and gives `work` what Seedkeep takes and a way to run SQL. */
const DOORS = {
  async 'the bare driver'(url, work) {
    const client = await either({
      sqlite: () => new Database(url),
      postgres: () => new pg.Client(url).connect(),
      mysql: () => mysql.createConnection(url),
    })()
    const run = async (sql) => (isSqlite ? client.exec(sql) : client.query(sql))
    await byHand(run, () => work(client, run)).finally(() => (isSqlite ? client.close() : client.end()))
  },
  async Drizzle(url, work) {
    const db = either({ sqlite: drizzleSqlite, postgres: drizzlePostgres, mysql: drizzleMysql })(url)
    if (!isSqlite)
      return db.transaction((tx) => work(fromDrizzle(tx), (sql) => tx.execute(sql))).finally(() => db.$client.end())
    const run = async (sql) => db.run(sql)
    await byHand(run, () => work(fromDrizzle(db), run)).finally(() => db.$client.close())
  },
  async Knex(url, work) {
    const shouting = (row) =>
      row && typeof row === 'object'
        ? Object.fromEntries(Object.entries(row).map(([key, value]) => [key.toUpperCase(), value]))
        : row
    const connection = either({
      sqlite: { client: 'better-sqlite3', connection: { filename: url }, useNullAsDefault: true },
      postgres: { client: 'pg', connection: url },
      mysql: { client: 'mysql2', connection: url },
    })
    const db = knex({
      ...connection,
      postProcessResponse: (result) => (Array.isArray(result) ? result.map(shouting) : shouting(result)),
    })
    await db.transaction((trx) => work(fromKnex(trx), (sql) => trx.raw(sql))).finally(() => db.destroy())
  },
  async Kysely(url, work) {
    const dialect = either({
      sqlite: () => new SqliteDialect({ database: new Database(url) }),
      postgres: () => new PostgresDialect({ pool: appPool(url) }),
      mysql: () => new MysqlDialect({ pool: appPool(url).pool }),
    })()
    const db = new Kysely({
      dialect,
      plugins: [new CamelCasePlugin({ upperCase: true }), new ParseJSONResultsPlugin()],
    })
    await db
      .transaction()
      .execute((trx) => work(fromKysely(trx), (sql) => kyselySql.raw(sql).execute(trx)))
      .finally(() => db.destroy())
  },
}

async function byHand(run, work) {
  await run('begin')
  await work().then(
    () => run('commit'),
    (error) => run('rollback').then(() => Promise.reject(error)),
  )
}

describe.for(Object.keys(DOORS))("the caller's transaction, from %s", (door) => {
  const SETTINGS = { tenantColumn: 'workspace_id', tenantSource: { table: 'workspace' } }
  const SCHEMA = `create table workspace (id text primary key);
    create table role (id ${SERIAL}, workspace_id text not null references workspace, name text check (workspace_id <> 'bad' or name = 'admin'),
      "why?" text, since timestamptz, big bigint, data json, parent integer references role)`
  const version = (why) =>
    seeds(
      dataset(
        'role',
        {
          admin: { 'why?': why, since: '2026-01-01T00:00:00.123456Z', big: 9007199254740993n, data: { a: [1] } },
          guest: { parent: 'admin' },
        },
        { mode: 'upsert' },
      ),
    )

  it('commits a sign-up with its rows, or leaves nothing', async ({ open, db, sql, column }) => {
    await db.exec(SCHEMA)
    const site = await open(SETTINGS)
    await site.apply(version('$1 ?'))
    const signUp = (id, then) =>
      DOORS[door](db.url, async (transaction, run) => {
        await run(`insert into workspace values ('${id}')`)
        await site.addTenant(id, { transaction })
        const ids = await Promise.all(
          ['admin', 'guest'].map((key) => site.idOf('role', key, { tenant: id, transaction })),
        )
        await then(ids, transaction)
      })
    await expect(signUp('undone', () => Promise.reject(new Error('changed my mind')))).rejects.toThrow(
      'changed my mind',
    )
    expect(await sql(`select * from ${either({ sqlite: 'seedkeep_entry', postgres: 'seedkeep.entry' })}`)).toEqual([])

    let seen: unknown
    await signUp('acme', async (ids, transaction) => {
      seen = ids
      expect(counts(await site.apply(undefined, { transaction }))).toEqual({ unchanged: 2 })
    })
    expect(seen).toEqual((await column`select id from role order by name`).map(String))
    expect(await sql`select "why?" as why, cast(big as text) as big from role where name = 'admin'`).toEqual([
      { why: '$1 ?', big: '9007199254740993' },
    ])
  })

  it('throws on any failure, undoes its own part, and leaves the transaction usable', async ({ open, db, column }) => {
    await db.exec(SCHEMA)
    const site = await open(SETTINGS)
    // MySQL cannot make the ledger's tables inside a transaction.
    if (isMysql) await site.apply({ manifest: { id: 'other', version: '1.0.0' } })
    const installed = async () => (await site.status()).packages.map(({ id }) => id)
    const before = await installed()
    await DOORS[door](db.url, async (transaction, run) => {
      await run("insert into workspace values ('good'), ('bad')")
      expect(await failure(site.apply(version('x'), { transaction }))).toMatchObject({
        code: 'TENANT_FAILED',
        problems: [{ tenant: 'bad', key: 'guest' }],
      })
      await run("insert into workspace values ('later')")
    })
    expect([await column`select count(*) from workspace`, await column`select count(*) from role`]).toEqual([[3], [0]])
    expect(await installed()).toEqual(before)
  })
})

describe("the caller's connection", () => {
  it('must have a transaction open', async ({ site, db }) => {
    expect((await failure(site.addTenant('a', { transaction: db.connect() }))).message).toContain('no open transaction')
  })

  onPostgres('keeps its own lock_timeout', async ({ site, db, sql, column }) => {
    await db.exec("begin; set local lock_timeout = '7s'")
    await site.addTenant('a', { transaction: db.connect() })
    expect(await column`show lock_timeout`).toEqual(['7s'])
    await sql`commit`
  })

  onServers(
    'holds up no other sign-up, and an upgrade that waited for it covers its tenant',
    async ({ site, db, sql, column }) => {
      await site.apply(statuses({ Open: { color: 'red' } }))
      await sql`begin`
      await site.addTenant('slow', { transaction: db.connect() })
      await site.addTenant('quick')
      const upgrade = site.apply(statuses({ Open: { color: 'blue' } }))
      await someoneWaits(sql)
      await sql`commit`
      await upgrade
      expect(await column`select color from status`).toEqual(['blue', 'blue', 'blue'])
    },
  )
})

onPostgres(
  'behind PgBouncer, a killed run leaves no lock, and the next one finishes',
  async ({ site, db, file, sql, column, skip }) => {
    const pooled = await startPgBouncer(db.url, skip)
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await site.apply(statuses({ Open: { color: 'red' } }))
    const args = [CLI, 'apply', file('v2.json', statuses({ Open: { color: 'blue' } })), '--db', pooled]
    await db.exec('begin; select * from status for update')
    await node(args, { started: (child) => someoneWaits(sql).then(() => child.kill('SIGKILL')) })
    await sql`commit`
    expect(await column`select color from status`).toEqual(['red', 'red'])

    expect((await node(args)).status).toBe(0)
    expect(await column`select color from status`).toEqual(['blue', 'blue'])
    expect(
      await sql`select 1 from pg_locks where locktype = 'advisory' and database = (select oid from pg_database where datname = current_database())`,
    ).toEqual([])
  },
)
