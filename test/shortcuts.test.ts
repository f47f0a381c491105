import { setTimeout as sleep } from 'node:timers/promises'
import Database from 'better-sqlite3'
import { vi } from 'vitest'
import { counting } from './support/databases.js'
import { cel, dataset, pack } from './support/packages.js'
import { codes, counts, describe, either, expect, failure, it, onPostgres, onSqlite, SERIAL } from './support/suite.js'

const ODD = `o'dd "$1" ?`
const SETTINGS = { tenantSource: { table: 'org' } }
const TABLES = ['role', 'status', 'label', 'template', 'queue']
const SCHEMA = `create table org (id varchar(20) primary key, plan varchar(20), locale varchar(5));
  ${TABLES.map((name) => `create table ${name} (id varchar(36) primary key, organization_id varchar(20) not null, name varchar(20) not null, color text, unique (organization_id, name));`).join('\n')}`

const roles = (number, records = { Admin: {}, Guest: {} }, more = {}) =>
  pack({ version: `${number}.0.0`, data: [dataset('role', records, more)] })

/** A seeded site on a connection whose statements are counted. */
async function start({ db, open, sql, onTestFinished }, source = roles(1), settings = SETTINGS) {
  await db.exec(SCHEMA)
  for (const id of ['a', 'b', ODD]) await sql`insert into org values (${id}, 'free', 'en')`
  const { database, sent, close } = counting(db.url)
  onTestFinished(close)
  const site = await open({ ...settings, database })
  await site.apply(source)
  return { site, sent, database }
}

