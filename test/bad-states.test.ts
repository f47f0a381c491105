import { vi } from 'vitest'
import { addOrgs, FLEET } from './support/fleet.js'
import { cel, dataset, pack, seeds } from './support/packages.js'
import { startServer, TOKENS } from './support/server.js'
import { codes, counts, describe, expect, it, onPostgres, planAndApply, SERIAL, siteOn } from './support/suite.js'

describe('a version that no tenant can take', () => {
  const SCHEMA = `create table status (id ${SERIAL}, organization_id text, name text, color text not null check (color <> 'bad'))`
  const version = (number, more = {}) =>
    pack({ version: `${number}.0.0`, data: [dataset('status', { Open: { color: 'red' }, ...more })] })
  const staysOut = async (site, report) => {
    expect(report).toMatchObject({ ok: false, changed: false, failures: [{ tenant: 'a' }, { tenant: 'b' }] })
    expect(codes(report.warnings)).toContain('NOT_INSTALLED')
    expect((await site.status()).packages[0].version).toBe('1.0.0')
    expect(counts(await site.addTenant('c'))).toEqual({ inserted: 1 })
  }

  it('is foreseen where it leaves out a NOT NULL column, and is not installed', async ({ db, open }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(version(1))
    const report = await planAndApply(site, version(2, { Done: {} }))
    expect(report.failures[0].error).toMatchObject({ key: 'Done', field: 'color' })
    await staysOut(site, report)
  })

  it('is not installed where a check refuses it', async ({ db, open }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(version(1))
    await staysOut(site, await site.apply(version(2, { Done: { color: 'bad' } })))
  })

  it('is not installed where only a tenant that edited the cell gets by', async ({ db, open }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(version(1))
    await db.exec(`update status set color = 'own' where organization_id = 'a'`)
    expect(codes((await site.apply(version(2, { Open: { color: 'bad' } }))).warnings)).toEqual(['NOT_INSTALLED'])
  })

  onPostgres('is not installed where a deferred constraint refuses it', async ({ db, open }) => {
    const colors = `create table color (a text, b text, primary key (a, b));
      alter table status add shade text, add kind text default 'x', add foreign key (shade, kind) references color deferrable initially deferred`
    const site = await siteOn({ db, open }, `${SCHEMA}; ${colors}`)
    await site.apply(version(1))
    await staysOut(site, await site.apply(version(2, { Done: { color: 'red', shade: 'none' } })))
  })

  it('gets advice where there is no tenant to try it on', async ({ db, open }) => {
    await db.exec(SCHEMA)
    const { warnings } = await (await open()).apply(version(1, { Done: {} }), { dryRun: true })
    expect(warnings).toContainEqual(expect.objectContaining({ code: 'SIGN_UP_WILL_FAIL', field: 'color' }))
  })
})

describe('a sign-up after the tables were reset under the ledger', () => {
  const SCHEMA = `create table org (id text primary key); create table perm (id ${SERIAL}, name text);
    create table role (id ${SERIAL}, organization_id text not null, name text);
    create table may (role_id integer not null references role, perm_id integer not null references perm, primary key (role_id, perm_id))`
  const ACCESS = seeds(
    dataset('perm', { read: {} }),
    dataset('role', { Admin: {} }),
    dataset('may', [{ role_id: 'Admin', perm_id: 'read' }], { externalId: ['role_id', 'perm_id'] }),
  )
  const signUp = async (db, site, id) => {
    await db.exec(`insert into org values ('${id}')`)
    return site.addTenant(id)
  }
  const seeded = async (db, open, env) => {
    await db.exec(SCHEMA)
    const site = await open({ ...FLEET, env })
    await site.boot(ACCESS)
    await signUp(db, site, 'a')
    return site
  }

  it.for([
    ['may role org', 'a'],
    ['may role perm org', 'a'],
    ['may role perm org', 'b'],
  ])('in tests seeds afresh, with %s emptied, for %s', async ([tables, tenant], { db, open, column }) => {
    const site = await seeded(db, open, 'test')
    for (let round = 0; round < 2; round++) {
      for (const table of tables.split(' ')) await db.exec(`delete from ${table}`)
      await signUp(db, site, tenant)
      expect(
        await column`select organization_id || perm.name from may join role on role.id = role_id join perm on perm.id = perm_id`,
      ).toEqual([`${tenant}read`])
    }
  })

  it('in production warns each time', async ({ db, open, onTestFinished }) => {
    const site = await seeded(db, open, 'prod')
    const warn = vi.spyOn(console, 'warn').mockReturnValue()
    onTestFinished(() => warn.mockRestore())
    await db.exec(`drop table may; drop table role; drop table perm; drop table org; ${SCHEMA}`)
    for (const tenant of ['b', 'c']) expect(codes((await signUp(db, site, tenant)).warnings)).toEqual(['TABLES_EMPTY'])
    expect(warn).toHaveBeenCalledTimes(2)
  })
})

it('large values make batches smaller', async ({ db, open, column }) => {
  await addOrgs(db, 20)
  await db.exec(`create table page (id ${SERIAL}, organization_id text, name text, body text)`)
  const done = []
  const pages = seeds(
    dataset(
      'page',
      Array.from({ length: 40 }, (_, at) => ({ name: `p${at}`, body: 'x'.repeat(60_000) })),
    ),
  )
  await (await open(FLEET)).apply(pages, { onProgress: (progress) => done.push(progress.done) })
  expect(done).toEqual([0, 13, 20])
  expect(await column`select sum(length(body)) from page`).toEqual([48_000_000])
})

describe('a plan under the read token', () => {
  const SCHEMA = `create table org (id text primary key, secret text); insert into org values ('a', 'hunter2');
    create table status (id ${SERIAL}, organization_id text, name text, color text);
    create table api_key (id text primary key, organization_id text, name text);
    insert into api_key values ('hunter2', 'a', 'ci'), ('hunter3', 'a', 'ci')`
  const planner = async (db, open) => {
    await db.exec(SCHEMA)
    const site = await open(FLEET)
    await site.apply(seeds(dataset('status', { Open: { color: 'red' } })))
    const { post } = await startServer(site)
    return (manifest, token = TOKENS.readToken) =>
      post('/api/v1/plan', { manifest }, { authorization: `Bearer ${token}` })
  }

  it('reads only the tables that are seeded already, and says which it left', async ({ db, open }) => {
    const plan = await planner(db, open)
    const manifest = seeds(dataset('status', { Open: { color: 'blue' } }), dataset('api_key', { ci: {} }))
    const { data } = await plan(manifest)
    expect(data).toMatchObject({
      ok: true,
      totals: { updated: 1 },
      warnings: [{ code: 'NOT_PREVIEWED', message: expect.stringContaining('api_key') }],
    })
    expect((await plan(manifest, TOKENS.token)).data.failures).toMatchObject([{ error: { code: 'AMBIGUOUS_MATCH' } }])
  })

  it("learns nothing from an expression over the tenant's row", async ({ db, open }) => {
    const plan = await planner(db, open)
    const ask = (source, token) => plan(seeds(dataset('status', { Open: { color: cel(source) } })), token)
    expect(JSON.stringify(await ask('os.org[os.org.secret]', TOKENS.token))).not.toContain('hunter')
    const guess = async (text) => (await ask(`os.org.secret == '${text}' ? 'red' : string(1 / 0)`)).data
    const [right, wrong] = [await guess('hunter2'), await guess('hunter9')]
    expect([right.ok, right.totals]).toEqual([wrong.ok, wrong.totals])
  })
})
