import { dataset, pack } from './support/packages.js'
import { codes, counts, describe, either, expect, it, onSqlite, SERIAL } from './support/suite.js'

const ID = either({ sqlite: 'integer primary key', postgres: SERIAL })
const SCHEMA = `
  create table perm (code text primary key, label text);
  create table role (id ${ID}, organization_id text not null, name text not null, color text, unique (organization_id, name));
  create table may (
    role_id integer not null references role on delete cascade,
    perm_code text not null references perm on update cascade,
    primary key (role_id, perm_code));
  create table rule (
    id ${SERIAL}, organization_id text not null, name text not null,
    role_id integer references role on delete set null, perm_code text references perm on update cascade)`

const perms = (records, more = {}) =>
  dataset(
    'perm',
    Object.entries(records).map(([code, fields]) => ({ code, ...fields })),
    { externalId: 'code', onRemove: 'delete', ...more },
  )
const roles = (records, more = {}) => dataset('role', records, { onRemove: 'delete', ...more })
const grants = (pairs, more = {}) =>
  dataset(
    'may',
    pairs.map((pair) => ({ role_id: pair.split(' ')[0], perm_code: pair.split(' ')[1] })),
    { externalId: ['role_id', 'perm_code'], onRemove: 'delete', ...more },
  )
const base = (...data) => pack({ id: 'base', data })
const addOn = (...data) => pack({ id: 'add-on', data })

const withTables = it.extend({
  site: async ({ db, open }, use) => {
    await db.exec(SCHEMA)
    const site = await open()
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await use(site)
  },
  /** Runs an operation after its plan, which must say the same. */
  run: async ({ site }, use) =>
    use(async (operation, first, options = {}) => {
      const plan = await site[operation](first, { ...options, dryRun: true })
      const report = await site[operation](first, { ...options, confirm: plan.token })
      expect(report).toMatchObject({ ok: true, totals: plan.totals, hazards: plan.hazards, changed: plan.changed })
      return report
    }),
  granted: async ({ column }, use) =>
    use(
      () =>
        column`select organization_id || ' ' || name || ' ' || perm_code from may join role on id = role_id order by 1`,
    ),
  revoke: async ({ sql }, use) =>
    use((tenant) => sql`delete from may where role_id in (select id from role where organization_id = ${tenant})`),
})

describe('a plan sees what the global rows will be', () => {
  withTables.for(['merge', 'replace'])(
    'when a new one is granted to an existing role, under %s',
    async (mode, { run, granted }) => {
      await run('apply', base(perms({ read: {} }), roles({ Admin: {} }), grants(['Admin read'], { mode })))
      const report = await run(
        'apply',
        base(perms({ read: {}, edit: {} }), roles({ Admin: {} }), grants(['Admin read', 'Admin edit'], { mode })),
      )
      expect(report.totals.inserted).toBe(3)
      expect(await granted()).toEqual(['a Admin edit', 'a Admin read', 'b Admin edit', 'b Admin read'])
    },
  )

  withTables('when the new one has a generated id', async ({ db, run, column }) => {
    await db.exec(`create table flag (id ${SERIAL}, name text);
      create table has (role_id integer not null references role, flag_id integer not null references flag, primary key (role_id, flag_id))`)
    const flags = (...names) =>
      base(
        roles({ Admin: {} }),
        dataset(
          'flag',
          names.map((name) => ({ name })),
        ),
        dataset(
          'has',
          names.map((flag_id) => ({ role_id: 'Admin', flag_id })),
          { externalId: ['role_id', 'flag_id'], mode: 'replace' },
        ),
      )
    await run('apply', flags('x'))
    expect((await run('apply', flags('x', 'y'))).totals.inserted).toBe(3)
    expect(await column`select count(*) from has`).toEqual([4])
  })

  withTables('when a primary key is renamed and given to a new one', async ({ run, granted, revoke }) => {
    await run('apply', base(perms({ p: {} }), roles({ Admin: {} }), grants(['Admin p'])))
    await revoke('b')
    const report = await run(
      'apply',
      base(perms({ q: { $was: 'p' }, p: {} }), roles({ Admin: {} }), grants(['Admin q', 'Admin p'])),
    )
    expect(report.totals.inserted).toBe(3)
    expect(await granted()).toEqual(['a Admin p', 'a Admin q', 'b Admin p'])
  })
})

