import { cancelRollout, pauseRollout, resumeRollout, rolloutStatus, runWorker, startRollout } from 'seedkeep/fleet'
import { addOrgs, FLEET, release, tenantId, until, useBatchesOf, versionsOf } from './support/fleet.js'
import { dataset, lookup, object, pack, statuses } from './support/packages.js'
import { codes, describe, expect, failure, it, onPostgres, onSqlite, someoneWaits } from './support/suite.js'

async function fleet(db, open, tenants = 6, first = release(1)) {
  await addOrgs(db, tenants)
  const site = await open(FLEET)
  await site.apply(first)
  return site
}

/** A worker that is given no settings and no package. */
const work = async (open, options) => runWorker(await open(), { untilIdle: true, ...options })

/** Two of the customer's own rows have the key of a record that version 2 adds. */
const obstruct = (sql, at) =>
  sql`insert into status (id, organization_id, name) values (${`a${at}`}, ${tenantId(at)}, 'New in v2'), (${`b${at}`}, ${tenantId(at)}, 'New in v2')`

describe('a rollout', () => {
  onPostgres('installs at once, and leaves the tenants to workers, the canary first', async ({ db, open, sql }) => {
    const site = await fleet(db, open)
    const { rollout } = await startRollout(site, release(2), { canary: 2, actor: 'ops' })
    expect(rollout).toMatchObject({ state: 'running', tenants: { total: 6, done: 0 }, workers: 0 })
    await db.exec(`insert into org values ('new'); delete from org where id = '${tenantId(5)}'`)
    await db.exec(
      `delete from status where organization_id = '${tenantId(5)}'; delete from ticket where organization_id = '${tenantId(5)}'`,
    )
    await site.addTenant('new')
    expect(await versionsOf(site, sql)).toEqual({ '1.0.0': 5, '2.0.0': 1 })

    const batches = []
    await work(open, { onBatch: ({ tenants }) => batches.push(tenants) })
    expect(batches).toEqual([2, 3])
    expect(await versionsOf(site, sql)).toEqual({ '2.0.0': 6 })
    const totals = { inserted: 5, updated: 15, removed: 5 }
    expect(await rolloutStatus(site)).toMatchObject({ id: rollout.id, state: 'done', totals, workers: 0 })
    expect((await site.history())[1]).toMatchObject({ id: rollout.id, actor: 'ops', tenants: 5, totals })
    expect((await startRollout(site, release(2))).rollout).toBeNull()
    expect((await failure(pauseRollout(site))).code).toBe('ROLLOUT_ENDED')
  })

  onPostgres('halts when its canary fails, and no boot goes past it', async ({ db, open, sql }) => {
    const site = await fleet(db, open)
    await obstruct(sql, 0)
    await startRollout(site, release(2), { canary: 2 })
    await work(open)
    expect(await rolloutStatus(site)).toMatchObject({
      state: 'halted',
      reason: '1 tenant failed in the canary.',
      tenants: { done: 2, failed: 1 },
      failures: [{ tenant: tenantId(0), error: { code: 'AMBIGUOUS_MATCH' } }],
    })
    expect(codes((await site.boot(release(2))).warnings)).toEqual(['ROLLOUT_UNFINISHED'])
    expect((await site.status()).packages[0].counts).toMatchObject({ current: 1, failed: 1, lagging: 4 })

    await resumeRollout(site)
    await work(open)
    expect(await rolloutStatus(site)).toMatchObject({ state: 'done', tenants: { done: 6, failed: 1 } })
    await sql`delete from status where color is null`
    await site.boot(release(2))
    expect(await versionsOf(site, sql)).toEqual({ '2.0.0': 6 })
  })

  onPostgres('halts once more tenants have failed than it allows', async ({ db, open, sql }) => {
    useBatchesOf(4)
    const site = await fleet(db, open)
    for (const at of [0, 2]) await obstruct(sql, at)
    await startRollout(site, release(2), { canary: 1, maxFailures: 1 })
    await work(open, { concurrency: 1 })
    expect(await rolloutStatus(site)).toMatchObject({ state: 'halted', tenants: { total: 6, done: 5, failed: 2 } })
  })

  onPostgres('can be paused, resumed and cancelled', async ({ db, open, sql }) => {
    const site = await fleet(db, open)
    await startRollout(site, release(2), { canary: 2 })
    await pauseRollout(site)
    const stop = new AbortController()
    const worker = runWorker(await open(), { signal: stop.signal })
    await until(async () => (await sql`select 1 from seedkeep_queue.jobs`).length === 0)
    expect(await versionsOf(site, sql)).toEqual({ '1.0.0': 6 })

    await sql`begin`
    await sql`select 1 from ticket for update`
    await resumeRollout(site)
    await someoneWaits(sql)
    await cancelRollout(site)
    await sql`commit`
    stop.abort()
    await worker
    await sql`insert into org values ('unseeded')`
    await site.boot(release(2))
    expect(await versionsOf(site, sql)).toEqual({ '1.0.0': 4, '2.0.0': 3 })
    expect((await failure(resumeRollout(site))).message).toMatch(/it is cancelled/)
    await site.apply()
    expect(await versionsOf(site, sql)).toEqual({ '2.0.0': 7 })
  })

  onPostgres('is superseded by a newer version, through either door', async ({ db, open, sql }) => {
    const site = await fleet(db, open)
    const { rollout } = await startRollout(site, release(2))
    await startRollout(site, release(3))
    await site.apply(release(4), { tenants: [tenantId(0)] })
    expect([(await rolloutStatus(site, rollout.id)).state, (await rolloutStatus(site)).state]).toEqual([
      'superseded',
      'superseded',
    ])
    await startRollout(site)
    await work(open)
    expect(await versionsOf(site, sql)).toEqual({ '4.0.0': 6 })
    expect((await rolloutStatus(site)).tenants).toEqual({ total: 5, done: 5, failed: 0 })
  })

  onPostgres(
    'holds boots back until one has covered the whole fleet, for a first version too',
    async ({ db, open, sql }) => {
      await addOrgs(db, 3)
      const site = await open(FLEET)
      await startRollout(site, release(1))
      expect(await site.boot(release(1))).toMatchObject({ tenants: 0, warnings: [{ code: 'ROLLOUT_UNFINISHED' }] })
      await startRollout(site, release(1), { tenants: [tenantId(0), tenantId(1)] })
      await work(open)
      await site.boot(release(1))
      expect(await versionsOf(site, sql)).toEqual({ '1.0.0': 2, null: 1 })
    },
  )

  onPostgres('stays superseded when its version comes back', async ({ db, open, sql }) => {
    const site = await fleet(db, open)
    await startRollout(site, release(2))
    await site.uninstall('app')
    await site.apply(release(2), { tenants: [tenantId(0)] })
    await site.boot(release(2))
    expect((await rolloutStatus(site)).state).toBe('superseded')
    expect(await versionsOf(site, sql)).toEqual({ '2.0.0': 6 })
  })

  onPostgres(
    'counts a job that is done twice once, and can be undone as one run',
    async ({ db, open, sql, column }) => {
      const version = (color) => statuses({ Open: { color } }, { mode: 'upsert' })
      const site = await fleet(db, open, 3, version('red'))
      await sql`update status set color = 'mine'`
      const { rollout } = await startRollout(site, version('blue'), { canary: 1 })
      await sql`select seedkeep_queue.add_job('rollout', payload) from seedkeep_queue._private_jobs`
      await work(open)
      expect(await rolloutStatus(site)).toMatchObject({ tenants: { done: 3 }, totals: { updated: 3, overwritten: 3 } })
      expect((await rolloutStatus(site)).warnings.map(({ message }) => /(\d+) row/.exec(message)[1])).toEqual([
        '1',
        '2',
      ])
      await site.undo(rollout.id)
      expect(await column`select color from status`).toEqual(['mine', 'mine', 'mine'])
    },
  )

  onPostgres(
    'passes the gate first, and deletes only the rows that were confirmed',
    async ({ db, open, sql, column }) => {
      const site = await fleet(db, open, 3, statuses({ Open: {} }))
      const own = (at) =>
        sql`insert into status (id, organization_id, name) values (${`own${at}`}, ${tenantId(at)}, 'Own')`
      const replacing = statuses({ Open: {} }, { mode: 'replace' })
      await own(0)
      const { token } = await failure(startRollout(site, replacing))
      expect(await column`select to_regnamespace('seedkeep_queue')`).toEqual([null])
      await startRollout(site, replacing, { confirm: token })
      await own(1)
      await work(open)
      expect(await column`select id from status where name = 'Own'`).toEqual(['own1'])
      expect((await rolloutStatus(site)).failures).toMatchObject([{ error: { code: 'CONFIRMATION_REQUIRED' } }])
    },
  )

  onPostgres(
    "gives workers its env, and halts for one that lacks the table's id function",
    async ({ db, open, column }) => {
      await addOrgs(db, 2)
      await db.exec('create table tag (id text primary key, organization_id text, name text)')
      let made = 0
      const tables = { tag: { id: () => `tag${made++}` } }
      const site = await open({ ...FLEET, env: 'dev', tables })
      await startRollout(site, pack({ data: [dataset('tag', { Demo: {} }, { env: 'dev' })] }))
      await work(open)
      expect(await rolloutStatus(site)).toMatchObject({
        state: 'halted',
        reason: expect.stringContaining('tables.tag.id'),
      })
      await resumeRollout(site)
      await work(() => open({ tables }))
      expect(await column`select id from tag order by id`).toEqual(['tag0', 'tag1'])
    },
  )

  onPostgres(
    'runs from the command line, and Ctrl-C pauses one that it waits for',
    async ({ db, open, cli, file, start }) => {
      const site = await fleet(db, open)
      file('seedkeep.config.json', FLEET)
      const waiting = start('rollout', file('v2.json', release(2)), '--canary', '1', '--wait')
      await new Promise((resolve) => waiting.child.stderr.on('data', (text) => text.includes('waiting') && resolve()))
      waiting.child.kill('SIGINT')
      expect(await waiting).toMatchObject({
        status: 1,
        stderr: expect.stringMatching(/^database: .*\n0 of 6 tenants \(0%\), waiting for `seedkeep worker`\n$/),
        stdout: expect.stringMatching(/Queued 6 tenants.*app 2.0.0: paused/s),
      })
      expect((await cli('rollout', 'resume')).stdout).toContain('No worker is running')
      expect((await cli('worker', '--until-idle')).stdout).toMatch(/: 1 tenant, 1 inserted.*\n.*: 5 tenants/)
      expect((await cli('rollout', 'status', '--wait', '--json')).json()).toEqual(await rolloutStatus(site))
      expect(await cli('rollout', 'cancel', 'nope')).toMatchObject({
        status: 1,
        stderr: expect.stringMatching(/^database: .*\nerror: There is no rollout "nope"\.\n$/),
      })
    },
  )

  onSqlite('needs PostgreSQL', async ({ site }) => {
    for (const attempt of [startRollout(site, release(1)), runWorker(site)].map(failure))
      expect((await attempt).message).toMatch(/Rollouts need PostgreSQL/)
  })
})

