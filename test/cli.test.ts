import { join } from 'node:path'
import { dataset, object, pack, statuses } from './support/packages.js'
import { CLI, describe, expect, it, node, once, ROOT } from './support/suite.js'

describe('apply', () => {
  it('prints the counts, and what was kept, in conflict and overwritten', async ({ cli, file, sql }) => {
    const version = (color) =>
      statuses(
        { Open: { color, label: 'Open', rate: 1 } },
        { columns: { rate: { applyOn: 'always' } } },
        color === 'red' ? '1.0.0' : '1.1.0',
      )
    await cli('tenant', 'add', 'acme', 'globex')
    await cli('apply', file('v1.json', version('red')))
    await sql`update status set color = 'mine', label = 'mine', rate = 9 where organization_id = 'acme'`
    const { status, stdout, stderr } = await cli('apply', file('v2.json', version('blue')))
    expect(status).toBe(0)
    expect(stdout).toContain('app 1.0.0 → 1.1.0, 2 tenants')
    expect(stdout).toMatch(/status +merge +· +2 +· +1 +1 +1 +· +·/)
    expect(stdout).toMatch(
      /Kept.*\n {2}acme: status "Open" \(label\)\n\nIn conflict.*\n {2}acme: status "Open" \(color\)\n\nOverwritten.*\n {2}acme: status "Open" \(rate\)/,
    )
    expect(stderr.match(/overwritten in 1 row/g)).toHaveLength(1)
    expect((await cli('status')).stdout).toContain('app 1.1.0: 2 current')
    expect((await cli('tenant', 'list', '--json')).json().map(({ id }) => id)).toEqual(['acme', 'globex'])
  })

  it('exits with 1 when one tenant fails, and takes --tenant and --env', async ({ cli, file, sql, site }) => {
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await site.apply(statuses({}))
    await sql`insert into status (id, organization_id, name) values ('1', 'b', 'Demo'), ('2', 'b', 'Demo')`
    const path = file('v2.json', statuses({ Demo: {} }, { env: 'dev' }))
    expect((await cli('apply', path, '--env', 'dev', '--tenant', 'a', '--json')).json()).toMatchObject({
      ok: true,
      totals: { inserted: 1 },
    })
    const { status, stderr } = await cli('apply', '--env', 'dev')
    expect([status, stderr]).toEqual([1, expect.stringMatching(/tenant b: .*2 rows have its key/)])
  })

  it('gives an error as one JSON value', async ({ cli, file }) => {
    const run = await cli('apply', file('bad.json', statuses({ Open: { colour: 'red' } })), '--json')
    expect(run.status).toBe(1)
    expect(run.json()).toMatchObject({
      ok: false,
      error: { code: 'INVALID_PACKAGE', problems: [{ field: 'colour', record: 0, hint: 'Did you mean "color"?' }] },
    })
    expect((await cli('apply', '--bogus', '--json')).json()).toMatchObject({
      ok: false,
      error: { code: 'INVALID_REQUEST' },
    })
  })

  it("keeps users' text from steering the terminal", async ({ cli, file }) => {
    const path = file(
      'seeds.json',
      pack({ objects: [object('note', { name: 'text' })], data: [dataset('note', { '\u001b[2Jgone\u009b': {} })] }),
    )
    expect((await cli('apply', path, '--dry-run')).stdout).toContain('\\u001b[2Jgone\\u009b')
  })
})

describe('settings', () => {
  once('come from the file, with paths relative to it, and flags come first', async ({ file, folder }) => {
    file('app/seeds/v1.json', statuses({ Open: {} }))
    file(
      'app/seedkeep.config.ts',
      `const env: string = 'dev'\nexport default { database: 'app.db', packages: ['seeds/v1.json'], env }`,
    )
    const cli = (cwd, ...args) => node([CLI, ...args, '--json'], { cwd })
    expect((await cli(folder, 'apply', '--config', 'app/seedkeep.config.ts')).json().totals.inserted).toBe(1)
    expect((await cli(join(folder, 'app'), 'status')).json().packages).toHaveLength(1)
    expect((await cli(join(folder, 'app'), 'status', '--db', 'other.db')).json().packages).toEqual([])
  })

  once.for([
    [['apply', 'missing.json'], /missing\.json {2}there is no such file/],
    [['status', '--db', 'notes.txt'], /not a database/],
    [['status', '--db', 'postgress://me:hush@localhost/app'], /must be a postgres:\/\/ or mysql:\/\/ URL/],
    [['status', '--config', 'notes.txt'], /not valid JSON/],
    [['apply', '--env', 'staging'], /Allowed choices are prod, dev, test/],
    [['aply'], /Did you mean apply/],
  ])('%j is a clear error', async ([args, message], { cli, file }) => {
    file('notes.txt', 'This is no database, though it is long enough to have a header.')
    const { status, stderr } = await cli(...args)
    expect([status, stderr]).toEqual([1, expect.stringMatching(message)])
    expect(stderr).not.toMatch(/hush|\n +at /)
  })
})

once('the help groups the commands by task', async ({ cli }) => {
  const groups = [...(await cli('--help')).stdout.matchAll(/^(\S.*):\n((?: {2}.*\n)+)/gm)]
    .filter(([, heading]) => !['Options', 'Example'].includes(heading))
    .map(([, heading, lines]) => `${heading}: ${lines.match(/(?<=^ {2})\w+/gm).join(' ')}`)
  expect(groups).toEqual([
    'Write a package: init validate build export dev',
    'Ship a release: diff plan apply adopt rollback uninstall',
    'Look after tenants: tenant claim',
    'See what happened: status drift explain history',
    'Put rows right: reseed purge revert resolve link undo',
    'Run workers and the server: rollout worker serve',
    'Get help: help',
  ])
})

once('the demo shows what was kept and what arrived', async () => {
  const { status, stdout } = await node([join(ROOT, 'examples/helpdesk/demo.js')])
  expect(status).toBe(0)
  const acme = stdout.slice(stdout.lastIndexOf('acme now has'), stdout.lastIndexOf('globex now has'))
  expect(acme).toMatch(/Inbox +#2563eb/)
  expect(acme).toContain('Escalated')
  expect(acme).toMatch(/Howdy,.*example.com\/survey/s)
  expect(acme).not.toContain('On hold')
})
