import { dataset, pack, seeds, statuses } from './support/packages.js'
import { startServer } from './support/server.js'
import { describe, expect, failure, it, SERIAL, siteOn } from './support/suite.js'
import { BODY, body, FIXED, mail, ownBody, TEMPLATES } from './support/templates.js'

const OURS = BODY.replace('/old', '/ours')

/** Tenant a's template is in conflict. Gives the site and that row's id. */
async function inConflict(fixtures) {
  const site = await siteOn(fixtures, TEMPLATES)
  await site.apply(mail(1, { body: BODY }))
  await ownBody(fixtures.db, OURS)
  await site.apply(mail(2, { body: FIXED }))
  return { site, row: Number(await site.idOf('template', 'Welcome', { tenant: 'a' })) }
}

describe('resolve', () => {
  it("ends a conflict with the customer's value, and later fixes merge from there", async ({ db, open, column }) => {
    const { site } = await inConflict({ db, open })
    const options = { object: 'template', key: 'Welcome', columns: ['body'], tenants: ['a'] }
    expect(await site.resolve('app', { ...options, dryRun: true })).toMatchObject({ changed: true })
    expect((await site.drift()).rows[0].state).toBe('conflict')
    const { run } = await site.resolve('app', options)
    expect(await site.history({ operation: 'resolve' })).toMatchObject([{ id: run }])
    expect((await site.drift()).rows[0].state).toBe('edited')
    expect((await site.resolve('app', options)).changed).toBe(false)
    await site.apply(mail(3, { body: FIXED.replace('Hi', 'Hello') }))
    expect((await column(body))[0]).toBe(OURS.replace('Hi', 'Hello'))
  })

  it('spares the chosen cells where it upgrades a tenant under upsert', async ({ db, site, sql }) => {
    const version = (text) => statuses({ Open: { color: text, label: text } }, { mode: 'upsert' })
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await site.apply(version('v1'))
    await site.apply(version('v2'), { tenants: ['b'] })
    await db.exec("update status set color = 'mine', label = 'mine'")
    await site.resolve('app', { object: 'status', key: 'Open', columns: ['color'], tenants: ['a'] })
    expect(await sql`select color, label from status where organization_id = 'a'`).toEqual([
      { color: 'mine', label: 'v2' },
    ])
  })

  it('asks before it does so for several tenants', async ({ db, open }) => {
    const { site } = await inConflict({ db, open })
    expect((await failure(site.resolve('app', { object: 'template' }))).hazards).toMatchObject([
      { kind: 'many_tenants' },
    ])
  })

  it('works from the command line and over HTTP', async ({ db, open, cli, column }) => {
    const { site, row } = await inConflict({ db, open })
    expect((await cli('explain', 'template', '--row', String(row))).stdout).toContain('conflict in line 7')
    expect((await cli('drift', '--state', 'conflict')).stdout).toContain('conflict in line 7')
    expect(await cli('resolve', 'app', 'template', '--row', String(row), '--expect', 'body=other')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('its body no longer holds'),
    })
    expect(
      (
        await cli(
          'resolve',
          'app',
          'template',
          '--row',
          String(row),
          '--expect',
          `body=${OURS}`,
          '--expect',
          'settings',
        )
      ).status,
    ).toBe(0)
    const { get, post } = await startServer(site)
    expect((await get('/api/v1/drift?state=conflict&state=edited')).data.rows).toMatchObject([{ state: 'edited' }])
    expect((await get(`/api/v1/explain?object=template&row=${row}`)).data).toMatchObject({
      tenant: 'a',
      key: 'Welcome',
    })
    const request = { package: 'app', object: 'template', row }
    expect((await post('/api/v1/resolve', { ...request, expect: { body: BODY } })).status).toBe(409)
    expect((await post('/api/v1/revert', { ...request, expect: { body: OURS } })).data.ok).toBe(true)
    expect(await column(body)).toEqual([FIXED, FIXED])
  })
})

