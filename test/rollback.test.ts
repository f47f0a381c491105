import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { rolloutStatus, runWorker, startRollback, startRollout } from 'seedkeep/fleet'
import { version as livedIn } from './fixtures/lived-in.js'
import { access, BAD, dump, GOOD, ROLES, rollBack, SCHEMA } from './support/access.js'
import { dialect } from './support/databases.js'
import { addOrgs, FLEET, tenantId, useBatchesOf } from './support/fleet.js'
import { cel, dataset, object, pack } from './support/packages.js'
import { startServer, TOKENS } from './support/server.js'
import {
  beyondMysql,
  codes,
  counts,
  describe,
  either,
  expect,
  failure,
  isPostgres,
  it,
  itAtLength,
  onPostgres,
  siteOn,
} from './support/suite.js'

itAtLength(
  'a bad release on 2,000 tenants is taken back with one command, and only edits and roles in use remain',
  async ({ db, open, sql, column, cli, file }) => {
    await addOrgs(db, 2000)
    await db.exec(SCHEMA)
    const site = await open(FLEET)
    await site.boot(GOOD)
    await site.boot(BAD)
    await db.exec(`update role set label = 'Ours' where name = 'Viewer' and organization_id = '${tenantId(7)}';
    insert into member select organization_id, id from role where name = 'Junk' and organization_id = '${tenantId(1500)}';
    insert into org values ('new')`)
    await site.addTenant('new')

    const { status, stdout, stderr } = await cli('rollback', 'app', '--yes', '--config', file('settings.json', FLEET))
    expect(status).toBe(0)
    expect(stdout).toMatch(new RegExp(`${tenantId(7)}.*Viewer.*label`))
    expect(stderr).toMatch(new RegExp(`(Junk.*${tenantId(1500)}|${tenantId(1500)}.*Junk).*rows of member refer to it`))
    const state = async () => [
      await sql`select name, label, can_export, count(*) as n from role group by 1, 2, 3 order by 1, 2`,
      await column`select distinct code from may union all select code from perm`,
    ]
    const expected = [
      [
        { name: 'Admin', label: 'Admin', can_export: 0, n: 2001 },
        { name: 'Junk', label: 'Junk', can_export: 0, n: 1 },
        { name: 'Viewer', label: 'Ours', can_export: 0, n: 1 },
        { name: 'Viewer', label: 'Viewer', can_export: 0, n: 2000 },
      ],
      ['read', 'read'],
    ]
    expect(await state()).toEqual(expected)
    expect(await site.boot(BAD)).toMatchObject({
      changed: false,
      warnings: [{ code: 'NOT_NEWER', message: expect.stringContaining('rolled back') }],
    })
    expect((await site.boot(GOOD)).changed).toBe(false)
    expect(await state()).toEqual(expected)
    expect((await site.status()).packages).toMatchObject([{ version: '1.0.0', counts: { current: 2001 } }])
  },
)

