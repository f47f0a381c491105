import {
  cancelRollout,
  openFleet,
  pauseRollout,
  resumeRollout,
  rolloutStatus,
  runWorker,
  startRollback,
  startRollout,
} from 'seedkeep/fleet'
import { addOrgs, FLEET, release, tenantId, until, useBatchesOf, versionsOf } from './support/fleet.js'
import { fleetOf, queueFor, roles } from './support/sites.js'
import { codes, describe, expect, failure, isSoak, it, once, onPostgres, someoneWaits } from './support/suite.js'

const work = (owner, options) => runWorker(owner, { untilIdle: true, ...options })
const QUEUE = 'seedkeep_fleet_queue'

describe("a fleet's rollout", () => {
  it('goes canary first, holds boots back, and ends with the failed sites, which can be tried again', async ({
    db,
    folder,
    skip,
  }) => {
    const queue = await queueFor({ skip })
    const { fleet, sites, labels, cutOff, add, settings } = await fleetOf({ db, folder }, 'abcd', queue)
    await fleet.apply(roles(1))
    await sites.a.exec("update role set label = 'mine' where name = 'admin'")
    const reconnect = cutOff('b')
    const report = await startRollout(fleet, roles(2), { canarySites: ['c'] })
    expect(report).toMatchObject({
      ok: false,
      failures: [{ site: 'b' }],
      rollout: { state: 'running', canary: 1, sites: { total: 4, done: 1, failed: 1 } },
    })
    await add('e')
    expect((await fleet.boot(roles(2), { dryRun: true })).totals).toMatchObject({ inserted: 2, updated: 0 })
    expect((await fleet.boot(roles(2))).warnings).toMatchObject([
      { code: 'ROLLOUT_UNFINISHED', sites: ['a', 'c', 'd'] },
    ])
    expect(await labels()).toEqual(['a: mine v1', 'b: v1 v1', 'c: v1 v1', 'd: v1 v1', 'e: v2 v2'])

    const [order, worker] = [[], await openFleet(settings)]
    await work(worker, { concurrency: 1, onBatch: (_report, _id, site) => order.push(site) }).finally(() =>
      worker.close(),
    )
    expect(order).toEqual(['c', 'a', 'd'])
    expect(await rolloutStatus(fleet)).toMatchObject({
      state: 'done',
      sites: { done: 4, failed: 1 },
      totals: { updated: 5, conflicts: 1 },
      failures: [{ site: 'b' }],
    })
    const home = queue.db ?? db
    const stored =
      await home.sql`select terms || progress from seedkeep_fleet.rollout union all select work from seedkeep_fleet.batch`
    expect(JSON.stringify(stored)).not.toMatch(/hunter2|postgres:|mysql:/)

    reconnect()
    expect((await failure(resumeRollout(fleet))).code).toBe('ROLLOUT_ENDED')
    await resumeRollout(fleet, undefined, { retryFailed: true })
    await work(fleet)
    expect(await rolloutStatus(fleet)).toMatchObject({ state: 'done', sites: { done: 4, failed: 0 }, failures: [] })
    expect(await labels()).toEqual(['a: mine v2', 'b: v2 v2', 'c: v2 v2', 'd: v2 v2', 'e: v2 v2'])
  })

  onPostgres(
    'halts on its canary, can be paused and cancelled, and is rolled back on workers',
    async ({ db, folder }) => {
      const { fleet, sites, labels } = await fleetOf({ db, folder }, 'abcd')
      for (const number of [1, 2]) await fleet.apply(roles(number))
      await sites.b.exec("alter table role add check (label <> 'v3')")
      await startRollout(fleet, roles(3), { canary: 2 })
      await pauseRollout(fleet)
      await work(fleet)
      expect((await rolloutStatus(fleet)).sites.done).toBe(0)
      await resumeRollout(fleet)
      await work(fleet)
      expect(await rolloutStatus(fleet)).toMatchObject({
        state: 'halted',
        reason: '1 site failed in the canary.',
        sites: { done: 2 },
      })
      await cancelRollout(fleet)
      expect((await fleet.boot(roles(3))).changed).toBe(false)
      expect(await labels()).toEqual(['a: v3 v3', 'b: v2 v2', 'c: v2 v2', 'd: v2 v2'])

      const { token } = await failure(startRollback(fleet, 'app'))
      expect((await startRollback(fleet, 'app', { confirm: token })).rollout.sites.total).toBe(1)
      await work(fleet)
      expect(await labels()).toEqual(['a: v2 v2', 'b: v2 v2', 'c: v2 v2', 'd: v2 v2'])
    },
  )

  onPostgres('undoes no later version, and deletes only what was confirmed', async ({ db, folder }) => {
    const { fleet, sites, labels } = await fleetOf({ db, folder }, 'abc')
    await fleet.apply(roles(1))
    const own = (id, name) => sites[id].exec(`insert into role values ('${name}', '${name}', 'mine')`)
    await own('a', 'x')
    const next = roles(2, { mode: 'replace' })
    await startRollout(fleet, next, { confirm: (await failure(startRollout(fleet, next))).token })
    await own('b', 'y')
    await fleet.apply(roles(3), { sites: ['c'] })
    await work(fleet)
    expect(await labels()).toEqual(['a: v2 v2', 'b: v1 v1 mine', 'c: v3 v3'])
    const { failures, warnings } = await rolloutStatus(fleet)
    expect([failures[0].error.code, codes(warnings)]).toEqual(['CONFIRMATION_REQUIRED', ['NOT_NEWER']])

    await startRollout(fleet, roles(4))
    await fleet.apply(roles(5))
    expect((await rolloutStatus(fleet)).state).toBe('superseded')
  })

  onPostgres(
    'that has reached no site is only cancelled by a rollback, however often that is run',
    async ({ db, folder }) => {
      const { fleet, labels } = await fleetOf({ db, folder }, 'ab')
      for (const number of [1, 2]) await fleet.apply(roles(number))
      for (const options of [{}, { to: '2.0.0' }]) {
        await startRollout(fleet, roles(3))
        await fleet.rollback('app', { ...options, dryRun: true })
        expect((await rolloutStatus(fleet)).state).toBe('running')
        for (const _ of [1, 2])
          expect(await fleet.rollback('app', { ...options, confirm: true })).toMatchObject({
            ok: true,
            changed: false,
            warnings: [{ code: 'NOT_NEWER' }],
          })
        expect((await rolloutStatus(fleet)).state).toBe('cancelled')
      }
      await fleet.boot(roles(3))
      expect(await labels()).toEqual(['a: v2 v2', 'b: v2 v2'])
      await fleet.apply({ ...roles(4), version: '2.0.1' })
      expect((await fleet.rollback('app', { confirm: true })).totals.updated).toBe(4)
    },
  )

  onPostgres('is rolled back on the site that a worker had in hand, too', async ({ db, folder, sql }) => {
    const { fleet, labels } = await fleetOf({ db, folder }, 'abc')
    await fleet.apply(roles(1))
    await startRollout(fleet, roles(2))
    await db.exec('begin; lock table t_b.role in exclusive mode')
    const worker = work(fleet, { concurrency: 1 })
    await someoneWaits(sql)
    const { token } = await failure(fleet.rollback('app'))
    expect((await rolloutStatus(fleet)).state).toBe('running')
    const rollback = fleet.rollback('app', { confirm: token })
    await until(async () => (await rolloutStatus(fleet)).state === 'cancelled')
    await db.exec('commit')
    expect((await rollback).ok).toBe(true)
    await worker
    expect(await labels()).toEqual(['a: v1 v1', 'b: v1 v1', 'c: v1 v1'])
  })

  onPostgres('tries a failed site again with what was confirmed, but not after a rollback', async ({ db, folder }) => {
    const { fleet, labels, cutOff } = await fleetOf({ db, folder }, 'ab')
    const withoutB = async (start) => {
      const reconnect = cutOff('b')
      await start()
      await work(fleet)
      reconnect()
    }
    for (const number of [1, 2]) await fleet.apply(roles(number))
    await withoutB(async () =>
      startRollback(fleet, 'app', { confirm: (await failure(startRollback(fleet, 'app'))).token }),
    )
    await resumeRollout(fleet, undefined, { retryFailed: true })
    await work(fleet)
    expect(await labels()).toEqual(['a: v1 v1', 'b: v1 v1'])
    await withoutB(() => startRollout(fleet, roles(3)))
    await fleet.rollback('app', { confirm: true })
    expect((await failure(resumeRollout(fleet, undefined, { retryFailed: true }))).code).toBe('ROLLOUT_ENDED')
  })

  onPostgres(
    "outlasts an old replica's boot and a rollout to one site, but not an apply of what the sites have",
    async ({ db, folder }) => {
      const { fleet, labels } = await fleetOf({ db, folder }, 'abc')
      await fleet.apply(roles(1))
      await startRollout(fleet, roles(2))
      await fleet.apply(roles(1))
      expect((await rolloutStatus(fleet)).state).toBe('superseded')

      const { rollout } = await startRollout(fleet, roles(3))
      await fleet.boot(roles(2))
      await startRollout(fleet, roles(4), { sites: ['c'], ifNewer: true })
      await work(fleet, { concurrency: 1 })
      expect((await rolloutStatus(fleet, rollout.id)).state).toBe('done')
      expect(await labels()).toEqual(['a: v3 v3', 'b: v3 v3', 'c: v4 v4'])
    },
  )

  onPostgres('is harmless when a site is done twice, or its jobs are lost', async ({ db, folder }) => {
    const { fleet, labels } = await fleetOf({ db, folder }, 'ab')
    await fleet.apply(roles(1))
    await startRollout(fleet, roles(2))
    // As after a worker that died between the site's commit and the queue's.
    await (await fleet.site('a')).apply(roles(2))
    await db.exec(`delete from ${QUEUE}._private_jobs`)
    await work(fleet)
    expect(await rolloutStatus(fleet)).toMatchObject({ state: 'done', sites: { done: 2, failed: 0 } })
    expect(await labels()).toEqual(['a: v2 v2', 'b: v2 v2'])
    expect((await fleet.history({ sites: ['a'] })).runs).toHaveLength(2)
  })

  onPostgres('halts with the reason when a job runs out of attempts, and resumes', async ({ db, folder }) => {
    const { fleet, labels } = await fleetOf({ db, folder }, 'a')
    await fleet.apply(roles(1))
    await startRollout(fleet, roles(2))
    await db.exec(`update ${QUEUE}._private_jobs set max_attempts = 1`)
    const worker = await openFleet({
      database: db.url,
      sites: [{ id: 'a', database: 'postgres://app:hunter2@127.0.0.1:1/app' }],
    })
    await work(worker).finally(() => worker.close())
    expect(await rolloutStatus(fleet)).toMatchObject({
      state: 'halted',
      reason: expect.stringMatching(/ran out of attempts.*127\.0\.0\.1:1/),
    })
    await resumeRollout(fleet)
    await work(fleet)
    expect(await labels()).toEqual(['a: v2 v2'])
  })

  once('needs a queue', async ({ db, folder }) => {
    const { fleet } = await fleetOf({ db, folder }, 'a')
    expect((await failure(startRollout(fleet, roles(1)))).message).toContain('Set queue')
  })

  /** `npm run soak` runs it on 1,000 schemas. */
  onPostgres(
    'on two workers, of which one is killed, ends as a plain apply does, but for a site that is down',
    { timeout: isSoak ? 1_800_000 : 60_000 },
    async ({ db, folder, file, sql, start, cli }) => {
      const ids = Array.from({ length: isSoak ? 1000 : 8 }, (_, at) => `s${at}`)
      const [down, slow] = [ids[2], ids[ids.length / 2]]
      const edits = [
        "update role set label = 'mine' where name = 'admin'",
        "delete from role where name = 'guest'",
        'select 1',
      ]
      const { fleet, sites, entries, labels, cutOff } = await fleetOf({ db, folder }, ids)
      const plain = await fleetOf({ db, folder }, ['p0', 'p1', 'p2'])
      for (const one of [fleet, plain.fleet]) await one.apply(roles(1))
      for (const own of [sites, plain.sites])
        for (const [at, site] of Object.values(own).entries()) await site.exec(edits[at % 3])
      const before = await labels()
      const next = roles(2, {}, { owner: { label: 'new' } })
      await plain.fleet.apply(next)
      const expected = (await plain.labels()).map((line) => line.slice(2))
      const configure = () => file('seedkeep.config.json', { database: db.url, sites: entries })

      configure()
      expect((await cli('rollout', file('v2.json', next), '--canary', '2')).stdout).toContain(
        `Queued ${ids.length.toLocaleString('en-US')} sites.`,
      )
      const reconnect = cutOff(down)
      configure()
      // A customer's open transaction keeps the first worker in the middle of a site until it is killed.
      await db.exec(`begin; lock table t_${slow}.role in exclusive mode`)
      const doomed = start('worker', '--concurrency', '1')
      await someoneWaits(sql)
      const other = start('worker', '--until-idle')
      await until(async () => (await rolloutStatus(fleet)).workers === 2)
      doomed.child.kill('SIGKILL')
      await doomed
      await db.exec('commit')
      // The soak waits for the silence that marks a worker as dead, and the suite sets the clock forward.
      if (!isSoak)
        await db.exec(
          `update seedkeep_fleet.worker set seen = seen - 60; update ${QUEUE}._private_jobs set locked_at = locked_at - interval '1 minute', run_at = now()`,
        )
      const { status, stdout, stderr } = await other
      expect([status, stdout + stderr]).toEqual([0, expect.not.stringContaining('hunter2')])
      expect(await rolloutStatus(fleet)).toMatchObject({
        state: 'done',
        sites: { done: ids.length, failed: 1 },
        failures: [{ site: down }],
      })
      const upgraded = ids.map((id, at) => id + expected[at % 3])
      expect(await labels()).toEqual(upgraded.with(2, before[2]))

      reconnect()
      expect((await startRollout(fleet, next)).rollout.sites.total).toBe(1)
      await work(fleet)
      expect(await labels()).toEqual(upgraded)
      expect((await fleet.rollback('app', { confirm: true })).ok).toBe(true)
      expect(await labels()).toEqual(before)
      if (isSoak) for (const id of ids) await db.exec(`drop schema t_${id} cascade`)
    },
  )
})

