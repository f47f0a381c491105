import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { resumeRollout, rolloutStatus, runWorker } from 'seedkeep/fleet'
import { consoleOf, live, liveOn, menu, version } from './fixtures/lived-in.js'
import { dialect } from './support/databases.js'
import { beyondMysql, expect, failure, isMysql, isPostgres, it, onPostgres } from './support/suite.js'

const FIXTURES = join(import.meta.dirname, 'fixtures')
const dumps = readdirSync(FIXTURES).filter((name) => name.endsWith(`.${dialect}.sql`))

/** A dump of PostgreSQL changes the session's settings. */
function restore(db, name) {
  const dump = readFileSync(join(FIXTURES, name), 'utf8')
  return isMysql ? db.restore(dump) : db.exec(`${dump}${isPostgres ? ';reset all' : ''}`)
}

it.for(['this code', ...dumps])('opens and upgrades the site of %s', async (source, { db, open, column }) => {
  const site = await open({ journalDays: 36_500 })
  if (source === 'this code') await live(site, db.exec, isPostgres).then(() => liveOn(site, db.exec))
  else await restore(db, source)
  const statuses = (tenant) =>
    column`select name || ' ' || color || coalesce(' ' || caption || ' ' || rate, '') from status where organization_id = ${tenant} order by 1`

  expect((await site.status()).packages[0]).toMatchObject({ version: '2.0.0', counts: { current: 1, lagging: 2 } })
  expect((await site.apply(version(2), { tenants: ['acme'] })).changed).toBe(false)
  const { rows } = await site.drift({ tenant: 'acme' })
  expect(
    rows
      .filter((row) => row.package === 'app')
      .map(({ key, state }) => `${key} ${state}`)
      .sort(),
  ).toEqual(['Done edited', 'Later deleted', 'New conflict', 'Triage edited'])

  await site.addTenant('new')
  expect(await statuses('new')).toEqual(['Done v2', 'Later v2', 'New v2 To do v2 1.5', 'Triage v2'])
  if (isPostgres) {
    await resumeRollout(site)
    await runWorker(site, { untilIdle: true })
    expect(await rolloutStatus(site)).toMatchObject({ state: 'done', tenants: { done: 3, failed: 0 } })
  }
  const run = (await site.history()).find(({ actor }) => actor === 'ops')
  await site.undo(run.id)
  expect(await column`select title from role where organization_id = 'acme'`).toEqual(['Boss'])

  expect((await site.apply(version(3))).ok).toBe(true)
  expect(await statuses('acme')).toEqual(['Finished v3', 'New v3 Ours 1.5', 'Old v1', 'Triage mine'])
  expect(await statuses('globex')).toEqual(['Done v3', 'New v3 Ours 1.5', 'Triage v3'])
  expect(await statuses('initech')).toEqual(['Done v3', 'Later v3', 'New v3 To do v3 1.5', 'Triage v3'])
  expect(await column`select title from role order by organization_id`).toEqual(['Boss', 'Admin', 'Admin', 'Admin'])
  expect(await column`select distinct owner_id from status where organization_id = 'globex'`).toEqual(['globex-admin'])
  expect(await column`select s.name from ticket t join status s on s.id = t.status`).toEqual(Array(4).fill('New'))

  const { totals } = await site.apply(menu('Two'))
  expect(totals).toMatchObject(source.startsWith('format-1') ? { inserted: 4 } : { updated: 4, conflicts: 0 })
  const [items] = await column`select items from menu where organization_id = 'acme'`
  expect(JSON.parse(items)).toEqual([{ title: 'Two', status: await site.idOf('status', 'Done', { tenant: 'acme' }) }])
  if (source.startsWith('format-1')) return

  const [{ id }] = await site.history({ operation: 'rollback' })
  expect(await (await consoleOf(site).request(`/run?id=${id}`)).text()).toMatch(
    /Rollback: mail 3.*by console.*Done.*conflicts/s,
  )
  expect((await site.drift({ object: 'mail', state: ['conflict'] })).rows).toMatchObject([
    { tenant: 'globex', cells: [{ ancestor: expect.stringContaining('/v1'), overlaps: ['line 5'] }] },
  ])
  await site.rollback('mail', { to: '1.0.0', confirm: true })
  const bodies = await column`select body from mail order by organization_id, name`
  expect(bodies.map((body) => body.replace(/,.* /s, ' ').trim())).toEqual([
    'Howdy /v1',
    'Hi /ours',
    ...Array(3).fill('Hi /v1'),
  ])

  await site.rollback('teams', { confirm: true })
  expect(await column`select name || ' ' || motto from team where organization_id = 'acme' order by 1`).toEqual([
    'Core ours',
    'Extra own',
    'Old good',
    'Ops good',
    'Sales own',
  ])
})

