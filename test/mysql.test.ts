import { dataset, seeds, statuses } from './support/packages.js'
import {
  counts,
  describe,
  expect,
  failure,
  onMysql as it,
  planAndApply,
  siteOn,
  someoneWaits,
} from './support/suite.js'

const ROLE =
  'create table role (id integer primary key, organization_id text, name text, label text, parent integer references role, unique (organization_id, name))'
const roles = (records, more) => seeds(dataset('role', records, more))
const PARENTS =
  "select c.organization_id || c.name || '<' || p.organization_id || p.name from role c join role p on p.id = c.parent order by 1"

describe('AUTO_INCREMENT', () => {
  it("gives the ids, under the app's increment, and leaves it the id of its own last insert", async ({
    db,
    open,
    column,
  }) => {
    const site = await siteOn({ db, open }, ROLE)
    await site.apply(roles({ x: { parent: 'y' }, y: { parent: 'z' }, w: { parent: 'z' }, z: {} }), { tenants: [] })
    await db.exec(
      "set auto_increment_increment = 7; begin; insert into role (organization_id, name) values ('c', 'own')",
    )
    const own = await column`select last_insert_id()`
    await site.addTenant('c', { transaction: db.connect() })
    expect(await column`select last_insert_id()`).toEqual(own)
    await db.exec('commit')
    expect(await column(PARENTS)).toEqual(['cw<cz', 'cx<cy', 'cy<cz'])
    for (const name of 'wxyz')
      expect([Number(await site.idOf('role', name, { tenant: 'c' }))]).toEqual(
        await column`select id from role where name = ${name}`,
      )
  })

  it('gives no record the id of a row that the app inserts meanwhile', async ({ db, open, sql, column }) => {
    const site = await siteOn({ db, open }, ROLE)
    const names = Array.from({ length: 300 }, (_, at) => `r${at}`)
    let [isDone, written] = [false, 0]
    const applying = site
      .apply(roles(names.map((name, at) => ({ name, parent: at % 10 ? names[at - 1] : null }))))
      .finally(() => (isDone = true))
    while (!isDone) await sql`insert into role (organization_id, name) values ('a', ${`own${written++}`})`
    expect(counts(await applying)).toEqual({ inserted: 600 })
    expect((await site.seededRecordIds('role')).map(Number).sort()).toEqual(
      (await column`select id from role where name like 'r%'`).sort(),
    )
    expect((await site.drift()).rows).toEqual([])
  })
})

describe('foreign keys, which are checked at once', () => {
  it('take a cycle that has a nullable column, and let it go again', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, ROLE)
    await planAndApply(site, roles({ x: { parent: 'y' }, y: { parent: 'x' }, z: { parent: 'z' } }))
    expect(await column(PARENTS)).toEqual(['ax<ay', 'ay<ax', 'az<az', 'bx<by', 'by<bx', 'bz<bz'])
    expect((await site.drift()).rows).toEqual([])
    expect(counts(await site.purge('app', { confirm: true }))).toEqual({ removed: 6 })
  })

  it('refuse a cycle of NOT NULL references, in the plan too, before any write', async ({ db, site, column }) => {
    await db.exec(`create table team (id integer primary key, name text, lead integer not null references person);
      create table person (id integer primary key, name text, team integer not null references team);
      create table log (name text) engine = MyISAM; create table plain (id integer primary key, name text);
      create trigger logging after insert on plain for each row insert into log values (new.name)`)
    const source = seeds(
      dataset('plain', { P: {} }),
      dataset('team', { T: { lead: 'L' } }),
      dataset('person', { L: { team: 'T' } }),
    )
    for (const dryRun of [true, false])
      expect((await failure(site.apply(source, { dryRun }))).message).toMatch(
        /cycle of NOT NULL references.*Let one column/s,
      )
    expect(await column`select name from log union all select name from team`).toEqual([])
  })

  it('are checked even where the caller has switched that off', async ({ db, open, column }) => {
    const site = await siteOn(
      { db, open },
      `${ROLE}; create table member (role integer references role on delete cascade)`,
    )
    await site.apply(roles({ x: { parent: 'y' }, y: {} }))
    await db.exec(`create trigger spy before delete on role for each row set @checks = @@foreign_key_checks`)
    await db.exec('set foreign_key_checks = 0; begin')
    await site.purge('app', { confirm: true, transaction: db.connect() })
    await db.exec('commit')
    expect(await column`select concat(@checks + 0, @@foreign_key_checks + 0)`).toEqual(['10'])
  })
})

