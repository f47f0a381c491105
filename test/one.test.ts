import { rollBack } from './support/access.js'
import { dataset, pack, seeds } from './support/packages.js'
import {
  beyondMysql,
  codes,
  describe,
  expect,
  failure,
  it,
  onSqlite,
  planAndApply,
  SERIAL,
  siteOn,
  trigger,
} from './support/suite.js'

const SCHEMA = `
  create table board (id ${SERIAL}, organization_id text not null, name text not null);
  create table stage (
    id ${SERIAL}, organization_id text not null, name text not null, board_id integer references board, next_id integer references stage,
    is_default boolean not null default false, deleted_at timestamp);
  create unique index one_default on stage (organization_id, coalesce(board_id, 0)) where is_default`

/** The default is the name that ends in a star. The others leave the column out. */
function stages(number, names, more = {}) {
  const records = names.split(' ').map((name) => (name.endsWith('*') ? { name: name[0], is_default: true } : { name }))
  return pack({
    version: `${number}.0.0`,
    data: [dataset('stage', records, { columns: { is_default: { merge: { one: true } } }, ...more })],
  })
}

const DEFAULTS = `select organization_id || name from stage where is_default order by 1`
const IN_A = `and organization_id = 'a'`
const NONE = `update stage set is_default = false where is_default ${IN_A};`
const choose = (name) => `${NONE} update stage set is_default = true where name = '${name}' ${IN_A};`
const OWN = `${NONE} insert into stage (organization_id, name, is_default) values ('a', 'Own', true);`
const remove = (name) => `delete from stage where name = '${name}' ${IN_A};`

async function start(fixtures, doing = '') {
  const site = await siteOn(fixtures, SCHEMA)
  await site.apply(stages(1, 'A* B C'))
  await fixtures.db.exec(doing)
  return site
}

describe('under a unique index, the default ends with one row, and a rollback puts it back, where', () => {
  it.for([
    ['the customer did nothing', '', stages(2, 'A B* C'), 'aB bB'],
    ['the customer chose another', choose('C'), stages(2, 'A B* C'), 'aC bB'],
    ['the customer chose their own', OWN, stages(2, 'A B* C'), 'aOwn bB'],
    ['the customer chose the same', choose('B'), stages(2, 'A B* C'), 'aB bB'],
    ['the customer has none', NONE, stages(2, 'A B* C'), 'aB bB'],
    ['the customer deleted the old one', remove('A'), stages(2, 'A B* C'), 'aB bB'],
    [
      'the customer trashed the old one',
      `update stage set deleted_at = '2026-01-01' where name = 'A' ${IN_A}`,
      stages(2, 'A B* C'),
      'aB bB',
    ],
    ['the customer deleted the new one', remove('B'), stages(2, 'A B* C'), 'aA bB'],
    ['it goes to a new row', OWN, stages(2, 'A B C D*'), 'aOwn bD'],
    ['the old one is dropped and kept', '', stages(2, 'B* C'), 'aB bB'],
    ['the old one is dropped and deleted', remove('B'), stages(2, 'B* C', { onRemove: 'delete' }), 'aA bB'],
    [
      'the old one is dropped and in use',
      `update stage set next_id = id where name = 'A'; insert into stage (organization_id, name, next_id) select 'a', 'Own', id from stage where name = 'A' ${IN_A}`,
      stages(2, 'B* C', { onRemove: 'delete' }),
      'aB bB',
    ],
    ['the author names none', '', stages(2, 'A B C'), 'aA bA'],
  ])('%s', async ([, doing, second, expected], { db, open, sql, column }) => {
    const site = await start({ db, open }, doing)
    const rows = () => sql`select * from stage order by id`
    const before = await rows()
    expect((await planAndApply(site, second)).ok).toBe(true)
    expect((await column(DEFAULTS)).join(' ')).toBe(expected)
    expect((await site.apply()).changed).toBe(false)
    await rollBack(site)
    expect(await rows()).toEqual(before)
  })
})

it('a default that could not move still follows the author later, by a reseed or a release', async ({
  db,
  open,
  column,
}) => {
  const site = await start({ db, open }, `delete from stage where name = 'B'`)
  expect(codes((await site.apply(stages(2, 'A B* C'))).warnings)).toEqual(['FLAG_KEPT', 'FLAG_KEPT'])
  await site.reseed('app', { object: 'stage', key: 'B', tenants: ['a'] })
  expect(await column(DEFAULTS)).toEqual(['aB', 'bA'])
  await site.apply(stages(3, 'A B C*'))
  expect(await column(DEFAULTS)).toEqual(['aC', 'bC'])
})

