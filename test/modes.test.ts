import { vi } from 'vitest'
import { cel, dataset, helpdesk, object, pack, statuses } from './support/packages.js'
import { codes, counts, describe, either, expect, failure, it } from './support/suite.js'

describe('the mode table', () => {
  const v1 = { Plain: { color: 'red' }, Edited: { color: 'red' }, Deleted: { color: 'red' } }
  const v2 = { Plain: { color: 'blue' }, Edited: { color: 'blue' }, Deleted: { color: 'blue' }, New: { color: 'blue' } }

  it.for([
    [
      'ignore',
      { Plain: 'red', Edited: 'mine', Own: 'mine', New: 'blue' },
      { inserted: 1, unchanged: 2, kept: 1, skipped: 1 },
    ],
    [
      'merge',
      { Plain: 'blue', Edited: 'mine', Own: 'mine', New: 'blue' },
      { inserted: 1, updated: 1, unchanged: 1, kept: 1, conflicts: 1, skipped: 1 },
    ],
    [
      'upsert',
      { Plain: 'blue', Edited: 'blue', Own: 'mine', New: 'blue' },
      { inserted: 1, updated: 2, overwritten: 1, skipped: 1 },
    ],
    ['update', { Plain: 'blue', Edited: 'blue', Own: 'mine' }, { updated: 2, overwritten: 1, skipped: 2 }],
    [
      'replace',
      { Plain: 'blue', Edited: 'blue', Deleted: 'blue', New: 'blue' },
      { inserted: 2, updated: 2, overwritten: 1, removed: 1 },
    ],
  ])('%s', async ([mode, rows, totals], { site, sql }) => {
    await site.apply(statuses(v1))
    await sql`update status set color = 'mine' where name = 'Edited'`
    await sql`delete from status where name = 'Deleted'`
    await sql`insert into status (id, organization_id, name, color) values ('own', 'default', 'Own', 'mine')`
    const plan = await site.apply(statuses(v2, { mode }), { dryRun: true })
    const report = await site.apply(statuses(v2, { mode }), { confirm: true })
    expect(
      Object.fromEntries((await sql`select name, color from status`).map(({ name, color }) => [name, color])),
    ).toEqual(rows)
    expect(counts(report)).toEqual(totals)
    expect(plan.totals).toEqual(report.totals)
  })

  it('takes a dataset with no mode as ignore', async ({ site, column }) => {
    await site.apply(statuses({ Open: { color: 'red' } }, { mode: undefined }))
    const report = await site.apply(statuses({ Open: { color: 'blue' } }, { mode: undefined }))
    expect(report.datasets[0].mode).toBe('ignore')
    expect(await column`select color from status`).toEqual(['red'])
  })
})

describe('merge', () => {
  it('keeps an edit while it delivers a fix, and reports a conflict once the author changes that cell too', async ({
    site,
    sql,
  }) => {
    await site.apply(statuses({ Vat: { label: 'VAT', rate: 19 } }))
    await sql`update status set label = 'MwSt'`
    const second = await site.apply(statuses({ Vat: { label: 'VAT', rate: 20 } }))
    expect(counts(second)).toEqual({ updated: 1, kept: 1 })
    const third = await site.apply(statuses({ Vat: { label: 'Sales tax', rate: 20 } }))
    expect(third.totals.conflicts).toBe(1)
    expect(third.datasets[0].edits).toEqual([
      { tenant: 'default', key: 'Vat', columns: ['label'], outcome: 'conflict' },
    ])
    expect(await sql`select label, rate from status`).toEqual([{ label: 'MwSt', rate: 20 }])
  })

  it('moves the base under a kept edit, so that taking the shipped value again brings later fixes', async ({
    site,
    sql,
    column,
  }) => {
    await site.apply(statuses({ Open: { color: 'red' } }))
    await sql`update status set color = 'mine'`
    await site.apply(statuses({ Open: { color: 'blue' } }))
    await sql`update status set color = 'blue'`
    await site.apply(statuses({ Open: { color: 'green' } }))
    expect(await column`select color from status`).toEqual(['green'])
  })

  it('delivers what ignore held back once the dataset switches to merge', async ({ site, sql }) => {
    await site.apply(statuses({ A: { color: 'red' }, B: { color: 'red' } }, { mode: 'ignore' }))
    await sql`update status set color = 'mine' where name = 'B'`
    await site.apply(statuses({ A: { color: 'blue' }, B: { color: 'blue' } }, { mode: 'ignore' }))
    await site.apply(statuses({ A: { color: 'blue' }, B: { color: 'blue' } }))
    expect(await sql`select color from status order by name`).toEqual([{ color: 'blue' }, { color: 'mine' }])
  })

  it.for([
    ['merge', 'mine', 0],
    ['upsert', 'blue', 1],
  ])(
    'under %s, meets a value in a column that was not shipped before',
    async ([mode, color, overwritten], { site, sql, column }) => {
      await site.apply(statuses({ A: {}, B: {} }, { mode }))
      await sql`update status set color = 'mine' where name = 'B'`
      const report = await site.apply(statuses({ A: { color: 'blue' }, B: { color: 'blue' } }, { mode }))
      expect(await column`select color from status order by name`).toEqual(['blue', color])
      expect(report.totals.overwritten).toBe(overwritten)
    },
  )

  it('leaves a column alone while it is not shipped, and remembers its base', async ({ site, column }) => {
    await site.apply(statuses({ Open: { color: 'red' } }))
    await site.apply(statuses({ Open: {} }))
    expect(await column`select color from status`).toEqual(['red'])
    await site.apply(statuses({ Open: { color: 'blue' } }))
    expect(await column`select color from status`).toEqual(['blue'])
  })

  it('takes the default that a row was given as the base, whatever the default is later', async ({
    site,
    sql,
    column,
  }) => {
    const version = (defaultValue, records) =>
      pack({
        objects: [object('plan', { name: 'text', tier: { type: 'text', defaultValue } })],
        data: [dataset('plan', records)],
      })
    await site.apply(version('free', { A: {}, B: {} }))
    await sql`update plan set tier = null where name = 'B'`
    await site.apply(version('trial', { A: {}, B: {}, C: {} }))
    expect(await column`select tier from plan order by name`).toEqual(['free', null, 'trial'])
    await site.apply(version('trial', { A: { tier: 'pro' }, B: { tier: 'pro' }, C: { tier: 'pro' } }))
    expect(await column`select tier from plan order by name`).toEqual(['pro', null, 'pro'])
  })
})

