import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'
import { openSite } from 'seedkeep'
import { startRollout } from 'seedkeep/fleet'
import { afterAll } from 'vitest'
import { DRIVERS, stopPglite } from './support/drivers.js'
import { dataset, seeds, statuses } from './support/packages.js'
import { counts, describe, expect, failure, once } from './support/suite.js'

const TEXT = 'it\'s "$1" ? \\ {a,b} é 😀\n'

/** By kind of database: each column's type, a value to ship, and SQL that holds if the column has that value. */
const VALUES = {
  postgres: [
    ['text', TEXT, `= '${TEXT.replace("'", "''")}'`],
    ['text', '', "= ''"],
    ['text', null, 'is null'],
    ['integer', -7, '= -7'],
    ['bigint', 9007199254740993n, '= 9007199254740993'],
    ['numeric', '12345678901234567890.123', '= 12345678901234567890.123'],
    ['double precision', 0.1 + 0.2, '= 0.30000000000000004'],
    ['boolean', false, '= false'],
    ['date', '2026-02-03', "= '2026-02-03'"],
    ['time', '04:05:06', "= '04:05:06'"],
    ['timestamptz', '2026-02-03T04:05:06.123456Z', "= '2026-02-03 04:05:06.123456+00'"],
    ['interval', '1 day', "= '1 day'"],
    ['uuid', '123e4567-e89b-12d3-a456-426614174000', "= '123e4567-e89b-12d3-a456-426614174000'"],
    ['jsonb', { a_b: [1, null, 'c'] }, `= '{"a_b": [1, null, "c"]}'`],
    ['text[]', ['a,b', null, '"'], `= array['a,b', null, '"']`],
    ['bytea', '\\x00ff', "= '\\x00ff'"],
  ],
  mysql: [
    ['text', TEXT, `= '${TEXT.replace("'", "''")}'`],
    ['text', '', "= ''"],
    ['text', null, 'is null'],
    ['integer', -7, '= -7'],
    ['bigint unsigned', 2n ** 64n - 1n, '= 18446744073709551615'],
    ['decimal(30,3)', '12345678901234567890.123', '= 12345678901234567890.123'],
    ['double', 0.1 + 0.2, '= 0.30000000000000004e0'],
    ['boolean', false, '= 0'],
    ['date', '2026-02-03', "= '2026-02-03'"],
    ['time', '04:05:06', "= '04:05:06'"],
    ['timestamp(6) null', '2026-02-03T04:05:06.123456Z', "= '2026-02-03 09:05:06.123456'"],
    ['json', { a_b: [1, null, 'c'] }, `like '{"a_b":%[1,%null,%"c"]}'`],
    ['blob', '\\x00ff', "= x'00ff'"],
  ],
  sqlite: [
    ['text', TEXT, `= '${TEXT.replace("'", "''")}'`],
    ['text', '', "= ''"],
    ['text', '\ufeffa', "= char(65279) || 'a'"],
    ['text', null, 'is null'],
    ['integer', -7, '= -7'],
    ['integer', 9007199254740993n, '= 9007199254740993'],
    ['numeric', 1.5, '= 1.5'],
    ['real', 0.1 + 0.2, '= 0.1 + 0.2'],
    ['boolean', false, '= 0'],
    ['date', '2026-02-03', "= '2026-02-03'"],
    ['datetime', '2026-02-03T04:05:06.123Z', "like '2026-02-03_04:05:06.123%'"],
    ['json', { a_b: [1, null, 'c'] }, `= '{"a_b":[1,null,"c"]}'`],
    ['blob', '\\x00ff', "= x'00ff'"],
    ['blob', '\\x', "= x''"],
  ],
}

const TENANTS = { tenantColumn: 'org', tenantSource: { table: 'org' } }
const SCHEMA = [
  'create table org (id varchar(20) primary key)',
  `create table role (id varchar(36) primary key, org varchar(20) not null, name varchar(20), label text, foreign key (org) references org (id),
     constraint no_guests check (org <> 'bad' or name <> 'guest'))`,
  'create table note (body varchar(20))',
]
const roles = (label) => seeds(dataset('role', { admin: { label }, guest: { label } }))