it('takes the flag from a row that was dropped some releases ago', async ({ db, open, column }) => {
  const site = await start({ db, open })
  await site.apply(stages(2, 'B C'))
  await site.apply(stages(3, 'B C*'))
  expect(await column(DEFAULTS)).toEqual(['aC', 'bC'])
  await rollBack(site)
  expect(await column(DEFAULTS)).toEqual(['aA', 'bA'])
})

describe('a row that has kept the flag for want of another has it after a rollback of', () => {
  it.for([
    ['a release that names none either', 'A B C', 'A B C D'],
    ['a release that names another', 'A B C', 'A B* C'],
    ['a release that names it again', 'A B C', 'A* B C'],
    ['a release after the one that dropped it', 'B C', 'B C D'],
  ])('%s', async ([, second, third], { db, open, column }) => {
    const site = await start({ db, open })
    await site.apply(stages(2, second, { onRemove: 'delete' }), { confirm: true })
    await site.apply(stages(3, third, { onRemove: 'delete' }), { confirm: true })
    await rollBack(site)
    expect(await column(DEFAULTS)).toEqual(['aA', 'bA'])
  })
})

it('leaves the flag to a tenant that goes from a withdrawn release to one that names none', async ({
  db,
  open,
  column,
}) => {
  const site = await start({ db, open })
  await site.apply(stages(2, 'A* B C D'))
  await rollBack(site, { tenants: ['a'] })
  await site.apply(stages(3, 'A B C'))
  expect(await column(DEFAULTS)).toEqual(['aA', 'bA'])
})

it('takes back a flag that only the withdrawn release gave', async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, SCHEMA)
  await site.apply(stages(1, 'A B'))
  for (const names of ['A* B', 'A B C*']) {
    await site.apply(stages(2, names))
    await rollBack(site)
    expect(await column(DEFAULTS)).toEqual([])
  }
})

it.for(['addon', 'more'])(
  'keeps the flag on one row where the package %s ships rows to the table too',
  async (id, { db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const both = (number, names) => [
      stages(number, names),
      pack({ id, version: `${number}.0.0`, data: stages(number, 'Y Z').data }),
    ]
    await site.apply(both(1, 'A* B'))
    await site.apply(both(2, 'A B'))
    expect(await column(DEFAULTS)).toEqual(['aA', 'bA'])
    await site.apply(both(3, 'A B*'))
    expect(await column(DEFAULTS)).toEqual(['aB', 'bB'])
  },
)

it('takes the flag from a dropped row that can go only after a link has left it', async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, SCHEMA)
  const linked = (number, names, next) => {
    const version = stages(number, names, { onRemove: 'delete' })
    version.data[0].records.push({ name: 'Z', next_id: next })
    return version
  }
  await site.apply(linked(1, 'A*', 'A'))
  expect(await planAndApply(site, linked(2, 'B*', 'B'))).toMatchObject({ ok: true, totals: { removed: 2 } })
  expect(await column(DEFAULTS)).toEqual(['aB', 'bB'])
})

it("shows the customer's choice as a conflict, which revert gives up as a whole, and undo brings back", async ({
  db,
  open,
  column,
}) => {
  const site = await start({ db, open }, choose('C'))
  expect((await site.apply(stages(2, 'A B* C'))).totals.conflicts).toBe(1)
  expect((await site.drift({ state: 'conflict' })).rows).toMatchObject([{ tenant: 'a', key: 'B' }])
  for (const key of ['B', 'C']) {
    const { run } = await site.revert('app', { object: 'stage', key, tenants: ['a'] })
    expect(await column(DEFAULTS)).toEqual(['aB', 'bB'])
    await site.undo(run)
    expect(await column(DEFAULTS)).toEqual(['aC', 'bB'])
  }
  const { run } = await site.revert('app', { object: 'stage', tenants: ['a'] })
  await db.exec(OWN)
  expect(await site.undo(run)).toMatchObject({ ok: true, warnings: [{ code: 'UNDO_SKIPPED' }] })
  expect(codes((await site.revert('app', { object: 'stage', tenants: ['a'] })).warnings)).toEqual(['FLAG_KEPT'])
  expect(await column(DEFAULTS)).toEqual(['aOwn', 'bB'])
})

