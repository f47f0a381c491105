import { existsSync } from 'node:fs'
import { request } from 'node:http'
import { Hono } from 'hono'
import { runWorker } from 'seedkeep/fleet'
import { createApp } from 'seedkeep/server'
import { afterEach, vi } from 'vitest'
import { addOrgs, FLEET, release, until, versionsOf } from './support/fleet.js'
import { dataset, object, pack, statuses } from './support/packages.js'
import { freePort } from './support/programs.js'
import { INSTALL, startServer, TOKENS } from './support/server.js'
import { describe, expect, it, once, onPostgres } from './support/suite.js'

const bearer = (token) => ({ authorization: `Bearer ${token}` })
const v1 = statuses({ Open: { color: 'red' }, Done: {} }, {}, '1.0.0')
const v2 = statuses({ Open: { color: 'blue' }, Done: {} }, {}, '2.0.0')

afterEach(() => vi.unstubAllEnvs())

describe('installing over HTTP', () => {
  it('previews, installs, lists, purges, reseeds and uninstalls', async ({ site, column }) => {
    const { get, post, call } = await startServer(site)
    const named = { manifestId: 'app', version: '1.0.0', installedVersion: null }
    expect((await post(INSTALL, { manifest: v1, dryRun: true })).data).toMatchObject({
      ...named,
      dryRun: true,
      totals: { inserted: 2 },
    })
    expect((await get(INSTALL)).data).toEqual({ items: [], total: 0 })
    expect(await post(INSTALL, { manifest: { ...v1, id: 'app', version: '1.0.0' } })).toMatchObject({
      success: true,
      data: named,
    })
    expect((await site.apply(v1)).changed).toBe(false)
    const { manifest, ...collections } = v2
    expect((await post(INSTALL, { manifest: { ...manifest, ...collections } })).data).toMatchObject({
      installedVersion: '1.0.0',
      totals: { updated: 1 },
    })
    expect((await get(INSTALL)).data.items).toMatchObject([
      { manifestId: 'app', version: '2.0.0', counts: { current: 1 } },
    ])

    expect((await post(`${INSTALL}/app/purge-sample-data`)).data.totals.removed).toBe(2)
    await post(`${INSTALL}/app/reseed-sample-data`, { object: 'status', key: 'Open' })
    await call('DELETE', `${INSTALL}/app?dryRun=true`)
    expect((await get(INSTALL)).data.total).toBe(1)
    await call('DELETE', `${INSTALL}/app`)
    expect(await call('DELETE', `${INSTALL}/app`)).toMatchObject({ status: 404, error: { code: 'NOT_INSTALLED' } })
    expect(await column`select color from status`).toEqual(['blue'])
  })

  once.for([
    [INSTALL, { manifest: statuses({ Café: {} }) }],
    ['/api/v1/tenants', { id: 'Café' }],
  ])('warns of a body for %s that is not UTF-8', async ([path, sent], { site }) => {
    const { url } = await startServer(site)
    const body = Buffer.from(JSON.stringify(sent), 'latin1')
    const response = await fetch(url + path, { method: 'POST', headers: bearer(TOKENS.token), body })
    expect((await response.json()).data.warnings).toMatchObject([{ code: 'ENCODING_ASSUMED' }])
  })

  once.for([
    ['a dryRun that is no boolean', INSTALL, { manifest: v1, dryRun: 'true' }],
    ['a misspelt dryRun', INSTALL, { manifest: v1, dryrun: true }],
    ['a dryRun in the query', `${INSTALL}?dryRun=true`, { manifest: v1 }],
    ['a dryRun that stands twice', INSTALL, `{"manifest":${JSON.stringify(v1)},"dryRun":true,"dryRun":false}`],
    ['a plan that asks to write', '/api/v1/plan', { manifest: v1, dryRun: false }],
    ['a path in the place of a package', INSTALL, { manifest: 'seeds.js' }],
    ['a list of paths', '/api/v1/apply', { manifest: ['seeds.js'] }],
    ['a body that is no JSON', INSTALL, '{"manifest":'],
  ])('refuses %s, and writes nothing', async ([_, path, body], { site, db }) => {
    expect(await (await startServer(site)).post(path, body)).toMatchObject({
      status: 400,
      success: false,
      error: { code: 'INVALID_REQUEST' },
    })
    expect(existsSync(db.url)).toBe(false)
  })

  once('reads no file that a package names, and takes no body past its limit', async ({ site, file }) => {
    const { post, url } = await startServer(site, { maxBodyBytes: 2000 })
    const data = [{ object: 'status', file: file('private.csv', 'name\nhush') }]
    for (const manifest of [
      { ...v1, data },
      { manifest: v1.manifest, packages: [{ manifest: { ...v1.manifest, data } }] },
    ]) {
      const { status, error } = await post('/api/v1/plan', { manifest })
      expect([status, error.code, error.message]).toEqual([
        400,
        'INVALID_PACKAGE',
        expect.stringContaining('reads no file'),
      ])
    }
    const large = JSON.stringify({ manifest: { ...v1, padding: 'x'.repeat(2000) } })
    expect(await post(INSTALL, large)).toMatchObject({ status: 413, error: { code: 'PAYLOAD_TOO_LARGE' } })
    const chunked = { method: 'POST', headers: bearer(TOKENS.token), body: new Blob([large]).stream(), duplex: 'half' }
    expect((await fetch(url + INSTALL, chunked)).status).toBe(413)
  })

  once('counts the bytes of a body whose length is not stated, or is understated', async ({ site }) => {
    const { url } = await startServer(site)
    const chunked = { method: 'POST', body: new Blob(['{}']).stream(), duplex: 'half' }
    expect((await fetch(`${url}/api/v1/auth/sign-out`, chunked)).status).toBe(200)
    const app = createApp(site, { ...TOKENS, maxBodyBytes: 10, log: () => undefined })
    const headers = { ...bearer(TOKENS.token), 'content-length': '2' }
    expect((await app.request(INSTALL, { method: 'POST', headers, body: 'x'.repeat(11) })).status).toBe(413)
  })

  it("keeps a long number's digits", async ({ site, column }) => {
    const manifest = pack({
      objects: [object('big', { name: 'text', n: 'number' })],
      data: [dataset('big', { A: { n: 1 } })],
    })
    await (await startServer(site)).post(INSTALL, JSON.stringify({ manifest }).replace('"n":1', '"n":9007199254740993'))
    expect(await column`select cast(n as text) from big`).toEqual([expect.stringMatching(/^9007199254740993(\.0+)?$/)])
  })

  it('answers a hazard with 409 and its token', async ({ site, column }) => {
    await site.apply(v2)
    const { post } = await startServer(site)
    const { status, error } = await post(INSTALL, { manifest: v1 })
    expect([status, error.hazards]).toEqual([409, [expect.objectContaining({ kind: 'downgrade' })]])
    expect((await post(INSTALL, { manifest: v1, confirm: error.token })).status).toBe(200)
    expect(await column`select color from status where name = 'Open'`).toEqual(['red'])
  })

  once('answers 503 where the database cannot be reached', async ({ open }) => {
    const { get, post, logs } = await startServer(
      await open({ database: `postgres://me:hush@127.0.0.1:${await freePort()}/app` }),
    )
    const answers = [await post('/api/v1/plan', { manifest: v1 }), await get(INSTALL), await get('/health', {})]
    expect(answers.map(({ status, error }) => [status, error.code])).toEqual(
      Array(3).fill([503, 'DATABASE_UNAVAILABLE']),
    )
    expect(JSON.stringify([answers, logs])).not.toContain('hush')
  })

  it('answers others during a long run, which goes on when its caller leaves', async ({ db, open, sql }) => {
    await addOrgs(db, 1500)
    const site = await open(FLEET)
    const { url, get } = await startServer(site)
    const caller = request(url + INSTALL, { method: 'POST', headers: bearer(TOKENS.token) }).on(
      'error',
      () => undefined,
    )
    caller.end(JSON.stringify({ manifest: release(1) }))
    await new Promise((resolve) => site.on('seeded', resolve))
    caller.destroy()
    const { counts } = (await get(INSTALL)).data.items[0]
    expect(counts.lagging).toBeGreaterThan(0)
    await until(async () => (await get(INSTALL)).data.items[0].counts.lagging === 0)
    expect(await versionsOf(site, sql)).toEqual({ '1.0.0': 1500 })
  })
})

