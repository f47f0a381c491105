import { dataset, helpdesk, object, pack, STATUS, statuses, TICKET } from './support/packages.js'
import { codes, counts, describe, either, expect, failure, it } from './support/suite.js'

/** The same tables, once declared by the package and once made by the app with real foreign keys. */
const KINDS = {
  declared: { schema: '', shape: (pkg) => pkg },
  existing: {
    schema: `create table status (id text primary key, organization_id text not null, name text, label text, color text, rate numeric);
      create table ticket (id text primary key, organization_id text not null, name text, note text, status text references status on delete set null)`,
    shape: ({ objects: _, ...pkg }) => pkg,
  },
}

describe.for(Object.keys(KINDS))('on %s tables', (kind) => {
  const { schema, shape } = KINDS[kind]
  const version = (color = 'red', more = {}) =>
    shape(
      helpdesk(
        { Open: { color, label: 'Open' }, Done: { color } },
        { T: { status: 'Open', note: 'shipped' } },
        { status: more },
      ),
    )
  const install = async ({ site, db }, tenants = ['a'], pkg = version()) => {
    await db.exec(schema)
    for (const tenant of tenants) await site.addTenant(tenant)
    await site.apply(pkg)
  }
  const everything = async (sql) => [
    await sql`select id, name, label, color from status order by id`,
    await sql`select id, name, note, status from ticket order by id`,
  ]

  describe('reseed', () => {
    it('puts back one key, an object or the package, with the links, and leaves edits alone', async ({
      site,
      db,
      sql,
      column,
    }) => {
      await install({ site, db }, ['a'], version('red', { mode: 'upsert' }))
      const shipped = await everything(sql)
      await sql`delete from status`
      expect(counts(await site.reseed('app', { object: 'status', key: 'Open', dryRun: true })).inserted).toBe(1)
      await site.reseed('app', { object: 'status', key: 'Open' })
      expect(
        await column`select s.name from status s left join ticket t on t.status = s.id where t.id is not null`,
      ).toEqual(['Open'])
      await db.exec("delete from ticket; update status set color = 'mine'")
      expect(counts(await site.reseed('app', { object: 'status' }))).toMatchObject({ inserted: 1, kept: 1 })
      expect(await column`select count(*) from ticket`).toEqual([0])
      await site.reseed('app')
      expect(await column`select name from status where color = 'mine'`).toEqual(['Open'])
      await sql`update status set color = 'red' where color = 'mine'`
      expect(await everything(sql)).toEqual(shipped)
    })

    it("takes the customer's own row with the key as the row, and refuses what was never shipped", async ({
      site,
      db,
      sql,
      column,
    }) => {
      await install({ site, db })
      await db.exec(
        "delete from status where name = 'Done'; insert into status (id, organization_id, name, color) values ('own', 'a', 'Done', 'mine')",
      )
      await site.reseed('app')
      expect(await column`select color from status where name = 'Done'`).toEqual(['mine'])
      expect((await failure(site.reseed('app', { object: 'status', key: 'Don' }))).message).toContain(
        'Did you mean "Done"?',
      )
      expect((await failure(site.reseed('ap'))).code).toBe('NOT_INSTALLED')
      expect(await sql`select 1 from status`).toHaveLength(2)
    })
  })

  describe('purge', () => {
    it('deletes seeded rows, ships no more until reseed, and that gives the shipped state', async ({
      site,
      db,
      sql,
      column,
    }) => {
      await install({ site, db }, ['a', 'b'])
      expect((await failure(site.purge('app'))).hazards).toMatchObject([{ kind: 'many_tenants' }])
      expect(counts(await site.purge('app', { tenants: ['a'] }))).toEqual({ removed: 3 })
      await site.apply(version('blue', { mode: 'replace' }))
      await site.addTenant('a')
      expect(await column`select distinct organization_id from status`).toEqual(['b'])
      expect((await site.status()).packages[0].counts).toMatchObject({ purged: 1, current: 1 })
      await site.reseed('app', { tenants: ['a'] })
      expect(await sql`select s.color, t.note from ticket t join status s on s.id = t.status`).toEqual(
        Array(2).fill({ color: 'blue', note: 'shipped' }),
      )
      expect((await site.status()).packages[0].counts.current).toBe(2)
    })

    it("spares what the customer's rows refer to, needs confirming for edited rows, and can be undone", async ({
      site,
      db,
      sql,
      column,
    }) => {
      await install({ site, db })
      await db.exec(
        `insert into ticket (id, organization_id, name, status) select 'own', 'a', 'Own', id from status where name = 'Done'; update status set label = 'mine' where name = 'Open'`,
      )
      const before = await everything(sql)
      const { token, hazards } = await failure(site.purge('app'))
      expect([hazards, await everything(sql)]).toMatchObject([
        [{ kind: 'delete_rows', object: 'status', rows: 1 }],
        before,
      ])
      const report = await site.purge('app', { confirm: token })
      expect([codes(report.warnings), await column`select name from status union all select name from ticket`]).toEqual(
        [['ROW_SPARED'], ['Done', 'Own']],
      )

      expect(counts(await site.undo(report.run))).toEqual({ inserted: 2 })
      expect(await everything(sql)).toEqual(before)
      await site.apply(version('blue'))
      expect(await sql`select label, color from status where name = 'Open'`).toEqual([{ label: 'mine', color: 'blue' }])
    })

    it('loses no edit even when a reseed comes before the undo', async ({ site, db, sql }) => {
      await install({ site, db })
      await sql`update status set label = 'mine' where name = 'Open'`
      const { run } = await site.purge('app', { confirm: true })
      await site.apply(version('blue'))
      await site.reseed('app')
      await sql`delete from status where name = 'Done'`
      expect(codes((await site.undo(run)).warnings)).toEqual(['UNDO_SKIPPED'])
      expect(await sql`select label, color from status`).toEqual([{ label: 'mine', color: 'blue' }])
    })
  })

  describe('revert', () => {
    it('takes the shipped value for a cell, a row or an object, and can be undone', async ({ site, db, sql }) => {
      await install({ site, db }, ['a'], version('red', { mode: 'ignore' }))
      await site.apply(version('blue', { mode: 'ignore' }))
      await db.exec("update status set color = 'mine', label = 'mine'; update ticket set note = 'mine'")
      const cells = async () => (await sql`select color, label from status order by name desc`).flatMap(Object.values)
      await site.revert('app', { object: 'status', key: 'Open', columns: ['color'] })
      expect(await cells()).toEqual(['blue', 'mine', 'mine', 'mine'])
      await site.revert('app', { object: 'status', key: 'Open' })
      expect(await cells()).toEqual(['blue', 'Open', 'mine', 'mine'])
      const { run, totals } = await site.revert('app', { object: 'status' })
      expect([totals.overwritten, await cells(), await sql`select note from ticket`]).toEqual([
        1,
        ['blue', 'Open', 'blue', 'mine'],
        [{ note: 'mine' }],
      ])
      await site.undo(run)
      expect(await cells()).toEqual(['blue', 'Open', 'mine', 'mine'])
      expect((await failure(site.revert('app', { object: 'status', columns: ['colour'] }))).message).toContain(
        'Did you mean "color"?',
      )
    })
  })

  describe('undo', () => {
    it('puts overwritten values back, except where someone has changed them since, and warns of the next upsert', async ({
      site,
      db,
      sql,
      column,
    }) => {
      await install({ site, db }, ['a', 'b'], version('red', { mode: 'upsert' }))
      await sql`update status set color = 'mine'`
      const { run } = await site.apply()
      await sql`update status set color = 'newer' where name = 'Done' and organization_id = 'a'`
      const plan = await site.undo(run, { tenants: ['a'], dryRun: true })
      const report = await site.undo(run, { tenants: ['a'] })
      expect([counts(plan), counts(report), codes(report.warnings).sort()]).toEqual([
        { updated: 1 },
        { updated: 1 },
        ['UNDO_SKIPPED', 'WILL_OVERWRITE'],
      ])
      expect(await column`select color from status order by organization_id, name`).toEqual([
        'newer',
        'mine',
        'red',
        'red',
      ])
      await site.undo(run)
      expect((await site.undo(run)).changed).toBe(false)
      await site.apply(undefined, { mode: 'merge' })
      expect(await column`select color from status order by organization_id, name`).toEqual([
        'newer',
        'mine',
        'mine',
        'mine',
      ])
    })

    it("puts back, with its id, the customer's row that replace deleted", async ({ site, db, sql }) => {
      await install({ site, db }, ['a'], version('red', { mode: 'replace' }))
      await sql`insert into status (id, organization_id, name, rate) values ('own', 'a', 'Own', 1.25)`
      const before = await sql`select * from status order by id`
      const { run } = await site.apply(undefined, { confirm: true })
      expect(codes((await site.undo(run)).warnings)).toEqual(['WILL_OVERWRITE'])
      expect(await sql`select * from status order by id`).toEqual(before)
    })
  })

  describe('uninstall', () => {
    it.for([
      [false, ['Inbox']],
      [true, ['Done', 'Inbox', 'Open']],
    ])(
      'leaves the rows, and remembers what customers did unless forget is %s',
      async ([forget, names], { site, db, column }) => {
        await install({ site, db })
        await db.exec("delete from status where name = 'Done'; update status set name = 'Inbox'")
        await site.uninstall('app', { forget, dryRun: true })
        await site.uninstall('app', { forget })
        expect([(await site.status()).packages, counts(await site.addTenant('late'))]).toEqual([[], {}])
        expect((await failure(site.uninstall('app'))).code).toBe('NOT_INSTALLED')
        expect((await site.apply(version('blue'))).package.installedVersion).toBe(null)
        expect(await column`select name from status where organization_id = 'a' order by name`).toEqual(names)
      },
    )
  })
})