describe('idOf, once it has been asked about an object,', () => {
  async function warm(fixtures) {
    const { site, sent } = await start(fixtures)
    const idOf = (tenant = 'a', key = 'Admin') => site.idOf('role', key, { tenant })
    return { site, sent, idOf, id: await idOf() }
  }

  it('takes two statements for any tenant and key', async ({ db, open, sql, column, onTestFinished }) => {
    const { sent, idOf } = await warm({ db, open, sql, onTestFinished })
    const [id] = await column`select id from role where organization_id = ${ODD} and name = 'Guest'`
    const statements = await sent(async () => expect(await idOf(ODD, 'Guest')).toBe(id))
    // MySQL has a transaction and the session's settings around them.
    expect(statements).toBe(either({ sqlite: 2, mysql: 7 }))
  })

  it('follows a row that is deleted and comes back', async ({ db, open, sql, column, onTestFinished }) => {
    const { site, idOf } = await warm({ db, open, sql, onTestFinished })
    await sql`delete from role where organization_id = 'a'`
    expect(await idOf()).toBeNull()
    await site.reseed('app', { tenants: ['a'] })
    expect([await idOf()]).toEqual(await column`select id from role where organization_id = 'a' and name = 'Admin'`)
  })

  it('gives no row that has gone to another tenant', async ({ db, open, sql, onTestFinished }) => {
    const { idOf, id } = await warm({ db, open, sql, onTestFinished })
    await sql`update role set organization_id = 'b', name = 'Moved' where id = ${id}`
    expect(await idOf()).toBeNull()
  })

  it('refuses a tenant that has left', async ({ db, open, sql, onTestFinished }) => {
    const { idOf } = await warm({ db, open, sql, onTestFinished })
    await sql`delete from org where id = 'a'`
    expect((await failure(idOf())).code).toBe('UNKNOWN_TENANT')
  })

  it('notices a migration that adds soft deletion', async ({ db, open, sql, onTestFinished }) => {
    const { idOf, id } = await warm({ db, open, sql, onTestFinished })
    await db.exec('alter table role add column deleted_at date')
    await sql`update role set deleted_at = '2026-01-02' where id = ${id}`
    expect(await idOf()).toBeNull()
  })

  it('notices a migration that drops a column', async ({ db, open, sql, onTestFinished }) => {
    const { idOf, id } = await warm({ db, open, sql, onTestFinished })
    await db.exec('alter table role drop column color')
    expect(await idOf()).toBe(id)
  })

  it("notices another process's install", async ({ db, open, sql, onTestFinished }) => {
    const { idOf, id } = await warm({ db, open, sql, onTestFinished })
    const guest = await idOf('a', 'Guest')
    await (await open(SETTINGS)).apply(roles(2, { Owner: { $was: 'Admin' }, Admin: { $was: 'Guest' } }))
    expect([await idOf('a', 'Owner'), await idOf('a', 'Admin')]).toEqual([id, guest])
  })

  it('notices that the ledger is gone', async ({ db, open, sql, onTestFinished }) => {
    const { idOf } = await warm({ db, open, sql, onTestFinished })
    await db.exec(
      either({
        sqlite: 'drop table seedkeep_site; drop table seedkeep_entry',
        postgres: 'drop schema seedkeep cascade',
      }),
    )
    expect((await failure(idOf())).code).toBe('NOT_FOUND')
  })

  it('needs the tenant named as soon as there is a second', async ({ db, site, column }) => {
    await db.exec(SCHEMA)
    await site.addTenant('a')
    await site.apply(roles(1))
    const ids = await column`select id from role order by name`
    expect([await site.idOf('role', 'Admin'), await site.idOf('role', 'Guest')]).toEqual(ids)
    await site.addTenant('b')
    expect((await failure(site.idOf('role', 'Admin'))).code).toBe('INVALID_REQUEST')
  })

  it('notices that a table no longer has the parent that gave it its tenant', async ({ db, open }) => {
    const note = (key) =>
      `create table note (id varchar(36) primary key, name varchar(20), role_id varchar(36) not null${key})`
    await db.exec(
      `${SCHEMA} insert into org (id) values ('a'); ${note(', constraint parent foreign key (role_id) references role (id)')}`,
    )
    const site = await open(SETTINGS)
    await site.apply(pack({ data: [dataset('role', { Admin: {} }), dataset('note', { Hello: { role_id: 'Admin' } })] }))
    await site.idOf('note', 'Hello', { tenant: 'a' })
    await db.exec(
      either({
        sqlite: `alter table note rename to old; ${note('')}; insert into note select * from old; drop table old`,
        postgres: 'alter table note drop constraint parent',
        mysql: 'alter table note drop foreign key parent',
      }),
    )
    expect((await failure(site.idOf('note', 'Hello', { tenant: 'a' }))).code).toBe('INVALID_SETTINGS')
  })

  onPostgres('waits for a lock no longer than lockTimeoutMs', async ({ db, open, sql, onTestFinished }) => {
    const { site } = await start({ db, open, sql, onTestFinished }, roles(1), { ...SETTINGS, lockTimeoutMs: 50 })
    await site.idOf('role', 'Admin', { tenant: 'a' })
    await db.exec('begin; lock table role')
    expect((await failure(site.idOf('role', 'Admin', { tenant: 'a' }))).code).toBe('LOCK_TIMEOUT')
  })
})

describe('a sign-up', () => {
  const everyTable = pack({ data: TABLES.map((name) => dataset(name, { One: {}, Two: {} })) })

  it('sends one statement for each table, and a fixed few', async ({ db, open, sql, onTestFinished }) => {
    const { site, sent } = await start({ db, open, sql, onTestFinished }, everyTable)
    await sql`insert into org (id) values ('c'), ('d')`
    await site.addTenant('c')
    expect(await sent(() => site.addTenant('d'))).toBe(either({ sqlite: 20, postgres: 15, mysql: 23 }))
  })

  it('finds the rows that the app has made for the tenant already', async ({ db, open, sql, onTestFinished }) => {
    const { site } = await start({ db, open, sql, onTestFinished }, everyTable)
    await sql`insert into org (id) values (${`${ODD}2`})`
    await sql`insert into label values ('own', ${`${ODD}2`}, 'Two', null)`
    expect(counts(await site.addTenant(`${ODD}2`))).toEqual({ inserted: 9, unchanged: 1 })
  })
})