it("resolve keeps the customer's choice, and ends the conflict", async ({ db, open, column }) => {
  const site = await start({ db, open }, OWN)
  await site.apply(stages(2, 'A B* C'))
  await site.resolve('app', { object: 'stage', key: 'B', tenants: ['a'] })
  expect((await site.drift({ undelivered: true })).rows).toEqual([])
  expect(await column(DEFAULTS)).toEqual(['aOwn', 'bB'])
})

it('a rollback keeps a choice that the customer made since, and leaves one where the old is gone', async ({
  db,
  open,
  column,
}) => {
  const site = await start({ db, open })
  await site.apply(stages(2, 'A B* C'))
  await db.exec(`${choose('C')} delete from stage where name = 'A' and organization_id = 'b'`)
  await rollBack(site)
  expect(await column(DEFAULTS)).toEqual(['aC', 'bB'])
})

it('holds for each parent by itself', async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, SCHEMA)
  const version = (number, chosen, one = ['board_id']) =>
    pack({
      version: `${number}.0.0`,
      data: [
        dataset('board', { X: {}, Y: {} }),
        dataset(
          'stage',
          [...'XY'].flatMap((board) =>
            [...'123'].map((at) => ({ name: board + at, board_id: board, is_default: at === chosen })),
          ),
          { columns: { is_default: { merge: { one } } } },
        ),
      ],
    })
  expect((await failure(site.apply(version(1, '1', true)))).problems).toMatchObject([
    { message: expect.stringContaining('"X1" has it too') },
  ])
  await site.apply(version(1, '1'))
  await db.exec(
    `update stage set is_default = false where name = 'X1' ${IN_A}; update stage set is_default = true where name = 'X3' ${IN_A}`,
  )
  await planAndApply(site, version(2, '2'))
  expect(await column(DEFAULTS)).toEqual(['aX3', 'aY2', 'bX2', 'bY2'])
})

it("does not move the customer's default to a parent where it would lose its flag", async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, SCHEMA)
  const version = (number, board_id) =>
    pack({
      version: `${number}.0.0`,
      data: [
        dataset('board', { X: {}, Y: {} }),
        dataset(
          'stage',
          { A: { board_id: 'X', is_default: true }, B: { board_id }, C: { board_id: 'Y', is_default: true } },
          { columns: { is_default: { merge: { one: ['board_id'] } } } },
        ),
      ],
    })
  const boards = () => column`select b.name from stage s join board b on b.id = board_id where s.name = 'B' order by 1`
  await site.apply(version(1, 'X'))
  await db.exec(`${choose('C')}update stage set is_default = true where name = 'B' ${IN_A}`)
  expect(codes((await planAndApply(site, version(2, 'Y'))).warnings)).toEqual(['FLAG_KEPT'])
  expect([await column(DEFAULTS), await boards()]).toEqual([
    ['aB', 'aC', 'bA', 'bC'],
    ['X', 'Y'],
  ])
  expect((await site.explain('stage', 'B', { tenant: 'a' })).reasons).toMatchObject([
    { reason: 'edited' },
    { reason: 'one' },
  ])

  await db.exec(`update stage set is_default = false where name = 'C' ${IN_A}`)
  await site.apply(version(3, 'Y'))
  expect([await column(DEFAULTS), await boards()]).toEqual([
    ['aB', 'bA', 'bC'],
    ['Y', 'Y'],
  ])
})

it("keeps the customer's choice when the parent's id is renamed and the author chooses anew", async ({
  db,
  site,
  column,
}) => {
  await db.exec(`create table board (name text primary key);
    create table stage (id ${SERIAL}, board_id text not null references board on update cascade, name text, is_default boolean)`)
  const nested = {
    stages: { object: 'stage', parent: 'board_id', columns: { is_default: { merge: { one: ['board_id'] } } } },
  }
  const stages = (chosen) => [...'ABC'].map((name) => ({ name, is_default: name === chosen }))
  await site.apply(seeds(dataset('board', { X: { stages: stages('A') }, Y: { stages: stages('A') } }, { nested })))
  await db.exec(`update stage set is_default = (name = 'B' and board_id = 'X');
    insert into stage (board_id, name, is_default) values ('Y', 'Own', true)`)
  const renamed = { V: { $was: 'X', stages: stages('C') }, W: { $was: 'Y', stages: stages('C') } }
  expect((await planAndApply(site, seeds(dataset('board', renamed, { nested })))).warnings).toEqual([])
  expect(await column`select board_id || name from stage where is_default order by 1`).toEqual(['VB', 'WOwn'])
})

