import { once as event } from 'node:events'
import { createServer, request } from 'node:http'
import { onTestFinished, vi } from 'vitest'
import { browse, inBrowser, visit } from './support/browser.js'
import { CHILD_ENV } from './support/cli.js'
import { addOrgs, FLEET, release, startReplica, tenantId, until, useBatchesOf, versionsOf } from './support/fleet.js'
import { dataset, pack, statuses } from './support/packages.js'
import { startServer, TOKENS } from './support/server.js'
import { expect, it, itAtLength, once, onPostgres, SERIAL, siteOn, someoneWaits } from './support/suite.js'

const SCHEMA = `create table status (id ${SERIAL}, organization_id varchar(20) not null, name varchar(20) not null,
  color varchar(20), label varchar(20), check (color <> 'bad'), check (color <> 'not for b' or organization_id <> 'b'))`
const COLORS = 'select color from status order by organization_id, name'

const colored = (number, color, mode = 'upsert', names = ['Open']) =>
  pack({
    version: `${number}.0.0`,
    data: [
      dataset(
        'status',
        names.map((name) => ({ name, color })),
        { mode },
      ),
    ],
  })

const operations = async (site) =>
  (await site.history()).map(({ operation }) => operation).filter((one) => one !== 'addTenant')

/** Passes each request on to the next of the servers, as a load balancer that keeps no sessions does. */
async function proxyTo(urls) {
  let turn = 0
  const proxy = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, 'x-forwarded-host': incoming.headers.host }
    const target = new URL(incoming.url, urls[turn++ % urls.length])
    const passed = request(target, { method: incoming.method, headers: { ...headers, host: target.host } }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    )
    incoming.pipe(passed.on('error', () => outgoing.destroy()))
  })
  await event(proxy.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void proxy.close().closeAllConnections())
  return `http://127.0.0.1:${proxy.address().port}`
}

