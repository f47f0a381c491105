import { dataset, pack } from './support/packages.js'
import { startServer } from './support/server.js'
import { expect, failure, it, onPostgres, SERIAL, siteOn } from './support/suite.js'

const SCHEMA = `create table status (id ${SERIAL}, organization_id text, name text, color text, check (organization_id <> 'b' or color <> 'bad'))`
const version = (number, color, mode = 'merge') =>
  pack({ version: `${number}.0.0`, data: [dataset('status', { Open: { color } }, { mode })] })

it('each run says which versions it went between, who failed, whom it signed up and what it undid', async ({
  db,
  open,
  cli,
}) => {
  const site = await siteOn({ db, open }, SCHEMA)
  await site.apply(version(1, 'red'))
  await db.exec(`update status set color = 'own' where organization_id = 'a'`)
  const upgrade = await site.apply(version(2, 'bad', 'upsert'))
  await site.addTenant('c')
  const undo = await site.undo(upgrade.run)
  await site.apply(undefined, { tenants: ['b'] })
  const rollback = await site.rollback('app', { confirm: true })
  expect((await site.history()).reverse()).toMatchObject([
    { operation: 'apply', from: { app: null }, failed: 0, finished: true, undoneBy: [] },
    {
      operation: 'apply',
      from: { app: '1.0.0' },
      packages: [{ version: '2.0.0' }],
      failed: 1,
      finished: true,
      undoneBy: [undo.run, rollback.run],
    },
    { operation: 'addTenant', tenant: 'c', from: { app: null } },
    { operation: 'undo', undid: [upgrade.run] },
    { operation: 'apply', tenants: 0, failed: 1, finished: true },
    { operation: 'rollback', from: { app: '2.0.0' }, packages: [{ version: '1.0.0' }], undid: [upgrade.run] },
  ])
  const { stdout } = await cli('history')
  expect(stdout).toMatch(new RegExp(`app 1.0.0 → 2.0.0.*1 tenant failed; undone by ${undo.run}`))
  expect(stdout).toContain('addTenant c')
})

it('a catch-up says which version the tenants had', async ({ db, open }) => {
  const site = await siteOn({ db, open }, SCHEMA)
  await site.apply(version(1, 'red'))
  await site.apply(version(2, 'blue'), { tenants: ['a'] })
  await site.apply()
  expect((await site.history())[0]).toMatchObject({ from: { app: '1.0.0' }, tenants: 1 })
})

it('is filtered by operation and tenant, in the library, the CLI and the API', async ({ db, open, cli }) => {
  const site = await siteOn({ db, open }, SCHEMA)
  const first = (await site.apply(version(1, 'red'))).run
  const signUp = (await site.addTenant('ab')).run
  const second = (await site.apply(version(2, 'blue'), { tenants: ['a'] })).run
  const third = (await site.apply(version(3, 'green'))).run
  const ids = (runs) => runs.map(({ id }) => id)
  expect(ids(await site.history({ tenant: 'a' }))).toEqual([third, second, first])
  expect(ids((await cli('history', '--tenant', 'ab', '--json')).json())).toEqual([third, signUp])
  const { get } = await startServer(site)
  const { data } = await get('/api/v1/history?operation=apply&tenant=b&limit=1')
  expect(ids((await get(`/api/v1/history?operation=apply&tenant=b&cursor=${data.next}`)).data.items)).toEqual([first])
  expect((await failure(site.history({ operation: 'aply' }))).message).toContain('expected one of')
})

it('keeps runs for historyDays, and at least as long as they can be undone', async ({ db, open }) => {
  const site = await siteOn({ db, open }, SCHEMA, { historyDays: 0 })
  await site.apply(version(1, 'red'))
  await site.apply(version(2, 'blue'))
  expect(await site.history()).toHaveLength(2)
  await (await open({ historyDays: 0, journalDays: 0 })).apply(version(3, 'green'))
  expect(await site.history()).toEqual([])
})

onPostgres(
  "roles that had rights on the ledger get them on its new tables, and one that can't add those is warned",
  async ({ db, open, role }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await db.exec(`drop table seedkeep.archive, seedkeep.trail, seedkeep.detail, seedkeep.action;
    update seedkeep.site set revision = 'older', state = (state::jsonb - 'keepsPast')::text`)
    const { database } = await role(
      'usage on schema seedkeep',
      'all on all tables in schema public, seedkeep',
      'all on all sequences in schema public',
    )
    const app = await open({ database })
    expect(await app.boot(version(1, 'red'))).toMatchObject({ ok: true, warnings: [{ code: 'PAST_NOT_KEPT' }] })
    await site.apply(version(2, 'blue'))
    await app.addTenant('c')
    expect((await app.history())[0]).toMatchObject({ tenant: 'c' })
  },
)
