import { rollBack } from './support/access.js'
import { base, grants, ID, perms, roles, withTables } from './support/linked-tables.js'
import { dataset, lookup, object, pack } from './support/packages.js'
import { codes, describe, expect, it, SERIAL } from './support/suite.js'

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

  withTables('takes no row for a parent because it has the same id and first text', async ({ db, run, column }) => {
    await db.exec(`create table team (id ${ID}, organization_id text not null, kind text not null default 'custom', name text);
      create table seat (id ${SERIAL}, name text, team_id integer not null references team on delete cascade)`)
    const seats = (records) => base(dataset('team', { A: {} }), dataset('seat', records, { onRemove: 'delete' }))
    await run('apply', seats({ s: { team_id: 'A' } }))
    const dropped = await run('apply', seats({}))
    await db.exec(
      "delete from team where organization_id = 'b'; insert into team (organization_id, name) values ('b', 'Guests')",
    )
    expect(codes((await run('undo', dropped.run)).warnings)).toEqual(['UNDO_SKIPPED'])
    expect(await column`select organization_id from seat join team on team.id = team_id`).toEqual(['a'])
  })

  withTables(
    'puts rows back under a renamed parent, if a newer row shows that no id was reused',
    async ({ run, sql, granted }) => {
      await run('apply', shipping(['Guest p']))
      await sql`insert into role (organization_id, name) values ('b', 'Newest')`
      const dropped = await run('apply', shipping([]))
      await sql`update role set name = 'Visitor' where name = 'Guest'`
      await run('undo', dropped.run)
      expect(await granted()).toEqual(['a Visitor p', 'b Visitor p'])
    },
  )

  withTables('puts a list of links back without the rows that are gone', async ({ run, sql, column }) => {
    const objects = [
      object('tag', { name: 'text' }),
      object('doc', { name: 'text', tags: lookup('tag', { multiple: true }) }),
    ]
    await run(
      'apply',
      pack({
        id: 'base',
        objects,
        data: [dataset('tag', { x: {}, y: {}, z: {} }), dataset('doc', { d: { tags: ['x'] } })],
      }),
    )
    const [y, z] = await column`select id from tag where organization_id = 'b' and name > 'x' order by name`
    await sql`update doc set tags = ${JSON.stringify([y, z])} where organization_id = 'b'`
    const reverted = await run('revert', 'base', { object: 'doc' })
    await sql`delete from tag where id = ${z}`
    const { warnings } = await run('undo', reverted.run)
    expect(warnings).toMatchObject([
      { code: 'UNDO_SKIPPED', field: 'tags', message: expect.stringContaining('partly') },
    ])
    expect(await column`select cast(tags as text) from doc where organization_id = 'b'`).toEqual([JSON.stringify([y])])
  })
})

describe('a rollback says that a list of links comes back without a row that is gone', () => {
  const objects = [
    object('tag', { name: 'text' }),
    object('doc', { name: 'text', tags: lookup('tag', { multiple: true }) }),
  ]
  const docs = (version, mode) => pack({ version, objects, data: [dataset('doc', { d: { tags: [] } }, { mode })] })

  it.for([
    ["in a customer's own row", "insert into doc (id, organization_id, name) values ('own', 'a', 'own')", 'own'],
    ['in an edited cell', undefined, 'd'],
  ])('%s', async ([, insert, name], { site, db, sql, column }) => {
    await site.addTenant('a')
    await site.apply(docs('1.0.0', 'merge'))
    await sql`insert into tag (id, organization_id, name) values ('y', 'a', 'y'), ('z', 'a', 'z')`
    if (insert) await db.exec(insert)
    await sql`update doc set tags = ${'["y","z"]'} where name = ${name}`
    await site.apply(docs('2.0.0', 'replace'), { confirm: true })
    await sql`delete from tag where id = 'z'`
    const { warnings } = await rollBack(site)
    expect(await column`select cast(tags as text) from doc where name = ${name}`).toEqual(['["y"]'])
    expect(warnings.filter(({ code }) => code === 'UNDO_SKIPPED')).toMatchObject([
      { field: 'tags', message: expect.stringContaining('partly') },
    ])
  })
})
