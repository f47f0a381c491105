import { chromium } from 'playwright-core'
import { afterAll, onTestFinished } from 'vitest'
import { addOrgs, FLEET, release, tenantId, useBatchesOf } from './support/fleet.js'
import { dataset, object, pack } from './support/packages.js'
import { findProgram } from './support/programs.js'
import { startServer, TOKENS } from './support/server.js'
import { fleetOf, roles } from './support/sites.js'
import { describe, expect, itAtLength, once, onPostgres, someoneWaits } from './support/suite.js'

const executablePath =
  process.env.CHROMIUM_PATH ?? ['chromium', 'chromium-browser', 'google-chrome'].map(findProgram).find(Boolean)
if (!executablePath && process.env.CI === 'true') throw new Error('Chromium is missing, and CI may not skip its tests.')

let browser: ReturnType<typeof chromium.launch> | undefined
afterAll(async () => (await browser)?.close())

/** A browser that has signed in on its way to `path`. The test fails if a page logs an error, opens a dialog or asks another host. */
async function visit(site, { path = '/', token = TOKENS.token, ...context } = {}) {
  const { url } = await startServer(site)
  browser ??= chromium.launch({ executablePath })
  const page = await (await browser).newPage({ baseURL: url, ...context })
  page.setDefaultTimeout(15_000)
  const surprises = []
  page.on('console', (message) => /status of 4\d\d/.test(message.text()) || surprises.push(message.text()))
  page.on('dialog', (dialog) => surprises.push(dialog.message()) && dialog.dismiss())
  page.on('request', (request) => request.url().startsWith(url) || surprises.push(request.url()))
  onTestFinished(async () => {
    await page.close()
    expect(surprises).toEqual([])
  })
  await page.goto(path)
  await page.getByLabel('E-mail').fill('ops@example.com')
  await page.getByLabel('Token').fill(token)
  await page.keyboard.press('Enter')
  await page.getByRole('button', { name: 'Sign out' }).waitFor()
  const press = (name) => page.getByRole('button', { name }).or(page.getByRole('link', { name })).first().click()
  const shown = async () => {
    await page.waitForLoadState()
    return (await page.locator('main').innerText()).replace(/\s+/g, ' ')
  }
  const preview = async (artifact) => {
    await page.goto('/upgrade')
    const buffer = Buffer.from(typeof artifact === 'string' ? artifact : JSON.stringify(artifact))
    await page.getByLabel('Drop a package').setInputFiles({ name: 'seeds.json', mimeType: 'application/json', buffer })
    await press('Preview')
  }
  return { page, press, shown, preview }
}

const version = (number, fields, records) =>
  pack({
    version: `${number}.0.0`,
    objects: [object('status', { name: 'text', color: 'text', ...fields })],
    data: [dataset('status', records)],
  })

