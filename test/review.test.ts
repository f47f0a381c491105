import { dataset, object, pack, seeds, statuses } from './support/packages.js'
import { startServer, TOKENS } from './support/server.js'
import { codes, describe, expect, failure, it, once, siteOn } from './support/suite.js'

const numbered = (amount, values) =>
  statuses(Object.fromEntries(Array.from({ length: amount }, (_, at) => [`S${at}`, values])))

describe('values', () => {
  it('are in a plan: the shipped ones, and never the customer’s', async ({ site, sql, cli, file }) => {
    await site.apply(statuses({ Open: { active: false, label: 'Hello\nWorld' } }))
    await sql`update status set label = 'private'`
    const v2 = statuses({ Open: { active: true, label: 'Hello\nYou' }, Junk: { color: 'red' } })
    const { stdout } = await cli('plan', file('v2.json', v2))
    expect(stdout).toContain('~ "Open" active: false → true')
    expect(stdout).toMatch(/ Hello\n +- +World\n +\+ +You\n +\+ "Junk" color: "red"\n/)
    expect(stdout).not.toContain('private')
  })

  once('are cut with a count, unless --full is given, and always over HTTP', async ({ site, cli, file }) => {
    const files = [file('v1.json', numbered(60, { rate: 1 })), file('v2.json', numbered(130, { rate: 2 }))]
    await site.apply(files[0])
    const { url, call } = await startServer(site)
    for (const command of [
      ['diff', ...files],
      ['plan', files[1]],
    ]) {
      expect((await cli(...command)).stdout).toMatch(/…and 10 more changed cells\n.*…and 60 more new records\n/s)
      const { stdout } = await cli(...command, '--full')
      expect([stdout.match(/rate: 1 → 2/g).length, stdout.match(/\+ "S\d+" rate: 2/g).length]).toEqual([60, 70])
    }
    const manifest = numbered(130, { rate: 2 })
    const { data } = await call('POST', '/api/v1/plan', { manifest })
    expect(data.plan.datasets.changed[0].omitted).toEqual({ cells: 10, newRecords: 20, suspectedRenames: 0 })
    expect((await call('POST', '/api/v1/plan', { manifest, full: true })).status).toBe(400)
    process.env.SEEDKEEP_TOKEN = TOKENS.token
    const remote = await cli('plan', files[1], '--server', url, '--full').finally(
      () => delete process.env.SEEDKEEP_TOKEN,
    )
    expect(remote.stdout).toContain('…and 10 more changed cells')
  })

  once('stay text in a terminal and in Markdown', async ({ site, cli, file }) => {
    await site.apply(statuses({ Open: { label: 'a\nb' } }))
    const path = file('v2.json', statuses({ Open: { label: 'a\n```\n\u001b[2J' }, '<b>@all\n# x': {} }))
    expect((await cli('plan', path)).stdout).toMatch(/\+ +\\u001b\[2J\n/)
    const { stdout } = await cli('plan', path, '--markdown')
    expect(stdout).toMatch(/^### app 1\.0\.0, 1 tenant\n.*\n````diff\n.*#### Rows\n/s)
    expect(stdout.replace(/^(`{3,})\w+\n.*?\n\1$/gms, '')).not.toMatch(/<b>|@all|`|^# x/m)
  })
})

describe('secrets', () => {
  const KEYS =
    'create table api_keys (id text primary key, organization_id text, name text, token_hash text, note text)'
  const tables = { api_keys: { secret: ['token_hash'] } }
  const keys = (word, more = {}) =>
    seeds(dataset('ApiKeys', { Main: { tokenHash: `hush ${word}`, note: word }, ...more }))
  const [v1, v2] = [keys('one'), keys('two', { Spare: { 'Token Hash': 'hush', note: 'spare' } })]

  it('in the settings are in no output', async ({ db, open, cli, file }) => {
    const site = await siteOn({ db, open }, KEYS, { tables })
    await site.apply(v1)
    file('seedkeep.config.json', { tables })
    const files = [file('v1.json', v1), file('v2.json', v2)]
    const outputs = [JSON.stringify(await (await startServer(site)).call('POST', '/api/v1/plan', { manifest: v2 }))]
    for (const command of [
      ['diff', ...files],
      ['plan', files[1]],
    ])
      for (const format of ['--check', '--json', '--markdown'])
        outputs.push((await cli(...command, format, '--full')).stdout)
    expect(outputs.filter((text) => text.includes('hush') || !text.includes('spare'))).toEqual([])
  })

  it('stay hidden once their column is gone, and with it the setting', async ({ db, open }) => {
    await (await siteOn({ db, open }, KEYS, { tables })).apply(v1)
    await db.exec('alter table api_keys drop column token_hash')
    const { plan } = await (await open()).apply(seeds(dataset('ApiKeys', { Main: { note: 'two' } })), { dryRun: true })
    expect(plan.datasets.changed[0].cells).toEqual([{ key: 'Main', column: 'note', from: 'one', to: 'two' }])
  })

  it('of another package’s object are hidden', async ({ site, cli, file }) => {
    const base = pack({ id: 'base', objects: [object('user', { name: 'text', pin: 'secret' })] })
    const users = (records) => seeds(dataset('user', records))
    const files = [file('v1.json', users({})), file('v2.json', users({ Ann: { pin: 'hush' } }))]
    await site.apply(base)
    file('seedkeep.config.json', { packages: [file('base.json', base), files[1]] })
    for (const command of [
      ['diff', ...files],
      ['plan', files[1]],
    ])
      expect((await cli(...command)).stdout).toContain('+ "Ann"\n')
  })

  once('could be any column where the settings fail to load, so diff shows no values', async ({ cli, file }) => {
    file('seedkeep.config.mjs', 'throw new Error("DATABASE_URL is not set")')
    const { status, stdout, stderr } = await cli('diff', file('v1.json', v1), file('v2.json', v2))
    expect([status, stderr]).toEqual([0, expect.stringContaining('no values are shown')])
    expect(stdout).toContain('…2 changed cells, not shown')
    expect(stdout).not.toContain('hush')
  })
})

once('a version that only adds unique fails the check', async ({ cli, file }) => {
  const [v1, v2] = [false, true].map((unique) =>
    file(`${unique}.json`, pack({ objects: [object('role', { name: { type: 'text', unique } })] })),
  )
  const { status, stdout } = await cli('diff', v1, v2, '--breaking-only', '--check')
  expect([status, stdout]).toEqual([2, expect.stringMatching(/field role.name: unique false → true.*\[breaking]/)])
  expect((await cli('diff', v2, v1, '--breaking-only', '--check')).status).toBe(0)
})

describe('a suspected rename', () => {
  once('is offered its $was by diff, and is breaking under --strict', async ({ cli, file }) => {
    const files = [file('v1.json', statuses({ Admin: {} })), file('v2.json', statuses({ Administrator: {} }))]
    expect((await cli('diff', ...files)).stdout).toContain('if so, give that record $was: "Admin"\n')
    expect(await cli('diff', ...files, '--breaking-only', '--check')).toMatchObject({
      status: 0,
      stderr: expect.stringContaining('give it $was: "Admin"'),
    })
    const strict = await cli('diff', ...files, '--breaking-only', '--check', '--strict', '--json')
    expect([strict.status, strict.json().breaking]).toEqual([2, true])
  })

  it('is a warning that stops no run, and is given once', async ({ site }) => {
    await site.apply(statuses({ Admin: {}, open: {} }))
    const report = await site.apply(statuses({ Administrator: {}, Open: {} }), { strict: true })
    expect(report).toMatchObject({ ok: true, hazards: [] })
    expect(report.warnings).toMatchObject([
      { code: 'SIMILAR_KEYS' },
      { code: 'SUSPECTED_RENAME', record: 0, hint: 'If it is the same record, give it $was: "Admin".' },
    ])
  })

  it('is no warning in a rollback', async ({ site }) => {
    await site.apply(statuses({ Admin: {} }))
    await site.apply(statuses({ Administrator: {} }))
    expect(codes((await site.rollback('app', { dryRun: true })).warnings)).not.toContain('SUSPECTED_RENAME')
  })

  it('is none where a record goes back to a key that it had', async ({ site }) => {
    await site.apply(statuses({ Admin: {} }))
    await site.apply(statuses({ Administrator: { $was: 'Admin' } }))
    expect(codes((await site.apply(statuses({ Admin: {} }))).warnings)).toEqual([])
  })
})

it('a hazard names the customers’ rows, by key or else by id', async ({ site, sql }) => {
  for (const tenant of ['acme', 'globex']) await site.addTenant(tenant)
  await site.apply(statuses({ Open: {}, Done: {} }))
  await sql`update status set name = 'private' where organization_id = 'acme' and name = 'Done'`
  for (let id = 10; id < 35; id++)
    await sql`insert into status (id, organization_id, name) values (${String(id)}, 'globex', 'private')`
  const replacing = statuses({ Open: {} }, { mode: 'replace' })
  const { hazards, token } = await site.apply(replacing, { dryRun: true })
  expect(hazards[0].message).toMatch(/^26 rows .* deleted: acme "Done", globex id "10", .*, and 21 more$/)
  expect(hazards[0].sample).toHaveLength(20)
  expect(hazards[0].sample[1]).toEqual({ tenant: 'globex', id: '10' })
  expect(JSON.stringify(hazards)).not.toContain('private')
  expect((await failure(site.apply(replacing))).hazards).toEqual(hazards)
  expect(await site.apply(replacing, { confirm: token })).toMatchObject({ ok: true, hazards, token })
})