/** `once`, with the driver's empty database as `app`, and a way to open sites on it. */
function testOn({ isAvailable, connect }) {
  return (name, test) =>
    once(name, async ({ folder, skip }) => {
      skip(!isAvailable, 'this runtime or machine lacks the driver or its database')
      const [app, sites] = [await connect(folder), []]
      const open = async (settings) => sites[sites.push(await openSite({ database: app.database, ...settings })) - 1]
      const withTenants = async (tenants, settings = {}) => {
        for (const sql of [...SCHEMA, ...tenants.map((id) => `insert into org values ('${id}')`)]) await app.run(sql)
        return open({ ...TENANTS, ...settings })
      }
      try {
        await test({ app, run: app.run, open, withTenants })
      } finally {
        await Promise.all(sites.map((site) => site.close()))
        await app.close()
      }
    })
}

/** Leaves a transaction of the app's open after `sql`. Gives a function that commits it, or rolls it back. */
async function holding(app, sql) {
  let [began, end] = []
  const hasBegun = new Promise((resolve) => (began = resolve))
  const ended = app.transaction(async (_, run) => {
    await run(sql)
    began()
    if ((await new Promise((resolve) => (end = resolve))) === 'rollback') throw new Error('rolled back')
  })
  await Promise.race([hasBegun, ended])
  return async (outcome) => {
    end(outcome)
    await (outcome === 'rollback' ? failure(ended) : ended)
  }
}

afterAll(stopPglite)

