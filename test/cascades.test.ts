import { addOn, base, perms, withTables } from './support/linked-tables.js'
import { dataset } from './support/packages.js'
import { describe, expect, SERIAL } from './support/suite.js'

const coded = (table, records, more = {}) =>
  dataset(table, records, { externalId: 'code', onRemove: 'delete', ...more })

describe.for([
  ["a tenant's", 'organization_id text not null,', 'organization_id,'],
  ['a global', '', ''],
])('when %s key is renamed and reused', ([, column, tenant]) => {
  const SCHEMA = `create table queue (${column} code text not null, primary key (${tenant} code));
    create table route (id ${SERIAL}, ${column} name text, queue text not null,
      foreign key (${tenant} queue) references queue on update cascade);
    create table agent (${column} queue text not null, name text not null, note text, primary key (${tenant} queue, name),
      foreign key (${tenant} queue) references queue on update cascade)`
  const [before, after] = [coded('queue', [{ code: 'x' }]), coded('queue', [{ code: 'y', $was: 'x' }, { code: 'x' }])]
  const agents = (...pairs) =>
    dataset(
      'agent',
      pairs.map(([queue, note]) => ({ queue, name: 'A', note })),
      { externalId: ['queue', 'name'] },
    )

  withTables('a link that the author leaves on the key goes to its new holder', async ({ site, db, run, column }) => {
    await db.exec(SCHEMA)
    await run('apply', base(before, dataset('route', { follows: { queue: 'x' }, stays: { queue: 'x' } })))
    await run('apply', base(after, dataset('route', { follows: { queue: 'y' }, stays: { queue: 'x' } })))
    expect(await column`select distinct name || ' ' || queue from route order by 1`).toEqual(['follows y', 'stays x'])
    expect((await site.drift()).rows).toEqual([])
  })

  withTables('rows whose own key holds it move along, and new ones take their place', async ({ db, run, column }) => {
    await db.exec(SCHEMA)
    await run('apply', base(before, agents(['x', 'old'])))
    await run('apply', base(after, agents(['y', 'fixed'], ['x', 'new'])))
    expect(await column`select distinct queue || ' ' || note from agent order by 1`).toEqual(['x new', 'y fixed'])
  })
})

withTables('a rename reaches the rows of another package through two cascades', async ({ site, db, run, column }) => {
  await db.exec(`create table quota (code text primary key references perm on update cascade);
    create table used (organization_id text not null, code text not null references quota on update cascade, note text,
      primary key (organization_id, code))`)
  const using = (code, note) => addOn(coded('quota', [{ code }]), coded('used', [{ code, note }]))
  await run('apply', [base(perms({ x: {} })), using('x', 'old')])
  await run('apply', base(perms({ y: { $was: 'x' } })))
  expect((await site.drift()).rows).toEqual([])
  await run('apply', using('y', 'fixed'))
  expect(await column`select code || ' ' || note from used`).toEqual(['y fixed', 'y fixed'])
})

withTables.for(['set null', 'no action', 'restrict'])(
  'a key that rows refer to ON UPDATE %s is not renamed, and the plan says so',
  async (action, { site, db, run, column }) => {
    await db.exec(`create table audit (code text references perm on update ${action})`)
    await run('apply', base(perms({ x: {}, unused: {} })))
    await db.exec("insert into audit values ('x')")
    for (const dryRun of [true, false])
      await expect(site.apply(base(perms({ y: { $was: 'x' }, unused: {} })), { dryRun })).rejects.toThrow(
        /its code cannot change: 1 row of audit/,
      )
    await run('apply', base(perms({ x: {}, free: { $was: 'unused' } })))
    expect(await column`select code from audit`).toEqual(['x'])
  },
)

describe('a link of two columns', () => {
  const SCHEMA = `create table country (code text primary key);
    create table region (country text not null references country on update cascade, code text not null, primary key (country, code));
    create table office (id ${SERIAL}, organization_id text not null, name text, country text, region text,
      foreign key (country, region) references region on update cascade)`
  const countries = (...records) => coded('country', records)
  const regions = (...names) =>
    coded(
      'region',
      names.map((name) => ({ country: name.split('-')[0], code: name.split('-')[1] })),
      { externalId: ['country', 'code'] },
    )
  const office = (country, region) =>
    dataset('office', country ? { HQ: { country, region } } : {}, { onRemove: 'delete' })
  const places = (column) => column`select country || '-' || region from office order by organization_id`

  withTables(
    "keeps its target in another package, whatever becomes of that one's key",
    async ({ site, db, run, column }) => {
      await db.exec(SCHEMA)
      await run('apply', [base(countries({ code: 'UK' }), regions('UK-N')), addOn(office('UK', 'N'))])
      await run('apply', base(countries({ code: 'GB', $was: 'UK' }, { code: 'UK' }), regions('GB-N', 'UK-N')))
      await site.addTenant('c')
      expect(await places(column)).toEqual(['GB-N', 'GB-N', 'GB-N'])
      expect((await site.drift()).rows).toEqual([])
    },
  )

  withTables("is never made of the customer's half and the author's", async ({ db, run, column }) => {
    await db.exec(SCHEMA)
    const world = [countries({ code: 'UK' }, { code: 'FR' }), regions('UK-N', 'UK-S', 'FR-N', 'FR-S')]
    await run('apply', base(...world, office('UK', 'N')))
    await db.exec("update office set region = 'S' where organization_id = 'b'")
    expect((await run('apply', base(...world, office('FR', 'N')))).totals.conflicts).toBe(1)
    expect(await places(column)).toEqual(['FR-N', 'UK-S'])
  })

  withTables(
    'is put back together with its target, under a key that was renamed since',
    async ({ db, run, column }) => {
      await db.exec(SCHEMA)
      await run('apply', base(countries({ code: 'UK' }), regions('UK-N'), office('UK', 'N')))
      const dropped = await run('apply', base(countries({ code: 'UK' }), regions(), office()))
      await run('apply', base(countries({ code: 'GB', $was: 'UK' }), regions(), office()))
      await run('undo', dropped.run)
      expect(await places(column)).toEqual(['GB-N', 'GB-N'])
    },
  )
})