describe('global rows', () => {
  it('are left alone for named tenants, and purged after the rows that refer to them', async ({ site, column }) => {
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await site.apply({
      ...helpdesk({ Open: {} }, { T: { status: 'Open' } }),
      objects: [{ ...STATUS, tenancy: { enabled: false } }, TICKET],
    })
    expect(counts(await site.purge('app', { tenants: ['a'] }))).toEqual({ removed: 1 })
    const plan = await site.purge('app', { dryRun: true })
    expect([counts(plan), counts(await site.purge('app', { confirm: plan.token }))]).toEqual([
      { removed: 2 },
      { removed: 2 },
    ])
    await site.reseed('app', { tenants: ['a'] })
    expect(await column`select status from ticket`).toEqual([null])
    await site.reseed('app', { confirm: true })
    expect(await column`select s.name from ticket t join status s on s.id = t.status`).toEqual(['Open', 'Open'])
  })
})

describe('history and the journal', () => {
  const journal = (column) =>
    column(`select tenant from ${either({ sqlite: 'seedkeep_journal', postgres: 'seedkeep.journal' })}`)
  const upsert = statuses({ Open: { color: 'red' } }, { mode: 'upsert' })

  it('list the runs that changed something, the newest first', async ({ site, sql }) => {
    expect(await site.history()).toEqual([])
    const first = await site.apply(upsert)
    expect(await site.apply(upsert)).not.toHaveProperty('run')
    await sql`update status set color = 'mine'`
    const second = await site.apply(upsert)
    expect(await site.history()).toMatchObject([
      {
        id: second.run,
        operation: 'apply',
        packages: [{ id: 'app', version: '1.0.0' }],
        tenants: 1,
        journaled: 1,
        totals: second.totals,
      },
      { id: first.run, journaled: 0 },
    ])
    expect(await site.history({ before: second.run, limit: 5 })).toHaveLength(1)
    expect((await failure(site.undo('nonesuch'))).code).toBe('NOT_FOUND')
  })

  it('follow a column through a later rename and conversion', async ({ site, sql, column }) => {
    const items = (field, type, value) =>
      pack({
        objects: [object('item', { name: 'text', [field]: type })],
        data: [dataset('item', { A: { [field]: value } }, { mode: 'upsert' })],
      })
    await site.apply(items('qty', 'text', '1'))
    await sql`update item set qty = '07'`
    const { run } = await site.apply()
    await site.apply(items('quantity', { type: 'number', renamedFrom: 'qty', convertedFrom: 'text' }, 1))
    await site.undo(run)
    expect(await column`select quantity from item`).toEqual([7])
  })

  it('keep nothing past journalDays, or of a forgotten tenant', async ({ site, open, sql, column }) => {
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await site.apply(upsert)
    await sql`update status set color = 'mine'`
    const { run } = await site.apply()
    await site.forgetTenant('a', { dryRun: true })
    await site.forgetTenant('a')
    expect([await journal(column), (await site.tenants()).length, await column`select count(*) from status`]).toEqual([
      ['b'],
      1,
      [2],
    ])
    expect((await failure(site.forgetTenant('a'))).code).toBe('UNKNOWN_TENANT')

    const forgetful = await open({ journalDays: 0 })
    expect(await forgetful.undo(run)).toMatchObject({ changed: false, warnings: [{ code: 'UNDO_SKIPPED' }] })
    await forgetful.apply(statuses({ Open: { color: 'blue' } }))
    expect(await journal(column)).toEqual([])
  })
})