describe.for(DRIVERS)('$name', (driver) => {
  const test = testOn(driver)

  test('writes a value of every type, and reads it back unchanged', async ({ run, open }) => {
    const values = VALUES[driver.kind]
    await run(`create table sample (name varchar(9) primary key, ${values.map(([type], at) => `v_${at} ${type}`)})`)
    const record = Object.fromEntries(values.map(([, value], at) => [`v_${at}`, value]))
    const site = await open()
    expect(counts(await site.apply(seeds(dataset('sample', { a: record }))))).toEqual({ inserted: 1 })
    for (const [at, [type, , test]] of values.entries())
      expect(await run(`select name from sample where v_${at} ${test}`), type).toEqual(['a'])
    expect((await site.drift()).rows).toEqual([])
  })

  test('gives the same id when it is asked again', async ({ run, withTenants }) => {
    const site = await withTenants(['a', 'b'])
    await site.apply(roles('x'))
    const ids = [await site.idOf('role', 'admin', { tenant: 'a' }), await site.idOf('role', 'admin', { tenant: 'b' })]
    expect(ids).toEqual(await run("select id from role where name = 'admin' order by org"))
    await run("delete from role where org = 'b'")
    expect(await site.idOf('role', 'admin', { tenant: 'b' })).toBeNull()
  })

  test("upgrades around an edit, and leaves the app's configuration as it was", async ({ app, run, open }) => {
    const before = await app.configuration()
    const site = await open()
    await site.apply(statuses({ Open: { rate: 1.5, active: true, label: 'a' } }))
    await run("update status set label = 'mine'")
    const next = statuses({ Open: { rate: 2, active: false, label: 'b' } }, {}, '1.1.0')
    const plan = await site.apply(next, { dryRun: true })
    const report = await site.apply(next)
    expect([counts(plan), counts(report)]).toEqual(Array(2).fill({ updated: 1, kept: 1, conflicts: 1 }))
    expect((await site.history())[0]).toMatchObject({ totals: report.totals, tenants: 1, failed: 0, finished: true })
    expect(await run('select label from status where rate = 2 and not active')).toEqual(['mine'])
    await site.rollback('app', { confirm: true })
    expect(await run('select label from status where rate = 1.5 and active')).toEqual(['mine'])
    await site.close()
    expect(await app.configuration()).toEqual(before)
  })

  test("fails only the tenant whose row is refused, in the database's words", async ({ run, withTenants }) => {
    const site = await withTenants(['a', 'bad', 'c'])
    expect((await site.apply(roles('one'))).failures).toMatchObject([
      { tenant: 'bad', error: { code: 'ROW_REJECTED', message: expect.stringContaining('no_guests') } },
    ])
    expect(await run('select org from role order by org')).toEqual(['a', 'a', 'c', 'c'])
  })

  for (const door of ['transaction', 'drizzle']) {
    if (door === 'drizzle' && driver.hasDrizzle === false) continue
    test(`commits and rolls back with the caller's ${door}, and undoes only its own failure`, async ({
      app,
      run,
      withTenants,
    }) => {
      const site = await withTenants([])
      await site.apply(roles('one'))
      const signUp = (id, then) =>
        app[door](async (transaction, run) => {
          await run(`insert into org values ('${id}'), ('bad')`)
          await site.addTenant(id, { transaction })
          expect(await failure(site.addTenant('bad', { transaction }))).toMatchObject({ code: 'TENANT_FAILED' })
          await run("insert into note values ('after')")
          then(await site.idOf('role', 'admin', { tenant: id, transaction }))
        })
      await expect(
        signUp('undone', () => {
          throw new Error('changed my mind')
        }),
      ).rejects.toThrow('changed my mind')
      const ids = []
      await signUp('acme', (id) => ids.push(id))
      expect(await run("select id from role where name = 'admin'")).toEqual(ids)
      expect([await run('select org from role'), await run('select body from note')]).toEqual([
        ['acme', 'acme'],
        ['after'],
      ])
    })
  }

  test('refuses a transaction that is not open', async ({ app, open }) => {
    const refusal = await failure((await open()).addTenant('a', { transaction: app.database }))
    expect(refusal).toMatchObject({ code: 'INVALID_REQUEST', message: expect.stringContaining('no open transaction') })
  })

  test('waits for a racing write, and keeps it as an edit', async ({ app, run, withTenants }) => {
    const site = await withTenants(['a'])
    await site.apply(roles('one'))
    const end = await holding(app, "update role set label = 'mine' where name = 'admin'")
    const upgrade = site.apply(roles('two'))
    expect(await Promise.race([upgrade, sleep(40, 'waiting')])).toBe('waiting')
    await end('commit')
    expect(counts(await upgrade)).toMatchObject({ updated: 1, conflicts: 1 })
    expect(await run('select label from role order by name')).toEqual(['mine', 'two'])
  })

  test("gives up after lockTimeoutMs, and stays out of the app's transaction", async ({
    app,
    run,
    open,
    withTenants,
  }) => {
    const site = await withTenants(['a'])
    await site.apply(roles('one'))
    const end = await holding(app, "update role set label = 'mine'")
    const started = Date.now()
    const outcome = await (await open({ ...TENANTS, lockTimeoutMs: 30 })).apply(roles('two')).catch((error) => error)
    // The SQLite drivers are set to wait for longer than this, during which the app could not end its transaction.
    expect(Date.now() - started).toBeLessThan(4000)
    await end('rollback')
    expect(outcome.code ?? outcome.failures[0].error.code).toBe('LOCK_TIMEOUT')
    expect(await run('select label from role')).toEqual(['one', 'one'])
    expect(counts(await site.apply(roles('two')))).toEqual({ updated: 2 })
  })

  test("keeps the app's statements out of its transactions, which it rolls back", async ({ run, withTenants }) => {
    const site = await withTenants(['a', 'bad'])
    let [isDone, written] = [false, 0]
    const runs = Promise.all([site.apply(roles('one')), site.status()]).finally(() => (isDone = true))
    for (; !isDone; written++) {
      await run("insert into note values ('mine')")
      await nextTurn()
    }
    expect((await runs)[0].failures).toHaveLength(1)
    expect(written).toBeGreaterThan(1)
    expect(await run('select count(*) from note')).toEqual([String(written)])
  })

  if (driver.hasUrl !== false)
    test('lends its transaction to a site that was opened by URL or path', async ({ app, run, withTenants }) => {
      const site = await withTenants(['a'], { database: app.url })
      await site.apply(roles('zero'))
      await app.transaction((transaction) => site.apply(roles('one'), { transaction }))
      expect(await run('select label from role')).toEqual(['one', 'one'])
      expect(counts(await site.apply(roles('two')))).toEqual({ updated: 2 })
    })

  if (driver.kind === 'postgres' && driver.name !== 'a pg Pool')
    test('says what a rollout needs', async ({ open }) => {
      expect((await failure(startRollout(await open(), roles('one')))).message).toContain('Rollouts need a pg Pool')
    })

  if (driver.kind === 'postgres' && driver.hasUrl !== false)
    test('reports a connection that is cut off, and blames no tenant', async ({ app, run, withTenants }) => {
      const site = await withTenants(['a'])
      await run(`create function hang_up() returns trigger language plpgsql as
        $$ begin perform pg_terminate_backend(pg_backend_pid()); perform pg_sleep(1); return new; end $$`)
      await run(
        "create trigger hang_up before insert on role for each row when (new.label = 'one') execute function hang_up()",
      )
      expect(await failure(site.apply(roles('one')))).toMatchObject({ code: 'DATABASE_UNAVAILABLE' })
      // A pool has other connections.
      if (!(app.database instanceof pg.Client)) expect(counts(await site.apply(roles('two')))).toEqual({ inserted: 2 })
    })
})

