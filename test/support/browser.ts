import { chromium } from 'playwright-core'
import { afterAll, describe, expect, onTestFinished } from 'vitest'
import { findProgram } from './programs.js'
import { startServer, TOKENS } from './server.js'

// The headless shell is the same engine without the browser around it, and takes half the time.
const executablePath =
  process.env.CHROMIUM_PATH ??
  ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'].map(findProgram).find(Boolean)
if (!executablePath && process.env.CI === 'true') throw new Error('Chromium is missing, and CI may not skip its tests.')

let browser: ReturnType<typeof chromium.launch> | undefined

/** A block of tests that share one Chromium. */
export function inBrowser(name, tests) {
  describe.skipIf(!executablePath)(name, () => {
    afterAll(async () => {
      await (await browser)?.close()
      browser = undefined
    })
    tests()
  })
}

/** A new browser for the server at `url`. The test fails if a page logs an error, opens a dialog or asks another host. */
export async function browse(url, { base = '', ...context } = {}) {
  browser ??= chromium.launch({ executablePath })
  const page = await (await browser).newPage({ baseURL: url, ...context })
  page.setDefaultTimeout(30_000)
  const surprises = []
  page.on('console', (message) => /^Failed to load resource/.test(message.text()) || surprises.push(message.text()))
  page.on('pageerror', (error) => surprises.push(error.message))
  page.on('response', (response) => response.status() === 500 && surprises.push(response.url()))
  page.on('dialog', (dialog) => surprises.push(dialog.message()) && dialog.dismiss())
  page.on('request', (request) => request.url().startsWith(url + base) || surprises.push(request.url()))
  onTestFinished(async () => {
    await page.close()
    expect(surprises).toEqual([])
  })
  const shown = async (part = 'main') => {
    await page.waitForLoadState()
    return (await page.locator(part).innerText()).replace(/\s+/g, ' ')
  }
  const press = (name) => page.getByRole('button', { name }).or(page.getByRole('link', { name })).first().click()
  return {
    url,
    page,
    shown,
    press,
    /** Opens a page, and gives its text. */
    open: (path) => page.goto(base + path).then(() => shown()),
    /** Waits until the page says so, with no help from the test. */
    says: (pattern) => expect.poll(() => shown().catch(() => ''), { timeout: 40_000, interval: 100 }).toMatch(pattern),
    async preview(artifact, options = {}) {
      await page.goto(`${base}/upgrade`)
      const buffer = Buffer.from(typeof artifact === 'string' ? artifact : JSON.stringify(artifact))
      await page
        .getByLabel('Drop a package')
        .setInputFiles({ name: 'seeds.json', mimeType: 'application/json', buffer })
      if (Object.keys(options).length > 0) await page.getByText('Options').click()
      for (const [label, value] of Object.entries(options)) await page.getByLabel(label).fill(value)
      await press('Preview')
      return shown()
    },
    /** What a button would send, as a function that sends it and gives the address that it leads to. */
    async formOf(name) {
      const button = page.getByRole('button', { name }).first()
      const [action, fields] = await button.evaluate((one) => [one.form.action, [...new FormData(one.form, one)]])
      return async () => (await page.request.post(action, { multipart: Object.fromEntries(fields) })).url()
    },
    async signIn(token = TOKENS.token) {
      await page.getByLabel('E-mail').fill('ops@example.com')
      await page.getByLabel('Token').fill(token)
      await page.keyboard.press('Enter')
      await page.getByRole('button', { name: 'Sign out' }).waitFor()
    },
  }
}

/** A browser that has signed in to a new server on its way to `path`. */
export async function visit(site, { path = '/', token = TOKENS.token, ...context } = {}) {
  const operator = await browse((await startServer(site)).url, context)
  await operator.page.goto(path)
  await operator.signIn(token)
  return operator
}