describe('a tenant that did nothing since has exactly what it had, after a release that', () => {
  const same = { Admin: { label: 'Admin', token: cel('now()') }, Viewer: { label: 'Viewer' } }
  const first = () => access(1, same)
  const EDIT = `update role set label = 'Ours' where name = 'Viewer' and organization_id = 'a'`

  it.for([
    ['shipped what the customer had typed', EDIT, access(2, { ...same, Viewer: { label: 'Ours' } })],
    ['conflicted with an edit', EDIT, access(2, { ...same, Viewer: { label: 'Wrong' } })],
    ['overwrote an edit', EDIT, access(2, same, { mode: 'upsert' })],
    ['changed an expression', '', access(2, { ...same, Admin: { label: 'Admin', token: cel('"other"') } })],
    ['deleted a row and its links', '', access(2, { Viewer: same.Viewer }, { onRemove: 'delete', grants: [] })],
    ['retired a row', '', access(2, { Admin: same.Admin }, { onRemove: { set: { label: 'Gone' } } })],
    [
      'renamed a key and reused it',
      '',
      access(2, { Admin: same.Admin, Guest: { $was: 'Viewer', label: 'Viewer' }, Viewer: { label: 'New' } }),
    ],
    [
      'renamed a global primary key and reused it',
      '',
      access(2, same, { perms: { view: { $was: 'read' }, read: {} }, grants: ['Admin view', 'Viewer read'] }),
    ],
    [
      "deleted a customer's own row",
      `insert into role (organization_id, name, label) values ('a', 'Own', 'Own')`,
      access(2, same, { mode: 'replace' }),
    ],
    ['deleted an edited row', EDIT, access(2, { Admin: same.Admin }, { mode: 'replace' })],
    [
      'put a deleted row back',
      `delete from role where name = 'Viewer' and organization_id = 'a'`,
      access(2, same, { mode: 'replace' }),
    ],
    [
      "matched a customer's row and overwrote it",
      `insert into role (organization_id, name, label) values ('a', 'Own', 'Own')`,
      access(2, { ...same, Own: { label: 'Theirs' } }, { mode: 'upsert' }),
    ],
  ])('%s', async ([, earlier, second], { db, open, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(first())
    await db.exec(earlier)
    const [rows, drift] = [await dump(sql), (await site.drift()).rows]
    await site.apply(second, { confirm: true })
    await rollBack(site)
    expect(await dump(sql)).toEqual(rows)
    expect((await site.drift()).rows).toEqual(drift)
    expect((await site.apply(first())).changed).toBe(false)
  })
})

describe('what customers did meanwhile', () => {
  it('an edit to a new row spares it, and a deleted one stays deleted when it is shipped again', async ({
    db,
    open,
    column,
  }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.addTenant('c')
    await site.apply(GOOD)
    await site.apply(BAD)
    await db.exec(`update role set label = 'Ours' where name = 'Junk' and organization_id = 'a';
      delete from role where name in ('Junk', 'Viewer') and organization_id = 'b'`)
    const { datasets } = await rollBack(site)
    expect(datasets.find(({ object }) => object === 'role').keys.kept).toEqual(['Junk'])
    await site.apply(access(3, { Admin: { label: 'Admin' }, Viewer: { label: 'Viewer' }, Junk: { label: 'Fine' } }))
    expect((await column(ROLES)).filter((role) => !role.includes('Admin'))).toEqual([
      'a Junk Ours',
      'a Viewer Viewer',
      'c Junk Fine',
      'c Viewer Viewer',
    ])
  })

  it('an edit after an overwrite stays in place of the older one', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(GOOD)
    await db.exec(`update role set label = 'First'`)
    await site.apply(access(2, { Admin: { label: 'Admin' }, Viewer: { label: 'Viewer' } }, { mode: 'upsert' }))
    await db.exec(`update role set label = 'Second' where name = 'Admin'`)
    await rollBack(site)
    expect(await column`select label from role order by name`).toEqual(['Second', 'Second', 'First', 'First'])
  })

  it('a tenant that signed up ends with the earlier release, in a mode that delivers nothing too', async ({
    db,
    open,
    column,
  }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const version = (number, roles) => access(number, { Admin: { label: `v${number}` }, ...roles }, { mode: 'ignore' })
    await site.apply(version(0, { Old: { label: 'Old' } }))
    await site.apply(version(1, { Viewer: { label: 'Viewer' } }))
    await site.apply(version(2, { Old: { label: 'Old' } }))
    await site.addTenant('new')
    await rollBack(site)
    expect((await column(ROLES)).filter((role) => !role.startsWith('b'))).toEqual([
      'a Admin v0',
      'a Old Old',
      'a Viewer Viewer',
      'new Admin v1',
      'new Viewer Viewer',
    ])
  })
})

