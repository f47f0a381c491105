import { dataset, lookup, object, pack } from './support/packages.js'
import {
  beyondMysql,
  codes,
  counts,
  describe,
  either,
  expect,
  failure,
  isSqlite,
  it,
  NOT_UNIQUE,
} from './support/suite.js'

function items(fields, records = {}, { version, mode, ...more } = {}) {
  return pack({
    version,
    objects: [object('item', { name: 'text', ...fields }, more)],
    data: [dataset('item', records, mode && { mode })],
  })
}

const kinds = ({ hazards }) => hazards.map(({ kind }) => kind)

/** Applies with the plan's token, and checks that the plan told the truth. */
async function confirmed(site, pkg, options = {}) {
  const plan = await site.apply(pkg, { ...options, dryRun: true })
  const report = await site.apply(pkg, { ...options, confirm: plan.token })
  expect(report).toMatchObject({ totals: plan.totals, hazards: plan.hazards, failures: plan.failures })
  return report
}

describe('changes that need no confirming', () => {
  it('add objects and fields, and leave removed ones with their data', async ({ site, sql }) => {
    await site.apply(
      pack({
        objects: [object('item', { name: 'text', old: 'text', total: 'formula' }), object('gone', { name: 'text' })],
        data: [dataset('item', { A: { old: 'x' }, B: {} }), dataset('gone', { G: {} })],
      }),
    )
    const report = await site.apply(items({ total: 'number' }, { A: { total: 1 }, B: {} }))
    expect(report.hazards).toEqual([])
    expect(report.environment).toEqual({
      fields: [{ object: 'item', field: 'old', change: 'removed', rows: 1 }],
      objects: [{ object: 'gone', rows: 1 }],
    })
    await site.apply(items({ total: 'number', fresh: 'text' }, { A: { total: 1, fresh: 'y' }, B: {} }))
    expect(await sql`select old, total, fresh from item where name = 'A'`).toEqual([{ old: 'x', total: 1, fresh: 'y' }])
    expect(await sql`select name from gone`).toEqual([{ name: 'G' }])
  })

  it('rename a column, and its data and bases follow', async ({ site, sql }) => {
    await site.apply(items({ qty: 'number' }, { A: { qty: 1 }, B: { qty: 1 } }))
    await sql`update item set qty = 9 where name = 'B'`
    const report = await confirmed(
      site,
      items({ quantity: { type: 'number', renamedFrom: 'qty' } }, { A: { quantity: 2 }, B: { quantity: 2 } }),
    )
    expect(counts(report)).toEqual({ updated: 1, unchanged: 1, kept: 1, conflicts: 1 })
    expect(report.environment.fields).toEqual([{ object: 'item', field: 'qty', change: 'renamed', rows: 2 }])
    expect(await sql`select quantity from item order by name`).toEqual([{ quantity: 2 }, { quantity: 9 }])
  })

  it('carry a tenant that lags across two renames, one of them of the key', async ({ site, sql }) => {
    for (const tenant of ['prompt', 'late']) await site.addTenant(tenant)
    const version = (key, field, value, more) =>
      pack({
        objects: [
          object('item', {
            [key]: { type: 'text', renamedFrom: key === 'name' ? [] : 'name' },
            [field]: { type: 'text', renamedFrom: more.from },
          }),
        ],
        data: [
          dataset(
            'item',
            ['A', 'B'].map((name) => ({ [key]: name, [field]: value })),
            { externalId: key, mode: more.mode },
          ),
        ],
      })
    await site.apply(version('name', 'one', 'first', { mode: 'ignore' }))
    await site.apply(version('name', 'one', 'held back', { mode: 'ignore' }))
    await sql`update item set one = 'mine' where name = 'B'`
    await site.apply(version('title', 'two', 'second', { from: 'one', mode: 'merge' }), { tenants: ['prompt'] })
    await confirmed(site, version('title', 'three', 'third', { from: 'two', mode: 'merge' }))
    expect((await sql`select three from item order by title`).map(({ three }) => three)).toEqual([
      'third',
      'third',
      'mine',
      'mine',
    ])
  })

  it('bring a removed field back with its data', async ({ site, sql, column }) => {
    await site.apply(items({ note: 'text' }, { A: { note: 'a' }, B: { note: 'b' } }))
    await site.apply(items({}, { A: {}, B: {} }))
    await sql`update item set note = 'mine' where name = 'B'`
    await site.apply(items({ note: 'text' }, { A: { note: 'a2' }, B: { note: 'b2' } }))
    expect(await column`select note from item order by name`).toEqual(['a2', 'mine'])
  })

  it("move a removed field's column aside when a rename takes its name", async ({ site, sql }) => {
    await site.apply(items({ a: 'text', b: 'text' }, { X: { a: 'old a', b: 'old b' } }))
    await site.apply(items({ b: 'text' }, { X: { b: 'old b' } }))
    await confirmed(site, items({ a: { type: 'text', renamedFrom: 'b' } }, { X: { a: 'new b' } }))
    expect(await sql`select a, a__was_removed from item`).toEqual([{ a: 'new b', a__was_removed: 'old a' }])
  })

  it('refuse two fields that swap names, and allow it by way of a third', async ({ site, sql }) => {
    const field = (renamedFrom) => ({ type: 'text', renamedFrom })
    await site.apply(items({ a: 'text', b: 'text' }, { X: { a: 'one', b: 'two' } }))
    expect(codes((await failure(site.apply(items({ a: field('b'), b: field('a') })))).problems)).toEqual([
      'INVALID_RENAME',
      'INVALID_RENAME',
    ])
    await site.apply(items({ x: field('a'), y: field('b') }, { X: { x: 'one', y: 'two' } }))
    expect(
      counts(await confirmed(site, items({ b: field('x'), a: field('y') }, { X: { b: 'one', a: 'two' } }))),
    ).toEqual({ unchanged: 1 })
    expect(await sql`select a, b from item`).toEqual([{ a: 'two', b: 'one' }])
  })

  it('give new rows a changed default', async ({ site, sql, column }) => {
    await site.apply(items({ tier: { type: 'text', defaultValue: 'free' } }))
    const report = await site.apply(items({ tier: { type: 'text', defaultValue: 'trial' } }, { Seeded: {} }))
    await sql`insert into item (id, organization_id, name) values ('own', 'default', 'The app')`
    expect(await column`select tier from item order by name`).toEqual(['trial', isSqlite ? 'free' : 'trial'])
    expect(codes(report.warnings)).toEqual(isSqlite ? ['STALE_DEFAULT'] : [])
  })
})

