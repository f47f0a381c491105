import pg from 'pg'
import { onTestFinished } from 'vitest'
import { dataset, seeds } from './support/packages.js'
import { codes, counts, describe, expect, failure, onPostgres, planAndApply } from './support/suite.js'

const TENANT = `current_setting('app.tenant', true)`
const limited = (table, condition) =>
  `alter table ${table} enable row level security; create policy own on ${table} using (${condition});`
const SCHEMA = `
  create table org (id text primary key);
  create table role (id serial primary key, organization_id text not null references org, name text not null, label text, unique (organization_id, name));
  create table may (role_id integer not null references role on delete cascade, name text not null, primary key (role_id, name));
  create table member (organization_id text not null, role_id integer references role on delete cascade);
  ${limited('org', `id = ${TENANT}`)} ${limited('role', `organization_id = ${TENANT}`)}
  ${limited('may', 'role_id in (select id from role)')} ${limited('member', `organization_id = ${TENANT}`)}`

const seeing = (pick) => (query, tenant) => query(`select set_config('app.tenant', $1, true)`, [pick(tenant)])
const RIGHT = seeing((tenant) => tenant)
const version = (label, names = ['Admin', 'Guest'], may = ['read']) =>
  seeds(
    dataset(
      'role',
      names.map((name) => ({ name, label })),
      { onRemove: 'delete' },
    ),
    dataset(
      'may',
      may.map((name) => ({ role_id: 'Admin', name })),
      { externalId: ['role_id', 'name'], onRemove: 'delete' },
    ),
  )
const ROLES = `select organization_id || ' ' || name || ' ' || label from role order by 1`

/** The tenants a and b, signed up by the app's own role in its own transactions. */
async function app({ db, open, role }) {
  await db.exec(SCHEMA)
  const { name, database } = await role(
    'all on all tables in schema public',
    'usage, select on all sequences in schema public',
  )
  await db.exec(`create schema seedkeep authorization ${name}`)
  const as = (rowSecurity) => open({ database, tenantSource: { table: 'org' }, rowSecurity })
  const [site, transaction] = [await as(RIGHT), new pg.Client(database)]
  await transaction.on('error', () => undefined).connect()
  onTestFinished(() => transaction.end())
  await site.boot(version('v1'))
  for (const tenant of ['a', 'b']) {
    await transaction.query(`begin; set local app.tenant = '${tenant}'; insert into org values ('${tenant}')`)
    await site.addTenant(tenant, { transaction })
    await transaction.query('commit')
  }
  return { site, as, transaction }
}

describe('under row-level security on every table', () => {
  onPostgres("the app's role signs tenants up and upgrades them", async ({ db, open, role, column }) => {
    const { site } = await app({ db, open, role })
    await db.exec(
      `update role set label = 'own' where organization_id = 'a' and name = 'Admin'; delete from role where organization_id = 'b' and name = 'Guest'`,
    )
    const report = await planAndApply(site, version('v2', ['Admin', 'Guest', 'Owner'], ['write']))
    expect(report).toMatchObject({
      ok: true,
      tenants: 2,
      warnings: [{ code: 'ROW_HIDDEN', tenant: 'b', key: 'Guest' }],
    })
    expect(await column(ROLES)).toEqual(['a Admin own', 'a Guest v2', 'a Owner v2', 'b Admin v2', 'b Owner v2'])
    expect(await column`select name from may`).toEqual(['write', 'write'])
    expect(await site.idOf('role', 'Owner', { tenant: 'b' })).toEqual(expect.any(String))
    expect((await site.drift({ tenant: 'a' })).rows).toMatchObject([{ key: 'Admin' }])
    expect((await site.boot(version('v2', ['Admin', 'Guest', 'Owner'], ['write']))).changed).toBe(false)
  })

  onPostgres.for([
    ['nothing', () => undefined],
    ['the wrong tenant', seeing((tenant) => (tenant === 'a' ? 'b' : 'a'))],
  ])('no row counts as deleted when rowSecurity sets %s', async ([, wrong], { db, open, role, column }) => {
    const { site, as } = await app({ db, open, role })
    const blind = await as(wrong)
    expect(codes((await planAndApply(blind, version('v2'))).failures.map(({ error }) => error))).toEqual([
      'ROW_HIDDEN',
      'ROW_HIDDEN',
    ])
    await db.exec('alter table org disable row level security')
    const report = await planAndApply(blind, version('v2'))
    expect(codes(report.warnings)).toEqual(Array(4).fill('ROW_HIDDEN'))
    await blind.reseed('app', { confirm: true })
    expect(await column(ROLES)).toEqual(['a Admin v1', 'a Guest v1', 'b Admin v1', 'b Guest v1'])
    expect(counts(await planAndApply(site, version('v2'))).updated).toBe(4)
    expect(await column(ROLES)).toEqual(['a Admin v2', 'a Guest v2', 'b Admin v2', 'b Guest v2'])
    expect(await column`select count(*) from may`).toEqual([2])
  })

  onPostgres(
    'a row that a hidden row could refer to is spared, since a cascade ignores policies',
    async ({ db, open, role, column }) => {
      const { site } = await app({ db, open, role })
      await db.exec(`insert into member select 'b', id from role where organization_id = 'a' and name = 'Guest'`)
      expect(codes((await planAndApply(site, version('v1', ['Admin']))).warnings)).toEqual(['ROW_SPARED', 'ROW_SPARED'])
      expect(await column`select count(*) from member`).toEqual([1])
    },
  )

  onPostgres("the caller's transaction gets its settings back", async ({ db, open, role }) => {
    const { site, transaction } = await app({ db, open, role })
    await transaction.query(`begin; set local app.tenant = 'a'`)
    await site.apply(version('v2'), { transaction })
    expect((await transaction.query('select id from org')).rows).toEqual([{ id: 'a' }])
    await transaction.query('commit')
  })

  onPostgres(
    'what needs to see every row is refused, and so is a role with no rowSecurity',
    async ({ db, open, role }) => {
      const { site, as } = await app({ db, open, role })
      expect((await failure(site.adopt([version('v1')]))).code).toBe('ROW_SECURITY')
      expect(await failure((await as(undefined)).apply(version('v2')))).toMatchObject({
        code: 'ROW_SECURITY',
        message: expect.stringContaining('rowSecurity'),
      })
    },
  )
})
