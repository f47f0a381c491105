import { basename } from 'node:path'
import { runWorker } from 'seedkeep/fleet'
import { startServer, TOKENS } from './support/server.js'
import { fleetOf, queueFor, roles } from './support/sites.js'
import { describe, expect, once } from './support/suite.js'

describe('the CLI, with sites in the settings', () => {
  async function configured({ db, folder, file }) {
    const made = await fleetOf({ db, folder }, 'abc')
    const sites = made.entries.map(({ id, database }) => ({ id, database: `../${basename(database)}` }))
    const config = ['--config', file('conf/seedkeep.config.json', { sites })]
    return { ...made, config, versions: [1, 2].map((number) => file(`v${number}.json`, roles(number))) }
  }

  once('plans, applies and rolls back across the fleet, with one summary', async ({ db, folder, file, cli }) => {
    const { sites, labels, config, versions } = await configured({ db, folder, file })
    expect((await cli('apply', versions[0], ...config)).stdout).toMatch(
      /^app 1\.0\.0, 3 sites\n.*role +merge +6 .*Done\.\n$/s,
    )
    await sites.b.exec("update role set label = 'mine' where name = 'admin'")
    const plan = await cli('plan', versions[1], '--check', ...config)
    expect([plan.status, plan.stdout]).toEqual([
      2,
      expect.stringMatching(/1\.0\.0 → 2\.0\.0, 3 sites.*b: role "admin" \(label\)/s),
    ])
    expect((await cli('plan', versions[1], '--markdown', ...config)).stdout).toMatch(/^### app .*3 sites/)
    await cli('apply', versions[1], '--site', 'a', '--site', 'b', '--canary-sites', 'b', ...config)
    expect((await cli('status', ...config)).stdout).toMatch(/2 sites current, 1 site lagging.*c +lagging +1\.0\.0/s)
    expect((await cli('drift', ...config)).stdout).toMatch(/site +tenant.*\n +b +\(global\) +role +admin/s)
    expect(
      (await cli('history', '--json', ...config))
        .json()
        .runs.map(({ site }) => site)
        .slice(0, 2),
    ).toEqual(['a', 'b'])

    const asked = await cli('rollback', 'app', ...config)
    expect([asked.status, asked.stderr]).toEqual([3, expect.stringContaining('a, b: app 2.0.0')])
    await cli('rollback', 'app', '--confirm', /--confirm (\w+)/.exec(asked.stderr)[1], ...config)
    expect(await labels()).toEqual(['a: v1 v1', 'b: mine v1', 'c: v1 v1'])
  })

  once('takes one --site for the other commands, and fails where a site does', async ({ db, folder, file, cli }) => {
    const { sites, labels, config, versions } = await configured({ db, folder, file })
    await sites.c.exec('alter table role drop column label')
    const { status, stderr, stdout } = await cli('apply', versions[0], ...config)
    expect([status, stdout, stderr]).toEqual([
      1,
      expect.stringContaining('1 of 3 sites failed'),
      expect.stringMatching(/error: site c: .*label/s),
    ])
    await sites.c.exec('alter table role add column label text')
    expect((await cli('purge', 'app', ...config)).stderr).toContain('Name it with --site')
    expect((await cli('purge', 'app', '--site', 'a', ...config)).status).toBe(0)
    expect(await labels()).toEqual(['a: ', 'b: v1 v1', 'c: '])
    expect((await cli('status', '--site', 'a')).stderr).toContain('--site needs settings that have sites')
    expect((await cli('apply', versions[0], '--canary', '1')).stderr).toContain('seedkeep rollout')
  })
})

describe("a fleet's server", () => {
  once('works across the fleet, and on one site under its path', async ({ db, folder, file, cli, skip }) => {
    const { fleet, sites, labels } = await fleetOf({ db, folder }, ['a', 'b/é c'], await queueFor({ skip }))
    const { url, get, post } = await startServer(fleet)
    const reader = { authorization: `Bearer ${TOKENS.readToken}` }
    expect((await get('/api/v1/sites')).data.items).toEqual(['a', 'b/é c'])
    expect((await post('/api/v1/apply', { manifest: roles(1) }, reader)).status).toBe(403)
    expect((await post('/api/v1/apply', { manifest: roles(1) })).data).toMatchObject({ ok: true, sites: { done: 2 } })
    await sites.a.exec("update role set label = 'mine' where name = 'admin'")
    expect((await post('/api/v1/plan', { manifest: roles(2) }, reader)).data.totals).toMatchObject({
      updated: 3,
      conflicts: 1,
    })
    expect((await get('/api/v1/drift')).data.rows).toMatchObject([{ site: 'a', key: 'admin' }])
    expect((await get('/api/v1/history?limit=1')).data).toMatchObject({
      items: [{ operation: 'apply' }],
      next: expect.any(String),
    })

    const { rollout } = (await post('/api/v1/rollouts', { manifest: roles(2), canary: 1 })).data
    await runWorker(fleet, { untilIdle: true })
    expect((await get(`/api/v1/rollouts/${rollout.id}`)).data).toMatchObject({ state: 'done', sites: { done: 2 } })
    const { error } = await post('/api/v1/rollback', { package: 'app', sites: ['a'] })
    await post('/api/v1/rollback', { package: 'app', sites: ['a'], confirm: error.token })
    expect((await get('/api/v1/status')).data.packages[0].counts).toEqual({ current: 1, lagging: 1, failed: 0 })
    expect(await labels()).toEqual(['a: mine v1', 'b/é c: v2 v2'])

    expect((await get('/api/v1/explain?object=role&key=admin')).error.message).toContain('/sites/ID')
    const under = (id, headers) =>
      fetch(`${url}/sites/${encodeURIComponent(id)}/api/v1/explain?object=role&key=admin`, { headers })
    expect((await (await under('b/é c', reader)).json()).data.version).toBe('2.0.0')
    expect([(await under('nobody', reader)).status, (await under('nobody', {})).status]).toEqual([404, 401])

    file('.env', `SEEDKEEP_TOKEN=${TOKENS.token}`)
    const remote = (...args) => cli(...args, '--env-file', '.env')
    expect((await remote('apply', file('v3.json', roles(3)), '--server', url)).stdout).toContain('2 sites')
    expect((await remote('status', '--server', url, '--site', 'a')).stdout).toContain('app 3.0.0: 1 site current')
    expect((await remote('status', '--server', `${url}/sites/a`)).stdout).toContain('app 3.0.0: no tenants')
  })
})
