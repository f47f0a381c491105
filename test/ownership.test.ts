import { dataset, helpdesk, seeds, statuses } from './support/packages.js'
import { counts, describe, expect, failure, it, SERIAL } from './support/suite.js'

const owners = async (sql) =>
  Object.fromEntries(
    (await sql`select name, owner_id from status where organization_id = 'a'`).map(({ name, owner_id }) => [
      name,
      owner_id,
    ]),
  )

describe('claim', () => {
  it('gives away the rows that are both seeded and unowned, and is no edit', async ({ site, open, sql }) => {
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await site.apply(statuses({}))
    await sql`insert into status (id, organization_id, name) values ('1', 'a', 'Guest'), ('2', 'a', 'Matched')`
    const version = (color) =>
      statuses(
        { Plain: { color }, System: { color, owner_id: 'usr_system' }, Taken: {}, Matched: {} },
        { mode: 'upsert' },
      )
    await site.apply(version('red'))
    await sql`update status set owner_id = 'colleague' where name = 'Taken'`
    const stamps = await sql`select updated_at from status order by id`

    const restarted = await open()
    expect(counts(await restarted.claim('admin', { tenants: ['a'], dryRun: true }))).toEqual({ updated: 2 })
    expect((await restarted.tenants())[0].owner).toBe(null)
    await restarted.claim('admin', { tenants: ['a'] })
    expect(await sql`select updated_at from status order by id`).toEqual(stamps)
    expect((await site.drift()).rows).toEqual([])
    expect((await site.apply(version('blue'))).totals.overwritten).toBe(0)
    expect(await owners(sql)).toEqual({
      Guest: null,
      Matched: null,
      Plain: 'admin',
      System: 'admin',
      Taken: 'colleague',
    })
    expect(await sql`select 1 from status where organization_id = 'b' and owner_id = 'admin'`).toEqual([])
  })

  it.for(['before', 'after', 'at sign-up', 'at a second sign-up'])(
    'is the same %s the seed, is remembered, and is not taken over',
    async (when, { site, sql }) => {
      await site.addTenant('a', when === 'at sign-up' ? { owner: 'first' } : {})
      if (when === 'before') await site.claim('first')
      await site.apply(statuses({ Open: {} }))
      if (when === 'after') await site.claim('first')
      if (when === 'at a second sign-up') await site.addTenant('a', { owner: 'first' })
      expect((await site.claim('second', { tenants: ['a'] })).changed).toBe(false)
      await site.apply(statuses({ Open: {}, Later: {} }))
      expect(await owners(sql)).toEqual({ Open: 'first', Later: 'first' })
      expect(counts(await site.purge('app'))).toEqual({ removed: 2 })
    },
  )

  it('leaves global rows alone for named tenants', async ({ open, db, column }) => {
    await db.exec(`create table note (id ${SERIAL}, organization_id text, name text, author integer)`)
    const site = await open({ tables: { note: { owner: 'author' } } })
    await site.addTenant('a')
    await site.apply(seeds(dataset('note', { shared: {} }, { scope: 'global' }), dataset('note', { own: {} })))
    await site.claim(7, { tenants: ['a'] })
    expect(await column`select author from note order by name`).toEqual([7, null])
    await site.claim(8)
    expect(await column`select author from note order by name`).toEqual([7, 8])
  })
})

describe('ids', () => {
  it("come from the ledger, so the customer's rename changes nothing and a deleted row has none", async ({
    site,
    sql,
    column,
  }) => {
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await site.apply(
      helpdesk({ Open: {}, Done: {} }, [{ name: 'T', status: 'Open' }], { ticket: { externalId: ['status', 'name'] } }),
    )
    await sql`update status set name = 'Inbox' where name = 'Open' and organization_id = 'a'`
    const [open] = await column`select id from status where name = 'Inbox'`
    await sql`delete from status where name = 'Done' and organization_id = 'a'`
    expect(await site.idOf('status', 'Open', { tenant: 'a' })).toBe(open)
    expect([
      await site.idOf('status', 'Done', { tenant: 'a' }),
      await site.idOf('status', 'Never', { tenant: 'a' }),
    ]).toEqual([null, null])
    expect([await site.idOf('ticket', ['Open', 'T'], { tenant: 'b' })]).toEqual(
      await column`select id from ticket where organization_id = 'b'`,
    )
    expect(await site.seededRecordIds('status', { tenant: 'a' })).toEqual([open])
    expect(await site.seededRecordIds('status')).toHaveLength(3)
    expect((await failure(site.idOf('status', 'Open'))).message).toContain('name one')
    expect((await failure(site.idOf('statis', 'Open', { tenant: 'a' }))).message).toContain('Did you mean "status"?')
  })

  it('are listed in a report on request, each once and in record order, and never in a dry run', async ({
    site,
    sql,
    column,
  }) => {
    await site.apply(statuses({ C: {}, B: { color: 'red' }, Gone: {} }))
    await sql`update status set id = 'own', name = 'A' where name = 'Gone'`
    const v2 = statuses({ A: {}, B: { color: 'blue' }, C: {}, D: {}, Gone: {} })
    expect((await site.apply(v2, { landedIds: true, dryRun: true })).datasets[0].landedIds).toEqual([])
    const report = await site.apply(v2, { landedIds: true })
    expect(report.datasets[0].landedIds).toEqual(await column`select id from status order by name`)
    expect(await site.seededRecordIds('status')).not.toContain('own')
    expect((await site.apply(v2)).datasets[0]).not.toHaveProperty('landedIds')
  })
})
