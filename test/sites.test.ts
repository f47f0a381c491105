import { readdirSync, readlinkSync } from 'node:fs'
import { join } from 'node:path'
import { openSite } from 'seedkeep'
import { openFleet } from 'seedkeep/fleet'
import { inject } from 'vitest'
import { createDatabase, createPostgres } from './support/databases.js'
import { release } from './support/fleet.js'
import { createMysql } from './support/mysql-database.js'
import { cel, dataset, pack, statuses } from './support/packages.js'
import { startPgBouncer } from './support/pgbouncer.js'
import { fleetOf, ROLE, roles } from './support/sites.js'
import { codes, counts, describe, expect, failure, it, once, onPostgres, onSqlite } from './support/suite.js'

const DELETING = roles(2, { mode: 'replace' })
const OWN_ROW = "insert into role (id, name, label) values ('own', 'own', 'mine')"

describe('a fleet', () => {
  it("plans and upgrades every site, and keeps each one's edits and deletions", async ({ db, folder }) => {
    const { fleet, sites, labels } = await fleetOf({ db, folder }, 'abc')
    expect(await fleet.apply(roles(1))).toMatchObject({
      ok: true,
      totals: { inserted: 6 },
      sites: { total: 3, done: 3, failed: 0 },
    })
    await sites.a.exec("update role set label = 'mine' where name = 'admin'")
    await sites.b.exec("delete from role where name = 'guest'")
    const plan = await fleet.apply(roles(2), { dryRun: true })
    expect(await labels()).toEqual(['a: mine v1', 'b: v1', 'c: v1 v1'])
    const progress = []
    const report = await fleet.apply(roles(2), { onProgress: ({ done, total }) => progress.push(`${done}/${total}`) })
    expect([counts(plan), counts(report)]).toEqual(
      Array(2).fill({ updated: 4, unchanged: 1, kept: 1, conflicts: 1, skipped: 1 }),
    )
    expect(report.datasets).toMatchObject([{ object: 'role', updated: 4, edits: [{ site: 'a', key: 'admin' }] }])
    expect([await labels(), progress]).toEqual([
      ['a: mine v2', 'b: v2', 'c: v2 v2'],
      ['0/3', '1/3', '2/3', '3/3'],
    ])
    expect(await fleet.boot(roles(1))).toMatchObject({
      ok: true,
      changed: false,
      warnings: [{ code: 'NOT_NEWER', sites: ['a', 'b', 'c'] }],
    })
  })

  it('spreads no release at start-up that was rolled back', async ({ db, folder }) => {
    const { fleet, labels, add, cutOff } = await fleetOf({ db, folder }, 'ab')
    await fleet.apply(roles(1))
    await fleet.apply(roles(2), { sites: ['a'] })
    const reconnect = cutOff('b')
    expect((await fleet.rollback('app', { confirm: true })).warnings[0].hint).toContain('--to')
    reconnect()
    await add('c')
    const { warnings, failures } = await fleet.boot(roles(2), { confirm: true })
    expect(warnings.filter(({ code }) => code === 'NOT_NEWER').flatMap(({ sites }) => sites)).toEqual(['a', 'b'])
    expect(failures).toMatchObject([{ site: 'c', error: { message: expect.stringContaining('rolled back') } }])
    expect(await labels()).toEqual(['a: v1 v1', 'b: v1 v1', 'c: '])
    await fleet.boot(roles(3))
    expect(await labels()).toEqual(['a: v3 v3', 'b: v3 v3', 'c: v3 v3'])
  })

  it('asks nothing at start-up for a site that it leaves alone, and plans the same', async ({ db, folder }) => {
    const { fleet, sites } = await fleetOf({ db, folder }, 'ab')
    await fleet.apply(roles(1))
    await sites.b.exec(OWN_ROW)
    await fleet.apply(DELETING, { sites: ['a'] })
    await fleet.rollback('app', { confirm: true })
    for (const dryRun of [false, true])
      expect(await fleet.boot(DELETING, { dryRun })).toMatchObject({ ok: true, changed: false, hazards: [] })
  })

  it('warns where the fix reaches a site before the rollback has', async ({ db, folder }) => {
    const { fleet } = await fleetOf({ db, folder }, 'ab')
    for (const number of [1, 2]) await fleet.apply(roles(number))
    await fleet.rollback('app', { confirm: true, sites: ['a'] })
    for (const dryRun of [true, false])
      expect((await fleet.apply(roles(3), { dryRun })).warnings).toMatchObject([{ code: 'UNDO_SKIPPED', sites: ['b'] }])
    expect((await fleet.apply(roles(4))).warnings).toEqual([])
  })

  it("adds no site that has another version, or in another database's transaction", async ({
    db,
    folder,
    onTestFinished,
  }) => {
    const { fleet, entries, labels } = await fleetOf({ db, folder }, 'ab')
    await fleet.addSite(entries[0], { packages: roles(2) })
    expect((await fleet.addSite(entries[0], { packages: roles(2) })).changed).toBe(false)
    expect((await failure(fleet.addSite(entries[0], { packages: roles(1) }))).message).toContain('is not new')
    const other = await createDatabase(folder)
    onTestFinished(other.drop)
    await other.exec(ROLE)
    // On MySQL the ledger cannot be made in a caller's transaction.
    await fleet.addSite({ id: 'other', database: other.url }, { packages: roles(1) })
    await other.exec('begin')
    const options = { packages: roles(1), transaction: other.connect() }
    expect((await failure(fleet.addSite(entries[1], options))).message).toContain('on another database')
    await fleet.addSite({ id: 'other', database: other.url }, options)
    await other.exec('commit')
    expect([await labels(), (await other.sql`select id from role`).length]).toEqual([['a: v2 v2', 'b: '], 2])
  })

  it('names the sites that are down or whose migrations lag, goes ahead with the others, and resumes', async ({
    db,
    folder,
  }) => {
    const { fleet, sites, labels, cutOff } = await fleetOf({ db, folder }, 'abc')
    await fleet.apply(roles(1))
    const next = roles(2, {}, { guest: { label: 'v2', hint: 'new' } })
    for (const id of 'ac') await sites[id].exec('alter table role add column hint text')
    const reconnect = cutOff('a')
    const report = await fleet.apply(next)
    expect(report).toMatchObject({
      ok: false,
      sites: { total: 3, done: 3, failed: 2 },
      failures: [
        { site: 'a', error: { code: 'DATABASE_UNAVAILABLE' } },
        { site: 'b', error: { code: 'INVALID_PACKAGE', message: expect.stringContaining('hint') } },
      ],
    })
    const status = await fleet.status()
    expect(status).toMatchObject({
      failures: [{ site: 'a' }],
      packages: [{ version: '2.0.0', counts: { current: 1, lagging: 1 } }],
    })
    expect(JSON.stringify([report, status, await fleet.drift(), await fleet.history()])).not.toContain('hunter2')
    expect(await labels()).toEqual(['a: v1 v1', 'b: v1 v1', 'c: v2 v2'])
    reconnect()
    await sites.b.exec('alter table role add column hint text')
    expect(await fleet.apply(next)).toMatchObject({ ok: true, totals: { updated: 4 } })
  })

  it('writes nowhere until one token confirms the hazards of all', async ({ db, folder }) => {
    const { fleet, sites, labels, cutOff } = await fleetOf({ db, folder }, 'abcd')
    await fleet.apply(roles(1))
    for (const id of 'bc') await sites[id].exec(OWN_ROW)
    const { token, hazards } = await fleet.apply(DELETING, { dryRun: true })
    expect(hazards).toMatchObject([{ kind: 'delete_rows', rows: 2, sites: ['b', 'c'] }])
    expect(await failure(fleet.apply(DELETING))).toMatchObject({ code: 'CONFIRMATION_REQUIRED', token })
    // The same row on a site that the plan did not show it for.
    await sites.a.exec(OWN_ROW)
    expect((await failure(fleet.apply(DELETING, { confirm: token }))).message).toContain('for something else')
    expect(await labels()).toEqual(['a: v1 v1 mine', 'b: v1 v1 mine', 'c: v1 v1 mine', 'd: v1 v1'])
    await sites.a.exec("delete from role where id = 'own'")
    cutOff('d')
    expect((await fleet.apply(DELETING, { confirm: token })).totals.removed).toBe(2)
  })

  it('deletes no row that a customer adds between the preview and the turn of their site', async ({ db, folder }) => {
    const { fleet, sites, labels } = await fleetOf({ db, folder }, 'ab')
    await fleet.apply(roles(1))
    let adding: Promise<unknown> | undefined
    // Progress is first told once every site has been previewed.
    const onProgress = () => {
      adding ??= sites.b.exec(OWN_ROW)
    }
    const report = await fleet.apply(DELETING, { concurrency: 1, onProgress })
    await adding
    expect(report.failures).toMatchObject([
      { site: 'b', error: { message: expect.stringMatching(/again, and confirm/) } },
    ])
    expect(await labels()).toEqual(['a: v2 v2', 'b: v1 v1 mine'])
  })

  it.for([
    [{ canary: 2 }, 'in the canary', 'v2 v1 v1 v1'],
    [{ canarySites: ['d', 'b'] }, 'in the canary', 'v1 v1 v1 v2'],
    [{ maxFailures: 0, concurrency: 1 }, '1 site failed.', 'v2 v1 v1 v1'],
  ])('halts under %j', async ([options, reason, expected], { db, folder }) => {
    const { fleet, sites } = await fleetOf({ db, folder }, 'abcd', {
      schema: ROLE.replace('label text', 'label varchar(9) unique'),
    })
    const version = (number) => roles(number, {}, { guest: {} })
    await fleet.apply(version(1))
    await sites.b.exec("insert into role (id, name, label) values ('own', 'own', 'v2')")
    const report = await fleet.apply(version(2), options)
    expect(report).toMatchObject({
      ok: false,
      reason: expect.stringContaining(reason),
      sites: { total: 4, done: 2, failed: 1 },
    })
    expect((await fleet.status()).packages[0].sites.map(({ version }) => `v${version[0]}`).join(' ')).toBe(expected)
  })

  it('takes back only the sites that got the bad release, however often it is asked', async ({ db, folder }) => {
    const { fleet, labels, cutOff } = await fleetOf({ db, folder }, 'abc')
    for (const number of [1, 2]) await fleet.apply(roles(number))
    await fleet.apply(roles(3), { sites: ['a', 'b'] })
    const { token } = await fleet.rollback('app', { dryRun: true })
    const reconnect = cutOff('b')
    expect(await fleet.rollback('app', { confirm: token })).toMatchObject({
      totals: { updated: 2 },
      failures: [{ site: 'b' }],
    })
    reconnect()
    for (const updated of [2, 0])
      expect(await fleet.rollback('app', { confirm: token })).toMatchObject({ ok: true, totals: { updated } })
    expect(await labels()).toEqual(['a: v2 v2', 'b: v2 v2', 'c: v2 v2'])
    await fleet.apply(roles(4))
    await fleet.rollback('app', { to: '1.0.0', confirm: true })
    expect(await labels()).toEqual(['a: v1 v1', 'b: v1 v1', 'c: v1 v1'])
    expect((await failure(fleet.rollback('other'))).code).toBe('NOT_INSTALLED')
  })

  it('has sites of many tenants, and pages through their drift and history', async ({ db, folder }) => {
    const { fleet, sites } = await fleetOf({ db, folder }, 'abc', { schema: '' })
    for (const id of 'abc') for (const tenant of 'xy') await (await fleet.site(id)).addTenant(tenant)
    expect(await fleet.apply(release(1))).toMatchObject({ tenants: 6, totals: { inserted: 24 } })
    for (const id of 'ac') await sites[id].exec("update status set color = 'mine' where name in ('Open', 'Done')")
    const first = await fleet.drift({ limit: 3 })
    expect(first).toMatchObject({ tenants: 6, summary: [{ column: 'color', tenants: 4 }, { tenants: 4 }] })
    for (const limit of [1, 3, 4, 8]) {
      const seen = []
      for (let page = { next: undefined }; page.next !== null; seen.push(...page.rows))
        page = await fleet.drift({ limit, cursor: page.next })
      expect(seen.map(({ site, tenant }) => site + tenant).join(' ')).toBe('ax ax ay ay cx cx cy cy')
    }
    await fleet.apply(release(2), { sites: ['b'], canaryTenants: ['y'] })
    const { runs } = await fleet.history({ operation: 'apply', limit: 3 })
    expect(runs.map(({ site, tenants }) => [site, tenants]).slice(0, 2)).toEqual([
      ['b', 1],
      ['b', 1],
    ])
    expect((await fleet.history({ operation: 'apply', before: runs[2].id })).runs).toHaveLength(2)
    expect((await failure(fleet.apply(release(2), { tenants: ['x'] }))).message).toContain('their one site')
  })

  it("reports what became of the canary tenants' edits too", async ({ db, folder }) => {
    const { fleet, sites } = await fleetOf({ db, folder }, 'a', { schema: '' })
    const version = (number, color) =>
      statuses({ Open: { color } }, { columns: { color: { applyOn: 'always' } } }, `${number}.0.0`)
    for (const tenant of 'xy') await (await fleet.site('a')).addTenant(tenant)
    await fleet.apply(version(1, 'red'))
    await sites.a.exec("update status set color = 'mine' where organization_id = 'y'")
    const report = await fleet.apply(version(2, 'blue'), { canaryTenants: ['y'] })
    expect(counts(report)).toEqual({ updated: 2, overwritten: 1 })
    expect(report.datasets).toMatchObject([{ ...report.totals, edits: [{ tenant: 'y', outcome: 'overwritten' }] }])
    expect(codes(report.warnings)).toEqual(['EDITS_OVERWRITTEN'])
  })

  it("gives each site its own settings' values, however alike the tables are", async ({ db, folder }) => {
    const { fleet, entries, labels } = await fleetOf({ db, folder }, 'abc')
    entries[1] = { ...entries[1], env: 'dev' }
    await fleet.apply(
      pack({
        data: [
          dataset('role', { admin: { label: cel('os.env') } }),
          dataset('role', { demo: { label: 'demo' } }, { env: ['dev'] }),
        ],
      }),
    )
    expect(await labels()).toEqual([
      expect.stringMatching(/^a: prod\w*$/),
      expect.stringMatching(/^b: dev\w* demo$/),
      expect.stringMatching(/^c: prod\w*$/),
    ])
  })

  it('waits for the work in hand when it is closed, and then refuses more', async ({ db, folder }) => {
    const { fleet } = await fleetOf({ db, folder }, 'a')
    const site = await fleet.site('a')
    const applying = site.apply(roles(1))
    await fleet.close()
    expect((await applying).ok).toBe(true)
    expect(codes([await failure(site.status()), await failure(fleet.status())])).toEqual(['SITE_CLOSED', 'SITE_CLOSED'])
  })
})

