import { spawn } from 'node:child_process'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { test } from 'vitest'
import { openSite } from '../../src/index.js'
import { createDatabase, isAvailable, isPostgres } from './databases.js'
import { hasRealData } from './real-data.js'

export { describe, expect } from 'vitest'
export { either, isPostgres, SERIAL, trigger } from './databases.js'

export { hasRealData, REAL_DATA } from './real-data.js'

export const ROOT = resolve(import.meta.dirname, '../..')

/** Runs Node with no terminal and no input. `started` gets the process. */
export function node(args: string[], { started, ...options } = {}) {
  return new Promise((done) => {
    const child = spawn(process.execPath, args, {
      stdio: ['ignore', 'pipe', 'pipe'],
      ...options,
      env: { ...process.env, DATABASE_URL: '', ...options.env },
    })
    const output = { stdout: '', stderr: '' }
    for (const stream of ['stdout', 'stderr']) {
      child[stream].setEncoding('utf8').on('data', (text) => {
        output[stream] += text
      })
    }
    child.on('close', (status) => done({ ...output, status, json: () => JSON.parse(output.stdout) }))
    started?.(child)
  })
}

export const CLI = join(ROOT, 'dist/cli/main.js')

const withFixtures = test.extend({
  folder: async ({ task: _ }, use) => {
    const folder = mkdtempSync(join(tmpdir(), 'seedkeep-test-'))
    await use(folder)
    rmSync(folder, { recursive: true, force: true })
  },
  /** Writes a file into the test's folder, and returns its path. */
  file: async ({ folder }, use) => {
    await use((name, content) => {
      const path = join(folder, name)
      mkdirSync(dirname(path), { recursive: true })
      writeFileSync(path, typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content))
      return path
    })
  },
  db: async ({ folder }, use) => {
    const db = await createDatabase(folder)
    await use(db)
    await db.drop()
  },
  sql: async ({ db }, use) => use(db.sql),
  /** The first column of a query's rows. */
  column: async ({ sql }, use) => use(async (...query) => (await sql(...query)).map((row) => Object.values(row)[0])),
  open: async ({ db }, use) => {
    const sites = []
    await use(async (settings) => {
      sites.push(await openSite({ database: db.url, ...settings }))
      return sites.at(-1)
    })
    await Promise.all(sites.map((site) => site.close()))
  },
  site: async ({ open }, use) => use(await open()),
  cli: async ({ db, folder }, use) =>
    use((...args) => node([CLI, ...args], { cwd: folder, env: { DATABASE_URL: db.url } })),
})

/** A test that runs once on each database. */
export const it = withFixtures.skipIf(!isAvailable)
export const itWithRealData = withFixtures.skipIf(!isAvailable || !hasRealData)

const notRegistered = Object.assign(() => undefined, { for: () => () => undefined })

/** For what can occur on one database only, or needs none. */
export const onPostgres = isPostgres ? it : notRegistered
export const onSqlite = isPostgres ? notRegistered : it
export const once = onSqlite

/** The error that a promise rejects with. */
export async function failure(promise) {
  return promise.then(
    (value) => Promise.reject(new Error(`Expected a failure, but got ${JSON.stringify(value)}`)),
    (error) => error,
  )
}

/** The counts that are not zero. */
export function counts({ totals }) {
  return Object.fromEntries(Object.entries(totals).filter(([, count]) => count !== 0))
}

export const codes = (problems) => problems.map(({ code }) => code)

/** Resolves once another PostgreSQL connection waits for a lock that `sql`'s holds. */
export async function someoneWaits(sql) {
  const waiting = () => sql`select 1 from pg_locks where not granted and pg_backend_pid() = any(pg_blocking_pids(pid))`
  while ((await waiting()).length === 0) await sleep(10)
}