describe('a suspected rename', () => {
  const v1 = items({ qty: 'number' }, { A: { qty: 1 } })
  const v2 = (more) => items({ note: 'text', quantity: 'number' }, { A: { quantity: 1 } }, more)

  it('writes nothing unconfirmed, and is then a removal and an addition', async ({ site, sql }) => {
    await site.apply(v1)
    const error = await failure(site.apply(v2()))
    expect(error).toMatchObject({
      code: 'CONFIRMATION_REQUIRED',
      hazards: [{ kind: 'suspected_rename', hint: expect.stringContaining('--rename item.qty=quantity') }],
    })
    expect((await sql`select * from item`)[0]).not.toHaveProperty('quantity')
    await site.apply(v2(), { confirm: error.token })
    expect(await sql`select qty, quantity from item`).toEqual([{ qty: 1, quantity: 1 }])
  })

  it('is no hazard when the object lists it in removedFields', async ({ site }) => {
    await site.apply(v1)
    expect((await site.apply(v2({ removedFields: ['qty'] }))).hazards).toEqual([])
  })

  it('is a rename when the operator says so, and the same command works again', async ({ site, sql, column }) => {
    await site.apply(v1)
    await sql`update item set qty = 9`
    expect(codes((await failure(site.apply(v2(), { rename: 'item.qty=name' }))).problems)).toEqual(['INVALID_RENAME'])
    expect((await confirmed(site, v2(), { rename: { 'item.qty': 'quantity' } })).plan.fields.renamed).toEqual([
      { object: 'item', from: 'qty', to: 'quantity' },
    ])
    expect((await site.apply(v2(), { rename: ['item.qty=quantity'] })).changed).toBe(false)
    expect(await column`select quantity from item`).toEqual([9])
  })
})