describe("Seedkeep's own routes", () => {
  it('serve tenants, status, drift, explain, revert, history, undo and claim, in pages', async ({
    site,
    sql,
    column,
  }) => {
    const { get, post, call } = await startServer(site)
    for (const id of ['a', 'b/1', 'b/2']) await post('/api/v1/tenants', { id })
    await post('/api/v1/apply', { manifest: [v1] })
    await post('/api/v1/apply', { manifest: v2, tenants: ['a'] })
    expect((await get('/api/v1/tenants?search=B&limit=1')).data).toEqual({
      items: [{ id: 'b/1', owner: null, locale: null }],
      next: 'b/1',
      total: 2,
    })
    expect((await get('/api/v1/status?state=lagging&cursor=b%2F1')).data).toMatchObject({
      packages: [{ counts: { current: 1, lagging: 2 }, tenants: [{ tenant: 'b/2', version: '1.0.0' }] }],
      next: null,
    })
    expect((await post('/api/v1/apply')).data.totals.updated).toBe(2)

    await sql`update status set color = 'mine' where name = 'Open'`
    const { data } = await get('/api/v1/drift?limit=2')
    expect([data.summary[0].tenants, (await get(`/api/v1/drift?cursor=${data.next}`)).data.rows.length]).toEqual([3, 1])
    expect((await get('/api/v1/explain?object=status&key=Open&tenant=a')).data).toEqual(
      await site.explain('status', 'Open', { tenant: 'a' }),
    )
    const { run } = (await post('/api/v1/revert', { package: 'app', object: 'status', key: 'Open', tenants: ['a'] }))
      .data
    const first = (await get('/api/v1/history?limit=3')).data
    expect([first.items[0].id, (await get(`/api/v1/history?cursor=${first.next}`)).data]).toMatchObject([
      run,
      { items: [{ operation: 'apply' }], next: null },
    ])
    await post('/api/v1/undo', { run })
    await post('/api/v1/claim', { owner: 17, tenants: ['a'] })
    expect(await column`select color from status where name = 'Open' and owner_id = '17'`).toEqual(['mine'])

    await call('DELETE', '/api/v1/tenants/b%2F1')
    expect(await get('/api/v1/drift?tenant=b%2F1')).toMatchObject({ status: 404, error: { code: 'UNKNOWN_TENANT' } })
    expect([
      (await get('/api/v1/nothing')).status,
      (await get('/api/v1/tenants?limit=0')).status,
      (await get('/health', {})).status,
    ]).toEqual([404, 400, 200])
  })

  onPostgres('start and steer rollouts', async ({ db, open }) => {
    await addOrgs(db, 3)
    const site = await open(FLEET)
    const { get, post } = await startServer(site)
    const { id } = (await post('/api/v1/rollouts', { manifest: v1, canary: 1 })).data.rollout
    expect((await post(`/api/v1/rollouts/${id}/pause`)).data.state).toBe('paused')
    await post(`/api/v1/rollouts/${id}/resume`)
    await runWorker(site, { untilIdle: true })
    expect((await get('/api/v1/rollouts')).data).toEqual({
      items: [(await get(`/api/v1/rollouts/${id}`)).data],
      next: null,
    })
    expect(await post(`/api/v1/rollouts/${id}/cancel`)).toMatchObject({
      status: 409,
      error: { message: expect.stringContaining('it is done') },
    })
  })
})