describe('a long apply', () => {
  it('tells its progress, and stops between batches when it is told to', async ({ db, open, sql }) => {
    useBatchesOf(4)
    const site = await fleet(db, open)
    const [stop, steps] = [new AbortController(), []]
    const onProgress = (step) => steps.push(step) === 2 && stop.abort()
    expect(await site.apply(release(2), { signal: stop.signal, onProgress })).toMatchObject({
      ok: false,
      remaining: 2,
    })
    expect(steps).toEqual([0, 4].map((done) => ({ done, total: 6 })))
    expect(await versionsOf(site, sql)).toEqual({ '1.0.0': 2, '2.0.0': 4 })
  })

  onPostgres('ends the batch in hand at Ctrl-C', async ({ db, open, sql, start, file }) => {
    useBatchesOf(4)
    const site = await fleet(db, open)
    await sql`begin`
    await sql`select 1 from ticket for update`
    const run = start('apply', file('v2.json', release(2)), '--config', file('settings.json', FLEET))
    // Past the brief waits, in which a run only finds out that tenants are busy.
    const WAITING = `select 1 from pg_locks where not granted and waitstart < clock_timestamp() - interval '300 ms'
      and pg_backend_pid() = any(pg_blocking_pids(pid))`
    await until(async () => (await sql(WAITING)).length > 0)
    run.child.kill('SIGINT')
    await sql`commit`
    expect(await run).toMatchObject({ status: 1, stdout: expect.stringContaining('Stopped with 2 tenants to go') })
    expect(await versionsOf(site, sql)).toEqual({ '1.0.0': 2, '2.0.0': 4 })
  })
})

describe('a dropped global row that tenants refer to goes', () => {
  const objects = [
    object('plan', { name: 'text' }, { tenancy: { enabled: false } }),
    object('seat', { name: 'text', plan: lookup('plan') }),
  ]
  const version = (plan) =>
    pack({
      objects,
      data: [dataset('plan', { [plan]: {} }, { onRemove: 'delete' }), dataset('seat', { First: { plan } })],
    })

  it('with the run that finishes an interrupted one', async ({ db, open, column }) => {
    const site = await fleet(db, open, 2, version('Old'))
    await site.apply(version('New'), { signal: AbortSignal.abort() })
    expect(await column`select name from plan order by name`).toEqual(['New', 'Old'])
    expect((await site.apply(version('New'), { dryRun: true })).totals.removed).toBe(1)
    await site.apply(version('New'))
    expect(await column`select name from plan`).toEqual(['New'])
  })

  onPostgres("after a rollout's last batch", async ({ db, open, column }) => {
    await startRollout(await fleet(db, open, 2, version('Old')), version('New'))
    await work(open)
    expect(await column`select name from plan`).toEqual(['New'])
  })
})