describe('a type change', () => {
  it('converts a renamed field, so that the edit survives and no false edit appears', async ({ site, sql }) => {
    await site.apply(items({ qty: 'text' }, { A: { qty: '1' }, B: { qty: '2.50' }, C: { qty: '3' } }))
    await sql`update item set qty = '07' where name = 'C'`
    const version = (a) =>
      items(
        { quantity: { type: 'number', renamedFrom: 'qty' } },
        { A: { quantity: a }, B: { quantity: a + 1.5 }, C: { quantity: 3 } },
      )
    const report = await confirmed(site, version(1))
    expect([kinds(report), counts(report)]).toEqual([['type_change'], { unchanged: 3 }])
    expect(counts(await site.apply(version(10)))).toEqual({ updated: 2, unchanged: 1 })
    expect(await sql`select quantity, quantity__was_text as backup from item order by name`).toEqual([
      { quantity: 10, backup: '1' },
      { quantity: 11.5, backup: '2.50' },
      { quantity: 7, backup: '07' },
    ])
  })

  it('needs no confirming with convertedFrom, unless a value of any tenant does not convert', async ({ site, sql }) => {
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await site.apply(items({ qty: 'text' }, { A: { qty: '1' } }))
    const v2 = items({ qty: { type: 'number', convertedFrom: 'text' } }, { A: { qty: 1 } })
    expect((await site.apply(v2, { dryRun: true })).hazards).toEqual([])
    await sql`update item set qty = 'a dozen' where organization_id = 'b'`
    const plan = await site.apply(v2, { dryRun: true, tenants: ['a'] })
    expect(plan).toMatchObject({
      hazards: [{ kind: 'type_change', rows: 1 }],
      environment: { fields: [{ rows: 1, unconvertible: 0 }] },
    })
    const report = await confirmed(site, v2)
    expect(report.environment.fields).toEqual([
      { object: 'item', field: 'qty', change: 'retyped', rows: 2, unconvertible: 1 },
    ])
    expect(JSON.stringify([plan, report])).not.toContain('dozen')
    expect(await sql`select qty, qty__was_text from item where organization_id = 'b'`).toEqual([
      { qty: null, qty__was_text: 'a dozen' },
    ])
  })

  it.for([
    ['number', 1.5, 'text', '1.5', '1.5'],
    ['boolean', true, 'number', 1, 1],
    ['datetime', '2026-01-01T23:00:00-02:00', 'date', '2026-01-02', '2026-01-02'],
    ['select', 'a', 'multiselect', ['a'], '["a"]'],
    ['tags', ['a'], 'text', 'a', 'a'],
    ['text', '{"a":1}', 'json', { a: 1 }, '{"a":1}'],
    ['text', 'a@example.com', 'email', 'a@example.com', 'a@example.com'],
  ])('takes a %s %j to %s', async ([from, before, to, after, stored], { site, column }) => {
    await site.apply(items({ value: from }, { A: { value: before } }, { mode: 'upsert' }))
    expect(counts(await confirmed(site, items({ value: to }, { A: { value: after } }, { mode: 'upsert' })))).toEqual({
      unchanged: 1,
    })
    expect(await column`select value from item`).toEqual([stored])
  })

  it('keeps links when a lookup becomes a list, and rows when the key changes type', async ({ site, sql }) => {
    const version = (type, multiple, names) =>
      pack({
        objects: [object('item', { name: type, next: lookup('item', { multiple }) })],
        data: [
          dataset(
            'item',
            names.map((name) => ({ name, next: names[0] })),
          ),
        ],
      })
    await site.apply(version('text', false, ['01', '02']))
    expect(counts(await confirmed(site, version('number', true, [1, 2])))).toEqual({ unchanged: 2 })
    const rows = await sql`select id, next from item order by name`
    expect(rows.map(({ next }) => JSON.parse(next))).toEqual([[rows[0].id], [rows[0].id]])
  })

  it('to a computed field is a hazard, and leaves the column', async ({ site, column }) => {
    await site.apply(items({ total: 'number' }, { A: { total: 5 } }))
    expect(kinds(await confirmed(site, items({ total: 'formula' }, { A: {} })))).toEqual(['destructive_type_change'])
    expect(await column`select total from item`).toEqual([5])
  })

  it('is also what a removed field undergoes when it comes back with another type', async ({ site, column }) => {
    await site.apply(items({ qty: 'text' }, { A: { qty: '1' } }))
    await site.apply(items({}, { A: {} }))
    expect(kinds(await confirmed(site, items({ qty: 'number' }, { A: { qty: 2 } })))).toEqual(['type_change'])
    expect(await column`select qty from item`).toEqual([2])
  })

  beyondMysql(
    "leaves the app's children, indexes and triggers working, and fires none",
    async ({ site, db, sql, column }) => {
      await site.apply(items({ qty: 'text' }, { A: { qty: '1' } }))
      await db.exec(`
      create table child (item text references item (id) on delete cascade); insert into child select id from item;
      create table log (qty text); create index by_qty on item (qty);
      ${either({
        sqlite:
          'create trigger logging after update on item begin insert into log values (new.qty); end; create view big as select qty from item where qty > 5',
        postgres: `create function logging() returns trigger language plpgsql as $$ begin insert into log values (new.qty); return new; end $$;
          create trigger logging after update on item for each row execute function logging()`,
      })}`)
      await confirmed(site, items({ qty: 'number' }, { A: { qty: 1 } }))
      await sql`update item set qty = 10`
      expect(await column`select count(*) from child`).toEqual([1])
      expect(await column`select qty from log`).toEqual(['10'])
      expect(
        await column(
          either({
            sqlite: "select sql from sqlite_schema where name = 'by_qty'",
            postgres: "select indexdef from pg_indexes where indexname = 'by_qty'",
          }),
        ),
      ).toEqual([expect.stringMatching(/\(qty\)$/)])
      if (isSqlite) expect(await column`select qty from big`).toEqual([10])
    },
  )
})