const driver = (name) => DRIVERS.find((one) => one.name === name)

describe('a pg Client', () => {
  const test = testOn(driver('a pg Client'))

  test('must be connected', async ({ app, open }) => {
    const site = await open({ database: new pg.Client(app.url) })
    expect((await failure(site.status())).message).toContain('Await client.connect() first')
  })

  test("answers the app's callbacks, query objects and errors once Seedkeep has committed", async ({
    app,
    withTenants,
  }) => {
    const [client, count] = [app.database, 'select count(*)::numeric from role']
    let answers: Promise<unknown[]>
    const rowSecurity = async () => {
      answers = Promise.all([
        new Promise((resolve) => client.query(count, (_, { rows }) => resolve(rows))),
        new Promise((resolve) => client.query(new pg.Query(count)).on('end', ({ rows }) => resolve(rows))),
        client.query('nonsense').catch(({ code }) => code),
      ])
    }
    await (await withTenants(['a'], { rowSecurity })).apply(roles('one'))
    expect(await answers).toEqual([[{ count: '2' }], [{ count: '2' }], '42601'])
  })
})

describe('PGlite', () => {
  testOn(driver('PGlite'))('waits for a transaction that the app opened with begin', async ({ run, withTenants }) => {
    const site = await withTenants(['a'])
    await run('begin')
    await run("insert into note values ('undone')")
    const seeding = site.apply(roles('one'))
    await sleep(40)
    await run('rollback')
    await seeding
    expect([await run('select body from note'), await run('select label from role')]).toEqual([[], ['one', 'one']])
  })
})

describe.for([
  ['a transform of whole rows', { transform: { row: (row) => ({ row }) } }],
  ['a transform that renames columns', { transform: { column: (name) => `app_${name}` } }],
  ['fetch_types: false', { fetch_types: false }],
])('%s', ([, options]) => {
  const seed = async (name, { app, open }) => {
    const database = (await import(name)).default(app.url, options)
    return open({ database })
      .then((site) => site.apply(statuses({ Open: {} })))
      .finally(() => database.end())
  }

  testOn(driver('postgres.js 4'))('makes no difference on postgres.js 4', async (context) => {
    expect(counts(await seed('postgres', context))).toEqual({ inserted: 1 })
  })

  testOn(driver('postgres.js 3'))('is refused on postgres.js 3', async (context) => {
    expect((await failure(seed('postgres-3', context))).message).toContain('Use an instance without that option')
  })
})

once('a path is read without making a file, and one that is no database is reported', async ({ folder, file }) => {
  const status = async (database) => {
    const site = await openSite({ database })
    return site.status().finally(() => site.close())
  }
  expect((await status(join(folder, 'missing.db'))).packages).toEqual([])
  expect(readdirSync(folder)).toEqual([])
  expect(await failure(status(file('text.db', 'text'.repeat(100))))).toMatchObject({ code: 'DATABASE_UNAVAILABLE' })
})