describe('the list of sites', () => {
  const URL = 'postgres://app:hunter2@127.0.0.1:1/app'
  once.for([
    [[{ id: 1 }, { id: '1', schema: 'b' }], 'the id "1" is also'],
    [[{ id: 'a' }, { id: 'b' }], '"b" has the same ledger as "a"'],
    [['a', 'b'].map((id) => ({ id, database: `${URL}?schema=${id}` })), 'same ledger'],
    [[{ schema: 'a' }], 'sites[0].id'],
    [[{ id: 'a', packages: [] }], "the whole fleet's"],
    [() => Promise.reject(new Error(`cannot reach ${URL}`)), 'The function in sites failed'],
    [() => undefined, 'sites'],
  ])('is refused: %j', async ([sites, words]) => {
    const { code, message } = await failure((await openFleet({ database: URL, sites })).status())
    expect([code, message.includes(words), message.includes('hunter2')]).toEqual(['INVALID_SETTINGS', true, false])
  })

  once('may have a site whose own settings are wrong, which fails alone', async ({ folder }) => {
    const sites = [
      { id: 'unset', database: undefined },
      { id: 'misspelt', database: join(folder, 'b.db'), tenantColum: 'x' },
      { id: 'mistyped', database: 'postgress://app:hunter2@localhost/app' },
      { id: 'fine', database: join(folder, 'c.db') },
    ]
    const fleet = await openFleet({ database: join(folder, 'other.db'), sites })
    const { failures } = await fleet.apply(release(1)).finally(() => fleet.close())
    expect([failures.map(({ site }) => site), readdirSync(folder)]).toEqual([
      ['unset', 'misspelt', 'mistyped'],
      ['c.db'],
    ])
  })

  once('is for openFleet alone, and an unknown id or a bad package reaches no site', async ({ db, folder }) => {
    const { fleet, settings } = await fleetOf({ db, folder }, ['acme'])
    expect((await failure(openSite(settings))).message).toContain('openFleet')
    expect((await failure(openFleet({}))).message).toContain('openSite')
    expect((await failure(fleet.apply(roles(1), { sites: ['acne'] }))).message).toContain('Did you mean "acme"?')
    expect((await failure(fleet.apply(roles(1, { mode: 'merj' })))).code).toBe('INVALID_PACKAGE')
  })
})