describe('a changed unique', () => {
  const version = (unique, records = { A: { code: 'a' } }, more = {}) =>
    items({ code: { type: 'text', unique } }, records, more)
  const addTwin = (sql, tenant) =>
    sql`insert into item (id, organization_id, code) values (${`twin-${tenant}`}, ${tenant}, 'a')`

  it('fails only the tenant whose rows break it, and takes that one in once it is mended', async ({ site, sql }) => {
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await site.apply(version(false))
    await addTwin(sql, 'b')
    const report = await confirmed(site, version(true))
    expect(report.failures).toMatchObject([
      { tenant: 'b', error: { code: 'UNIQUE_VIOLATION', message: expect.stringContaining('"twin-b"') } },
    ])
    await expect(addTwin(sql, 'a')).rejects.toThrow(NOT_UNIQUE)
    await sql`delete from item where id = 'twin-b'`
    expect(await site.apply()).toMatchObject({ ok: true, warnings: [] })
    await expect(addTwin(sql, 'b')).rejects.toThrow(NOT_UNIQUE)
    await site.apply(version(false))
    await addTwin(sql, 'b')
  })

  it('applies when the same version mends the rows', async ({ site, sql }) => {
    await site.apply(version(false, { A: { code: 'a' }, B: { code: 'a' } }))
    expect(await confirmed(site, version(true, { A: { code: 'a' }, B: { code: 'b' } }))).toMatchObject({
      ok: true,
      warnings: [],
    })
    await expect(addTwin(sql, 'default')).rejects.toThrow(NOT_UNIQUE)
  })

  it('is refused where global rows break it', async ({ site, sql }) => {
    const global = { tenancy: { enabled: false } }
    await site.apply(version(false, undefined, global))
    await sql`insert into item (id, code) values ('twin', 'a')`
    expect((await failure(site.apply(version(true, undefined, global)))).code).toBe('SCHEMA_CONFLICT')
    expect((await failure(site.apply(version(false)))).message).toContain('tenancy cannot change')
  })
})

describe('the token', () => {
  it('confirms a downgrade, for just that content and those tenants', async ({ site }) => {
    await site.apply(items({}, { A: {} }, { version: '2.0.0' }))
    const older = (records) => items({}, records, { version: '1.0.0' })
    const { token, hazards } = await failure(site.apply(older({})))
    expect(hazards).toMatchObject([{ kind: 'downgrade' }])
    expect((await failure(site.apply(older({ B: {} }), { confirm: token }))).code).toBe('CONFIRMATION_REQUIRED')
    expect((await failure(site.apply(older({}), { confirm: token, tenants: ['default'] }))).code).toBe(
      'CONFIRMATION_REQUIRED',
    )
    expect((await site.apply(older({}), { confirm: token })).package).toEqual({
      id: 'app',
      version: '1.0.0',
      installedVersion: '2.0.0',
    })
  })

  it("does not confirm the deletion of a customer's row that it did not show", async ({ site, sql, column }) => {
    const exact = items({}, { A: {} }, { mode: 'replace' })
    await site.apply(exact)
    await sql`insert into item (id, organization_id, name) values ('1', 'default', 'Private')`
    const plan = await site.apply(exact, { dryRun: true })
    expect(JSON.stringify(plan)).not.toContain('Private')
    await sql`update item set id = '2' where id = '1'`
    expect((await failure(site.apply(exact, { confirm: plan.token }))).code).toBe('CONFIRMATION_REQUIRED')
    expect(await column`select count(*) from item`).toEqual([2])
  })
})
