import { dataset, pack } from './support/packages.js'
import { codes, describe, expect, failure, it, SERIAL, siteOn } from './support/suite.js'

const SCHEMA = `create table role (id ${SERIAL}, organization_id varchar(20) not null, name varchar(60) not null, label text,
    unique (organization_id, name));
  create table member (id ${SERIAL}, organization_id varchar(20) not null, name text, role_id integer,
    foreign key (role_id) references role (id))`
const ROLES = `select organization_id || ' ' || name || ' ' || coalesce(label, '') from role order by organization_id, name`
const YES = { confirm: true }

const roles = (id, number, records) =>
  pack({ id, version: `${number}.0.0`, data: [dataset('role', records, { onRemove: 'delete' })] })
const core = (number, records) => roles('core', number, records)

describe('the release after a rollback', () => {
  it('needs no $was for a rename that a withdrawn release made', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(core(1, { Admin: { label: 'one' } }))
    await db.exec(`delete from role where organization_id = 'a'; update role set label = 'mine'`)
    await site.apply(core(2, { Owner: { $was: 'Admin', label: 'one' } }))
    await site.apply(core(3, { Owner: { label: 'bad' } }))
    await site.rollback('core', { to: '1.0.0', ...YES })
    await site.apply(core(4, { Owner: { label: 'good' } }), YES)
    expect(await column(ROLES)).toEqual(['b Owner mine'])
  })

  it('leaves a row deleted whose record was renamed, and then withdrawn in two steps', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(core(1, {}))
    await site.apply(core(2, { Reviewr: {} }))
    await site.apply(core(3, { Reviewer: { $was: 'Reviewr' } }))
    await db.exec(`delete from role where organization_id = 'a'`)
    for (const to of ['2.0.0', '1.0.0']) await site.rollback('core', { to, ...YES })
    await site.apply(core(4, { Reviewer: { label: 'good' } }))
    expect(await column(ROLES)).toEqual(['b Reviewer good'])
  })

  it('adds the $was that was forgotten, although the duplicate row is in use', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(core(1, { Admin: { label: 'one' } }))
    await site.apply(core(2, { Owner: { label: 'two' } }), YES)
    await db.exec(`insert into member (organization_id, role_id) select 'a', id from role where organization_id = 'a'`)
    await site.rollback('core', YES)
    const again = await open()
    expect((await again.apply(core(3, { Owner: { $was: 'Admin', label: 'three' } }), YES)).ok).toBe(true)
    expect((await again.apply(core(4, { Owner: { label: 'four' } }), YES)).ok).toBe(true)
    const spared = expect.stringMatching(/^a Owner \(withdrawn \d+\) two$/)
    expect(await column(ROLES)).toEqual(['a Owner four', spared, 'b Owner four'])
  })

  it('moves a duplicate parent out of the way, and leaves the key of its child alone', async ({ db, open, column }) => {
    const site = await siteOn(
      { db, open },
      `${SCHEMA}; create table hint (id ${SERIAL}, organization_id varchar(20) not null, role_id integer not null,
        name varchar(60), label text, unique (role_id, name), foreign key (role_id) references role (id))`,
    )
    const nested = { hints: { object: 'hint', parent: 'role_id' } }
    const version = (number, role) =>
      pack({
        version: `${number}.0.0`,
        data: [
          dataset('role', [{ ...role, hints: [{ name: 'intro', label: 'shipped' }] }], { nested, onRemove: 'delete' }),
        ],
      })
    await site.apply(version(1, { name: 'Admin' }))
    await site.apply(version(2, { name: 'Owner' }), YES)
    await db.exec(`update hint set label = 'mine' where organization_id = 'a'`)
    await site.rollback('app', YES)
    expect((await site.apply(version(3, { name: 'Owner', $was: 'Admin' }), YES)).ok).toBe(true)
    expect(
      await column(`select r.name || ' ' || h.name || ' ' || h.label from hint h join role r on r.id = h.role_id
        where h.organization_id = 'a' order by h.label`),
    ).toEqual([expect.stringMatching(/^Owner \(withdrawn \d+\) intro mine$/), 'Owner intro shipped'])
  })

  it('is refused if it links to a record that only a withdrawn release shipped', async ({ db, open }) => {
    const members = (number, role_id) =>
      pack({ id: 'members', version: `${number}.0.0`, data: [dataset('member', { Bot: { role_id } })] })
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply([core(1, { Admin: {} }), members(1, 'Admin')])
    const bad = core(2, { Admin: {}, Reviewer: {} })
    await site.apply(bad)
    await site.rollback('core', YES)
    for (const run of [() => site.boot([bad, members(2, 'Reviewer')]), () => site.apply(members(2, 'Reviewer'))])
      expect((await failure(run())).problems).toMatchObject([
        { code: 'UNRESOLVED_REFERENCE', hint: expect.stringContaining('rolled back') },
      ])
    expect((await site.addTenant('new')).totals.inserted).toBe(2)
    expect((await site.apply([core(3, { Admin: {}, Reviewer: {} }), members(2, 'Reviewer')])).ok).toBe(true)
  })
})