describe('overwriting', () => {
  it('overwrites on every run, and says so in the report, on stderr and in the journal', async ({
    site,
    sql,
    column,
  }) => {
    const warn = vi.spyOn(console, 'warn')
    await site.apply(statuses({ Open: { color: 'red' } }, { mode: 'upsert' }))
    await sql`update status set color = 'magenta'`
    const report = await site.apply(statuses({ Open: { color: 'red' } }, { mode: 'upsert' }))
    expect(await column`select color from status`).toEqual(['red'])
    expect(report.datasets[0].keys.overwritten).toEqual(['Open'])
    expect(codes(report.warnings)).toEqual(['EDITS_OVERWRITTEN'])
    expect(warn).toHaveBeenCalledWith(expect.stringContaining('overwritten in 1 row'))
    expect(
      String(
        await column(`select change from ${either({ sqlite: 'seedkeep_journal', postgres: 'seedkeep.journal' })}`),
      ),
    ).toContain('magenta')
    expect(JSON.stringify(report)).not.toContain('magenta')
    warn.mockRestore()
  })

  it("puts the operator's mode in the place of upsert, and remembers it", async ({ site, open, sql }) => {
    await site.apply(statuses({ Open: { color: 'red', rate: 1 } }, { mode: 'upsert' }), { mode: 'merge' })
    await sql`update status set color = 'mine'`
    const report = await (await open()).apply(statuses({ Open: { color: 'red', rate: 2 } }, { mode: 'upsert' }))
    expect(report.datasets[0].mode).toBe('merge')
    expect(await sql`select color, rate from status`).toEqual([{ color: 'mine', rate: 2 }])
  })

  it('updates a row of the customer that has the key, and inserts none', async ({ site, sql }) => {
    await site.apply(statuses({ Open: { color: 'red' } }, { mode: 'update' }))
    await sql`insert into status (id, organization_id, name) values ('own', 'default', 'Open')`
    await site.apply()
    expect(await sql`select id, color from status`).toEqual([{ id: 'own', color: 'red' }])
  })

  it("replaces only the tenant's own rows, and spares one that is referred to", async ({ site, sql, column }) => {
    await site.addTenant('a')
    await site.addTenant('b')
    const pkg = helpdesk({ Open: {} }, {}, { status: { mode: 'replace' } })
    await site.apply(pkg)
    await sql`insert into status (id, organization_id, name) values ('a1', 'a', 'Loose'), ('a2', 'a', 'Used'), ('b1', 'b', 'Other')`
    await sql`insert into ticket (id, organization_id, status) values ('t', 'a', 'a2')`
    expect((await failure(site.apply(pkg, { tenants: ['a'] }))).hazards).toMatchObject([
      { kind: 'delete_rows', rows: 1 },
    ])
    const report = await site.apply(pkg, { tenants: ['a'], confirm: true })
    expect(codes(report.warnings)).toEqual(['ROW_SPARED'])
    expect(await column`select name from status order by name`).toEqual(['Open', 'Open', 'Other', 'Used'])
  })
})