it("a rollback deletes a new parent with its default, though another parent's default is gone", async ({
  db,
  open,
  column,
}) => {
  const site = await siteOn({ db, open }, SCHEMA)
  const nested = {
    stages: { object: 'stage', parent: 'board_id', columns: { is_default: { merge: { one: ['board_id'] } } } },
  }
  const board = (next_id) => ({ stages: [{ name: 'A', is_default: true, next_id }] })
  await site.apply(pack({ data: [dataset('board', { X: board(undefined) }, { nested })] }))
  await site.apply(pack({ version: '2.0.0', data: [dataset('board', { X: board(null), Y: board(null) }, { nested })] }))
  await db.exec(`delete from stage where board_id in (select id from board where name = 'X')`)
  await site.rollback('app', { confirm: true })
  expect(await column`select name from board`).toEqual(['X', 'X'])
})

it('reseed delivers what a row missed while it was in the trash', async ({ db, open, column }) => {
  const site = await start({ db, open }, `update stage set deleted_at = '2026-01-01' where name = 'B' ${IN_A}`)
  await site.apply(stages(2, 'A B* C'))
  await db.exec('update stage set deleted_at = null')
  expect((await site.explain('stage', 'B', { tenant: 'a' })).reasons[0].command).toContain('reseed')
  await site.reseed('app', { object: 'stage', key: 'B', tenants: ['a'] })
  expect(await column(DEFAULTS)).toEqual(['aB', 'bB'])
})

it('takes null and false alike for off', async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, SCHEMA.replace('not null default false', ''))
  await site.apply(stages(1, 'A* B'))
  await db.exec(`update stage set is_default = false where name = 'B'`)
  await site.apply(stages(2, 'A B*'))
  expect(await column(DEFAULTS)).toEqual(['aB', 'bB'])
})

beyondMysql("moves under the app's own trigger that clears the other rows", async ({ db, open, column }) => {
  const clear =
    'update stage set is_default = false where new.is_default and is_default and organization_id = new.organization_id and id <> new.id'
  const site = await siteOn(
    { db, open },
    `${SCHEMA}; drop index one_default; ${trigger('clear', 'update', 'stage', { sqlite: clear, postgres: clear })}`,
  )
  await site.apply(stages(1, 'A B*'))
  expect((await planAndApply(site, stages(2, 'A* B'))).ok).toBe(true)
  expect(await column(DEFAULTS)).toEqual(['aA', 'bA'])
})

it("a rollback leaves the default on a row that kept it when its record's condition stopped holding", async ({
  db,
  open,
  column,
}) => {
  await db.exec(`${SCHEMA}; create table org (id text primary key, plan text); insert into org values ('a', 'pro')`)
  const site = await open({ tenantSource: { table: 'org' } })
  for (const version of [stages(1, 'A* B', { onRemove: 'delete' }), stages(2, 'A* B C', { onRemove: 'delete' })]) {
    version.data[0].records[0].$when = "os.org.plan == 'pro'"
    await site.apply(version)
  }
  await db.exec("update org set plan = 'free'")
  expect(codes((await site.sync('a')).warnings)).toEqual(['FLAG_KEPT'])
  await rollBack(site)
  expect(await column(DEFAULTS)).toEqual(['aA'])
})

/** The board X, with these stages nested in it. */
function board(number, names) {
  const { records, columns } = stages(number, names, { columns: { is_default: { merge: { one: ['board_id'] } } } })
    .data[0]
  const nested = { stages: { object: 'stage', parent: 'board_id', columns } }
  const data = [dataset('board', { X: { stages: records } }, { nested, onRemove: 'delete' })]
  return pack({ version: `${number}.0.0`, data })
}