describe('access', () => {
  once('is checked on every route before its body is read', async ({ site }) => {
    const { url, call } = await startServer(site, { maxBodyBytes: 10 })
    const { paths } = await (await fetch(`${url}/openapi.json`)).json()
    const routes = Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => [method.toUpperCase(), path.replace('{id}', 'x')]),
    )
    const guarded = routes.filter(([, path]) => !/^\/health|\/auth\//.test(path))
    expect(guarded.length).toBeGreaterThan(20)
    for (const [method, path] of guarded) {
      const status = async (headers) =>
        (await call(method, path, method === 'GET' ? undefined : 'too long, and no JSON', headers)).status
      expect([path, await status({}), await status(bearer('wrong'))]).toEqual([path, 401, 401])
      expect([path, (await status(bearer(TOKENS.readToken))) === 403]).toEqual([
        path,
        method !== 'GET' && path !== '/api/v1/plan',
      ])
    }
  })

  it('by signing in holds on any replica, labels runs, and is refused from another site', async ({ site }) => {
    const [one, other] = [await startServer(site), await startServer(site)]
    const signIn = async (password) => {
      const { headers } = await one.post(
        '/api/v1/auth/sign-in/email',
        { email: 'ops@example.com', password },
        { origin: one.url },
      )
      expect(headers.get('set-cookie')).toMatch(/HttpOnly; SameSite=Lax/)
      return headers.get('set-cookie').split(';')[0]
    }
    const cookie = await signIn(TOKENS.token)
    const install = async (headers) => (await other.post(INSTALL, { manifest: v1 }, headers)).status
    const strangers = [{ origin: 'https://example.com' }, { origin: 'null' }, { 'sec-fetch-site': 'same-site' }]
    for (const headers of strangers) expect(await install({ cookie, ...headers })).toBe(403)
    expect(await install({ cookie: await signIn(TOKENS.readToken) })).toBe(403)
    expect(await install({ cookie: cookie.replace('ops', 'eve') })).toBe(401)
    expect(await install({ cookie })).toBe(200)
    expect((await site.history())[0].actor).toBe('ops@example.com')
    expect(other.logs.at(-1)).toMatchObject({
      method: 'POST',
      path: INSTALL,
      status: 200,
      role: 'manage',
      actor: 'ops@example.com',
    })
    expect(JSON.stringify([one.logs, other.logs, cookie])).not.toContain('0123456789')
    expect((await (await startServer(site, { token: 'another' })).get(INSTALL, { cookie })).status).toBe(401)
    vi.setSystemTime(Date.now() + 13 * 3600_000)
    expect(await install({ cookie }).finally(vi.useRealTimers)).toBe(401)
  })

  once('is denied for a minute after ten wrong guesses', async ({ site }) => {
    const { post, get } = await startServer(site)
    const signIn = (password) => post('/api/v1/auth/sign-in/email', { email: 'ops@example.com', password }, {})
    const guesses = await Promise.all(Array.from({ length: 12 }, () => signIn('wrong')))
    expect(guesses.map(({ status }) => status).sort()).toEqual([...Array(10).fill(401), 429, 429])
    expect([(await signIn(TOKENS.token)).headers.get('retry-after'), (await get(INSTALL)).status]).toEqual(['60', 429])
    vi.setSystemTime(Date.now() + 61_000)
    expect((await signIn(TOKENS.token).finally(vi.useRealTimers)).status).toBe(200)
  })

  once("is the embedding app's to give, under its own path", async ({ site }) => {
    const authorize = (request) =>
      request.headers.has('x-role') ? { role: request.headers.get('x-role'), actor: 'admin' } : null
    const options = { ...TOKENS, authorize, log: () => undefined }
    for (const app of [
      new Hono().route('/admin', createApp(site, options)),
      createApp(site, { ...options, basePath: '/admin' }),
    ]) {
      const install = async (headers) =>
        (await app.request(`/admin${INSTALL}`, { method: 'POST', headers, body: JSON.stringify({ manifest: v1 }) }))
          .status
      const attempts = [
        {},
        bearer(TOKENS.token),
        { 'x-role': 'owner' },
        { 'x-role': 'read' },
        { 'x-role': 'manage', origin: 'https://example.com' },
        { 'x-role': 'manage' },
      ]
      expect(await Promise.all(attempts.map(install))).toEqual([401, 401, 401, 403, 403, 200])
      expect(await (await app.request('/admin', { headers: { 'x-role': 'read' } })).text()).toContain(
        'href="/admin/tenants"',
      )
      expect((await (await app.request('/admin/api/v1/status')).json()).error.code).toBe('UNAUTHENTICATED')
    }
  })
})