it("one site's rollout runs from a queue in another database, with a named canary and a retry", async ({
  db,
  open,
  sql,
  skip,
}) => {
  useBatchesOf(2)
  await addOrgs(db, 5)
  const queue = await queueFor({ skip }, true)
  const site = await open({ ...FLEET, ...queue })
  await site.apply(release(1))
  const canary = tenantId(3)
  await sql`insert into status (id, organization_id, name) values ('a', ${canary}, 'New in v2'), ('b', ${canary}, 'New in v2')`
  expect((await failure(startRollout(site, release(2), { canaryTenants: ['nobody'] }))).code).toBe('UNKNOWN_TENANT')
  await startRollout(site, release(2), { canaryTenants: [canary] })
  await work(site)
  expect(await rolloutStatus(site)).toMatchObject({
    state: 'halted',
    canary: 1,
    tenants: { done: 1, failed: 1 },
    failures: [{ tenant: canary }],
  })

  await sql`delete from status where color is null`
  await resumeRollout(site, undefined, { retryFailed: true })
  await work(await open(queue))
  expect(await rolloutStatus(site)).toMatchObject({
    state: 'done',
    tenants: { total: 5, done: 5, failed: 0 },
    totals: { inserted: 5 },
  })
  expect(await versionsOf(site, sql)).toEqual({ '2.0.0': 5 })
})