describe('going back', () => {
  const labelled = (number, label = `v${number}`) => access(number, { Admin: { label } })
  const through = async (site, ...versions) => {
    for (const version of versions) await site.apply(version)
    return site
  }

  it('needs confirming, and running it again goes no further without `to`', async ({ db, open, column }) => {
    const site = await through(await siteOn({ db, open }, SCHEMA), labelled(1), labelled(2), labelled(3))
    const { code, hazards, token } = await failure(site.rollback('app'))
    expect([code, hazards]).toMatchObject(['CONFIRMATION_REQUIRED', [{ kind: 'rollback' }]])
    await site.rollback('app', { confirm: token })
    expect(await site.rollback('app', { confirm: true })).toMatchObject({
      changed: false,
      warnings: [{ hint: expect.stringContaining('--to') }],
    })
    expect(await column`select label from role`).toEqual(['v2', 'v2'])
    await rollBack(site, { to: '1.0.0' })
    expect(await column`select label from role`).toEqual(['v1', 'v1'])
  })

  it("refuses a token once a colleague's version has gone out", async ({ db, open }) => {
    const site = await through(await siteOn({ db, open }, SCHEMA), labelled(1), labelled(2))
    const { token } = await site.rollback('app', { dryRun: true })
    await site.apply(labelled(3))
    expect((await failure(site.rollback('app', { confirm: token }))).code).toBe('CONFIRMATION_REQUIRED')
  })

  it('withdraws several releases at once, and each can be applied again', async ({ db, open, sql, column }) => {
    const site = await through(await siteOn({ db, open }, SCHEMA), GOOD)
    const before = await dump(sql)
    await through(site, BAD, access(3, { Admin: { label: 'v3' }, Viewer: {}, Junk: {} }))
    await rollBack(site, { to: '1.0.0' })
    expect(await dump(sql)).toEqual(before)
    await site.apply(BAD)
    expect((await column(ROLES)).slice(0, 3)).toEqual(['a Admin Admin', 'a Junk Junk', 'a Viewer Wrong!'])
    await rollBack(site)
    expect(await dump(sql)).toEqual(before)
  })

  it('asks which content of a version that several share', async ({ db, open, column }) => {
    const site = await through(await siteOn({ db, open }, SCHEMA), labelled(1, 'one'), labelled(1, 'two'), labelled(2))
    const { message } = await failure(site.rollback('app', { to: '1.0.0' }))
    await rollBack(site, { to: [...message.matchAll(/--to=(\S+)/g)][1][1] })
    expect(await column`select label from role`).toEqual(['one', 'one'])
  })

  it('says what to do where there is no earlier release', async ({ db, open }) => {
    const site = await through(await siteOn({ db, open }, SCHEMA, { keepReleases: 2 }), labelled(1))
    expect(await failure(site.rollback('app'))).toMatchObject({
      code: 'RELEASE_GONE',
      message: expect.stringContaining('purge'),
    })
    await through(site, labelled(2), labelled(3))
    expect(await failure(site.rollback('app', { to: '1.0.0' }))).toMatchObject({
      code: 'RELEASE_GONE',
      message: expect.stringContaining('It has 2.0.0.'),
    })
    expect((await failure(site.rollback('ap'))).code).toBe('NOT_INSTALLED')
  })

  it('says what may be lost once the journal has expired', async ({ db, open }) => {
    const site = await through(await siteOn({ db, open }, SCHEMA, { journalDays: 0 }), labelled(1), labelled(2))
    expect((await site.rollback('app', { dryRun: true })).hazards.map(({ kind }) => kind)).toEqual([
      'rollback',
      'journal_expired',
    ])
  })

  it('is named by a downgrade, and by an undo with nothing to put back', async ({ db, open }) => {
    const site = await through(await siteOn({ db, open }, SCHEMA), GOOD)
    const { run } = await site.apply(BAD)
    expect((await site.undo(run)).warnings[0].hint).toContain('seedkeep rollback app')
    expect((await site.apply(GOOD, { dryRun: true })).hazards).toMatchObject([
      {
        kind: 'downgrade',
        message: expect.stringContaining('leave behind'),
        hint: expect.stringContaining('seedkeep rollback app --to 1.0.0'),
      },
    ])
  })

  it('works over HTTP, for the manage token', async ({ db, open, column }) => {
    const { post } = await startServer(await through(await siteOn({ db, open }, SCHEMA), labelled(1), labelled(2)))
    expect(
      (await post('/api/v1/rollback', { package: 'app' }, { authorization: `Bearer ${TOKENS.readToken}` })).status,
    ).toBe(403)
    const { error } = await post('/api/v1/rollback', { package: 'app' })
    expect((await post('/api/v1/rollback', { package: 'app', confirm: error.token })).data.ok).toBe(true)
    expect(await column`select label from role`).toEqual(['v1', 'v1'])
  })
})