describe('the command line', () => {
  it('plans, applies and shows the status through a server', async ({ site, cli, file, column }) => {
    const { url, logs } = await startServer(site)
    file('statuses.csv', 'name,color\nOpen,green')
    const path = file('v3.json', {
      ...statuses({}, {}, '3.0.0'),
      data: [{ object: 'status', mode: 'merge', file: 'statuses.csv' }],
    })
    vi.stubEnv('SEEDKEEP_READ_TOKEN', TOKENS.readToken)
    expect((await cli('apply', path, '--server', url, '--dry-run', '--json')).json()).toEqual(
      await site.apply(path, { dryRun: true }),
    )
    expect(logs.map(({ path }) => path)).toEqual(['/api/v1/plan'])
    expect((await cli('plan', path, '--server', url, '--check')).status).toBe(2)
    expect(await cli('apply', path, '--server', url)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('not change anything'),
    })

    vi.stubEnv('SEEDKEEP_TOKEN', TOKENS.token)
    expect((await cli('apply', path, '--server', url)).stdout).toContain('Done, as run')
    expect(await column`select color from status`).toEqual(['green'])
    expect(await cli('apply', file('v1.json', v1), '--server', url)).toMatchObject({
      status: 3,
      stderr: expect.stringMatching(/--server \S+ --confirm \w+/),
    })
    expect((await cli('status', '--server', `${url}/`, '--json')).json()).toEqual(await site.status())
    for (const wrong of [`${url}/elsewhere`, `http://me:hush@127.0.0.1:${await freePort()}`]) {
      const run = await cli('status', '--server', wrong, '--json')
      expect([run.json().error.code, run.stdout.includes('hush')]).toEqual(['SERVER_UNAVAILABLE', false])
    }
  })

  once('passes on the warnings about files, which the server never sees', async ({ site, cli, file }) => {
    const { url } = await startServer(site)
    file('statuses.csv', Buffer.from('name,color\nCafé,NULL\n', 'latin1'))
    const path = file('seeds.json', { ...v1, data: [{ object: 'status', file: 'statuses.csv' }] })
    vi.stubEnv('SEEDKEEP_TOKEN', TOKENS.token)
    const { warnings } = (await cli('apply', path, '--server', url, '--json')).json()
    expect(warnings).toMatchObject([{ code: 'ENCODING_ASSUMED' }, { code: 'SUSPECT_VALUE' }])
  })

  once('serves on loopback, with a token that it makes where none is set', async ({ start, cli }) => {
    const serving = start('serve', '--port', '0')
    const printed = (stream, pattern) =>
      new Promise((resolve) =>
        serving.child[stream].on('data', (text) => pattern.test(text) && resolve(pattern.exec(text)[1])),
      )
    const [url, token] = await Promise.all([
      printed('stdout', /(http:\/\/127\.0\.0\.1:\d+)/),
      printed('stderr', /server stops: (\S+)/),
    ])
    expect([
      (await fetch(url + INSTALL)).status,
      (await fetch(url + INSTALL, { headers: bearer(token) })).status,
    ]).toEqual([401, 200])
    expect((await cli('serve', '--port', new URL(url).port)).stderr).toMatch(/cannot listen .*EADDRINUSE/)
    serving.child.kill('SIGTERM')
    const { status, stderr } = await serving
    expect([status, JSON.parse(stderr.trim().split('\n').at(-1)).status]).toEqual([0, 200])
  })
})
