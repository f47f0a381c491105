import Database from 'better-sqlite3'
import pg from 'pg'
import { onTestFinished } from 'vitest'
import { appPool } from './support/databases.js'
import { addOrgs, FLEET, release, tenantId, useBatchesOf, versionsOf } from './support/fleet.js'
import { dataset, seeds } from './support/packages.js'
import {
  codes,
  counts,
  describe,
  either,
  expect,
  failure,
  it,
  onPostgres,
  onSqlite,
  planAndApply,
  SERIAL,
  siteOn,
} from './support/suite.js'

const STATUS = `create table status (id ${SERIAL}, organization_id text, name text, color text);`
const colored = (color) => seeds(dataset('status', { Open: { color } }))

async function connect(url) {
  const client = new pg.Client(url).on('error', () => undefined)
  await client.connect()
  onTestFinished(() => client.end())
  return client
}

describe('a sign-up that began before a deploy', () => {
  onPostgres.for(['repeatable read', 'serializable'])(
    'at %s gets a serialization failure, and succeeds when it is retried',
    async (level, { db, open, sql }) => {
      await addOrgs(db, 2)
      const [site, transaction] = [await open(FLEET), db.connect()]
      await site.boot(release(1))
      const begin = () => db.exec(`begin isolation level ${level}; insert into org values ('new')`)
      await begin()
      await (await open(FLEET)).boot(release(2))
      expect(await failure(site.addTenant('new', { transaction }))).toMatchObject({
        code: 'DATABASE_ERROR',
        cause: { code: '40001' },
      })
      await sql`rollback`
      await begin()
      await site.addTenant('new', { transaction })
      await sql`commit`
      expect((await site.boot(release(3))).ok).toBe(true)
      expect(await versionsOf(site, sql)).toEqual({ '3.0.0': 3 })
    },
  )

  it('and was left on a release that the ledger lacks loses nothing, and the site boots', async ({
    db,
    open,
    column,
  }) => {
    const site = await siteOn({ db, open }, STATUS)
    await site.boot(colored('v1'))
    await site.boot(colored('v2'))
    await db.exec(`update seedkeep${either({ sqlite: '_', postgres: '.' })}standing set release = 'pruned' where tenant = 'a';
      update status set color = 'v1' where organization_id = 'a'`)
    expect((await site.status()).packages).toHaveLength(1)
    expect(await site.boot(colored('v2'))).toMatchObject({
      ok: true,
      warnings: [{ code: 'RELEASE_LOST', tenant: 'a' }],
    })
    expect(await column`select color from status order by organization_id`).toEqual(['v1', 'v2'])
    await site.forgetTenant('a')
    await site.adopt([colored('v1'), colored('v2')], { tenants: ['a'] })
    await site.apply(colored('v2'))
    expect(await column`select color from status`).toEqual(['v2', 'v2'])
  })
})

describe('a borrowed SQLite connection', () => {
  onSqlite.for(['deferrable initially deferred', ''])(
    'still fails at the commit for a foreign key that the app broke: %j',
    async (deferred, { db, open, sql }) => {
      const site = await siteOn(
        { db, open },
        `${STATUS} create table ticket (status_id integer references status ${deferred})`,
      )
      await site.apply(colored('red'))
      await db.exec(`begin; ${deferred ? '' : 'pragma defer_foreign_keys = on;'} insert into ticket values (99)`)
      await site.idOf('status', 'Open', { tenant: 'a', transaction: db.connect() })
      await site.addTenant('c', { transaction: db.connect() })
      expect((await failure(sql`commit`)).code).toBe('SQLITE_CONSTRAINT_FOREIGNKEY')
    },
  )

  onSqlite('checks foreign keys at once again afterwards', async ({ db, open, sql }) => {
    const site = await siteOn(
      { db, open },
      'create table node (id integer primary key, organization_id text, name text, next_id integer not null references node)',
    )
    await sql`begin`
    await site.apply(seeds(dataset('node', { x: { next_id: 'y' }, y: { next_id: 'x' } })), {
      transaction: db.connect(),
    })
    expect((await failure(sql`insert into node (next_id) values (99)`)).code).toBe('SQLITE_CONSTRAINT_FOREIGNKEY')
    await sql`commit`
  })

  onSqlite('may read integers as BigInt, and goes on doing so', async ({ db, open }) => {
    const database = new Database(db.url).defaultSafeIntegers(true)
    onTestFinished(() => database.close())
    const site = await siteOn({ db, open }, STATUS, { database })
    await site.apply(colored('red'))
    expect(counts(await site.purge('app', { confirm: true }))).toEqual({ removed: 2 })
    expect(await site.history()).toHaveLength(2)
    expect(database.prepare('select 1').pluck().get()).toBe(1n)
  })
})

