import { runWorker, startRollout } from 'seedkeep/fleet'
import { onTestFinished } from 'vitest'
import { inBrowser, visit } from './support/browser.js'
import { addOrgs, FLEET, release, tenantId, useBatchesOf, versionsOf } from './support/fleet.js'
import { fleetOf, roles } from './support/sites.js'
import { expect, onPostgres, someoneWaits } from './support/suite.js'

function startWorker(owner) {
  const stop = new AbortController()
  const worker = runWorker(owner, { signal: stop.signal, concurrency: 1 })
  onTestFinished(() => stop.abort() ?? worker)
}

inBrowser("the console's rollouts", () => {
  onPostgres(
    'are watched to their end, through a late worker, a halt, a repair and a pause',
    async ({ db, open, sql }) => {
      useBatchesOf(3)
      await addOrgs(db, 12)
      const site = await open(FLEET)
      await site.apply(release(1))
      await db.exec(`alter table status add constraint picky check (color <> 'v2' or organization_id <> '${tenantId(1)}');
      update status set color = 'mine' where name = 'Open' and organization_id = '${tenantId(7)}'`)
      const operator = await visit(site)
      const { page, press, shown, says } = operator
      await operator.preview(release(2))
      await page.getByLabel('with a canary of').fill('3')
      await press('Roll out on workers')
      await says(/^Rollout: app 1\.0\.0 → 2\.0\.0.*No worker is running/)
      const watcher = await visit(await open(FLEET), { javaScriptEnabled: false })
      expect(await operator.open('/')).toMatch(
        /waiting.*0 of 12 tenants.*Stage 1 of 2: the canary of 3 tenants goes first/,
      )

      startWorker(await open(FLEET))
      await says(
        /halted.*3 of 12 tenants · 1 failed.*The canary of 3 tenants has had its turn.*1 tenant failed in the canary.*picky/,
      )
      await watcher.says(/halted.*3 of 12 tenants/)

      await operator.open(`/tenant?id=${tenantId(7)}`)
      await press('Take shipped: color of status Open')
      expect(await shown()).toMatch(
        /also brings this tenant up to date with app 2\.0\.0.*Rollout: .* has not ended.*goes ahead of it/,
      )
      await press('Take shipped, and upgrade this tenant')
      await says(/Done/)
      expect(await versionsOf(site, sql)).toEqual({ '1.0.0': 9, '2.0.0': 3 })

      await db.exec('alter table status drop constraint picky')
      await sql`begin`
      await sql`select 1 from ticket where organization_id = ${tenantId(11)} for update`
      await operator.open('/')
      await press('Retry the failed')
      await says(/running.* 9 of 12 tenants/)
      await someoneWaits(sql)
      await press('Pause')
      await sql`commit`
      await says(/paused.*12 current/)
      await press('Resume')
      await says(/12 current.*Latest rollouts.*Rollout: app 2\.0\.0 .* done 12 0 0/)
      await watcher.says(/Latest rollouts.* done 12 0 0/)
      expect(await versionsOf(site, sql)).toEqual({ '2.0.0': 12 })
    },
  )

  onPostgres('are cancelled only after a question, and say how they ended', async ({ db, open }) => {
    await addOrgs(db, 6)
    const site = await open(FLEET)
    await site.apply(release(1))
    const { press, shown, says, open: go, preview } = await visit(site)
    const rollOut = (number) =>
      preview(release(number)).then(() => press('Roll out on workers').then(() => says(/No worker/)))
    await rollOut(2)
    await rollOut(3)
    await press('Cancel…')
    expect(await shown()).toMatch(/^Cancel this rollout\?.*6 that it has not/)
    await press('Leave it as it is')
    await press('Cancel…')
    await press('Cancel the rollout')
    expect(await shown()).toContain('Cancelled, with 6 tenants not reached')
    expect(await go('/rollouts')).toMatch(/3\.0\.0 .* cancelled 0 0 6 .*2\.0\.0 .* superseded 0 0 6/)
    expect(await go('/')).toContain('Preview bringing 6 tenants up to date with app 3.0.0')
  })

  onPostgres("go over a fleet's schemas, and back", async ({ db, folder }) => {
    const { fleet, labels } = await fleetOf({ db, folder }, ['a', 'b', 'c'])
    await fleet.apply(roles(1))
    const { page, press, says, open, preview } = await visit(fleet)
    await preview(roles(2))
    await press('Roll out on workers')
    await says(/^Rollout: app 2\.0\.0.*No worker is running.*0 of 3 sites.*the canary of 1 site goes first/)
    const address = page.url()
    expect(await open('/sites/b')).toMatch(/Rollout: app 2\.0\.0 has not ended waiting It is the whole fleet's/)
    await press('Rollout: app')
    expect(page.url()).toBe(address)
    startWorker(fleet)
    await says(/Done.*3 of 3 sites/)
    await open('/rollback?package=app')
    await page.getByLabel('I accept').check()
    await press('Do it on workers')
    await says(/^Rollback on workers.*Done/)
    expect(await labels()).toEqual(['a: v1 v1', 'b: v1 v1', 'c: v1 v1'])
  })

  onPostgres(
    'cannot be retried once another version is installed, which a retry would deliver',
    async ({ db, open, sql }) => {
      await addOrgs(db, 3)
      const site = await open(FLEET)
      await site.apply(release(1))
      await db.exec(
        `alter table status add constraint picky check (color <> 'v2' or organization_id <> '${tenantId(2)}')`,
      )
      const { rollout } = await startRollout(site, release(2), { canary: 0, maxFailures: 5 })
      await runWorker(site, { untilIdle: true })
      const { page, press, shown } = await visit(site, { path: `/run?id=${rollout.id}` })
      await site.apply(release(3), { tenants: [tenantId(0)] })
      await press('Retry the failed')
      expect(await shown()).toContain('cannot be retried, since a later run has taken its place')
      await page.goto(`/run?id=${rollout.id}`)
      expect(await shown()).toMatch(/It failed for 1 of 3 tenants(?!.*Retry)/)
      expect(await versionsOf(site, sql)).toEqual({ '1.0.0': 1, '2.0.0': 1, '3.0.0': 1 })
    },
  )
})
