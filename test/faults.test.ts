import { statSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import fc from 'fast-check'
import { rolloutStatus, runWorker, startRollout } from 'seedkeep/fleet'
import { afterEach, beforeEach } from 'vitest'
import { appPool, createDatabase, dialect } from './support/databases.js'
import { addOrgs, FLEET, release, startReplica, tenantId, until, useBatchesOf, versionsOf } from './support/fleet.js'
import { createMysql } from './support/mysql-database.js'
import { startMariaDb } from './support/mysql-server.js'
import { statuses } from './support/packages.js'
import { startPostgres } from './support/postgres-server.js'
import {
  describe,
  either,
  expect,
  isSoak,
  isSqlite,
  it,
  itAtLength,
  onMysql,
  onPostgres,
  onSqlite,
  someoneWaits,
} from './support/suite.js'

/** `npm run soak` runs this file with the larger of each two numbers. */
const size = (quick, soak) => (isSoak ? soak : quick)
const record = (text) => console.log(`${dialect}: ${text}`)

/** Several batches, of which the last is not full. The soak's are of the default size. */
const [TENANTS, BATCH] = [size(18, 510), size(5, 250)]
beforeEach(() => {
  if (!isSoak) useBatchesOf(BATCH)
})

function randomness() {
  const seed = Number(process.env.SEEDKEEP_TEST_SEED ?? 1)
  const numbers = fc.sample(fc.noBias(fc.nat(9999)), { seed, numRuns: 10_000 })
  let at = 0
  return () => numbers[at++ % numbers.length] / 10_000
}

const replicas = []
afterEach(() => Promise.all(replicas.splice(0).map((replica) => replica.kill())))

async function replicaOf(url, more = {}, shell = undefined) {
  const replica = await startReplica({ database: url, ...FLEET, ...more }, shell)
  replicas.push(replica)
  return replica
}

async function fleet(db, open, tenants = TENANTS, first = release(1)) {
  await addOrgs(db, tenants)
  const site = await open(FLEET)
  await site.apply(first)
  return site
}

/** Strikes an upgrade once a round: first within its second batch, then between two batches, and then at any moment. */
async function strikeUpgrades({ site, sql, url }, rounds, strike) {
  const random = randomness()
  const start = performance.now()
  await site.apply(release(2))
  const duration = performance.now() - start
  const seen = { midway: 0, outcomes: new Set() }
  let starting = replicaOf(url)
  for (let number = 3; number < 3 + rounds; number++) {
    const replica = await starting
    const pauseAt = ['within', 'between'][number - 3]
    const outcome = replica.call('apply', release(number), pauseAt)
    if (pauseAt) expect(await Promise.race([replica.paused(), outcome])).toBe(true)
    else await sleep(random() * duration * 1.3)
    await strike(replica)
    if (pauseAt) replica.resume()
    const { report, error } = await outcome
    seen.outcomes.add(report?.ok ? 'done' : (error?.code ?? report?.failures[0].error.code ?? 'killed'))
    await replica.kill()
    if (number < 2 + rounds) starting = replicaOf(url)
    const reached = (await versionsOf(site, sql))[`${number}.0.0`] ?? 0
    if (pauseAt === 'within') expect(reached).toBe(BATCH)
    if (pauseAt === 'between') expect(reached).toBe(report?.ok ? TENANTS : BATCH)
    if (reached > 0 && reached < TENANTS) seen.midway++
    // Every other time, the next version finds the fleet as the fault left it.
    if (number % 2 === 0 && number < 2 + rounds) continue
    expect((await site.apply(release(number))).ok).toBe(true)
    expect(await versionsOf(site, sql)).toEqual({ [`${number}.0.0`]: TENANTS })
  }
  expect(seen.midway).toBeGreaterThan(0)
  return seen
}

describe('every tenant is on the old data or the new, and a rerun finishes', {
  timeout: size(60_000, 3_600_000),
}, () => {
  it('after kill -9', async ({ db, open, sql }) => {
    const rounds = size(2, 200)
    const site = await fleet(db, open)
    const { midway } = await strikeUpgrades({ site, sql, url: db.url }, rounds, (replica) => replica.kill())
    record(`${rounds} kills, of which ${midway} left some tenants upgraded and others not`)
  })

  itAtLength('after kill -9 in a rollback', async ({ db, open, sql }) => {
    const site = await fleet(db, open)
    const rows = () => sql`select id, name, color from status union all select id, status, note from ticket order by 1`
    const before = await rows()
    for (const pauseAt of ['within', 'between']) {
      await site.apply(release(2))
      const replica = await replicaOf(db.url)
      replica.call('rollback', 'app', pauseAt)
      await replica.paused()
      await replica.kill()
      expect(await versionsOf(site, sql)).toEqual({ '1.0.0': BATCH, '2.0.0': TENANTS - BATCH })
      expect((await site.rollback('app')).ok).toBe(true)
      expect(await rows()).toEqual(before)
    }
  })

  onPostgres('after its backend is terminated', async ({ db, open, sql }) => {
    const rounds = size(2, 50)
    const [site, url] = [await fleet(db, open), `${db.url}?application_name=victim`]
    const { midway, outcomes } = await strikeUpgrades(
      { site, sql, url },
      rounds,
      () => sql`select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'victim'`,
    )
    expect([...outcomes].filter((outcome) => outcome !== 'done')).toEqual(['DATABASE_UNAVAILABLE'])
    record(`${rounds} terminated backends, ${midway} of them midway`)
  })

  onMysql('after its connection is killed', async ({ db, open, sql, role }) => {
    const rounds = size(2, 50)
    const [site, { name, database: url }] = [await fleet(db, open), await role('all on *')]
    const { midway, outcomes } = await strikeUpgrades({ site, sql, url }, rounds, async () => {
      for (const { id } of await sql`select id from information_schema.processlist where user = ${name}`)
        await sql(`kill ${id}`).catch(() => undefined)
    })
    expect([...outcomes].filter((outcome) => outcome !== 'done')).toEqual(['DATABASE_UNAVAILABLE'])
    record(`${rounds} killed connections, ${midway} of them midway`)
  })

  onMysql('after the server crashes', async ({ open, skip, onTestFinished }) => {
    const rounds = size(1, 20)
    const server = (await startMariaDb()) ?? skip()
    let db = await createMysql(server.url)
    onTestFinished(server.stop)
    const site = await fleet(db, () => open({ ...FLEET, database: db.url }))
    const sql = (...query) => db.sql(...query)
    const { midway, outcomes } = await strikeUpgrades({ site, sql, url: db.url }, rounds, async () => {
      await server.restart()
      db = await db.reconnected()
    })
    expect([...outcomes].filter((outcome) => outcome !== 'done')).toEqual(['DATABASE_UNAVAILABLE'])
    record(`${rounds} server crashes, ${midway} of them midway`)
  })

  onPostgres('after the server crashes, which a worker outlasts', async ({ open, skip, onTestFinished }) => {
    const rounds = size(1, 20)
    const server = (await startPostgres()) ?? skip()
    const pool = appPool(server.url)
    onTestFinished(() => pool.end().then(server.stop))
    const sql = async ([text]) => (await pool.query(text)).rows
    const site = await fleet({ exec: (text) => pool.query(text) }, () => open({ ...FLEET, database: server.url }))
    const { midway, outcomes } = await strikeUpgrades({ site, sql, url: server.url }, rounds, () =>
      server.restart('immediate'),
    )
    expect([...outcomes].filter((outcome) => outcome !== 'done')).toEqual(['DATABASE_UNAVAILABLE'])

    for (let round = 1; round <= rounds; round++) {
      await startRollout(site, release(1000 + round), { canary: 1 })
      // The worker can't finish before the restart, which ends this transaction.
      const customer = (await pool.connect()).on('error', () => undefined)
      await customer.query(`begin; select 1 from ticket where organization_id = '${tenantId(TENANTS - 1)}' for update`)
      let restarted: Promise<unknown> | undefined
      const onBatch = () => {
        restarted ??= server.restart(round % 2 === 0 ? 'immediate' : 'fast')
      }
      await runWorker(site, { untilIdle: true, onBatch })
      await restarted
      customer.release(true)
      expect(await versionsOf(site, sql)).toEqual({ [`${1000 + round}.0.0`]: TENANTS })
    }
    record(`${rounds} server crashes, ${midway} of them midway, and as many restarts under a worker`)
  })

  onSqlite('after the disk fills up', async ({ db: whole, folder, open }) => {
    const rounds = size(2, 40)
    // A few tenants need long rows for each batch to make the file grow.
    const first = release(1, size('x'.repeat(20_000), undefined))
    await fleet(whole, open, TENANTS, first)
    const random = randomness()
    let midway = 0
    for (let round = 0; round < rounds; round++) {
      const db = await createDatabase(folder)
      await addOrgs(db, TENANTS)
      const site = await open({ ...FLEET, database: db.url })
      await site.apply(first, { tenants: [] })
      const [empty, full] = [statSync(db.url).size, statSync(whole.url).size]
      const bytes = empty + (full - empty) * (round < 2 ? 0.7 : random() * 0.95)
      // The operating system refuses a write, or SQLite finds no room for a page.
      const replica = await (round % 2 === 0
        ? replicaOf(db.url, {}, `ulimit -f ${Math.ceil(bytes / 512)}`)
        : replicaOf(db.url, { pragma: `max_page_count = ${Math.ceil(bytes / 4096)}` }))
      expect((await replica.call('apply', first)).error.code).toBe('DATABASE_UNAVAILABLE')
      await replica.kill()
      if ((await versionsOf(site, db.sql))['1.0.0'] > 0) midway++
      expect(await db.sql`pragma integrity_check`).toEqual([{ integrity_check: 'ok' }])
      await site.apply()
      expect(await versionsOf(site, db.sql)).toEqual({ '1.0.0': TENANTS })
      await db.drop()
    }
    expect(midway).toBeGreaterThan(0)
    record(`${rounds} full disks, ${midway} of them after some tenants were seeded`)
  })
})

/** Signs up at REPEATABLE READ, with time for a deploy after the snapshot is taken. Gives the number of retries. */
async function signUpWithSnapshot(site, db, id) {
  const begin = either({
    postgres: 'begin isolation level repeatable read',
    mysql: 'start transaction with consistent snapshot',
  })
  await db.exec(`${begin}; insert into org values ('${id}')`)
  await sleep(size(10, 40))
  try {
    await site.addTenant(id, { transaction: db.connect() })
    await db.exec('commit')
    return 0
  } catch (error) {
    await db.exec('rollback')
    if (!['40001', 'ER_LOCK_DEADLOCK'].includes(error.cause?.code)) throw error
    return 1 + (await signUpWithSnapshot(site, db, id))
  }
}

describe('at the same time', { timeout: size(60_000, 3_600_000) }, () => {
  it('eight replicas of two versions boot, and tenants sign up', async ({ db, open, sql }) => {
    const rounds = size(1, 25)
    await addOrgs(db, TENANTS)
    const site = await open(FLEET)
    const booting = await Promise.all(Array.from({ length: 8 }, () => replicaOf(db.url)))
    let [signedUp, retries] = [0, 0]
    for (let round = 1; round <= rounds; round++) {
      const boots = Promise.all(booting.map((replica, at) => replica.call('boot', release(2 * round - (at % 2)))))
      for (let more = 5; more > 0; more--) {
        const id = `new${++signedUp}`
        if (!isSqlite && more % 2 === 0) retries += await signUpWithSnapshot(site, db, id)
        else
          await sleep(size(10, 40))
            .then(() => sql`insert into org values (${id})`)
            .then(() => site.addTenant(id))
      }
      expect((await boots).map(({ report, error }) => report?.failures ?? error)).toEqual(Array(8).fill([]))
      expect(await versionsOf(site, sql)).toEqual({ [`${2 * round}.0.0`]: TENANTS + signedUp })
    }
    record(`${rounds} rounds of eight replicas, with ${signedUp} sign-ups among them, and ${retries} retries`)
  })

  it('customers edit and delete the rows that upgrades are writing, and lose nothing', async ({ db, open, sql }) => {
    const [rounds, tenants] = [size(4, 100), size(TENANTS, 300)]
    const names = Array.from({ length: size(6, 20) }, (_, at) => `s${at}`)
    const version = (number) =>
      statuses(
        Object.fromEntries(names.map((name) => [name, { color: `v${number}`, rate: number }])),
        {},
        `${number}.0.0`,
      )
    await addOrgs(db, tenants)
    await (await open(FLEET)).apply(version(0))
    const [replica, random] = [await replicaOf(db.url), randomness()]
    const pick = () => [tenantId(Math.floor(random() * tenants)), names[Math.floor(random() * names.length)]]
    const customers = new Map()
    let [isOver, commits, lost] = [false, 0, 0]
    const upgrading = (async () => {
      const outcomes = []
      for (let number = 1; number <= rounds; number++) outcomes.push(await replica.call('apply', version(number)))
      isOver = true
      return outcomes
    })()
    while (!isOver) {
      // Two rows in any order, which can deadlock with the run.
      const changes = [pick(), pick()].map((row) => [...row, random() < 0.2 ? null : `mine ${commits}`])
      try {
        await sql`begin`
        for (const [tenant, name, color] of changes) {
          if (color) await sql`update status set color = ${color} where organization_id = ${tenant} and name = ${name}`
          else await sql`delete from status where organization_id = ${tenant} and name = ${name}`
          await sleep(random() * 5)
        }
        await sql`commit`
        commits++
        for (const [tenant, name, color] of changes)
          if (customers.get(`${tenant} ${name}`) !== null) customers.set(`${tenant} ${name}`, color)
      } catch (error) {
        if (!['40P01', 'ER_LOCK_DEADLOCK'].includes(error.code)) throw error
        await sql`rollback`
        lost++
      }
      await sleep(size(10, 30))
    }
    expect((await upgrading).map(({ report, error }) => report?.failures ?? error)).toEqual(Array(rounds).fill([]))
    const expected = Array.from({ length: tenants }, (_, at) => names.map((name) => `${tenantId(at)} ${name}`))
      .flat()
      .filter((row) => customers.get(row) !== null)
      .map((row) => `${row} ${customers.get(row) ?? `v${rounds}`} ${rounds}`)
    const rows = await sql`select organization_id, name, color, rate from status`
    expect(rows.map((row) => Object.values(row).join(' ')).sort()).toEqual(expected.sort())
    expect(commits).toBeGreaterThan(0)
    record(`${commits} customers' transactions committed during ${rounds} upgrades; ${lost} more lost a deadlock`)
  })

  onPostgres(
    'two workers roll out, one is killed and tenants sign up, to the rows of a plain apply',
    async ({ db, open, sql, start, folder }) => {
      const tenants = size(TENANTS, 10_000)
      const plain = await createDatabase(folder)
      const sites = [
        await fleet(db, open, tenants),
        await fleet(plain, () => open({ ...FLEET, database: plain.url }), tenants),
      ]
      for (const { exec } of [db, plain])
        await exec(`update status set color = 'mine' where name = 'Open' and organization_id like '%3';
        update status set label = 'mine' where name like 'New%' and organization_id like '%5';
        delete from status where name = 'Done' and organization_id like '%7'`)

      // A customer's open transaction keeps the first worker in the middle of a batch until it is killed.
      await sql`begin`
      await sql`select 1 from ticket where organization_id = ${tenantId(Math.floor(tenants / 2))} for update`
      const { rollout } = await startRollout(sites[0], release(2), { canary: 5 })
      const doomed = start('worker', '--concurrency', '1')
      await someoneWaits(sql)
      const other = start('worker', '--until-idle')
      await until(async () => (await rolloutStatus(sites[0])).workers === 2)
      doomed.child.kill('SIGKILL')
      await doomed
      const killedAt = Date.now()
      await sql`commit`
      await sql`insert into org values ('newcomer')`
      await sites[0].addTenant('newcomer')
      // The soak waits for the silence that marks a worker as dead, and the suite sets the clock forward.
      if (!isSoak)
        await db.exec(`update seedkeep.worker set seen = seen - 60;
        update seedkeep_queue._private_jobs set locked_at = locked_at - interval '1 minute'`)
      expect(await other).toMatchObject({ status: 0, stderr: expect.stringMatching(/^database: .*\n$/) })
      const seconds = Math.round((Date.now() - killedAt) / 1000)

      const { totals } = await sites[1].apply(release(2))
      await plain.sql`insert into org values ('newcomer')`
      await sites[1].addTenant('newcomer')
      expect(await rolloutStatus(sites[0], rollout.id)).toMatchObject({
        state: 'done',
        tenants: { total: tenants, done: tenants, failed: 0 },
        totals,
      })
      const rows = ({ sql }) => sql`select s.organization_id, s.name, s.color, s.label, t.note from status s
      left join ticket t on t.status = s.id order by 1, 2`
      expect(await rows(db)).toEqual(await rows(plain))
      await plain.drop()
      record(`a rollout over ${tenants} tenants ended ${seconds} s after one of its two workers was killed`)
    },
  )
})