describe.skipIf(!executablePath)('the console', () => {
  once("upgrades a fleet, names the site that is down, and leads into one site's pages", async ({ db, folder }) => {
    const { fleet, sites, labels, cutOff } = await fleetOf({ db, folder }, ['acme', 'b <é>', 'down'])
    await fleet.apply(roles(1))
    await sites['b <é>'].exec("update role set label = 'mine' where name = 'admin'")
    cutOff('down')
    const { page, press, shown, preview } = await visit(fleet, { path: '/sites/acme/history' })
    expect(await shown()).toMatch(/^History.*apply/)
    await preview(roles(2))
    expect(await shown()).toMatch(/1\.0\.0 → 2\.0\.0, 3 sites.*1 of 3 sites would fail.*site down:/)
    await press('Apply to 3 sites')
    await press('Continue')
    expect(await shown()).toMatch(/1 site could not be read.*2 current/)
    expect(await labels()).toEqual(['acme: v2 v2', 'b <é>: mine v2', 'down: v1 v1'])
    await press('Sites')
    await press('b <é>')
    await press('Changes')
    expect([await shown(), await page.locator('header').innerText()]).toEqual([
      expect.stringContaining('mine'),
      expect.stringContaining('b <é>'),
    ])
  })

  itAtLength(
    'signs in, previews and confirms an upgrade, reverts an edit, reseeds a row, and undoes',
    async ({ site, sql, column }) => {
      for (const tenant of ['acme', 'globex']) await site.addTenant(tenant)
      await site.apply(version(1, { rank: 'text' }, { Open: { color: 'red', rank: 'first' }, Done: {} }))
      await sql`update status set color = 'mine' where organization_id = 'acme' and name = 'Open'`
      await sql`delete from status where organization_id = 'acme' and name = 'Done'`
      const colors = () => column`select color from status where name = 'Open' order by organization_id`
      const { page, press, shown, preview } = await visit(site)
      expect(await shown()).toContain('app 1.0.0 2 tenants 2 current 0 lagging 0 failed')

      await preview(version(2, { rank: 'number' }, { Open: { color: 'blue', rank: 1 }, Done: {} }))
      expect(await shown()).toMatch(
        /needs confirming.*field status.rank text → number.*2 rows with a value, of which 2 won't convert/,
      )
      expect(await shown()).toContain('~ "Open" color: "red" → "blue"')
      await press('Apply to 2 tenants')
      expect([await shown(), await colors()]).toEqual([
        expect.stringContaining('nothing has been written'),
        ['mine', 'red'],
      ])
      await page.getByLabel('I accept this').check()
      await press('Apply to 2 tenants')
      await page.getByText('Done, as run').waitFor()
      expect(await colors()).toEqual(['mine', 'blue'])

      await press('Changes')
      expect(await shown()).toContain('status Open color 1 50%')
      await press('Tenants')
      await page.getByLabel('Search by id').fill('cm')
      await press('Search')
      expect(await shown()).not.toContain('globex')
      await press('acme')
      expect(await shown()).toContain('Shipped blue Current mine')
      await press('Revert: color of status Open')
      expect([await shown(), await colors()]).toEqual([expect.stringContaining('The revert is done'), ['blue', 'blue']])
      await press('Reseed: status Done')
      expect(await shown()).toContain('Nothing is edited or deleted')

      await press('History')
      expect(await shown()).toContain('revert ops@example.com')
      await press('Undo 1 row')
      await press('Undo')
      expect([await shown(), await colors()]).toEqual([expect.stringContaining('Done, as run'), ['mine', 'blue']])
      await press('Sign out')
      await page.goto('/history')
      expect(await page.title()).toBe('Sign in · Seedkeep')
    },
  )

  once("shows users' text as text, on a narrow screen, and lets a reader change nothing", async ({ site, sql }) => {
    const script = '"><script>alert(1)</script>'
    const named = (number) => ({
      ...version(number, {}, { [script]: { color: script + number } }),
      manifest: { id: script, version: `${number}` },
    })
    await site.addTenant(script)
    await site.apply(named(1))
    await sql`update status set color = ${script + 'x'.repeat(200)}`
    const tenant = `/tenant?id=${encodeURIComponent(script)}`
    const { page, shown, preview } = await visit(site, {
      path: tenant,
      token: TOKENS.readToken,
      viewport: { width: 360, height: 700 },
    })
    const check = async () => {
      expect(await shown()).toContain(script)
      expect(await page.locator('script, main form[method=post] button').count()).toBe(0)
      expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360)
    }
    expect(await page.title()).toBe(`${script} · Seedkeep`)
    for (const path of [tenant, '/', '/tenants', '/changes', '/history']) {
      expect((await page.goto(path)).headers()['content-security-policy']).toMatch(
        /^default-src 'none'; (?!.*(script|unsafe))/,
      )
      await check()
    }
    await preview(named(2))
    await check()
    expect((await page.request.post('/revert')).status()).toBe(403)
  })

  once('says what is wrong, and what to do where there is nothing yet', async ({ site }) => {
    const { page, shown, preview } = await visit(site, { path: '/sign-in?next=//example.com' })
    expect(await shown()).toContain('No package is installed')
    await preview('{"manifest":')
    expect(await shown()).toContain('seeds.json:1 it is not valid JSON')
    await preview(version(1, {}, { Open: { colour: 'red' } }))
    expect(await shown()).toContain('status.colour: the object has no such field Did you mean "color"?')
    await page.goto('/tenant?id=nobody')
    expect(await shown()).toContain('there is no tenant "nobody"')
  })

  onPostgres('shows the progress of an upgrade, and steers a rollout', async ({ db, open, sql }) => {
    useBatchesOf(4)
    await addOrgs(db, 6)
    const site = await open(FLEET)
    await site.apply(release(1))
    const { page, press, shown, preview } = await visit(site)
    await preview(release(2))
    await sql`begin`
    await sql`select 1 from ticket where organization_id = ${tenantId(5)} for update`
    await press('Apply to 6 tenants')
    await someoneWaits(sql)
    await page.getByText('4 of 6 tenants').waitFor()
    await sql`commit`
    expect(await shown()).toMatch(/^Upgrade Done, as run/)

    await preview(release(3))
    await press('Roll out on workers')
    expect(await shown()).toMatch(/Rollout of app 3.0.0 running.*No worker is running/)
    await press('Pause')
    expect(await shown()).toContain('3.0.0 paused')
    await press('Cancel')
    await press('Preview bringing every tenant up to date')
    expect(await shown()).toContain('Apply to 6 tenants')
  })
})