it('a rollback says which row stays away since its parent is in the trash, and it lands later', async ({
  db,
  open,
  column,
}) => {
  const site = await siteOn({ db, open }, `${SCHEMA}; alter table board add deleted_at timestamp`)
  await site.apply(board(1, 'A* B'))
  await site.apply(board(2, 'A*'), { confirm: true })
  await db.exec(`update board set deleted_at = '2026-01-01' where organization_id = 'a'`)
  expect((await rollBack(site)).warnings).toMatchObject([{ code: 'UNDO_SKIPPED', tenant: 'a' }])
  await db.exec('update board set deleted_at = null')
  await site.apply(board(3, 'A* B'))
  expect(await column`select organization_id from stage where name = 'B' order by 1`).toEqual(['a', 'b'])
})

it('warns where a parent comes back without its default', async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, SCHEMA.replace('references board', '$& on delete cascade'))
  await site.apply(board(1, 'A* B'))
  await db.exec(remove('B'))
  await site.apply(board(2, 'A B*'))
  await db.exec(`delete from board where organization_id = 'a'`)
  const { warnings } = await site.reseed('app', { object: 'board', key: 'X', tenants: ['a'] })
  expect(warnings).toMatchObject([{ code: 'FLAG_KEPT', message: expect.stringContaining('["X","B"]') }])
  await site.reseed('app', { object: 'stage', key: ['X', 'B'], tenants: ['a'] })
  expect(await column(DEFAULTS)).toEqual(['aB', 'bB'])
})

it('warns where two packages each choose a default for one parent', async ({ db, open }) => {
  const site = await siteOn({ db, open }, SCHEMA)
  await site.apply(board(1, 'A* B'))
  const columns = { is_default: { merge: { one: ['board_id'] } } }
  const warningsFor = async (board_id) => {
    const data = [dataset('stage', { P: { board_id, is_default: true } }, { columns })]
    return codes((await site.apply(pack({ id: 'addon', data }), { dryRun: true })).warnings)
  }
  expect([await warningsFor('X'), await warningsFor(null)]).toEqual([['FLAG_KEPT'], []])
})

/** Stages such as "XA*", which is A on the board X, and its default. */
function placed(number, names) {
  const records = names.split(' ').map(([board_id, name, star]) => ({ name, board_id, is_default: star === '*' }))
  const columns = { is_default: { merge: { one: ['board_id'] } } }
  return pack({
    version: `${number}.0.0`,
    data: [dataset('board', { X: {}, Y: {} }), dataset('stage', records, { columns })],
  })
}

it("a rollback gives the customer's default its flag back, where the release had moved it away", async ({
  db,
  open,
  column,
}) => {
  const site = await siteOn({ db, open }, SCHEMA)
  await site.apply(placed(1, 'XA* XB XC'))
  await db.exec(choose('C'))
  await site.apply(placed(2, 'XA XB* XC'))
  await site.apply(placed(3, 'XA XB* YC*'))
  expect(await column(DEFAULTS)).toEqual(['aB', 'aC', 'bB', 'bC'])
  await rollBack(site)
  expect(await column(DEFAULTS)).toEqual(['aC', 'bB'])
  expect((await site.drift({ state: 'conflict' })).rows).toMatchObject([{ tenant: 'a', key: 'B' }])
})

it('lets two parents trade their defaults under a unique index', async ({ db, open, column }) => {
  const site = await siteOn(
    { db, open },
    SCHEMA.replace('coalesce(board_id, 0)', 'board_id').replace('references board', 'not null $&'),
  )
  await site.apply(placed(1, 'XA* YB*'))
  expect((await planAndApply(site, placed(2, 'YA* XB*'))).ok).toBe(true)
  expect(
    await column`select b.name from stage s join board b on b.id = board_id where is_default and s.name = 'A'`,
  ).toEqual(['Y', 'Y'])
  expect(await column(DEFAULTS)).toEqual(['aA', 'aB', 'bA', 'bB'])
})

it('a revert reports no edit for a flag that stays only because the author chose no other row', async ({
  db,
  open,
}) => {
  const site = await start({ db, open })
  await site.apply(stages(2, 'A B C'))
  const { totals, warnings } = await site.revert('app', { object: 'stage', tenants: ['a'] })
  expect([totals.kept, codes(warnings)]).toEqual([0, ['FLAG_KEPT']])
})

it.for(['A* B C', 'A B* C'])(
  'a revert that also rolls the tenant back from %s leaves the flag where it had waited',
  async (bad, { db, open, column }) => {
    const site = await start({ db, open })
    for (const [at, names] of ['A B C', bad].entries()) await site.apply(stages(at + 2, names))
    await rollBack(site, { tenants: ['b'] })
    await site.revert('app', { object: 'stage', tenants: ['a'] })
    expect(await column(DEFAULTS)).toEqual(['aA', 'bA'])
  },
)