onSqlite('a tenant whose id is a blob signs up, and has its ids looked up', async ({ db, open, column }) => {
  const table = (name) =>
    `create table ${name} (id text primary key, organization_id blob, name text, unique (organization_id, name));`
  await db.exec(`create table org (id blob primary key); ${table('role')} ${table('label')}`)
  const site = await open(SETTINGS)
  await site.apply(pack({ data: ['role', 'label'].map((name) => dataset(name, { One: {} })) }))
  await db.exec("insert into org values (x'312b31'); insert into role values ('own', x'312b31', 'One')")
  const tenant = '\\x312b31'
  expect(counts(await site.addTenant(tenant))).toEqual({ inserted: 1, unchanged: 1 })
  expect(await column`select id from role`).toEqual(['own'])
  expect([await site.idOf('role', 'One', { tenant }), await site.idOf('role', 'One', { tenant })]).toEqual([
    'own',
    'own',
  ])
})

describe('a boot with no new version', () => {
  it('counts the rows of all tenants, also where they stand differently', async ({ db, open, sql, onTestFinished }) => {
    const { site } = await start({ db, open, sql, onTestFinished })
    expect(await site.boot(roles(1))).toMatchObject({ changed: false, tenants: 3, totals: { unchanged: 6 } })
    await site.purge('app', { tenants: ['b'], confirm: true })
    expect(await site.boot(roles(1))).toMatchObject({ changed: false, tenants: 3, totals: { unchanged: 4 } })
  })

  it('seeds a tenant that came as another left', async ({ db, open, sql, onTestFinished }) => {
    const { site } = await start({ db, open, sql, onTestFinished })
    await db.exec("delete from org where id = 'b'; insert into org (id) values ('c')")
    const report = await site.boot(roles(1))
    expect([counts(report), codes(report.warnings)]).toEqual([{ inserted: 2, unchanged: 4 }, ['TENANTS_FORGOTTEN']])
  })

  it('forgets a tenant that left', async ({ db, open, sql, onTestFinished }) => {
    const { site } = await start({ db, open, sql, onTestFinished })
    await sql`delete from org where id = 'b'`
    expect(codes((await site.boot(roles(1))).warnings)).toEqual(['TENANTS_FORGOTTEN'])
  })

  onSqlite('takes no second census once it finds that a tenant has left', async ({ db, open, sql, onTestFinished }) => {
    await start({ db, open, sql, onTestFinished })
    await sql`delete from org where id = 'b'`
    const statements = []
    const database = new Database(db.url, { verbose: (text) => statements.push(text) })
    onTestFinished(() => void database.close())
    await (await open({ ...SETTINGS, database })).boot(roles(1))
    expect(statements.filter((text) => text.includes('as "total"'))).toHaveLength(1)
  })

  it('upgrades the one tenant that lags', async ({ db, open, sql, onTestFinished }) => {
    const { site } = await start({ db, open, sql, onTestFinished })
    const next = roles(2, { Admin: { color: 'red' }, Guest: {} })
    await site.apply(next, { tenants: ['a', ODD] })
    expect(counts(await site.boot(next))).toEqual({ updated: 1, unchanged: 5 })
  })

  it('follows a plan that differs only in case from the others', async ({ db, open, sql, onTestFinished }) => {
    const source = roles(1, { Admin: { $when: cel("os.org.plan == 'FREE'") }, Guest: {} }, { onRemove: 'delete' })
    const { site } = await start({ db, open, sql, onTestFinished }, source)
    await sql`update org set plan = 'FREE' where id = 'b'`
    expect(counts(await site.boot(source))).toEqual({ inserted: 1, unchanged: 3 })
    expect(await site.boot(source)).toMatchObject({ changed: false, totals: { unchanged: 4 } })
  })

  it('follows a locale, and what `where` leaves out', async ({ db, open, sql, onTestFinished }) => {
    const versions = ['en', 'de'].map((locale) => dataset('role', { Admin: { color: locale } }, { locale: [locale] }))
    const tenantSource = { table: 'org', locale: 'locale', where: "plan <> 'off'" }
    const { site } = await start({ db, open, sql, onTestFinished }, pack({ data: versions }), { tenantSource })
    await sql`update org set plan = 'off', locale = 'de' where id = 'a'`
    expect(await site.boot()).toMatchObject({ changed: false, tenants: 2 })
    await sql`update org set plan = 'free' where id = 'a'`
    expect(counts(await site.boot())).toEqual({ updated: 1, unchanged: 2 })
  })

  it('keeps integer ids in their order', async ({ db, open, column }) => {
    await db.exec(`create table org (id integer primary key); insert into org values (10), (9), (100);
      create table role (id ${SERIAL}, organization_id integer, name text)`)
    const site = await open(SETTINGS)
    await site.apply(roles(1, { Admin: {} }), { tenants: [100] })
    await site.boot()
    expect(await column`select organization_id from role order by id`).toEqual([100, 9, 10])
    expect(await site.boot()).toMatchObject({ changed: false, tenants: 3 })
  })
})