beyondMysql(
  'notes the ids of a format 1 site at its first boot, so that a later migration is noticed',
  async ({ db, open, column }) => {
    await restore(db, `format-1.${dialect}.sql`)
    const site = await open()
    await site.boot(version(2))
    await db.exec(`create table role2 (id text primary key, organization_id text not null, name text, title text);
    insert into role2 select 'u' || id, organization_id, name, 'Admin' from role; drop table role; alter table role2 rename to role`)
    const next = version(3)
    next.data[2].records[0].title = 'Fixed'
    await site.apply(next)
    expect(await column`select title from role`).toEqual(['Fixed', 'Fixed', 'Fixed'])
  },
)

// The dumps in fixtures/1.0/ were written by that release. The head of each tells how.

onPostgres.for([
  ['running', 0],
  ['halted', 1],
])('finishes a rollout that 1.0 left %s', async ([state, failed], { db, open, column }) => {
  await restore(db, `1.0/${state}.postgres.sql`)
  const site = await open()
  const colors = () => column`select color from status where name in ('Open', 'New') order by organization_id`
  expect(await rolloutStatus(site)).toMatchObject({ state, tenants: { total: 3, done: 1 + failed, failed } })
  await site.boot(version(2))
  expect(await colors()).toEqual(['v2', 'v1', 'v1'])

  // However lately the dump was taken, its worker is long dead.
  const age = `update seedkeep.worker set seen = 0; update seedkeep_queue._private_jobs set locked_at = '2000-01-01'`
  await (state === 'running' ? db.exec(age) : resumeRollout(site))
  await runWorker(site, { untilIdle: true })
  expect(await rolloutStatus(site)).toMatchObject({ state: 'done', tenants: { done: 3, failed } })
  expect(await colors()).toEqual(['v2', failed ? 'v1' : 'v2', 'v2'])
  await site.boot(version(2))
  expect(await colors()).toEqual(['v2', 'v2', 'v2'])
  expect(await column`select caption from status where organization_id = 'globex' and name = 'New'`).toEqual(['Ours'])
})

beyondMysql('reads, undoes and rolls back what a 1.0 replica wrote beside newer code', async ({ db, open, column }) => {
  await restore(db, `1.0/replica.${dialect}.sql`)
  const site = await open({ journalDays: 36_500 })
  const titles = () => column`select title from role order by organization_id`
  expect((await site.boot([version(2), join(FIXTURES, '1.0/artifact.json')])).changed).toBe(false)
  const runs = await site.history()
  expect(runs.find(({ actor }) => actor === 'new')).toMatchObject({ tenants: 1, finished: true })
  const old = runs.find(({ actor }) => actor === 'old')
  expect(old).toMatchObject({ tenants: 1, finished: null, totals: { overwritten: 1 } })

  await site.rollback('app', { confirm: true })
  expect(
    await column`select name || ' ' || color from status where name <> 'Later' order by organization_id, name`,
  ).toEqual(['mine', 'v1', 'v1'].flatMap((color) => [`Done ${color}`, 'Old v1', 'Open v1']))
  // 1.0 leaves no trail, so the edit that it overwrote is only in the journal.
  expect(await titles()).toEqual(['Boss', 'Admin', 'Admin'])
  await site.undo(old.id)
  expect(await titles()).toEqual(['Boss', 'Boss', 'Admin'])
})

it('has a dump of each format up to the one that it writes, and refuses the next', async ({
  db,
  site,
  open,
  column,
}) => {
  const table = isPostgres ? 'seedkeep.site' : 'seedkeep_site'
  await site.apply([version(1), menu('One')].map(({ data, ...rest }) => ({ ...rest, data: data.slice(0, 1) })))
  const [format] = await column(`select format from ${table}`)
  const all = Array.from({ length: format }, (_, at) => `format-${at + 1}.${dialect}.sql`)
  // No release that wrote only format 1 ran on MySQL.
  expect(dumps).toEqual(all.slice(isMysql ? 1 : 0))
  await db.exec(`update ${table} set format = format + 1`)
  expect((await failure((await open()).status())).code).toBe('LEDGER_UNREADABLE')
  expect((await failure(rolloutStatus(await open()))).code).toBe('LEDGER_UNREADABLE')
})
