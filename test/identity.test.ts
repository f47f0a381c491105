import { dataset, helpdesk, lookup, object, pack, STATUS, statuses, TICKET } from './support/packages.js'
import { codes, counts, describe, expect, failure, it } from './support/suite.js'

const links = (sql) =>
  sql`select t.name, s.name as status from ticket t left join status s on s.id = t.status order by t.name`

describe('renames by the customer', () => {
  it('delivers a fix to a row whose name the customer changed', async ({ site, sql }) => {
    await site.apply(statuses({ admin: { label: 'Admn' } }))
    const [{ id }] = await sql`select id from status`
    await sql`update status set name = 'owner'`
    await site.apply(statuses({ admin: { label: 'Admin' } }))
    expect(await sql`select id, name, label from status`).toEqual([{ id, name: 'owner', label: 'Admin' }])
  })

  it.for([false, true])('lets no row serve two records (unique: %s)', async (unique, { site, sql }) => {
    const version = (records) =>
      pack({
        objects: [object('status', { name: { type: 'text', unique }, color: 'text' })],
        data: [dataset('status', records)],
      })
    for (const tenant of ['made', 'renamed']) await site.addTenant(tenant)
    await site.apply(version({ Todo: { color: 'grey' } }))
    await sql`insert into status (id, organization_id, name, color) values ('own', 'made', 'Triage', 'mine')`
    await sql`update status set name = 'Triage' where organization_id = 'renamed'`
    const report = await site.apply(version({ Todo: { color: 'grey' }, Triage: { color: 'red' } }))
    const triage = (tenant) =>
      sql`select color from status where organization_id = ${tenant} and name = 'Triage' order by color`
    expect(await triage('made')).toEqual([{ color: 'mine' }])
    expect(await triage('renamed')).toEqual(unique ? [{ color: 'grey' }] : [{ color: 'grey' }, { color: 'red' }])
    expect(report.warnings).toMatchObject(unique ? [{ code: 'KEY_TAKEN', tenant: 'renamed', key: 'Triage' }] : [])
    expect(report.ok).toBe(true)

    await sql`update status set name = 'Later' where organization_id = 'renamed' and color = 'grey'`
    await site.apply({ ...version({ Todo: { color: 'grey' }, Triage: { color: 'red' } }), views: [] })
    expect(await triage('renamed')).toEqual([{ color: 'red' }])
  })
})

