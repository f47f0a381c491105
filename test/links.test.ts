import { ref } from 'seedkeep'
import { addOn, base, grants, perms, roles, SCHEMA, withTables } from './support/linked-tables.js'
import { dataset, lookup, object, pack, STATUS } from './support/packages.js'
import { codes, counts, describe, expect, it, onSqlite, SERIAL } from './support/suite.js'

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

describe('a purge', () => {
  withTables('has no say over a record that goes to another package', async ({ run, sql, column }) => {
    await run('apply', base(roles({ A: {}, B: {} })))
    await sql`delete from role where organization_id = 'b' and name = 'B'`
    await run('purge', 'base', { tenants: ['b'] })
    await run('apply', base(roles({})))
    await run('apply', addOn(roles({ A: {}, B: {} })))
    expect(await column`select organization_id || name from role order by 1`).toEqual(['aA', 'aB', 'bA'])
  })

  withTables(
    "and a reseed bring back no grant of another package's that was revoked",
    async ({ run, revoke, granted }) => {
      await run('apply', [base(perms({ p: {} }), roles({ A: {} })), addOn(grants(['A p']))])
      await revoke('b')
      await run('purge', 'base', { tenants: ['b'] })
      await run('reseed', 'base')
      expect(await granted()).toEqual(['a A p'])
    },
  )
})

withTables(
  'a package is not forgotten while a lagging tenant has records that left it',
  async ({ site, run, sql, column }) => {
    await run('apply', base(roles({ A: {} })))
    await sql`delete from role where organization_id = 'b'`
    await run('apply', [base(roles({})), addOn(roles({ A: {} }))], { tenants: ['a'] })
    await expect(site.uninstall('base', { forget: true })).rejects.toMatchObject({ code: 'PACKAGE_NEEDED' })
    await run('apply')
    await run('uninstall', 'base', { forget: true })
    await run('apply', addOn(roles({ A: { color: 'red' } })))
    expect(await column`select organization_id || color from role`).toEqual(['ared'])
  },
)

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

withTables.for([
  ['time not null', '10:00:00', '11:00:00'],
  ['real not null check (v > 0 and v < 1)', 0.25, 0.5],
  ["text not null check (length(v) = 7 and v like '#%')", '#ff0000', '#00ff00'],
])('two rows swap their values in a unique column of %s', async ([type, one, other], { db, run, column }) => {
  await db.exec(`create table swap (id ${SERIAL}, name text, v ${type} unique)`)
  await run('apply', base(dataset('swap', { A: { v: one }, B: { v: other } })))
  await run('apply', base(dataset('swap', { A: { v: other }, B: { v: one } })))
  expect(await column`select name from swap order by v`).toEqual(one < other ? ['B', 'A'] : ['A', 'B'])
})

withTables('two rows swap parents, and keep a position that is unique within each', async ({ db, run, column }) => {
  await db.exec(
    `create table seat (id ${SERIAL}, name text, role_id integer not null references role, at integer not null, unique (role_id, at))`,
  )
  const seated = (x, y) =>
    base(roles({ A: {}, B: {} }), dataset('seat', { x: { role_id: x, at: 1 }, y: { role_id: y, at: 1 } }))
  await run('apply', seated('A', 'B'))
  await run('apply', seated('B', 'A'))
  expect(
    await column`select distinct seat.name || role.name || at from seat join role on role.id = role_id order by 1`,
  ).toEqual(['xB1', 'yA1'])
})

withTables(
  'the links of a package that is only adopted follow a row that comes back',
  async ({ site, db, run, column }) => {
    await db.exec(`insert into role (id, organization_id, name) values (90, 'a', 'A');
    insert into rule (organization_id, name, role_id) values ('a', 'R', 90)`)
    for (const one of [base(roles({ A: {} })), addOn(dataset('rule', { R: { role_id: 'A' } }))])
      await run('adopt', one, { tenants: ['a'] })
    await db.exec('delete from role')
    await run('reseed', 'base', { tenants: ['a'] })
    expect(await column`select role.name from rule join role on role.id = role_id`).toEqual(['A'])
    expect((await site.drift()).rows).toEqual([])
  },
)

it.for(['revert', 'upsert'])(
  '%s writes no id of a deleted row over an edited list or ref()',
  async (how, { site, sql }) => {
    const both = ['Open', 'Done']
    const release = pack({
      objects: [STATUS, object('board', { name: 'text', list: lookup('status', { multiple: true }), rule: 'json' })],
      data: [
        dataset('status', { Open: {}, Done: {} }),
        dataset('board', { All: { list: both, rule: both.map((key) => ref('status', key)) } }, { mode: 'upsert' }),
      ],
    })
    const held = async () => Object.values((await sql`select list, rule from board`)[0]).map((one) => JSON.parse(one))
    await site.apply(release)
    const ids = [await site.idOf('status', 'Open'), await site.idOf('status', 'Done')]
    await sql`delete from status where name = 'Open'`
    await sql`update board set list = '["own"]', rule = '["own"]'`
    await (how === 'revert' ? site.revert('app', { object: 'board' }) : site.apply(release))
    expect(await held()).toEqual([ids.slice(1), ids.slice(1)])
    await site.reseed('app', { object: 'status' })
    expect(await held()).toEqual([ids, ids])
  },
)

it('a link that went with its target while its record was dropped follows once both are back', async ({
  db,
  open,
  column,
}) => {
  await db.exec(`create table team (id ${SERIAL}, organization_id text not null, name text);
    create table queue (id ${SERIAL}, organization_id text not null, name text, team_id integer references team on delete set null)`)
  const site = await open()
  const version = (queues) =>
    pack({ data: [dataset('team', { Support: {} }), dataset('queue', { Other: {}, ...queues })] })
  const shipped = version({ Inbox: { team_id: 'Support' } })
  await site.addTenant('a')
  for (const one of [shipped, version({})]) await site.apply(one)
  await db.exec('delete from team')
  await site.reseed('app')
  await site.apply(shipped)
  expect(await column`select team_id from queue where name = 'Inbox'`).toEqual(await column`select id from team`)
})