describe('two packages', () => {
  const [before, after] = [
    base(perms({ p: {} }), roles({ Editor: {} })),
    base(perms({ p: {} }), roles({ Author: { $was: 'Editor' }, Editor: {} })),
  ]

  withTables.for([
    ['in one run', [[after, addOn(grants(['Author p']))]]],
    ['in runs of their own', [after, addOn(grants(['Author p']))]],
    ['with the second left as it is', [after]],
  ])(
    'keep a grant on a renamed role whose name is reused, %s',
    async ([, releases], { site, run, granted, revoke }) => {
      await run('apply', [before, addOn(grants(['Editor p']))])
      await revoke('b')
      for (const release of releases) await run('apply', release)
      await site.addTenant('c')
      expect(await granted()).toEqual(['a Author p', 'c Author p'])
    },
  )

  withTables('in one run read a reused name as a fresh install would', async ({ run, granted }) => {
    await run('apply', [before, addOn(grants(['Editor p']))])
    await run('apply', [after, addOn(grants(['Editor p']))])
    expect(await granted()).toEqual(['a Editor p', 'b Editor p'])
  })

  withTables(
    "fail a tenant that lacks the other package's new record, and take no other row for it",
    async ({ site, run, granted }) => {
      await run('apply', before)
      await run('apply', after, { tenants: ['a'] })
      const { failures } = await site.apply(addOn(grants(['Editor p'])))
      expect(failures).toMatchObject([
        { tenant: 'b', error: { code: 'UNRESOLVED_REFERENCE', hint: expect.stringContaining('"base"') } },
      ])
      expect(await granted()).toEqual(['a Editor p'])
    },
  )

  withTables.for([[['a', 'b']], [['a']]])(
    'see no edit after a primary key was renamed for %j',
    async ([tenants], { site, run, granted, column }) => {
      const linked = (perm_code, pairs) => addOn(dataset('rule', { R: { perm_code } }), grants(pairs))
      await run('apply', [base(perms({ p: {}, z: {} }), roles({ Admin: {} })), linked('p', ['Admin p'])])
      await run('apply', base(perms({ q: { $was: 'p' }, z: {} }), roles({ Admin: {} })), { tenants })
      expect((await site.drift()).rows).toEqual([])
      expect(counts(await run('apply', linked('z', [])))).toEqual({ updated: 2, removed: 2 })
      expect(await column`select perm_code from rule`).toEqual(['z', 'z'])
      expect(await granted()).toEqual([])
    },
  )

  const moves = {
    'in one run': async (run, from, to) => run('apply', [from, to]),
    'in two runs': async (run, from, to) => [await run('apply', from), await run('apply', to)],
    'for tenants that catch up with the giver alone': async (run, from, to) => [
      await run('apply', [from, to], { tenants: [] }),
      await run('apply', from),
    ],
  }
  withTables.for(Object.keys(moves))(
    'pass on a record with its rows, edits and deletions, %s',
    async (way, { site, run, sql, column }) => {
      const shipping = (id, color) => pack({ id, data: [dataset('role', color ? { X: { color }, Y: { color } } : {})] })
      await run('apply', [shipping('base', 'red'), shipping('add-on')])
      await sql`delete from role where organization_id = 'a' and name = 'X'`
      await sql`update role set color = 'mine' where organization_id = 'a'`
      await moves[way](run, shipping('base'), shipping('add-on', 'blue'))
      await site.uninstall('base', { forget: true })
      await run('apply', shipping('add-on', 'green'))
      expect(await column`select organization_id || name || color from role order by 1`).toEqual([
        'aYmine',
        'bXgreen',
        'bYgreen',
      ])
      expect(await site.seededRecordIds('role')).toHaveLength(3)
    },
  )
})

describe('a tenant that skips versions', () => {
  withTables.for([
    ['delete', 'red', ['A new']],
    ['delete', 'mine', ['A new', 'B mine']],
    ['keep', 'red', ['A new', 'B red']],
  ])(
    'gets a reused name whose old record was dropped with %s, its color being %s',
    async ([onRemove, color, rows], { run, sql, column }) => {
      await run('apply', base(roles({ A: { color: 'red' } })))
      await sql`update role set color = ${color}`
      await run('apply', base(roles({ B: { $was: 'A', color: 'red' }, A: { color: 'new' } })), { tenants: ['a'] })
      await run('apply', base(roles({ A: { color: 'new' } }, { onRemove })))
      for (const tenant of ['a', 'b'])
        expect(
          await column`select name || ' ' || color from role where organization_id = ${tenant} order by 1`,
        ).toEqual(rows)
    },
  )

  withTables.for([[true], [false]])(
    'keeps its rows apart when two keys swap twice, with a version between: %s',
    async ([isBetween], { run, sql, column }) => {
      const named = (red, blue, swaps) =>
        base(
          roles({
            [red]: { color: 'red', $was: swaps ? blue : null },
            [blue]: { color: 'blue', $was: swaps ? red : null },
          }),
        )
      await run('apply', named('A', 'B', false))
      const before = await sql`select id, name, color from role order by id`
      await run('apply', named('B', 'A', true), { tenants: ['a'] })
      if (isBetween) await run('apply', named('B', 'A', false), { tenants: ['a'] })
      await run('apply', named('A', 'B', true))
      expect(await sql`select id, name, color from role order by id`).toEqual(before)
      expect(await column`select count(*) from role`).toEqual([4])
    },
  )
})