once('sites of every kind of database can be mixed', async ({ db, skip, onTestFinished }) => {
  skip(!inject('postgresUrl') || !inject('mysqlUrl'), 'it needs all three')
  const all = [db, await createPostgres(), await createMysql()]
  onTestFinished(() => Promise.all(all.slice(1).map(({ drop }) => drop())))
  const fleet = await openFleet({ sites: all.map(({ url }, id) => ({ id, database: url })) })
  for (const number of [1, 2]) expect((await fleet.apply(release(number), { concurrency: 1 })).ok).toBe(true)
  await fleet.close()
  for (const { sql } of all) expect(await sql`select distinct color from status`).toEqual([{ color: 'v2' }])
})

onSqlite('no more files are open than concurrency allows', async ({ folder, skip }) => {
  skip(process.platform !== 'linux', 'it reads /proc')
  const target = (fd) => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`)
    } catch {
      return ''
    }
  }
  const open = () =>
    readdirSync('/proc/self/fd').filter((fd) => target(fd).startsWith(folder) && target(fd).endsWith('.db')).length
  const fleet = await openFleet({
    sites: Array.from({ length: 12 }, (_, id) => ({ id, database: join(folder, `${id}.db`) })),
  })
  const seen = []
  await fleet.apply(release(1), { concurrency: 3, onProgress: () => seen.push(open()) })
  await fleet.close()
  expect([Math.max(...seen), open()]).toEqual([3, 0])
})

describe('schemas in one database', () => {
  onPostgres('need no more connections than concurrency, behind PgBouncer too', async ({ db, folder, role, skip }) => {
    const { entries, labels } = await fleetOf({ db, folder }, 'abcdef')
    const { name, database } = await role()
    await db.exec(`alter role ${name} connection limit 2; grant all on schema ${entries.map(({ schema }) => schema)} to ${name};
      grant all on all tables in schema ${entries.map(({ schema }) => schema)} to ${name}`)
    const direct = await openFleet({ database, sites: entries })
    expect((await direct.apply(roles(1), { concurrency: 2 }).finally(() => direct.close())).failures).toEqual([])
    const pooled = await openFleet({ database: await startPgBouncer(db.url, skip), sites: entries })
    expect((await pooled.apply(roles(2), { concurrency: 6 }).finally(() => pooled.close())).totals.updated).toBe(12)
    expect(new Set((await labels()).map((line) => line.slice(3)))).toEqual(new Set(['v2 v2']))
  })

  onPostgres("never read or write another's tables, sequences or public's", async ({ db, folder }) => {
    const schema = `create type level as enum ('low', 'high');
      create table role (id integer generated always as identity primary key, name text, label text, level level default 'low', parent integer references role);
      create table right_ (id serial primary key, name text, role_id integer not null references role)`
    const { fleet, sites, entries } = await fleetOf({ db, folder }, 'abc', { schema })
    await db.exec(
      `${schema}; drop table t_c.right_; select setval('t_b.role_id_seq', 100), setval('t_b.right__id_seq', 200)`,
    )
    entries.push({ id: 'missing', schema: 'nowhere' })
    const source = pack({
      data: [dataset('role', { admin: { level: 'high' } }), dataset('right_', { read: { role_id: 'admin' } })],
    })
    const { failures } = await fleet.apply(source, { concurrency: 1 })
    expect(failures.map(({ site }) => site)).toEqual(['c', 'missing'])
    expect([
      await sites.a.sql('select id, role_id from right_'),
      await sites.b.sql('select id, role_id from right_'),
    ]).toEqual([[{ id: 1, role_id: 1 }], [{ id: 201, role_id: 101 }]])
    expect(
      await db.sql`select id from public.role union all select id from public.right_ union all select id from t_c.role`,
    ).toEqual([])
  })

  onPostgres("share no table, and are not told of another's", async ({ db, folder }) => {
    const { fleet } = await fleetOf({ db, folder }, 'ab')
    const shared = pack({ data: [dataset('t_a.role', { admin: {} })] })
    expect((await failure(fleet.apply(shared, { sites: ['b'] }))).message).toContain('several sites would seed')
    await db.exec('drop table t_b.role')
    const { failures } = await fleet.apply(roles(1))
    expect(failures).toMatchObject([{ site: 'b', error: { message: expect.not.stringContaining('t_a') } }])
  })

  onPostgres('a new one gets its rows in the transaction that made it', async ({ db, folder, column }) => {
    const { fleet, entries } = await fleetOf({ db, folder }, '', { packages: [roles(1)] })
    for (const end of ['rollback', 'commit']) {
      await db.exec(`begin; create schema fresh; ${ROLE.replace('role', 'fresh.role')}`)
      const report = await fleet.addSite({ id: 'fresh', schema: 'fresh' }, { transaction: db.connect() })
      expect([report.totals.inserted, await column`show search_path`]).toEqual([2, ['"$user", public']])
      await db.exec(end)
    }
    entries.push({ id: 'fresh', schema: 'fresh' })
    expect(counts(await fleet.apply(roles(2)))).toEqual({ updated: 2 })
  })

  onPostgres('one that is cloned from a seeded template is a working site', async ({ db, folder, column }) => {
    const { fleet, entries } = await fleetOf({ db, folder }, ['template'])
    await fleet.apply(roles(1))
    await db.exec('create schema clone')
    for (const table of await column`select tablename from pg_tables where schemaname = 't_template'`)
      await db.exec(
        `create table clone.${table} (like t_template.${table} including all); insert into clone.${table} select * from t_template.${table}`,
      )
    entries.push({ id: 'clone', schema: 'clone' })
    await db.exec("update clone.role set label = 'mine' where name = 'admin'")
    expect(counts(await fleet.apply(roles(2)))).toMatchObject({ updated: 3, conflicts: 1 })
    expect(await column`select label from clone.role order by name`).toEqual(['mine', 'v2'])
  })
})