describe('a record that passes between packages', () => {
  const ADMIN = (label) => ({ Admin: { label } })
  const moves = ({ warnings }) => warnings.filter(({ code }) => code === 'MOVE_INCOMPLETE')

  it('is warned of where only the package that took it is rolled back', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply([core(1, ADMIN('one')), roles('extra', 1, {})])
    const report = await site.apply([core(2, {}), roles('extra', 2, { ...ADMIN('bad'), Junk: {} })])
    expect(codes(report.warnings)).toEqual([])
    expect(moves(await site.rollback(['core', 'extra'], { dryRun: true }))).toEqual([])
    expect(moves(await site.rollback('extra', YES))).toMatchObject([
      { message: expect.stringContaining('took role "Admin" from another package') },
    ])
    expect(moves(await site.rollback('core', YES))).toEqual([])
    expect(await column(ROLES)).toEqual(['a Admin one', 'b Admin one'])
  })

  it('goes back from a package that was new by a version of each, as the error says', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(core(1, ADMIN('one')))
    await db.exec(`update role set label = 'mine' where organization_id = 'a'`)
    await site.apply([core(2, {}), roles('extra', 1, ADMIN('bad'))])
    expect((await failure(site.rollback('core', YES))).message).toContain('ship a new version of each')
    expect((await failure(site.rollback(['core', 'extra'], YES))).message).toContain('Ship a new version instead')
    await site.apply([core(3, ADMIN('one')), roles('extra', 2, {})])
    expect(await column(ROLES)).toEqual(['a Admin mine', 'b Admin one'])
  })

  it('is warned of where its package was uninstalled first, and moves as the warning says', async ({
    db,
    open,
    column,
  }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply([core(1, {}), roles('extra', 1, ADMIN('typo'))])
    await db.exec(`delete from role where organization_id = 'a'`)
    await site.uninstall('extra')
    expect(moves(await site.apply(core(2, { Other: {} }), { dryRun: true }))).toEqual([])
    expect(moves(await site.apply(core(2, ADMIN('fixed')), { dryRun: true }))).toMatchObject([
      { message: expect.stringContaining('"extra", which is uninstalled, shipped role "Admin" too') },
    ])
    expect(moves(await site.apply([core(2, ADMIN('fixed')), roles('extra', 2, {})]))).toEqual([])
    expect(await column(ROLES)).toEqual(['b Admin fixed'])
  })

  it('is warned of also where the uninstalled package had dropped it, or it is renamed', async ({ db, open }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(roles('extra', 1, { Admin: {}, Viewer: {} }))
    await site.apply(roles('extra', 2, { Admin: {} }))
    await site.uninstall('extra')
    for (const records of [{ Viewer: {} }, { Owner: { $was: 'Admin' } }])
      expect(moves(await site.apply(core(1, records), { dryRun: true }))).toHaveLength(1)
  })

  for (const onRemove of ['delete', { set: { label: 'retired' } }, 'keep'])
    it(`keeps its row once the uninstalled package is back without it, under ${JSON.stringify(onRemove)}`, async ({
      db,
      open,
      column,
    }) => {
      const site = await siteOn({ db, open }, SCHEMA)
      const extra = (number, records) =>
        pack({ id: 'extra', version: `${number}.0.0`, data: [dataset('role', records, { onRemove })] })
      await site.apply(extra(1, ADMIN('one')))
      if (onRemove === 'keep') await site.apply(extra(2, {}))
      await site.uninstall('extra')
      await site.apply(core(1, ADMIN('one')))
      const both = [extra(3, {}), core(2, ADMIN('two'))]
      const { totals } = await site.apply(both, { dryRun: true })
      expect(await site.apply(both)).toMatchObject({ ok: true, totals: { ...totals, updated: 2, removed: 0 } })
      await site.purge('extra', YES)
      expect(await column(ROLES)).toEqual(['a Admin two', 'b Admin two'])
      expect((await site.drift()).rows).toEqual([])
    })

  for (const steps of [1, 2])
    it(`takes its rows to a package that once had its key, in ${steps} of its runs`, async ({ db, open, column }) => {
      const site = await siteOn({ db, open }, SCHEMA)
      await site.apply([core(1, ADMIN('one')), roles('extra', 1, {})])
      await db.exec(`delete from role where organization_id = 'a'`)
      await site.apply([core(2, {}), roles('extra', 2, { Owner: { label: 'bad' } })], YES)
      await site.rollback(['core', 'extra'], YES)
      await site.apply(core(3, { Owner: { $was: 'Admin', label: 'one' } }))
      if (steps === 2) await site.apply(core(4, {}))
      await site.apply([core(4, {}), roles('extra', 3, { Owner: { label: 'fixed' } })])
      expect(await column(ROLES)).toEqual(['b Owner fixed'])
    })

  it('is not dropped at a start-up that turns away the package which takes it', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.boot([core(1, ADMIN('one')), roles('extra', 1, {})])
    const taker = roles('extra', 2, ADMIN('one'))
    await site.boot([core(2, {}), taker])
    await site.rollback(['core', 'extra'], YES)
    expect((await failure(site.boot([core(3, {}), taker]))).problems).toMatchObject([
      { code: 'MOVE_INCOMPLETE', hint: 'Give extra a new version too.' },
    ])
    expect((await site.boot([core(3, ADMIN('two')), taker])).warnings).toMatchObject([
      { code: 'NOT_NEWER', message: expect.stringMatching(/^left out/) },
    ])
    expect((await site.boot([core(4, {}), roles('extra', 3, ADMIN('three'))])).totals).toMatchObject({ updated: 2 })
    expect(await column(ROLES)).toEqual(['a Admin three', 'b Admin three'])
  })
})

