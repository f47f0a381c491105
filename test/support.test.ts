import { dataset, helpdesk, object, pack, statuses } from './support/packages.js'
import { describe, expect, it } from './support/suite.js'

describe('drift', () => {
  async function livedIn(site, db) {
    for (const tenant of ['a', 'b', 'c']) await site.addTenant(tenant)
    const version = (color) => helpdesk({ Open: { color, label: 'Open' }, Done: {} }, { T: { note: 'n' } })
    await site.apply(version('red'))
    await db.exec(`update status set label = 'mine' where name = 'Open' and organization_id <> 'c'; update ticket set note = '' where organization_id = 'c';
      update status set color = 'mine' where name = 'Open' and organization_id = 'a'; delete from status where name = 'Done' and organization_id = 'b'`)
    await site.apply(version('blue'))
  }

  it('judges the row of a lagging tenant that is to link to a record which it has yet to get', async ({
    site,
    sql,
  }) => {
    const version = (note, status) => helpdesk({ [status]: {} }, { T: { note, status } })
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await site.apply(version('one', 'Open'))
    await sql`update ticket set note = 'mine'`
    await site.apply(version('two', 'Triage'), { tenants: ['a'] })
    expect((await site.drift({ tenant: 'b' })).rows).toMatchObject([
      { state: 'conflict', cells: [{ column: 'note', shipped: 'two' }] },
    ])
    expect((await site.explain('ticket', 'T', { tenant: 'b' })).cells[0]).toMatchObject({ column: 'name', base: 'T' })
  })

  it('lists edited, conflicting and deleted rows, and what the most tenants changed', async ({ site, db, cli }) => {
    await livedIn(site, db)
    const { rows, summary, tenants, next } = await site.drift()
    expect(rows.map(({ tenant, key, state }) => `${tenant} ${key} ${state}`)).toEqual([
      'a Open conflict',
      'b Open edited',
      'b Done deleted',
      'c T edited',
    ])
    expect(rows[0].cells).toEqual([
      { column: 'label', shipped: 'Open', current: 'mine', conflict: false },
      { column: 'color', shipped: 'blue', current: 'mine', conflict: true, ancestor: 'red' },
    ])
    expect([tenants, summary[0], next]).toEqual([
      3,
      { object: 'status', key: 'Open', column: 'label', tenants: 2 },
      null,
    ])
    expect((await site.drift({ tenant: 'b', object: 'status' })).rows).toHaveLength(2)
    expect((await site.drift({ object: 'ticket' })).rows).toHaveLength(1)
    expect((await cli('drift')).stdout).toMatch(
      /^2 of 3 tenants changed the label of status "Open"\n.*c +ticket +T +edited +note +"n" +""/s,
    )
  })

  it('comes in pages', async ({ site, db }) => {
    await livedIn(site, db)
    const pages = [await site.drift({ limit: 2 })]
    while (pages.at(-1).next) pages.push(await site.drift({ limit: 1, cursor: pages.at(-1).next }))
    expect([pages.length, pages.flatMap(({ rows }) => rows)]).toEqual([3, (await site.drift()).rows])
  })

  it('shows no secret, and nor does explain', async ({ site, sql }) => {
    await site.apply(
      pack({
        objects: [object('login', { name: 'text', pin: 'secret' })],
        data: [dataset('login', { Admin: { pin: 'hush-1' } })],
      }),
    )
    await sql`update login set pin = 'hush-2', name = 'Root'`
    const shown = [await site.drift(), await site.explain('login', 'Admin')]
    expect(JSON.stringify(shown)).not.toContain('hush')
    expect(shown[1].cells[1]).toMatchObject({ column: 'pin', current: '***' })
  })
})

describe('explain', () => {
  it('tells which row it is, what last wrote it, and each cell', async ({ site, sql }) => {
    await site.addTenant('acme')
    const { run } = await site.apply(statuses({ Open: { color: 'red' } }))
    expect((await site.explain('status', 'Open')).reasons).toEqual([])
    await sql`update status set color = 'mine'`
    const [{ id }] = await sql`select id from status`
    await site.apply(statuses({ Open: { color: 'blue' } }, {}, '2.0.0'), { tenants: [] })
    expect(await site.explain('status', 'Open', { tenant: 'acme' })).toMatchObject({
      id,
      origin: 'seeded',
      version: '1.0.0',
      installedVersion: '2.0.0',
      lastWrite: { run, version: '1.0.0' },
      cells: [
        { column: 'name', edited: false },
        { column: 'color', base: 'red', current: 'mine', shipped: 'blue', edited: true },
      ],
      reasons: [
        { reason: 'lagging' },
        { reason: 'edited', command: 'seedkeep revert app status Open --column color --tenant acme' },
      ],
    })
  })

  const v2 = (more = {}) => helpdesk({ Open: {} }, { T: { note: 'new', status: 'Open' } }, { ticket: more })
  const STORIES = {
    edited: (site, sql) => sql`update ticket set note = 'mine'`.then(() => site.apply(v2())),
    deleted: (site, sql) => sql`delete from ticket`.then(() => site.apply(v2())),
    withdrawn: (site, sql) => sql`delete from status`.then(() => site.apply(v2())),
    ignore: (site) => site.apply(v2({ mode: 'ignore' })),
    env: (site) => site.apply(v2({ env: 'dev' })),
    locale: (site) => site.apply(v2({ locale: 'de' })),
    purged: (site) => site.purge('app').then(() => site.apply(v2())),
    lagging: (site) => site.apply(v2(), { tenants: [] }),
    async failed(site, sql) {
      await site.addTenant('other')
      await sql`insert into status (id, organization_id, name) values ('1', 'acme', 'Twin'), ('2', 'acme', 'Twin')`
      await site.apply({ ...v2(), data: [v2().data[0], dataset('status', { Open: {}, Twin: {} })] })
      await sql`delete from status where id = '2'`
    },
  }

  it.for(Object.keys(STORIES))(
    'says %s, and gives a command that brings the new record',
    async (reason, { site, sql, cli }) => {
      await site.addTenant('acme')
      await site.apply(helpdesk({ Open: {} }, { T: { note: 'old' } }))
      await STORIES[reason](site, sql)
      const { reasons } = await site.explain('ticket', 'T', { tenant: 'acme' })
      expect(reasons).toMatchObject([{ reason }])
      expect((await cli(...reasons[0].command.split(' ').slice(1))).status).toBe(0)
      expect(
        await sql`select note from ticket t join status s on s.id = t.status where t.organization_id = 'acme'`,
      ).toEqual([{ note: 'new' }])
    },
  )
})