describe('a fleet', () => {
  const fleet = async (db, open) => {
    useBatchesOf(2)
    await addOrgs(db, 6)
    await db.exec(SCHEMA)
    const site = await open(FLEET)
    await site.apply(GOOD)
    return site
  }

  it.for(['rollback', 'boot', 'apply'])('that was stopped midway is finished by %s', async (how, { db, open, sql }) => {
    const site = await fleet(db, open)
    const [before, stop] = [await dump(sql), new AbortController()]
    await site.apply(BAD)
    const onProgress = ({ done }) => done > 0 && stop.abort()
    expect(await site.rollback('app', { confirm: true, signal: stop.signal, onProgress })).toMatchObject({
      ok: false,
      remaining: 4,
    })
    expect((await site.history())[0]).toMatchObject({ operation: 'rollback', finished: false })
    await (await open(FLEET))[how](how === 'rollback' ? 'app' : GOOD)
    expect(await dump(sql)).toEqual(before)
  })

  onPostgres('with a halted canary is rolled back, which ends the rollout', async ({ db, open, sql }) => {
    const site = await fleet(db, open)
    await db.exec(
      `insert into role (organization_id, name) values ('${tenantId(0)}', 'Junk '); alter table role add check (name <> 'Junk' or organization_id <> '${tenantId(0)}')`,
    )
    const before = await dump(sql)
    await startRollout(site, BAD, { canary: 2 })
    await runWorker(site, { untilIdle: true })
    expect((await rolloutStatus(site)).state).toBe('halted')
    expect(counts(await rollBack(site))).toMatchObject({ updated: 1, removed: 3 })
    expect((await rolloutStatus(site)).state).toBe('superseded')
    expect(await dump(sql)).toEqual(before)
    expect((await site.status()).packages[0].counts).toMatchObject({ current: 6 })
  })

  onPostgres('is rolled back by workers', async ({ db, open, sql, cli, file }) => {
    const site = await fleet(db, open)
    const before = await dump(sql)
    await site.apply(BAD)
    expect((await failure(startRollback(site, 'app'))).code).toBe('CONFIRMATION_REQUIRED')
    expect(
      (await cli('rollout', 'rollback', 'app', '--yes', '--config', file('settings.json', FLEET))).stdout,
    ).toContain('Queued 6 tenants')
    await site.boot(GOOD)
    expect((await site.status()).packages[0].counts.lagging).toBe(6)
    await runWorker(await open(), { untilIdle: true })
    expect(await dump(sql)).toEqual(before)
    expect((await site.history())[0]).toMatchObject({ operation: 'rollback', tenants: 6, finished: true })
  })
})