describe('a key that passes between packages', () => {
  it('fails a tenant that still has it from the other, until that is caught up', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const [first, taker] = [core(1, { Admin: {} }), roles('extra', 1, { Owner: { label: 'new' } })]
    await site.apply(first)
    await site.apply(core(2, { Owner: { $was: 'Admin' } }))
    await site.rollback('core', { ...YES, tenants: ['a'] })
    expect((await site.apply(taker)).failures).toMatchObject([
      { tenant: 'b', error: { code: 'UNIQUE_VIOLATION', hint: 'Upgrade the tenant\'s "core" too.' } },
    ])
    await site.rollback('core', YES)
    await site.boot([first, taker])
    expect(await column(ROLES)).toEqual(['a Admin ', 'a Owner new', 'b Admin ', 'b Owner new'])
  })

  it('is taken from a withdrawn row that stayed once its package has a new version', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply([core(1, { Admin: { label: 'one' } }), roles('extra', 1, {})])
    await site.apply(roles('extra', 2, { Owner: { label: 'junk' } }))
    await db.exec(`update role set label = 'mine' where organization_id = 'a' and name = 'Owner'`)
    await site.rollback('extra', YES)
    const renamed = core(2, { Owner: { $was: 'Admin', label: 'one' } })
    expect((await site.apply(renamed)).failures).toMatchObject([{ tenant: 'a', error: { code: 'UNIQUE_VIOLATION' } }])
    expect((await site.apply([renamed, roles('extra', 3, {})])).ok).toBe(true)
    expect(await column(ROLES)).toEqual(['a Owner one', expect.stringMatching(/withdrawn.* mine$/), 'b Owner one'])
  })
})