describe('a long read on SQLite', () => {
  /** Each tenant is a batch, and each look at the clock finds that a pause is due. `meanwhile` starts part of the way through. */
  async function pausing(fixtures, read, meanwhile) {
    vi.stubEnv('SEEDKEEP_TEST_BATCH_SIZE', '1')
    const { site, database } = await start(fixtures).finally(vi.unstubAllEnvs)
    for (let at = 0; at < 30; at++) await fixtures.sql`insert into org (id) values (${`t${at}`})`
    await site.apply()
    let now = performance.now()
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => (now += 1000))
    fixtures.onTestFinished(() => clock.mockRestore())
    const reading = read(site, database)
    for (let turn = 0; turn < 8; turn++) await new Promise(setImmediate)
    await meanwhile(site)
    return reading
  }
  const next = roles(2, { Admin: { color: 'red' }, Guest: {} })

  onSqlite('lets the app go on meanwhile', async ({ db, open, sql, onTestFinished }) => {
    const edit = () => sql`update role set color = 'mine' where organization_id in ('a', 't9') and name = 'Admin'`
    const plan = await pausing({ db, open, sql, onTestFinished }, (site) => site.apply(next, { dryRun: true }), edit)
    // The plan was past the first of the two, and had yet to reach the other.
    expect(plan.totals).toMatchObject({ updated: 32, conflicts: 1 })
  })

  onSqlite(
    'starts again after an install, and so takes no upgraded row for an edit',
    async ({ db, open, sql, onTestFinished }) => {
      const drift = await pausing(
        { db, open, sql, onTestFinished },
        (site) => site.drift(),
        (site) => site.apply(next),
      )
      expect([drift.tenants, drift.rows]).toEqual([33, []])
    },
  )

  onSqlite('waits for a writer, also on a connection that is set not to', async ({ db, open, sql, onTestFinished }) => {
    const write = async () => {
      await db.exec('begin exclusive')
      await sleep(30)
      await db.exec('commit')
    }
    const read = async (site, database) => {
      database.pragma('busy_timeout = 0')
      return site.drift()
    }
    expect((await pausing({ db, open, sql, onTestFinished }, read, write)).tenants).toBe(33)
    const impatient = await open({ ...SETTINGS, database: new Database(db.url, { timeout: 0 }) })
    expect((await Promise.all([write(), impatient.tenants()]))[1]).toHaveLength(33)
  })

  onSqlite('starts again after a migration', async ({ db, open, sql, onTestFinished }) => {
    const migrate = () =>
      db.exec("alter table role add column deleted_at date; update role set deleted_at = '2026-01-02'")
    const drift = await pausing({ db, open, sql, onTestFinished }, (site) => site.drift(), migrate)
    expect(drift.rows.filter(({ state }) => state === 'deleted')).toHaveLength(66)
  })
})