describe('insert', () => {
  const notes = (records, more) => statuses(records, { mode: 'insert', ...more })

  it('lands each record once per tenant with no key, equal ones too, and takes a changed record as a new one', async ({
    site,
    sql,
    column,
  }) => {
    await site.apply(notes([{ label: 'a' }, { label: 'a' }, { label: 'b' }]))
    await sql`delete from status where label = 'b'`
    expect(counts(await site.apply(notes([{ label: 'b' }, { label: 'a' }, { label: 'a' }])))).toEqual({ unchanged: 3 })
    await site.apply(notes([{ label: 'b' }, { label: 'a' }, { label: 'c' }]))
    expect(await column`select label from status order by label`).toEqual(['a', 'a', 'c'])
  })

  it('keeps the row when the record is given a key', async ({ site, sql }) => {
    await site.apply(notes([{ label: 'a', color: 'red' }]))
    const [{ id }] = await sql`select id from status`
    await site.apply(statuses([{ label: 'a', color: 'blue' }], { externalId: 'label' }))
    expect(await sql`select id, color from status`).toEqual([{ id, color: 'blue' }])
  })

  it('reads { externalId } as the key itself, and an expression unevaluated', async ({ site, column }) => {
    const version = (status) =>
      helpdesk({ Open: {} }, [{ status, note: cel('string(now() > timestamp("2020-01-01T00:00:00Z"))') }], {
        ticket: { mode: 'insert' },
      })
    await site.apply(version({ externalId: 'Open' }))
    await site.apply(version('Open'))
    expect(await column`select note from ticket`).toEqual(['true'])
  })
})

describe('single cells', () => {
  it("writes an applyOn: 'create' cell only on insert, even under upsert", async ({ site, sql }) => {
    const settings = { mode: 'upsert', columns: { color: { applyOn: 'create' } } }
    await site.apply(statuses({ Open: { color: 'red', rate: 1 } }, settings))
    await site.apply(statuses({ Open: { color: 'blue', rate: 2 } }, settings))
    expect(await sql`select color, rate from status`).toEqual([{ color: 'red', rate: 2 }])
  })

  it.for(['ignore', 'merge'])("gives the author an applyOn: 'always' cell under %s", async (mode, { site, sql }) => {
    await site.apply(
      statuses({ Open: { color: 'red', label: 'Open' } }, { mode, columns: { color: { applyOn: 'always' } } }),
    )
    await sql`update status set color = 'mine', label = 'mine'`
    expect((await site.apply()).totals.overwritten).toBe(1)
    expect(await sql`select color, label from status`).toEqual([{ color: 'red', label: 'mine' }])
  })

  it('writes a secret on insert only, and never shows it', async ({ site, sql, column }) => {
    const users = (pin) =>
      pack({
        objects: [object('login', { name: 'text', pin: 'password' })],
        data: [dataset('login', { Admin: { pin } }, { mode: 'upsert' })],
      })
    await site.apply(users('first-pin'))
    await sql`update login set pin = 'own-pin'`
    const report = await site.apply(users('second-pin'))
    expect(await column`select pin from login`).toEqual(['own-pin'])
    expect(counts(report)).toEqual({ unchanged: 1 })
    expect((await failure(site.apply(users(['third-pin'])))).message).not.toContain('third-pin')
  })

  it('gives a row with nothing to change no write', async ({ site, db, sql, column }) => {
    await site.apply(statuses({ A: { color: 'red' }, B: { color: 'red' } }, { mode: 'upsert' }))
    await sql`update status set updated_at = '2001-01-01T00:00:00.000Z'`
    await db.exec(
      `create table touched (name text); ${either({
        sqlite: 'create trigger t after update on status begin insert into touched values (new.name); end',
        postgres: `create function t() returns trigger language plpgsql as $$ begin insert into touched values (new.name); return new; end $$;
        create trigger t after update on status for each row execute function t()`,
        mysql: 'create trigger t after update on status for each row insert into touched values (new.name)',
      })}`,
    )
    await site.apply(statuses({ A: { color: 'red' }, B: { color: 'blue' } }, { mode: 'upsert' }))
    expect(await column`select name from touched`).toEqual(['B'])
    expect(await column`select name from status where updated_at < '2002-01-01'`).toEqual(['A'])
  })
})