describe("a row's id in the place of the key", () => {
  it("finds the tenant, and is refused for another tenant's row or a customer's own", async ({ db, open, column }) => {
    const { site, row } = await inConflict({ db, open })
    await db.exec(`insert into template (id, organization_id, name) values (99, 'a', 'Own')`)
    expect(await site.explain('template', { row })).toMatchObject({ tenant: 'a', key: 'Welcome', id: String(row) })
    for (const wrong of [{ row, tenants: ['b'] }, { row: 99 }, { row: 'x' }])
      expect((await failure(site.revert('app', { object: 'template', ...wrong }))).code).toBe('NOT_FOUND')
    expect((await failure(site.explain('template', { row }, { tenant: 'b' }))).code).toBe('NOT_FOUND')
    expect((await failure(site.revert('app', { object: 'template', row, key: 'Welcome' }))).code).toBe(
      'INVALID_REQUEST',
    )
    expect(await column(body)).toEqual([OURS, FIXED])
    expect(await site.revert('app', { object: 'template', row })).toMatchObject({
      tenants: 1,
      totals: { overwritten: 1 },
    })
  })

  it('with expect, refuses where the cell has changed since it was seen', async ({ db, open, column }) => {
    const { site, row } = await inConflict({ db, open })
    await db.exec(`update template set body = 'Newer', settings = '{"b":1,"a":[2]}' where id = ${row}`)
    for (const operation of ['revert', 'resolve']) {
      const refusal = (options) =>
        failure(site[operation]('app', { object: 'template', expect: { body: OURS }, ...options }))
      expect((await refusal({ row })).code).toBe('CELL_CHANGED')
      expect((await refusal({ key: 'Welcome', tenants: ['a'], dryRun: true })).code).toBe('CELL_CHANGED')
      expect((await refusal({ key: 'Welcome', confirm: true })).code).toBe('INVALID_REQUEST')
    }
    expect((await site.status()).packages[0].counts).toMatchObject({ current: 2 })
    expect((await column(body))[0]).toBe('Newer')
    for (const settings of [{ a: [2], b: 1 }, '{"b": 1, "a": [2]}'])
      expect(
        (await site.resolve('app', { object: 'template', row, expect: { settings, body: 'Newer', id: row } })).ok,
      ).toBe(true)
  })
})

describe('expect', () => {
  it('is not passed over where the record is no longer shipped to the tenant', async ({ db, open }) => {
    const { site } = await inConflict({ db, open })
    const refusal = (tenant) =>
      failure(site.revert('app', { object: 'template', key: 'Welcome', tenants: [tenant], expect: { body: 'x' } }))
    await site.purge('app', { tenants: ['b'] })
    expect((await refusal('b')).code).toBe('NOT_FOUND')
    await site.apply(pack({ version: '3.0.0', data: [dataset('template', { Other: {} })] }))
    expect((await refusal('a')).code).toBe('NOT_FOUND')
  })
})

it('undoing a revert brings its conflict back, and merges in what was shipped meanwhile', async ({
  db,
  open,
  column,
}) => {
  const { site, row } = await inConflict({ db, open })
  const before = await site.drift()
  await site.undo((await site.revert('app', { object: 'template', row })).run)
  expect(await site.drift()).toEqual(before)
  await site.resolve('app', { object: 'template', row })
  const { run } = await site.revert('app', { object: 'template', row })
  await site.apply(mail(3, { body: FIXED.replace('Hi', 'Hello') }))
  await site.undo(run)
  expect((await column(body))[0]).toBe(OURS.replace('Hi', 'Hello'))
})

it('adopt merges from the version that an edited text is closest to', async ({ db, open, sql, column }) => {
  const site = await siteOn({ db, open }, TEMPLATES)
  const [edited, posted] = [(text) => text.replace('Hi', 'Howdy'), (text) => text.replaceAll('\n', '\r\n')]
  await sql`insert into template (organization_id, name, body) values ('a', 'Welcome', ${edited(BODY)}), ('b', 'Welcome', ${posted(BODY)})`
  await site.adopt([mail(1, { body: BODY }), mail(2, { body: FIXED })])
  await site.apply()
  expect(await column(body)).toEqual([edited(FIXED), posted(FIXED)])
})

