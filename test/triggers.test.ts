import { dataset, seeds } from './support/packages.js'
import {
  beyondMysql,
  counts,
  describe,
  either,
  expect,
  it,
  onPostgres,
  onSqlite,
  planAndApply,
  SERIAL,
  siteOn,
  someoneWaits,
  trigger,
} from './support/suite.js'

/** A trigger that runs after each row, on both databases. */
const triggerAfter = (name, event, table, body) =>
  trigger(name, event, table, { sqlite: body, postgres: body }).replace(' before ', ' after ')

describe('a trigger makes a profile for each account, and both are shipped', () => {
  const accounts = (bio, names = ['bot', 'demo']) =>
    seeds(
      dataset(
        'link',
        names.map((name) => ({ name, profile_id: name })),
        { onRemove: 'delete' },
      ),
      dataset(
        'profile',
        names.map((name) => ({ account_id: name, bio })),
        { externalId: 'account_id', onRemove: 'delete' },
      ),
      dataset(
        'account',
        names.map((name) => ({ name })),
        { onRemove: 'delete' },
      ),
    )
  const schema = (profile) => `
    create table account (id ${SERIAL}, organization_id text not null, name text);
    create table profile (${profile}, bio text, theme text);
    create table link (id ${SERIAL}, organization_id text not null, name text, profile_id integer references profile);
    ${triggerAfter('make_profile', 'insert', 'account', "insert into profile (account_id, bio, theme) values (new.id, 'empty', 'light')")}`
  const JOINED = `select a.organization_id || ' ' || l.name || ' ' || bio || ' ' || theme from profile p
    join account a on a.id = account_id left join link l on l.profile_id = p.KEY and l.organization_id = a.organization_id order by 1`

  it.for([
    ['account_id', 'account_id integer primary key references account on delete cascade'],
    ['id', `id ${SERIAL}, account_id integer not null unique references account on delete cascade`],
    ['id', `id ${SERIAL}, account_id integer not null references account on delete cascade`],
  ])('there is one, with the shipped values: %s, %s', async ([key, profile], { db, open, column }) => {
    const site = await siteOn({ db, open }, schema(profile))
    const rows = () => column(JOINED.replace('KEY', key))
    await planAndApply(site, accounts('v1'))
    expect(await rows()).toEqual(['a bot v1 light', 'a demo v1 light', 'b bot v1 light', 'b demo v1 light'])
    expect((await site.drift()).rows).toEqual([])
    const dropped = await planAndApply(site, accounts('v2', ['bot', 'new']))
    expect(await rows()).toEqual(['a bot v2 light', 'a new v2 light', 'b bot v2 light', 'b new v2 light'])
    await site.undo(dropped.run, { confirm: true })
    expect(await rows()).toEqual([
      'a bot v2 light',
      'a demo v1 light',
      'a new v2 light',
      'b bot v2 light',
      'b demo v1 light',
      'b new v2 light',
    ])
  })
})

it("a trigger that builds a row's path finds its parent, wherever that is listed", async ({ db, open, column }) => {
  const path = `coalesce((select path from folder where id = new.parent_id), '') || '/' || new.name`
  const body = {
    sqlite: `update folder set path = ${path} where id = new.id`,
    postgres: `new.path := ${path}`,
    mysql: `set new.path = ${path}`,
  }
  const site = await siteOn(
    { db, open },
    `create table folder (id ${SERIAL}, organization_id text, name text, parent_id integer references folder, path text);
    ${trigger('on_insert', 'insert', 'folder', body)} ${trigger('on_update', 'update of name, parent_id', 'folder', body)}`,
  )
  const paths = () => column`select path from folder where organization_id = 'b' order by length(path)`
  await site.apply(seeds(dataset('folder', { c: { parent_id: 'b' }, b: { parent_id: 'a' }, a: {} })))
  expect(await paths()).toEqual(['/a', '/a/b', '/a/b/c'])
  await site.apply(
    seeds(dataset('folder', { z: { $was: 'c', parent_id: 'y' }, y: { $was: 'b', parent_id: 'x' }, x: { $was: 'a' } })),
  )
  expect(await paths()).toEqual(['/x', '/x/y', '/x/y/z'])
  expect((await site.drift()).rows).toEqual([])
})