describe('deletions', () => {
  it('stay through an edit, a drop and a return, and withdraw the links of a new child', async ({
    site,
    sql,
    column,
  }) => {
    await site.apply(helpdesk({ Open: { color: 'red' }, Done: {} }, {}))
    await sql`delete from status where name = 'Open'`
    const reports = [
      await site.apply(helpdesk({ Open: { color: 'blue' }, Done: {} }, {})),
      await site.apply(helpdesk({ Done: {} }, {}, { status: { onRemove: 'delete' } })),
      await site.apply(
        helpdesk({ Open: { color: 'blue' }, Done: {} }, { T: { status: 'Open', watchers: ['Open', 'Done'] } }),
      ),
    ]
    expect(reports.map(({ ok }) => ok)).toEqual([true, true, true])
    const ids = await column`select id from status`
    expect(ids).toHaveLength(1)
    expect(await sql`select status, watchers from ticket`).toEqual([{ status: null, watchers: JSON.stringify(ids) }])
  })

  it.for(['merge', 'upsert'])(
    "leave the customer's own row with the same key alone under %s",
    async (mode, { site, sql }) => {
      await site.apply(statuses({ Open: { color: 'red' } }, { mode }))
      await sql`delete from status`
      await sql`insert into status (id, organization_id, name, color) values ('own', 'default', 'Open', 'red')`
      await site.apply(statuses({ Open: { color: 'blue' } }, { mode }))
      expect(await sql`select id, color from status`).toEqual([{ id: 'own', color: 'red' }])
    },
  )

  it('skip a record whose key holds the deleted row, and its own dependents', async ({ site, sql, column }) => {
    const grant = object('grant', { status: lookup('status'), action: 'text' })
    const audit = object('audit', { grant: lookup('grant') })
    const version = (grants, audits) =>
      pack({
        objects: [STATUS, grant, audit],
        data: [
          dataset('status', { A: {}, B: {} }),
          dataset('grant', grants, { externalId: ['status', 'action'] }),
          dataset('audit', audits, { externalId: 'grant' }),
        ],
      })
    await site.apply(version([], []))
    await sql`delete from status where name = 'A'`
    const report = await site.apply(
      version(
        [
          { status: 'A', action: 'read' },
          { status: 'B', action: 'read' },
        ],
        [{ grant: ['A', 'read'] }, { grant: { externalId: ['B', 'read'] } }],
      ),
    )
    expect(counts(report)).toEqual({ inserted: 2, skipped: 2, unchanged: 2 })
    expect(
      await column`select s.name from audit a join "grant" g on g.id = a."grant" join status s on s.id = g.status`,
    ).toEqual(['B'])
  })

  it('leave a link as it is when the author points it at a deleted row', async ({ site, sql }) => {
    await site.apply(helpdesk({ A: {}, B: {} }, { T: { status: 'A' } }))
    await sql`delete from status where name = 'B'`
    await site.apply(helpdesk({ A: {}, B: {} }, { T: { status: 'B' } }))
    expect(await links(sql)).toEqual([{ name: 'T', status: 'A' }])
  })

  it('end for the links too when replace brings the row back', async ({ site, sql }) => {
    await site.apply(helpdesk({ A: {} }, {}))
    await sql`delete from status`
    await site.apply(helpdesk({ A: {} }, { T: { status: 'A' } }, { ticket: { mode: 'ignore' } }))
    await site.apply(
      helpdesk({ A: {} }, { T: { status: 'A' } }, { ticket: { mode: 'ignore' }, status: { mode: 'replace' } }),
    )
    expect(await links(sql)).toEqual([{ name: 'T', status: 'A' }])
  })
})

describe('renames by the author', () => {
  it('keep the id, the edit and the references, also for a tenant that skips the version with $was', async ({
    site,
    sql,
  }) => {
    for (const tenant of ['prompt', 'late']) await site.addTenant(tenant)
    await site.apply(helpdesk({ vat_std: { rate: 19, label: 'VAT' } }, { Invoice: { status: 'vat_std' } }))
    await sql`update status set label = 'mine'`
    const before = await sql`select s.id, t.status from status s join ticket t on t.status = s.id order by s.id`
    await site.apply(
      helpdesk({ vat_standard: { $was: 'vat_std', rate: 19, label: 'VAT' } }, { Invoice: { status: 'vat_standard' } }),
      { tenants: ['prompt'] },
    )
    await site.apply(helpdesk({ vat_standard: { rate: 20, label: 'VAT' } }, { Invoice: { status: 'vat_standard' } }))
    expect(await sql`select s.id, t.status from status s join ticket t on t.status = s.id order by s.id`).toEqual(
      before,
    )
    expect(await sql`select name, label, rate from status`).toEqual(
      Array(2).fill({ name: 'vat_standard', label: 'mine', rate: 20 }),
    )
  })

  it('let a new record take the old key, two keys swap, and $was stay in later versions', async ({ site, sql }) => {
    const ids = async () =>
      Object.fromEntries((await sql`select name, id from status`).map(({ name, id }) => [name, id]))
    await site.apply(statuses({ a: {}, x: {}, y: {} }))
    const before = await ids()
    const renamed = (color) =>
      statuses({ a: { color }, b: { $was: ['older', 'a'], color }, x: { $was: 'y', color }, y: { $was: 'x', color } })
    await site.apply(renamed('red'))
    const after = await ids()
    expect(after).toMatchObject({ b: before.a, x: before.y, y: before.x })
    await site.apply(renamed('blue'))
    expect(await ids()).toEqual(after)
  })

  it('carry a deleted link along when its target is renamed', async ({ site, sql }) => {
    const version = (name, was) =>
      helpdesk({ [name]: { $was: was } }, [{ status: name, name: 'x' }], { ticket: { externalId: ['status', 'name'] } })
    await site.apply(version('Old'))
    await sql`delete from ticket`
    await site.apply(version('New', 'Old'))
    expect(await sql`select * from ticket`).toEqual([])
  })

  it("duplicate and resurrect nothing when a dataset's externalId changes", async ({ site, sql }) => {
    await site.apply(statuses({ Open: {}, Done: {}, Dropped: {} }))
    await sql`delete from status where name <> 'Open'`
    await site.apply(statuses({ Open: {}, Done: {} }))
    await site.apply(statuses({ Open: { $key: 'o' }, Done: { $key: 'd' } }, { externalId: '$key' }))
    await site.apply(
      statuses({ Inbox: { $key: 'o', label: 'l1' }, Closed: { $key: 'd', label: 'l2' } }, { externalId: '$key' }),
    )
    await site.apply(
      statuses({ New: { label: 'l1' }, Closed: { label: 'l2' }, Dropped: { label: 'l3' } }, { externalId: 'label' }),
    )
    expect(await sql`select name, label from status`).toEqual([{ name: 'New', label: 'l1' }])
  })
})