describe('link', () => {
  const SCHEMA = `
    create table role (id ${SERIAL}, organization_id text not null, name text not null, label text);
    create table may (role_id integer not null references role, code text not null, note text, primary key (role_id, code));
    insert into role (organization_id, name, label) values ('a', 'Boss', 'One'), ('a', 'Viewer', 'One'), ('b', 'Admin', 'One');
    insert into may values (1, 'read', 'One')`
  const version = (number, text) =>
    pack({
      version: `${number}.0.0`,
      data: [
        dataset('role', { Admin: { label: text }, Viewer: { label: text } }),
        dataset('may', [{ role_id: 'Admin', code: 'read', note: text }], { externalId: ['role_id', 'code'] }),
      ],
    })
  const adopted = async (fixtures) => {
    const site = await siteOn(fixtures, SCHEMA)
    await site.adopt(version(1, 'One'))
    return site
  }

  it('gives a row that was renamed before adopt its fixes, and those of the rows that hang on it', async ({
    db,
    open,
    column,
    cli,
  }) => {
    const site = await adopted({ db, open })
    expect((await site.link('app', { object: 'role', key: 'Admin', row: 1, dryRun: true })).changed).toBe(true)
    expect((await cli('link', 'app', 'role', 'Admin', '--row', '1')).status).toBe(0)
    expect((await site.link('app', { object: 'role', key: 'Admin', row: 1 })).changed).toBe(false)
    await site.apply(version(2, 'Two'))
    expect(await column`select name || label from role where organization_id = 'a' order by id`).toEqual([
      'BossTwo',
      'ViewerTwo',
    ])
    expect(await column`select note from may where role_id = 1`).toEqual(['Two'])
  })

  it('after an upgrade lets the next apply deliver what the rows missed, also where ids are reused', async ({
    db,
    open,
    column,
  }) => {
    const schema = SCHEMA.replace(' autoincrement', '').replace(
      "('a', 'Boss', 'One'), ('a', 'Viewer', 'One')",
      "('a', 'Viewer', 'One'), ('a', 'Boss', 'One')",
    )
    const site = await siteOn({ db, open }, schema.replace("(1, 'read'", "(2, 'read'"))
    await site.adopt(version(1, 'One'))
    await site.apply(version(2, 'Two'))
    await site.link('app', { object: 'role', key: 'Admin', row: 2 })
    expect((await site.boot(version(2, 'Two'))).warnings).toEqual([])
    expect(await column`select name || label || note from role join may on role_id = id where id = 2`).toEqual([
      'BossTwoTwo',
    ])
  })

  it.for([
    [{ key: 'Admin', row: 2 }, 'ROW_TAKEN', "another record's"],
    [{ key: 'Viewer', row: 1 }, 'ROW_TAKEN', 'has the row "2" already'],
    [{ key: 'Admin', row: 3, tenants: ['a'] }, 'NOT_FOUND', 'no row "3"'],
    [{ key: 'Admin', row: 'x' }, 'NOT_FOUND', 'no row "x"'],
    [{ key: 'Amin', row: 1 }, 'NOT_FOUND', 'Did you mean'],
  ])('refuses %j', async ([options, code, cause], { db, open }) => {
    const { post } = await startServer(await adopted({ db, open }))
    expect((await post('/api/v1/link', { package: 'app', object: 'role', ...options })).error).toMatchObject({
      code,
      message: expect.stringContaining(cause),
    })
  })
})

describe('drift', () => {
  it('lists what the author changed and a tenant did not get, with the reason', async ({ db, open, cli }) => {
    const site = await siteOn({ db, open }, TEMPLATES)
    const version = (text, more = {}) =>
      seeds(
        dataset('template', { Welcome: { body: text }, ...more }),
        dataset('template', { Ignored: { body: text } }, { mode: 'ignore' }),
        dataset('template', { Once: { body: text } }, { columns: { body: { applyOn: 'create' } } }),
      )
    await site.apply(version('one'))
    await ownBody(db, 'ours')
    await site.apply(version('two', { New: {} }), { tenants: ['a'] })
    const { rows } = await site.drift({ undelivered: true })
    expect(
      rows.map(({ tenant, key, state, cells }) => [tenant, key, state, cells[0]?.undelivered].join(' ').trim()),
    ).toEqual([
      'a Welcome conflict conflict',
      'a Ignored undelivered ignore',
      'a Once undelivered applyOn',
      'b Welcome undelivered lagging',
      'b New undelivered',
      'b Ignored undelivered ignore',
      'b Once undelivered applyOn',
    ])
    expect((await cli('drift', '--undelivered')).stdout).toContain(
      '2 of 2 tenants did not get the body of template "Once"',
    )
    await site.resolve('app', { object: 'template', key: 'Ignored', columns: ['body'], tenants: ['a'] })
    expect((await site.drift({ state: 'undelivered', tenant: 'a' })).rows).toMatchObject([{ key: 'Once' }])
  })

  it("tells an edit to a dropped record, and gives a link's keys beside its ids", async ({ db, open }) => {
    const site = await siteOn({ db, open }, TEMPLATES)
    await site.apply(mail(1, { parent_id: 'Base' }, { Base: {}, Old: { body: 'one' } }))
    await db.exec(`insert into template (id, organization_id, name) values (99, 'a', 'Own');
      update template set parent_id = 99 where name = 'Welcome' and organization_id = 'a';
      update template set name = 'Renamed' where name = 'Base' and organization_id = 'b';
      update template set body = 'ours' where name = 'Old' and organization_id = 'a'`)
    await site.apply(mail(2, { parent_id: 'Base' }, { Base: {} }))
    expect((await site.drift({ tenant: 'a' })).rows).toMatchObject([
      { key: 'Welcome', cells: [{ current: '99', keys: { shipped: ['Base'], current: ['Own'] } }] },
      { key: 'Old', state: 'edited', dropped: true, cells: [{ shipped: 'one', current: 'ours' }] },
    ])
    expect((await site.explain('template', 'Welcome', { tenant: 'b' })).cells[1].keys).toEqual({
      shipped: ['Base'],
      current: ['Base'],
    })
  })
})