describe('undo', () => {
  const shipping = (pairs, more = []) => base(perms({ p: {} }), roles({ Admin: {}, Guest: {} }), grants(pairs), ...more)

  for (const tenant of ['a', 'b'])
    withTables(
      `puts no row back under a role of tenant ${tenant} that has taken the id`,
      async ({ run, sql, granted }) => {
        await run('apply', shipping(['Admin p', 'Guest p']))
        const dropped = await run('apply', shipping([]))
        await sql`delete from role where organization_id = 'b' and name = 'Guest'`
        await sql`insert into role (organization_id, name) values (${tenant}, 'Own')`
        const report = await run('undo', dropped.run, { tenants: ['b'] })
        expect(await granted()).toEqual(['b Admin p'])
        expect(report.warnings).toMatchObject([{ code: 'UNDO_SKIPPED', tenant: 'b', object: 'may' }])
      },
    )

  withTables(
    "puts no cell back that points at a customer's role whose id has passed on, and undoes the rest",
    async ({ run, sql, column }) => {
      const rule = (mode) => [
        dataset('rule', [{ $key: 'r', name: 'R', role_id: 'Admin' }], { externalId: '$key', mode }),
      ]
      await run('apply', shipping([], rule('merge')))
      await sql`insert into role (organization_id, name) values ('b', 'First')`
      await sql`update rule set name = 'Mine', role_id = (select max(id) from role) where organization_id = 'b'`
      const overwritten = await run('apply', shipping([], rule('upsert')))
      await sql`delete from role where name = 'First'`
      await sql`insert into role (organization_id, name) values ('b', 'Second')`
      const report = await run('undo', overwritten.run)
      expect(
        await column`select rule.name || ' ' || role.name from rule join role on role.id = role_id order by 1`,
      ).toEqual(['Mine Admin', 'R Admin'])
      expect(report.warnings).toContainEqual(expect.objectContaining({ code: 'UNDO_SKIPPED', field: 'role_id' }))
    },
  )

  withTables('follows a primary key that was renamed and reused since', async ({ run, granted }) => {
    await run('apply', shipping(['Admin p']))
    const dropped = await run('apply', shipping([]))
    await run('apply', base(perms({ q: { $was: 'p' }, p: {} }), roles({ Admin: {}, Guest: {} }), grants([])))
    await run('undo', dropped.run)
    expect(await granted()).toEqual(['a Admin q', 'b Admin q'])
  })
})

withTables.for(['', 'check (position between 0 and 200)'])(
  '200 rows reverse their unique positions %s',
  async (check, { db, run, column }) => {
    await db.exec(
      `create table step (id ${SERIAL}, organization_id text not null, name text, position integer not null ${check}, unique (organization_id, position))`,
    )
    const steps = (positionOf) =>
      base(
        dataset(
          'step',
          Array.from({ length: 200 }, (_, at) => ({ name: String(at), position: positionOf(at) })),
        ),
      )
    await run(
      'apply',
      steps((at) => at + 1),
    )
    expect(
      counts(
        await run(
          'apply',
          steps((at) => 200 - at),
        ),
      ),
    ).toEqual({ updated: 400 })
    expect(await column`select distinct cast(name as integer) + position from step`).toEqual([200])
  },
)

withTables.for([[true], [false]])(
  'reseed matches a row that was made again by hand, and links follow it, in one package: %s',
  async ([isOne], { site, run, sql, column, granted }) => {
    const [own, linking] = [
      [perms({ p: {} }), roles({ Admin: {} })],
      [grants(['Admin p']), dataset('rule', { R: { role_id: 'Admin' } })],
    ]
    await run('apply', isOne ? base(...own, ...linking) : [base(...own), addOn(...linking)])
    await sql`delete from role where organization_id = 'a'`
    await sql`insert into role (id, organization_id, name) values (99, 'a', 'Admin')`
    const report = await run('reseed', 'base', { tenants: ['a'] })
    expect([report.changed, codes(report.warnings), report.totals.kept]).toEqual([true, ['ROWS_MATCHED'], 0])
    expect(await column`select role_id from rule where organization_id = 'a'`).toEqual([99])
    expect(await granted()).toEqual(['a Admin p', 'b Admin p'])
    expect((await site.drift()).rows).toEqual([])
  },
)

onSqlite('links follow a renamed primary key where foreign keys are switched off', async ({ db, open, column }) => {
  await db.exec(`${SCHEMA}; pragma foreign_keys = off`)
  const site = await open({ database: db.connect() })
  await site.addTenant('a')
  await site.apply(base(perms({ p: {} }), roles({ Admin: {} }), grants(['Admin p'])))
  await site.apply(base(perms({ q: { $was: 'p' } }), roles({ Admin: {} }), grants(['Admin q'])))
  expect(await column`select perm_code from may`).toEqual(['q'])
})