describe('keys', () => {
  const rates = (records) =>
    pack({
      objects: [object('tax', { country: 'text', region: 'text', rate: 'number' })],
      data: [dataset('tax', records, { externalId: ['country', 'region'] })],
    })

  it('may have a null part, which differs from the empty string, and parts do not run together', async ({
    site,
    column,
  }) => {
    const version = (rate) =>
      rates([
        { country: 'US', region: null, rate },
        { country: 'US', region: '', rate: 2 },
        { country: 'a,b', region: 'c', rate: 3 },
        { country: 'a', region: 'b,c', rate: 4 },
      ])
    for (const rate of [0, 0, 1]) await site.apply(version(rate))
    expect(await column`select rate from tax order by rate`).toEqual([1, 2, 3, 4])
  })

  it('match a row of the customer on a null part too', async ({ site, sql }) => {
    await site.apply(rates([]))
    await sql`insert into tax (id, organization_id, country, rate) values ('own', 'default', 'US', 5)`
    await site.apply(rates([{ country: 'US', region: null, rate: 6 }]))
    expect(await sql`select id, rate from tax`).toEqual([{ id: 'own', rate: 5 }])
  })

  it('warn on a first install that matches rows, and never remove a matched row', async ({ site, sql, column }) => {
    await site.apply(statuses({}))
    await sql`insert into status (id, organization_id, name) values ('own', 'acme', 'Open')`
    await site.apply(statuses({ Open: {} }))
    const report = await site.addTenant('acme')
    expect(report.warnings).toMatchObject([{ code: 'ROWS_MATCHED', hint: expect.stringContaining('adopt') }])
    await site.apply(statuses({}, { onRemove: 'delete' }))
    expect(await column`select id from status`).toEqual(['own'])
  })

  it('fail the tenant that has two candidates', async ({ site, sql }) => {
    await site.apply(statuses({}))
    await sql`insert into status (id, organization_id, name) values ('one', 'default', 'Open'), ('two', 'default', 'Open')`
    const report = await site.apply(statuses({ Open: {} }))
    expect(report.failures).toMatchObject([{ tenant: 'default', error: { code: 'AMBIGUOUS_MATCH', key: 'Open' } }])
  })

  it('keep a shipped id where it is free, and let references follow where it is not', async ({ site, sql }) => {
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    const version = (color) =>
      helpdesk([{ id: 'open', color }], { T: { status: 'open' } }, { status: { externalId: 'id', mode: 'upsert' } })
    await site.apply(version('red'))
    expect(counts(await site.apply(version('blue')))).toEqual({ updated: 2, unchanged: 2 })
    const rows =
      await sql`select s.id, s.color from ticket t join status s on s.id = t.status and s.organization_id = t.organization_id order by t.organization_id`
    expect(rows).toEqual([
      { id: 'open', color: 'blue' },
      { id: expect.not.stringMatching(/^open$/), color: 'blue' },
    ])
  })

  it('belong to one package', async ({ site }) => {
    await site.apply(statuses({ Open: {} }))
    const error = await failure(site.apply(pack({ id: 'other', data: [dataset('status', { Open: {}, Fresh: {} })] })))
    expect(error.problems).toMatchObject([{ code: 'OWNED_ELSEWHERE', record: 0 }])
    expect((await failure(site.apply(pack({ id: 'other', objects: [STATUS] })))).code).toBe('SCHEMA_CONFLICT')
  })
})