describe('a write that the database passes over fails its tenant', () => {
  const TABLE = `create table status (id ${SERIAL}, organization_id text, name text, color text);`
  const version = (records) => seeds(dataset('status', records, { onRemove: 'delete' }))
  const ignoring = (event, row) =>
    either({
      sqlite: `create trigger pass before ${event} on status when ${row}.organization_id = 'a' begin select raise(ignore); end`,
      postgres: `create function pass() returns trigger language plpgsql as $$ begin return null; end $$;
        create trigger pass before ${event} on status for each row when (${row}.organization_id = 'a') execute function pass()`,
    })
  const failsThenArrives = async (obstacle, removal, records, { db, open }) => {
    const site = await siteOn({ db, open }, TABLE)
    await site.apply(version({ Open: { color: 'red' } }))
    await db.exec(obstacle)
    expect((await site.apply(version(records))).failures).toMatchObject([
      { tenant: 'a', error: { code: 'ROW_REJECTED' } },
    ])
    await db.exec(removal)
    const { inserted = 0, updated = 0, removed = 0 } = counts(await site.apply(version(records)))
    expect(inserted + updated + removed).toBe(1)
  }
  const WRITES = [
    ['insert', 'new', { Open: { color: 'red' }, Done: {} }],
    ['update', 'old', { Open: { color: 'blue' } }],
    ['delete', 'old', {}],
  ]

  beyondMysql.for(WRITES)('a trigger on %s', ([event, row, records], { db, open }) =>
    failsThenArrives(
      ignoring(event, row),
      `drop trigger pass ${either({ sqlite: '', postgres: 'on status' })}`,
      records,
      { db, open },
    ),
  )

  onPostgres.for(WRITES)('a rule on %s', ([event, row, records], { db, open }) =>
    failsThenArrives(
      `create rule pass as on ${event} to status where ${row}.organization_id = 'a' do instead nothing`,
      'drop rule pass on status',
      records,
      { db, open },
    ),
  )
})

describe("only a trigger's own row is taken over", () => {
  const TEAMS = `create table team (id ${SERIAL}, organization_id text, name text, paid integer);
    create table channel (id ${SERIAL}, organization_id text, name text, topic text, unique (organization_id, name));`
  const MAKE = `insert into channel (organization_id, name, topic) values (new.organization_id, new.name, 'auto')`
  const channels = dataset('channel', { x: { topic: 'v1' } })

  it('with no foreign key, and its dataset listed first', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, TEAMS + triggerAfter('make', 'insert', 'team', MAKE))
    await planAndApply(site, seeds(channels, dataset('team', { x: {} })))
    expect(await column`select topic from channel`).toEqual(['v1', 'v1'])
  })

  it('made by an update', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, TEAMS + triggerAfter('make', 'update', 'team', MAKE))
    await site.apply(seeds(dataset('team', { x: { paid: 0 } })))
    await planAndApply(site, seeds(channels, dataset('team', { x: { paid: 1 } })))
    expect(await column`select topic from channel`).toEqual(['v1', 'v1'])
  })

  onPostgres('and not one that a customer inserts meanwhile', async ({ db, open, sql, column }) => {
    const site = await siteOn(
      { db, open },
      `${TEAMS} create table log (name text); ${triggerAfter('audit', 'insert', 'team', 'insert into log values (new.name)')}`,
    )
    await db.exec('begin; lock table log')
    const running = site.apply(seeds(dataset('team', { x: {} }), channels), { tenants: ['a'] })
    await someoneWaits(sql)
    await db.exec(`insert into channel (organization_id, name, topic) values ('a', 'x', 'own'); commit`)
    expect(await running).toMatchObject({ ok: true, warnings: [{ code: 'ROWS_MATCHED' }] })
    expect(await column`select topic from channel`).toEqual(['own'])
  })
})

it('a trigger may fill in the column of a partial unique index', async ({ db, open, column }) => {
  const body = {
    sqlite: 'update tag set slug = lower(name) where id = new.id',
    postgres: 'new.slug := lower(new.name)',
    mysql: 'set new.slug = lower(new.name)',
  }
  const site = await siteOn(
    { db, open },
    `create table tag (id ${SERIAL}, organization_id text, name text, slug text not null default '', deleted_at timestamp);
    create unique index one on tag (organization_id, slug) where deleted_at is null; ${trigger('slug', 'insert', 'tag', body)}`,
  )
  await planAndApply(site, seeds(dataset('tag', { A: {}, B: {} })))
  expect(await column`select slug from tag order by 1`).toEqual(['a', 'a', 'b', 'b'])
})

onSqlite("a trigger's own conflict clause holds beside the table's", async ({ db, open }) => {
  const site = await siteOn(
    { db, open },
    `create table tag (id ${SERIAL}, organization_id text, name text, unique (organization_id, name) on conflict ignore);
    create table dirty (id text primary key); ${triggerAfter('mark', 'insert', 'tag', 'insert or ignore into dirty values (new.organization_id)')}`,
  )
  expect(counts(await site.apply(seeds(dataset('tag', { A: {}, B: {} }))))).toEqual({ inserted: 4 })
})
