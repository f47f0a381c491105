import { inBrowser, visit } from './support/browser.js'
import { addOrgs, FLEET, tenantId } from './support/fleet.js'
import { dataset, object, pack, statuses } from './support/packages.js'
import { TOKENS } from './support/server.js'
import { fleetOf, roles } from './support/sites.js'
import { expect, once } from './support/suite.js'

const version = (number, fields, records) =>
  pack({
    version: `${number}.0.0`,
    objects: [object('status', { name: 'text', color: 'text', ...fields })],
    data: [dataset('status', records)],
  })

inBrowser('the console', () => {
  once(
    'upgrades a fleet and rolls it back, names the site that is down, and leads into each site',
    async ({ db, folder }) => {
      const { fleet, sites, labels, cutOff } = await fleetOf({ db, folder }, ['acme', 'b <é>', 'down', 'early'])
      await fleet.apply(roles(1))
      await fleet.apply(roles(2), { sites: ['early'] })
      await sites['b <é>'].exec("update role set label = 'mine' where name = 'admin'")
      cutOff('down')
      const { press, shown, says, open, preview, page, formOf } = await visit(fleet, { path: '/sites/acme/history' })
      expect(await shown()).toMatch(/^History.*Upgrade: app 1\.0\.0/)
      expect(await preview(roles(2), { 'Only these sites': 'early' })).toContain(
        'named has this already. 2 other sites are',
      )
      expect(await preview(roles(2))).toMatch(/1\.0\.0 → 2\.0\.0, 4 sites.*1 of 4 sites would fail.*site down:/)
      const again = await formOf('Apply to 3 sites')
      await press('Apply to 3 sites')
      await says(/It failed for 1 of 3 sites.*site down:/)
      expect(await again()).toBe(page.url())
      expect(await open('/')).toMatch(/partly failed.*1 site could not be read.*3 current/)
      expect(await labels()).toEqual(['acme: v2 v2', 'b <é>: mine v2', 'down: v1 v1', 'early: v2 v2'])

      expect(await open('/history')).toMatch(/Upgrade: app 1\.0\.0 → 2\.0\.0 site acme · ops@example\.com/)
      expect(await open('/changes')).toMatch(/role admin label v2 1 33%.*b <é> \/ global.*mine/)
      await press('b <é>')
      expect([await shown(), await shown('header')]).toEqual([
        expect.stringMatching(/^Global rows.*The customer's mine/),
        expect.stringContaining('b <é>'),
      ])

      await open('/')
      await press('Roll back app')
      await page.getByLabel('I accept').check()
      await press('Roll back 4 sites')
      await says(/^Rollback: app 2\.0\.0 → 1\.0\.0.*It failed for 1 of 4 sites/)
      expect(await labels()).toEqual(['acme: v1 v1', 'b <é>: mine v1', 'down: v1 v1', 'early: v1 v1'])
    },
  )

  once(
    "shows users' text as text, keeps counts in view on a narrow screen, and lets a reader change nothing",
    async ({ site, sql }) => {
      const script = '"><script>alert(1)</script>'
      const named = (number, fields) => ({
        ...version(number, fields, {
          [script + 'k'.repeat(150)]: { color: script + number, ...(fields && { rank: 'a' }) },
        }),
        manifest: { id: script, version: `${number}` },
      })
      await site.addTenant(script)
      const { run } = await site.apply(named(1, { rank: 'text' }))
      await sql`update status set color = ${script + 'x'.repeat(200)}`
      const tenant = `/tenant?id=${encodeURIComponent(script)}`
      const { page, shown, preview } = await visit(site, { path: tenant, token: TOKENS.readToken })
      const check = async () => {
        expect(await shown()).toContain(script)
        expect(await page.locator('body script, main form[method=post] button:visible, [name=confirm]').count()).toBe(0)
        for (const width of [380, 1000]) {
          await page.setViewportSize({ width, height: 700 })
          const rights = await page.$$eval('html, .count, dd', (all) =>
            all.map((one) => Math.max(one.scrollWidth, one.getBoundingClientRect().right)),
          )
          expect(Math.max(...rights)).toBe(width)
        }
      }
      expect(await page.title()).toBe(`${script} · Seedkeep`)
      for (const path of [tenant, '/', '/tenants', '/changes', '/history', `/run?id=${run}`]) {
        expect((await page.goto(path)).headers()['content-security-policy']).toMatch(
          /^default-src 'none'; (?!.*unsafe)/,
        )
        await check()
      }
      const retyped = named(2, { rank: 'number' })
      retyped.data[0].records[0].rank = 1
      expect(await preview(retyped)).toMatch(/needs confirming.*You may preview, but not apply/)
      await check()
      for (const path of ['revert', 'resolve', 'reseed', 'sync', 'undo', 'rollback', 'upgrade/apply', 'rollout/cancel'])
        expect((await page.request.post(`/${path}`)).status()).toBe(403)
    },
  )

  once(
    "says what is wrong in the form's own words, and what to do where there is nothing yet",
    async ({ site, sql }) => {
      const { page, press, shown, open, preview } = await visit(site, { path: '/sign-in?next=//example.com' })
      expect(await shown()).toContain('No package is installed')
      expect(await preview('{"manifest":')).toContain('seeds.json:1 it is not valid JSON')
      expect(await preview(version(1, {}, { Open: { colour: 'red' } }))).toContain(
        'status.colour: the object has no such field Did you mean "color"?',
      )
      expect(await open('/tenant?id=nobody')).toContain('there is no tenant "nobody"')
      expect(await open('/run?id=nothing')).toContain('There is no run "nothing"')

      const upserting = (number, field) => {
        const artifact = version(number, { [field]: 'text' }, { Open: { color: 'red', [field]: '1' } })
        return { ...artifact, data: [{ ...artifact.data[0], mode: 'upsert' }] }
      }
      await site.apply(upserting(1, 'phone'))
      await sql`update status set color = 'mine'`
      const hinted = await preview(upserting(2, 'phone_no'))
      expect(hinted).toMatch(
        /put status\.phone=phone_no into the option “Fields that were renamed”.*tick “Keep customers' edits”/,
      )
      expect(hinted).not.toContain('--')
      await page.getByText('Options', { exact: true }).click()
      await page.getByLabel('Fields that were renamed').fill('status.phone=phone_no')
      await page.getByLabel("Keep customers' edits").check()
      await press('Preview again')
      expect(await shown()).toMatch(/overwritten 0.*renamed to phone_no/)
      expect(await open('/rollback?package=app')).toContain('1.0.0 is the first version on this site')
    },
  )

  once(
    'takes a pasted token, and says that nothing was applied once a sign-in has expired',
    async ({ site, column }) => {
      await site.apply(statuses({ Open: { color: 'red' } }))
      const { page, press, shown, preview, signIn } = await visit(site, { token: ` ${TOKENS.token}\t ` })
      await preview(statuses({ Open: { color: 'blue' } }, {}, '2.0.0'))
      await page.context().clearCookies()
      await press('Apply to 1 tenant')
      expect([await shown(), await column`select color from status`]).toEqual([
        expect.stringMatching(/^Sign in.*no longer signed in, so nothing was applied/),
        ['red'],
      ])
      await signIn()
      expect(await shown()).toMatch(/^Upgrade.*Drop a package/)
      await press('Sign out')
      await page.goto('/history')
      expect(await page.title()).toBe('Sign in · Seedkeep')
    },
  )

  once(
    'leads from each count of changes to its tenants, says where it cuts, and pages both ways',
    async ({ db, open }) => {
      await addOrgs(db, 250)
      const site = await open(FLEET)
      const names = Array.from({ length: 30 }, (_, at) => `S${at}`)
      await site.apply(statuses(Object.fromEntries(names.map((name) => [name, { color: `of ${name}`, label: 'x' }]))))
      await db.exec(`update status set color = 'mine' where name = 'S7' and organization_id <> '${tenantId(0)}';
      update status set label = 'y' where organization_id = '${tenantId(0)}';
      delete from status where name = 'S9' and organization_id in ('${tenantId(5)}', '${tenantId(6)}')`)
      const { page, press, shown } = await visit(site, { path: '/changes' })
      expect(await shown()).toMatch(/The first 25 of 32.*status S7 color of S7 249 >99% status S9 deleted 2 <1%/)
      await page.getByRole('link', { name: '2', exact: true }).click()
      expect((await shown()).match(/t\d{5}/g)).toEqual([tenantId(5), tenantId(6)])
      await page.goBack()
      await press('249')
      const first = async () => /t\d{5}/.exec(await shown())[0]
      const seen = [await first()]
      for (const turn of ['Next', 'Next', 'Previous', 'Previous']) seen.push(await press(`${turn} page`).then(first))
      expect(seen).toEqual([1, 51, 101, 51, 1].map(tenantId))
      expect(await shown()).toMatch(/^Who has changed color of status S7 (?!.*Previous page)/)
    },
  )
})