inBrowser("the console's actions", () => {
  it('happen once, under a path and behind a proxy to two replicas, however often they are sent', async ({
    db,
    open,
    sql,
    column,
  }) => {
    await db.exec(SCHEMA)
    const sites = [await open(), await open()]
    const authorize = ({ headers }) => (headers.get('cookie') === 'staff=1' ? { role: 'manage', actor: 'kim' } : null)
    const servers = await Promise.all(sites.map((site) => startServer(site, { basePath: '/admin/seeds', authorize })))
    const url = await proxyTo(servers.map(({ url }) => url))
    const { page, press, shown, says, open: go, preview, formOf } = await browse(url, { base: '/admin/seeds' })
    await page.context().addCookies([{ name: 'staff', value: '1', url }])
    const thrice = async (button) => {
      const send = await formOf(button)
      const addresses = await Promise.all([send(), send(), press(button)])
      await says(/Done/)
      expect(addresses.slice(0, 2)).toEqual([page.url(), page.url()])
      return send
    }
    for (const tenant of ['a', 'b']) await sites[0].addTenant(tenant)
    await sites[0].apply(colored(1, 'red'))
    await sql`update status set color = 'mine' where organization_id = 'a'`

    await preview(colored(2, 'blue'))
    const applyAgain = await thrice('Apply to 2 tenants')
    const address = page.url()
    expect(await shown()).toMatch(/^Upgrade: app 1\.0\.0 → 2\.0\.0 Run \w+, begun .* by kim Done.*overwritten 1/)
    await press('Undo 1 row')
    await thrice('Undo for 1 tenant')
    expect([await applyAgain(), await column(COLORS)]).toEqual([address, ['mine', 'blue']])
    await go('/history')
    await press('Upgrade: app 1.0.0 → 2.0.0')
    await page.reload()
    expect([page.url(), await shown()]).toEqual([address, expect.stringMatching(/Done It has since been taken back/)])

    await go('/tenant?id=a')
    await thrice('Take shipped: color of status Open')
    expect(await shown()).toMatch(/Done Take shipped: color of status Open, for a\. Rows: 1 updated, 1 overwritten/)
    expect(await shown()).not.toContain('conflict')
    expect(await operations(sites[1])).toEqual(['revert', 'undo', 'apply', 'apply'])

    await preview(colored(3, 'green'))
    await page.context().clearCookies()
    await press('Apply')
    expect([await shown(), await column(COLORS)]).toEqual([
      expect.stringContaining('nothing was applied'),
      ['blue', 'blue'],
    ])
  })

  onPostgres('that repair a row slowly are followed on the page of the row', async ({ db, open, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(colored(1, 'red'))
    await sql`update status set color = 'mine' where organization_id = 'a'`
    // Deferred, so that it holds up the run's commit and not its preview.
    await db.exec(`create function wait() returns trigger language plpgsql as
      $$ begin if new.color = 'red' then perform pg_advisory_xact_lock(7); end if; return null; end $$;
      create constraint trigger wait after update on status initially deferred for each row execute function wait()`)
    const { press, says } = await visit(site, { path: '/tenant?id=a' })
    await sql`select pg_advisory_lock(7)`
    await press('Revert: color')
    await says(/Under way.*mine/)
    await sql`select pg_advisory_unlock(7)`
    await says(/Done Revert: color of status Open, for a\. Rows: 1 updated.*Nothing is edited/)
  })

  once('work without scripts, from the first install, and survive a double click', async ({ site, sql, column }) => {
    const { page, shown, says, preview } = await visit(site, { javaScriptEnabled: false })
    for (const [number, color] of ['red', 'blue'].entries()) {
      await preview(statuses({ Open: { color } }, { mode: 'upsert' }, `${number + 1}.0.0`))
      await page.getByRole('button', { name: 'Apply' }).dblclick()
      await says(/Done/)
      expect(await column`select color from status`).toEqual([color])
      await sql`update status set color = 'mine'`
    }
    expect([await shown(), await operations(site)]).toEqual([
      expect.stringContaining('overwritten 1'),
      ['apply', 'apply'],
    ])
  })

  itAtLength(
    'are refused, and previewed again, once they would do something else',
    async ({ db, open, sql, column }) => {
      const site = await siteOn({ db, open }, SCHEMA)
      await site.apply(colored(1, 'red'))
      await site.apply(colored(2, 'blue'), { tenants: ['a'] })
      const { press, shown, says, open: go, preview } = await visit(site)
      expect(await preview(colored(2, 'blue'), { 'Only these tenants': 'a' })).toContain(
        'Each tenant that you named has this already. 1 other tenant is behind.',
      )
      expect(await preview(colored(2, 'blue'))).toContain('Apply to 1 tenant')

      await go('/')
      await press('Preview bringing 1 tenant up to date with app 2.0.0')
      await site.apply(colored(3, 'green'), { tenants: ['a'] })
      await press('Apply to 1 tenant')
      expect(await shown()).toMatch(/^app 3\.0\.0.*Nothing was written: things have changed.*overwritten 0/)
      await sql`update status set color = 'mine' where organization_id = 'b'`
      await press('Apply to 1 tenant')
      expect(await shown()).toMatch(/Nothing was written: things have changed.*overwritten 1/)
      expect(await column(COLORS)).toEqual(['green', 'mine'])
      await press('Apply to 1 tenant')
      await says(/Done/)

      await sql`update status set color = 'first' where organization_id = 'a'`
      await go('/tenant?id=a')
      await sql`update status set color = 'second' where organization_id = 'a'`
      await press('Revert: color')
      expect(await shown()).toMatch(/Nothing was written: things have changed.*Current second/)
      expect(await column(COLORS)).toEqual(['second', 'green'])
      await press('Revert')
      await says(/Done/)
      expect(await column(COLORS)).toEqual(['green', 'green'])
    },
  )

  once('overwrite only the values that were there at the preview, however many', async ({ db, open, sql, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const names = Array.from({ length: 30 }, (_, at) => `S${at}`)
    await site.apply(colored(1, 'red', 'upsert', names))
    await sql`update status set color = 'mine'`
    const { page, press, shown, says, preview, formOf } = await visit(site)
    await preview(colored(2, 'blue', 'upsert', names))
    await sql`update status set color = 'newer' where name = 'S29' and organization_id = 'b'`
    await press('Apply to 2 tenants')
    expect(await shown()).toContain('Nothing was written: things have changed')
    const ticket = () => page.locator('[name=ticket]').inputValue()
    const first = await ticket()
    await page.getByText('Options', { exact: true }).click()
    await press('Preview again')
    await shown()
    expect(await ticket()).not.toBe(first)

    const send = await formOf('Apply to 2 tenants')
    await press('Apply to 2 tenants')
    await says(/Done/)
    await sql`update status set color = 'later'`
    const later = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000)
    await page.goto(await send().finally(() => later.mockRestore()))
    expect(await shown()).toContain('That form had been sent before, so nothing was done now')
    expect(await column`select distinct color from status`).toEqual(['later'])
  })

  once('that fail before they write are on the overview and in the history', async ({ db, open }) => {
    const site = await siteOn(
      { db, open },
      `create table country (id ${SERIAL}, name text, label text check (label <> 'bad'))`,
    )
    const version = (number, label) => pack({ version: `${number}.0.0`, data: [dataset('country', { EG: { label } })] })
    await site.apply(version(1, 'مصر'))
    const { page, press, shown, says, open: go, preview } = await visit(site)
    expect(await shown()).not.toContain('Roll back')
    await preview(version(2, 'القاهرة'))
    expect(await page.locator('.lines bdi').allInnerTexts()).toEqual(['"EG"', '"مصر"', '"القاهرة"'])
    await preview(version(2, 'bad'))
    await press('Apply')
    await says(/It failed before it changed any row/)
    expect(await go('/')).toMatch(/Upgrade: app 1\.0\.0 → 2\.0\.0 failed.*It failed before it changed any row.*CHECK/)
    expect(await go('/history?failed=yes')).toMatch(/Upgrade: app 1\.0\.0 → 2\.0\.0.* failed/)
    expect(await go('/history?operation=undo')).toContain('No run matches')
  })

  once('say that they failed, for all or for some, and what is not installed', async ({ db, open }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(colored(1, 'red'))
    const { page, press, shown, says, open: go, preview } = await visit(site)
    await preview(colored(2, 'bad'), { 'Only these tenants': 'a' })
    await press('Apply to 1 tenant')
    await says(/It failed, and app 2\.0\.0 is not installed.*a: .*CHECK/)
    expect(await page.locator('.notice.good').count()).toBe(0)
    await go('/')
    await press('Preview bringing 1 tenant up to date with app 1.0.0')
    expect(await shown()).toContain('This does not install app 2.0.0, which failed')

    await site.apply(colored(2, 'not for b'))
    await go('/')
    await press('Preview bringing 1 tenant')
    await press('Apply to 1 tenant')
    await says(/It failed for the only tenant that needed it.*b: .*CHECK/)

    await go('/history')
    await page.getByLabel('Only with failures').check()
    await page.getByLabel("A tenant's whole id").fill('b')
    await page.getByLabel('Operation').selectOption('apply')
    await press('Search')
    expect(await page.locator('tbody .badge').allInnerTexts()).toEqual(['failed', '1 failed'])
    await page.getByRole('link', { name: 'Upgrade: app 1.0.0 → 2.0.0' }).last().click()
    expect(await shown()).toMatch(/It failed for 1 tenant b: .*CHECK/)
  })

  once(
    'do not pass a partial undo off as complete, whichever door it came through',
    async ({ db, open, sql, column }) => {
      const site = await siteOn({ db, open }, SCHEMA)
      const overwrite = async (number) => {
        await sql`update status set color = 'mine'`
        const { run } = await site.apply(colored(number, `v${number}`))
        await sql`update status set color = 'newer' where organization_id = 'b'`
        return run
      }
      await site.apply(colored(1, 'red'))
      const { press, says, open: go } = await visit(site)
      expect(await go(`/undo?run=${await overwrite(2)}`)).toMatch(/Not all of it can be put back b: /)
      await press('Undo for 1 tenant')
      await says(/Only a part was put back b: /)
      expect(await column(COLORS)).toEqual(['mine', 'newer'])
      const { run } = await site.undo(await overwrite(3))
      expect(await go(`/run?id=${run}`)).toMatch(/Only a part was put back b: /)
      expect((await go('/history')).match(/partly done|taken back in part/g)).toHaveLength(4)
    },
  )

  once('include a rollback, to the version that is chosen', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    for (const [at, color] of ['red', 'blue', 'green'].entries()) await site.apply(colored(at + 1, color, 'merge'))
    const { page, press, shown, says } = await visit(site)
    await press('Roll back app')
    expect(await shown()).toMatch(/^Roll back app 3\.0\.0 → 2\.0\.0.*would be withdrawn.*color: "green" → "blue"/)
    await page.getByLabel('Go back to').selectOption('1.0.0')
    await press('Preview')
    await press('Roll back 2 tenants')
    expect(await column(COLORS)).toEqual(['green', 'green'])
    await page.getByLabel('I accept this').check()
    await press('Roll back 2 tenants')
    await says(/^Rollback: app 3\.0\.0 → 1\.0\.0.*Done/)
    expect(await column(COLORS)).toEqual(['red', 'red'])
  })

  once('tell a run that goes on from one that was killed or stopped', async ({ db, open }) => {
    useBatchesOf(2)
    await addOrgs(db, 6)
    const site = await open(FLEET)
    await site.apply(release(1))
    const replica = await startReplica({ ...FLEET, database: db.url })
    replica.call('apply', release(2), 'between')
    await replica.paused()
    await replica.kill()
    const { shown, open: go } = await visit(site)
    expect(await shown()).toMatch(/Upgrade: app 1\.0\.0 → 2\.0\.0 running Rows changed in 2 tenants.*It last wrote/)
    const later = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 300_000)
    const overview = await go('/').finally(() => later.mockRestore())
    expect(overview).toMatch(/interrupted.*It last wrote 5 minutes ago.*Preview bringing 4 tenants/)

    const stop = new AbortController()
    const { run } = await site.apply(release(3), {
      signal: stop.signal,
      onProgress: ({ done }) => done && stop.abort(),
    })
    expect(await go(`/run?id=${run}`)).toContain('It was stopped partway')
  })

  onPostgres(
    "are followed as they run, deliver no colleague's version, and tell of a dead server",
    async ({ db, open, sql, start, file }) => {
      useBatchesOf(2)
      await addOrgs(db, 6)
      const site = await open(FLEET)
      await site.apply(release(1))
      const holdUp = async (operator, number) => {
        await operator.preview(release(number))
        await sql`begin`
        await sql`select 1 from ticket where organization_id = ${tenantId(5)} for update`
        await operator.press('Apply to 6 tenants')
        await someoneWaits(sql)
      }
      const operator = await visit(site)
      await holdUp(operator, 2)
      await operator.says(/Under way.* 5 of 6 tenants/)
      const watcher = await visit(await open(FLEET))
      await watcher.says(/Upgrade: app 1\.0\.0 → 2\.0\.0 running 5 of 6 tenants/)
      await sql`commit`
      await operator.says(/^Upgrade: app 1\.0\.0 → 2\.0\.0 .* Done/)

      await operator.preview(release(3))
      await sql`begin`
      await sql`select 1 from ticket where organization_id in (${tenantId(2)}, ${tenantId(4)}) for update`
      await operator.press('Apply to 6 tenants')
      await operator.says(/4 of 6 tenants/)
      const overtaking = (await open(FLEET)).apply(release(4), { tenants: [tenantId(0)] })
      const waiting = `select 1 from pg_locks join pg_database d on d.oid = database
        where datname = current_database() and locktype = 'advisory' and not granted`
      await until(async () => (await sql(waiting)).length > 0)
      await sql`commit`
      await overtaking
      await operator.says(/It stopped with 1 tenant to go.*Another version was installed/)
      expect(await versionsOf(site, sql)).toEqual({ '2.0.0': 1, '3.0.0': 4, '4.0.0': 1 })

      file('seedkeep.config.json', FLEET)
      CHILD_ENV.SEEDKEEP_TOKEN = TOKENS.token
      const { child } = start('serve', '--port', '0')
      delete CHILD_ENV.SEEDKEEP_TOKEN
      const [greeting] = await event(child.stdout, 'data')
      const doomed = await browse(/http\S+/.exec(greeting)[0])
      await doomed.open('/')
      await doomed.signIn()
      await holdUp(doomed, 5)
      await doomed.says(/Under way/)
      child.kill('SIGKILL')
      await doomed.page.getByText('This page is out of date').waitFor()
      await sql`commit`
      await sql`update seedkeep.action set seen = seen - 60`
      const { search } = new URL(doomed.page.url())
      expect(await operator.open(`/run${search}`)).toMatch(
        /It seems to be interrupted Its server was last heard of \d+ seconds/,
      )
    },
  )
})