describe('references', () => {
  it('load in any order, cycles and self-references too', async ({ site, sql }) => {
    const objects = [
      object('team', { name: 'text', lead: lookup('person'), parent: { type: 'tree' } }),
      object('person', { name: 'text', team: lookup('team') }),
    ]
    await site.apply(
      pack({
        objects,
        data: [
          dataset('team', { Child: { parent: 'Root', lead: 'Lead' }, Root: { parent: 'Root' } }),
          dataset('person', { Lead: { team: { externalId: 'Child' } } }),
        ],
      }),
    )
    expect(
      await sql`select p.name, r.name as root from person p join team t on t.id = p.team and t.lead = p.id join team r on r.id = t.parent and r.parent = r.id`,
    ).toEqual([{ name: 'Lead', root: 'Root' }])
  })

  it('show the cycle when keys depend on each other', async ({ site }) => {
    const error = await failure(
      site.apply(
        pack({
          objects: [object('node', { next: lookup('node') })],
          data: [
            dataset(
              'node',
              [
                { id: 'a', next: 'b' },
                { id: 'b', next: 'c' },
                { id: 'c', next: 'a' },
              ],
              { externalId: 'next' },
            ),
          ],
        }),
      ),
    )
    expect(error.message).toMatch(/depend on each other: node "\w" → node "\w"/)
  })

  it("resolve by key among the tenant's rows, then as an id, and never into another tenant", async ({ site, sql }) => {
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await site.apply(helpdesk({}, {}))
    await sql`insert into status (id, organization_id, name) values ('s1', 'a', 'Own'), ('s2', 'a', 'Other')`
    const version = (note) => helpdesk({}, { ByKey: { status: 'Own', note }, ById: { status: 's2' } })
    const report = await site.apply(version('1'))
    expect(report.failures).toMatchObject([{ tenant: 'b', error: { code: 'UNRESOLVED_REFERENCE', field: 'status' } }])
    expect(await links(sql)).toEqual([
      { name: 'ById', status: 'Other' },
      { name: 'ByKey', status: 'Own' },
    ])
    await sql`update status set name = 'Renamed' where id = 's1'`
    expect(counts(await site.apply(version('2'), { tenants: ['a'] }))).toEqual({ updated: 1, unchanged: 1 })
  })

  it("reach global rows, and another package's rows through the ledger", async ({ site, sql }) => {
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    const base = pack({
      objects: [{ ...STATUS, tenancy: { enabled: false } }],
      data: [dataset('status', { Open: {}, Done: {} })],
    })
    await site.apply(base)
    await sql`update status set name = 'Inbox' where name = 'Open'`
    await sql`delete from status where name = 'Done'`
    await site.apply(
      pack({
        id: 'tickets',
        objects: [TICKET],
        data: [dataset('ticket', { A: { status: 'Open' }, B: { status: 'Done' } })],
      }),
    )
    expect(await sql`select name, organization_id from status`).toEqual([{ name: 'Inbox', organization_id: null }])
    expect((await links(sql)).map(({ status }) => status)).toEqual(['Inbox', 'Inbox', null, null])
  })

  it('are warned about when they name a record that the version drops', async ({ site }) => {
    await site.apply(helpdesk({ Open: {} }, { T: { status: 'Open' } }))
    expect(codes((await site.apply(helpdesk({}, { T: { status: 'Open' } }))).warnings)).toEqual([
      'UNRESOLVED_REFERENCE',
    ])
  })
})