onSqlite('a dropped default stays beside a row whose id may have been reused', async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, SCHEMA.replaceAll(' autoincrement', ''))
  await site.apply(stages(1, 'A* B'))
  await db.exec("update stage set name = 'Mine' where name = 'B'")
  await site.apply(stages(2, 'B', { onRemove: 'delete' }))
  expect(await column(DEFAULTS)).toEqual(['aA', 'bA'])
})

it('a rollback gives no flag to a row that it puts back into the trash', async ({ db, open, column }) => {
  const site = await start({ db, open }, `update stage set deleted_at = '2026-01-01' where name = 'B' ${IN_A}`)
  await site.apply(stages(2, 'A B* C'))
  await site.apply(stages(3, 'A B C', { mode: 'replace', columns: {} }), { confirm: true })
  await rollBack(site)
  expect(await column`select name from stage where deleted_at is not null`).toEqual(['B'])
  expect(await column(DEFAULTS)).toEqual(['aA', 'bB'])
  await db.exec('update stage set deleted_at = null')
  await site.apply(stages(4, 'A B* C'))
  expect(await column(DEFAULTS)).toEqual(['aB', 'bB'])
})

it("a rollback gives the flag back with the customer's own row that replace had deleted", async ({
  db,
  open,
  column,
}) => {
  const site = await start({ db, open }, OWN)
  await site.apply(stages(2, 'A B* C'))
  await site.apply(stages(3, 'A B C', { mode: 'replace', columns: {} }), { confirm: true })
  expect(codes((await rollBack(site)).warnings)).not.toContain('UNDO_SKIPPED')
  expect(await column(DEFAULTS)).toEqual(['aOwn', 'bB'])
})

it.for([
  ['deleted', remove('B')],
  ['put in the trash', `update stage set deleted_at = '2026-01-01' where name = 'B' ${IN_A}`],
])(
  'a rollback leaves the flag where it is if the overwritten choice has been %s since',
  async ([, doing], { db, open, column }) => {
    const site = await start({ db, open }, choose('B'))
    await site.apply(
      stages(2, 'A* B C', {
        mode: 'upsert',
        columns: {},
        records: [{ name: 'A', is_default: true }, { name: 'B', is_default: false }, { name: 'C' }],
      }),
      { confirm: true },
    )
    await db.exec(doing)
    expect(codes((await rollBack(site)).warnings)).toContain('FLAG_KEPT')
    expect(await column(DEFAULTS)).toEqual(['aA', 'bA'])
  },
)

it('a rollback leaves the flag where it is if its earlier row is gone, also after a run has noticed that', async ({
  db,
  open,
  column,
}) => {
  const site = await start({ db, open })
  await site.apply(stages(2, 'A B* C'))
  await db.exec(remove('A'))
  await site.apply(
    stages(3, 'A B* C', { records: [{ name: 'A', next_id: 'B' }, { name: 'B', is_default: true }, { name: 'C' }] }),
  )
  await rollBack(site, { to: '1.0.0' })
  expect(await column(DEFAULTS)).toEqual(['aB', 'bA'])
})

it('an undo that can put back nothing but a flag, and may not, changes nothing', async ({ db, open, column }) => {
  const site = await start({ db, open }, NONE)
  const { run } = await site.revert('app', { object: 'stage', confirm: true })
  expect(await site.undo(run)).toMatchObject({
    changed: false,
    totals: { updated: 0 },
    warnings: [{ code: 'UNDO_SKIPPED', message: expect.stringContaining('no other row would have the flag') }],
  })
  expect(await column(DEFAULTS)).toEqual(['aA', 'bA'])
})

it.for([
  ['shipped the same choice', stages(3, 'A B C*')],
  ['deleted the chosen row', stages(3, 'A*', { mode: 'replace', columns: {} })],
])(
  'a choice that was made under one withdrawn release outlasts a second that %s',
  async ([, second], { db, open, column }) => {
    const site = await start({ db, open })
    await site.apply(stages(2, 'A B* C'))
    await db.exec(choose('C'))
    await site.apply(second, { confirm: true })
    await rollBack(site, { to: '1.0.0' })
    expect(await column(DEFAULTS)).toEqual(['aC', 'bA'])
  },
)