it('a package whose new rows another needs goes back after that one, or with it', async ({ db, open, sql }) => {
  const base = (number, roles) =>
    pack({ id: 'base', version: `${number}.0.0`, data: access(1, roles).data.slice(0, 2) })
  const extra = (number, grants) =>
    pack({ id: 'extra', version: `${number}.0.0`, data: access(1, {}, { grants }).data.slice(2) })
  const site = await siteOn({ db, open }, SCHEMA)
  await site.apply([base(1, { Admin: {} }), extra(1, ['Admin read'])])
  const before = await dump(sql)
  for (const order of [['extra', 'base'], [['base', 'extra']]]) {
    await site.apply([base(2, { Admin: {}, Junk: {} }), extra(2, ['Admin read', 'Junk read'])])
    expect(await failure(site.rollback('base', { confirm: true }))).toMatchObject({
      code: 'PACKAGE_NEEDED',
      message: expect.stringContaining('seedkeep rollback base extra'),
    })
    for (const id of order) await rollBack(site, {}, id)
    expect(await dump(sql)).toEqual(before)
  }
})

describe('tables that the release changed', () => {
  it('declared columns are renamed and converted back with their current values, and added ones stay', async ({
    site,
    sql,
  }) => {
    const plan = (number, fields, record, ...more) =>
      pack({
        version: `${number}.0.0`,
        objects: [object('plan', { name: 'text', ...fields }), ...more],
        data: [dataset('plan', { Free: record, Pro: record }), ...more.map(({ name }) => dataset(name, { One: {} }))],
      })
    const first = plan(1, { title: 'text', seats: 'number' }, { title: 'One', seats: 1 })
    await site.apply(first)
    const fields = {
      caption: { type: 'text', renamedFrom: 'title' },
      seats: { type: 'text', convertedFrom: 'number' },
      note: 'text',
    }
    await site.apply(plan(2, fields, { caption: 'Two', seats: '2', note: 'New' }, object('addon', { name: 'text' })))
    await sql`update plan set caption = 'Ours', seats = '7' where name = 'Pro'`
    expect((await site.rollback('app', { dryRun: true })).hazards.map(({ kind }) => kind)).toEqual([
      'type_change',
      'rollback',
    ])
    await rollBack(site)
    expect(await sql`select title, seats, note from plan order by name`).toEqual([
      { title: 'One', seats: 1, note: null },
      { title: 'Ours', seats: 7, note: null },
    ])
    expect(await sql`select * from addon`).toEqual([])
    expect((await site.apply(first)).changed).toBe(false)
    expect(counts(await site.addTenant('new'))).toEqual({ inserted: 2 })
  })

  it("an existing table is not altered, and the earlier release is read through the app's rename", async ({
    db,
    open,
    column,
  }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(GOOD)
    await db.exec('alter table role rename label to title')
    await site.apply(
      access(
        2,
        { Admin: { title: 'Wrong' }, Viewer: { title: 'Viewer' } },
        { columns: { title: { renamedFrom: 'label' } } },
      ),
    )
    await rollBack(site)
    await site.addTenant('new')
    expect((await site.boot(GOOD)).changed).toBe(false)
    expect(await column`select distinct title from role order by 1`).toEqual(['Admin', 'Viewer'])
  })
})

beyondMysql(
  'a site of Seedkeep 1.0 can roll back its first upgrade by this code, and none before',
  async ({ db, open, sql, column }) => {
    await db.exec(
      `${readFileSync(join(import.meta.dirname, `fixtures/format-1.${dialect}.sql`), 'utf8')}${isPostgres ? ';reset all' : ''}`,
    )
    const site = await open()
    expect(await failure(site.rollback('app'))).toMatchObject({
      code: 'RELEASE_GONE',
      message: expect.stringContaining('Ship a new version'),
    })
    await site.apply(livedIn(2))
    const rows = () => sql`select id, name, color, caption, rate from status order by id`
    const before = await rows()
    await site.apply(livedIn(3))
    const format = () => column(`select format from seedkeep${either({ sqlite: '_', postgres: '.' })}site`)
    expect(await format()).toEqual([1])
    expect(codes((await rollBack(site)).warnings)).toContain('LEDGER_FORMAT')
    expect([await rows(), await format()]).toEqual([before, [2]])
  },
)