describe("in the caller's transaction at REPEATABLE READ", () => {
  it('an edit or a row that was committed after its snapshot is kept', async ({ db, open, column, onTestFinished }) => {
    const site = await siteOn({ db, open }, ROLE)
    await site.apply(roles({ x: { label: 'old' } }))
    const customer = await db.reconnected()
    onTestFinished(() => customer.connect().end())
    await db.exec('start transaction with consistent snapshot')
    await customer.exec(`update role set label = 'mine' where organization_id = 'a';
      insert into role (organization_id, name, label) values ('b', 'y', 'own')`)
    const transaction = db.connect()
    expect(
      counts(await site.apply(roles({ x: { label: 'new' }, y: { label: 'new' } }), { transaction })),
    ).toMatchObject({
      updated: 1,
      conflicts: 1,
    })
    await db.exec('commit')
    expect(await column`select label from role order by organization_id, name`).toEqual(['mine', 'new', 'new', 'own'])
  })

  it.for([
    ['a version has been installed', (site) => site.apply(roles({ x: { label: 'new' } }), { tenants: ['b'] })],
    ['another run has written to the tenant', (site) => site.purge('app', { tenants: ['a'] })],
  ])('a call loses the race if %s since', async ([words, meanwhile], { db, open }) => {
    const site = await siteOn({ db, open }, ROLE)
    await site.apply(roles({ x: { label: 'old' } }))
    await db.exec('start transaction with consistent snapshot')
    await meanwhile(site)
    expect(await failure(site.addTenant('a', { transaction: db.connect() }))).toMatchObject({
      message: expect.stringContaining(words),
      cause: { code: 'ER_LOCK_DEADLOCK', errno: 1213 },
    })
    await db.exec('rollback')
  })

  it("a sign-up's locks hold up no other, nor the app's inserts, and end with it", async ({
    db,
    open,
    onTestFinished,
  }) => {
    const site = await siteOn({ db, open }, ROLE, { lockTimeoutMs: 1000 })
    await site.apply(roles({ x: { parent: 'y' }, y: {} }))
    const other = await db.reconnected()
    onTestFinished(() => other.connect().end())
    for (const [tenant, end] of [
      ['m', 'commit'],
      ['p', 'rollback'],
    ]) {
      await db.exec('begin')
      await site.addTenant(tenant, { transaction: db.connect() })
      await other.exec(
        `set innodb_lock_wait_timeout = 1; begin; insert into role (organization_id, name) values ('${tenant}1', 'own')`,
      )
      await site.addTenant(`${tenant}2`, { transaction: other.connect() })
      await other.exec('commit')
      await db.exec(end)
      expect((await site.apply(roles({ x: { parent: 'y', label: end }, y: {} }))).ok).toBe(true)
    }
  })
})

it("an upgrade takes no gap locks, so the app's inserts go on while it waits", async ({ db, open, sql, column }) => {
  const site = await siteOn({ db, open }, ROLE)
  await site.apply(roles({ x: { label: 'old' } }))
  await db.exec(
    "set innodb_lock_wait_timeout = 1; set transaction isolation level read committed; begin; update role set label = 'mine' where organization_id = 'b' and name = 'x'",
  )
  const upgrade = site.apply(roles({ x: { label: 'new' }, m: {} }))
  await someoneWaits(sql)
  await db.exec("insert into role (organization_id, name) values ('a', 'n'), ('a', 'l'), ('b', 'z'); commit")
  expect((await upgrade).ok).toBe(true)
  expect(await column`select label from role where name = 'x' order by organization_id`).toEqual(['new', 'mine'])
})

it.for(['MyISAM', 'MEMORY'])('a table on %s is refused', async (engine, { db, site, column }) => {
  await db.raw(`create table role (id int auto_increment primary key, name varchar(9)) engine = ${engine}`)
  expect((await failure(site.apply(roles({ x: {} })))).message).toMatch(/role.*transactions.*InnoDB/s)
  expect(await column`select name from role`).toEqual([])
})

describe('a user', () => {
  it('who may only read can plan, and one who may only write rows can upgrade', async ({ db, open, role, column }) => {
    await (await siteOn({ db, open }, ROLE)).apply(roles({ x: { label: 'old' }, gone: {} }, { onRemove: 'delete' }))
    const next = roles({ x: { label: 'new' }, y: { parent: 'x' } }, { onRemove: 'delete' })
    const reader = await open({ database: (await role('select on *')).database })
    expect(counts(await reader.apply(next, { dryRun: true }))).toEqual({ inserted: 2, updated: 2, removed: 2 })
    expect((await failure(reader.apply(next))).message).toContain('lacks a permission')
    const writer = await open({ database: (await role('select, insert, update, delete on *')).database })
    expect(counts(await writer.apply(next))).toEqual({ inserted: 2, updated: 2, removed: 2 })
    await writer.addTenant('c')
    expect(await column(PARENTS)).toEqual(['ay<ax', 'by<bx', 'cy<cx'])
  })

  it("with the manual's grants can make and change declared tables", async ({ open, role }) => {
    const site = await open({
      database: (await role('select, insert, update, delete, create, alter, drop, index on *')).database,
    })
    expect(counts(await site.apply(statuses({ Open: {} })))).toEqual({ inserted: 1 })
  })

  it('who cannot see a trigger still gets no false edit from it', async ({ db, open, role }) => {
    await siteOn(
      { db, open },
      `${ROLE}; create trigger shout before insert on role for each row set new.label = upper(new.label)`,
    )
    const site = await open({ database: (await role('select, insert, update, delete on *')).database })
    await site.apply(roles({ x: { label: 'a' } }))
    expect((await site.drift()).rows).toEqual([])
  })

  it('with a wrong password, or no database, is told so, and the password is not shown', async ({ open, role }) => {
    const url = new URL((await role('select on *')).database)
    for (const [change, words] of [
      [{ password: 'hush' }, 'Access denied'],
      [{ pathname: '' }, 'names no database'],
    ]) {
      const { message } = await failure((await open({ database: Object.assign(new URL(url), change).href })).status())
      expect([message.includes(words), message.includes('hush')]).toEqual([true, false])
    }
  })
})