it.for(['k', 't', 'v', 'p', 'e', 'n', 'r', 'u', 'json_each', 'value'])(
  'a table and its columns may be named %s',
  async (name, { db, open, column }) => {
    const site = await siteOn(
      { db, open },
      `create table "${name}" (id ${SERIAL}, organization_id text, name text, "${name}" text, c0 text, "key" text);
    create unique index one on "${name}" (organization_id, lower(name))`,
    )
    const version = (value, names) =>
      seeds(
        dataset(
          name,
          names.map((key) => ({ name: key, [name]: value, c0: value, key: value })),
          { onRemove: 'delete' },
        ),
      )
    await site.apply(version('v1', ['x', 'y']))
    expect(counts(await planAndApply(site, version('v2', ['x', 'z'])))).toEqual({ inserted: 2, updated: 2, removed: 2 })
    expect(
      await column(`select name || "${name}" || c0 from "${name}" where organization_id = 'a' order by 1`),
    ).toEqual(['xv2v2', 'zv2v2'])
  },
)

it('a row that is keyed by its integer id gets a fix beside an edit', async ({ db, open, sql }) => {
  await db.exec('create table plan (id integer primary key, title text, seats integer)')
  const [site, plan] = [
    await open(),
    (seats) => seeds(dataset('plan', [{ id: 1, title: 'Free', seats }], { externalId: 'id' })),
  ]
  await site.apply(plan(5))
  await sql`update plan set title = 'Starter'`
  expect((await site.apply(plan(10))).warnings).toEqual([])
  expect(await sql`select title, seats from plan`).toEqual([{ title: 'Starter', seats: 10 }])
})

onPostgres.for([[{}], [{ id: 1 }]])(
  'eight sign-ups at once share an integer id that has no default, shipped as %j',
  async ([fields], { db, open, column }) => {
    await db.exec('create table status (id integer primary key, organization_id text, name text)')
    const site = await open()
    await site.apply(seeds(dataset('status', { Open: fields, Done: {} })))
    await Promise.all(Array.from({ length: 8 }, (_, at) => site.addTenant(tenantId(at))))
    expect(await column`select count(*) from status`).toEqual([16])
  },
)

describe("the app's open transaction", () => {
  onPostgres('holds up no update by inserting a child of the row', async ({ db, open }) => {
    const site = await siteOn({ db, open }, `${STATUS} create table ticket (status_id integer references status)`, {
      lockTimeoutMs: 200,
    })
    await site.apply(colored('red'))
    await db.exec('begin; insert into ticket select id from status')
    expect(counts(await site.apply(colored('blue')))).toEqual({ updated: 2 })
  })

  onPostgres(
    'costs one wait however many tenants it holds, after the others are done',
    async ({ db, open, sql, column }) => {
      useBatchesOf(8)
      await addOrgs(db, 32)
      const database = appPool(db.url)
      onTestFinished(() => database.end())
      // Adds up the lock_timeout that was in force for each statement that ran into it.
      let waited = 0
      database
        .on('error', () => undefined)
        .on('connect', (client) => {
          const query = client.query.bind(client)
          let limit = 0
          client.query = (statement) => {
            limit = Number(/'lock_timeout', '(\d+)'/.exec(statement.text)?.[1] ?? limit)
            return query(statement).catch((error) => {
              if (error.code === '55P03') waited += limit
              throw error
            })
          }
        })
      const site = await open({ ...FLEET, database, lockTimeoutMs: 500 })
      await site.apply(release(1))
      await db.exec(`begin; select 1 from status where right(organization_id, 1)::int % 2 = 0 for update`)
      const { failures } = await site.apply(release(2))
      await sql`rollback`
      expect(codes(failures.map(({ error }) => error))).toEqual(Array(16).fill('LOCK_TIMEOUT'))
      expect(await column`select count(*) from ticket where note = 'v2'`).toEqual([16])
      expect(waited).toBeGreaterThanOrEqual(500)
      expect(waited).toBeLessThan(2 * 500)
    },
  )
})

describe("the connection's own timeouts are named", () => {
  const slow = `create function slow() returns trigger language plpgsql as $$ begin perform pg_sleep(10); return new; end $$;
    create trigger slow before update on status for each row when (new.organization_id = 'a') execute function slow()`

  onPostgres('statement_timeout', async ({ db, open }) => {
    const site = await siteOn({ db, open }, STATUS + slow)
    await site.apply(colored('red'))
    const transaction = await connect(db.url)
    await transaction.query(`begin; set local statement_timeout = '1s'`)
    const error = await failure(site.apply(colored('blue'), { transaction, tenants: ['a'] }))
    expect(error.problems).toMatchObject([
      { code: 'DATABASE_ERROR', message: expect.stringContaining('statement_timeout') },
    ])
  })

  onPostgres('idle_in_transaction_session_timeout', async ({ db, open, column }) => {
    await (await siteOn({ db, open }, STATUS)).apply(colored('red'))
    const IDLE = `select 1 from pg_stat_activity where datname = current_database() and application_name = 'idle'`
    const site = await open({
      database: `${db.url}?application_name=idle`,
      async rowSecurity(query) {
        await query('set local idle_in_transaction_session_timeout = 1')
        while ((await column(IDLE)).length > 0);
      },
    })
    expect(await failure(site.apply(colored('blue')))).toMatchObject({
      code: 'DATABASE_UNAVAILABLE',
      message: expect.stringContaining('idle_in_transaction_session_timeout'),
    })
  })
})