describe('a record that the author drops', () => {
  it('keeps its row by default, and follows again when it is shipped again', async ({ site, sql }) => {
    await site.apply(statuses({ Old: { color: 'red' } }))
    const [{ id }] = await sql`select id from status`
    await site.apply(statuses({}))
    await site.apply(statuses({ Old: { color: 'blue' } }))
    expect(await sql`select id, color from status`).toEqual([{ id, color: 'blue' }])
  })

  it("is deleted under onRemove: 'delete', unless the customer changed any of its cells", async ({
    site,
    sql,
    column,
  }) => {
    const all = { Plain: { color: 'red' }, Edited: { color: 'red' }, Annotated: { color: 'red' }, Gone: {} }
    await site.apply(statuses(all))
    await sql`update status set color = 'mine' where name = 'Edited'`
    await sql`update status set label = 'mine' where name = 'Annotated'`
    await sql`delete from status where name = 'Gone'`
    const report = await site.apply(statuses({}, { onRemove: 'delete' }))
    expect(counts(report)).toEqual({ removed: 1, kept: 2 })
    expect(await column`select name from status order by name`).toEqual(['Annotated', 'Edited'])
    await site.apply(statuses(all))
    expect(await column`select name from status order by name`).toEqual(['Annotated', 'Edited', 'Plain'])
  })

  it('stays while a row refers to it, singly or in a list, and goes at the next upgrade after that', async ({
    site,
    sql,
    column,
  }) => {
    await site.apply(helpdesk({ Single: {}, Listed: {}, Free: {}, Moved: {}, Next: {} }, { T: { status: 'Moved' } }))
    const [listed, single] = await column`select id from status where name in ('Single', 'Listed') order by name`
    await sql`insert into ticket (id, organization_id, status, watchers) values ('own', 'default', ${single}, ${JSON.stringify([listed])})`
    const next = (color) => helpdesk({ Next: { color } }, { T: { status: 'Next' } }, { status: { onRemove: 'delete' } })
    const report = await site.apply(next('red'))
    expect(report.warnings.map(({ code, key }) => [code, key]).sort()).toEqual([
      ['ROW_SPARED', 'Listed'],
      ['ROW_SPARED', 'Single'],
    ])
    expect(await column`select name from status order by name`).toEqual(['Listed', 'Next', 'Single'])
    await sql`delete from ticket where id = 'own'`
    await site.apply(next('blue'))
    expect(await column`select name from status`).toEqual(['Next'])
  })

  it('is set aside by onRemove: { set }, and shipping it again undoes only that', async ({ site, sql, column }) => {
    const all = { A: { active: true }, B: { active: true }, C: { active: true } }
    const onRemove = { set: { active: false, label: 'retired' } }
    await site.apply(statuses(all, { onRemove }))
    await sql`update status set active = false where name = 'B'`
    expect((await site.apply(statuses({}, { onRemove }))).totals.removed).toBe(3)
    expect(await column`select active from status order by name`).toEqual([0, 0, 0])
    await sql`update status set label = 'mine' where name = 'C'`
    await site.apply(statuses(all, { onRemove }))
    expect(await sql`select active, label from status order by name`).toEqual([
      { active: 1, label: null },
      { active: 0, label: null },
      { active: 1, label: 'mine' },
    ])
  })
})

describe('env and locale', () => {
  const byEnv = (color) =>
    pack({
      ...statuses({}),
      data: [
        dataset('status', { Real: {} }, { onRemove: 'delete' }),
        dataset('status', { Demo: { color } }, { env: ['dev'], onRemove: 'delete' }),
      ],
    })

  it('does not drop what the env filters out, and keeps its base', async ({ site, open, sql, column }) => {
    const dev = await open({ env: 'dev' })
    await site.apply(byEnv('red'))
    expect(await column`select name from status`).toEqual(['Real'])
    await dev.apply(byEnv('red'))
    await site.apply(byEnv('blue'))
    expect(await sql`select color from status where name = 'Demo'`).toEqual([{ color: 'red' }])
    await dev.apply()
    expect(await sql`select color from status where name = 'Demo'`).toEqual([{ color: 'blue' }])
  })

  it("gives each tenant its locale's records, and changes the same rows when the locale changes", async ({
    site,
    sql,
  }) => {
    const data = [
      dataset('status', { open: { label: 'Open' } }, { locale: 'en' }),
      dataset('status', { open: { label: 'Offen' } }, { locale: ['de'] }),
    ]
    await site.addTenant('us')
    await site.addTenant('at', { locale: 'de-AT' })
    await site.apply(pack({ ...statuses({}), data }))
    expect(await sql`select label from status order by organization_id`).toEqual([
      { label: 'Offen' },
      { label: 'Open' },
    ])
    expect(counts(await site.addTenant('us', { locale: 'de' }))).toEqual({ updated: 1 })
    expect(await sql`select label from status`).toEqual([{ label: 'Offen' }, { label: 'Offen' }])
  })
})
