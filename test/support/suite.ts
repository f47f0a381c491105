import type { ChildProcess } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { openSite } from 'seedkeep'
import { expect, test } from 'vitest'
import { CLI, command, node } from './cli.js'
import { createDatabase, isAvailable, isExhaustive, isMysql, isPostgres, isSqlite } from './databases.js'
import { hasRealData } from './real-data.js'
import { sitsOut } from './turns.js'

export { describe, expect } from 'vitest'
export { CLI, node, ROOT } from './cli.js'
export { either, isMysql, isPostgres, isSoak, isSqlite, NOT_UNIQUE, SERIAL, trigger } from './databases.js'
export { hasRealData, REAL_DATA } from './real-data.js'

const withFixtures = test.extend({
  takesTurns: false,
  folder: async ({ task, skip, takesTurns }, use) => {
    skip(takesTurns && sitsOut(task), 'here it runs only with --mode all')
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
  /** On a server: makes a role with no rights, and runs each `grant` for it. Gives its name and its `database` URL. */
  role: async ({ db }, use) => {
    const names = []
    await use(async (...grants) => {
      const name = `role_${randomBytes(4).toString('hex')}`
      names.push(name)
      const create = isMysql ? `create user ${name} identified by 'role'` : `create role ${name} login password 'role'`
      await db.exec(`${create}; ${grants.map((grant) => `grant ${grant} to ${name};`).join(' ')}`)
      const url = Object.assign(new URL(db.url), { username: name, password: 'role' })
      // MySQL takes a password only over TLS.
      if (isMysql && !db.isMariaDb) url.searchParams.set('ssl-mode', 'required')
      return { name, database: url.href }
    })
    const drop = isMysql ? `drop user ${names}` : `reset role; drop owned by ${names} cascade; drop role ${names}`
    if (names.length > 0) await db.exec(`rollback; ${drop}`)
  },
  cli: async ({ db, folder }, use) => use((...args) => command(args, { cwd: folder, env: { DATABASE_URL: db.url } })),
  /** Starts a command in a process of its own. Gives the promise of its end, with the process as `child`. */
  start: async ({ db, folder }, use) => {
    const runs = []
    await use((...args) => {
      let child: ChildProcess
      const started = (process) => {
        child = process
      }
      runs.push(Object.assign(node([CLI, ...args], { cwd: folder, env: { DATABASE_URL: db.url }, started }), { child }))
      return runs.at(-1)
    })
    for (const { child } of runs) child.kill('SIGKILL')
    await Promise.all(runs)
  },
})

const inTurns = withFixtures.extend({ takesTurns: true })
const always = withFixtures.skipIf(!isAvailable)

/** A test for each database. */
export const it = inTurns.skipIf(!isAvailable)
export const itWithRealData = inTurns.skipIf(!isAvailable || !hasRealData)

/** A long test, which `npm test` runs only on SQLite. */
const isLeftToSoak = !isSqlite && !isExhaustive
export const itAtLength = withFixtures.skipIf(!isAvailable || isLeftToSoak)
export const itAtLengthWithRealData = withFixtures.skipIf(!isAvailable || !hasRealData || isLeftToSoak)

const notRegistered = Object.assign(() => undefined, { for: () => () => undefined })

/** For what can occur on one database only, or needs none. */
export const onPostgres = isPostgres ? always : notRegistered
export const onMysql = isMysql ? always : notRegistered
export const onSqlite = isSqlite ? always : notRegistered
/** For what needs two connections that write at once. */
export const onServers = isSqlite ? notRegistered : always
/** For what MySQL has no way to say or to store, such as the site of a release that did not run on it. */
export const beyondMysql = isMysql ? notRegistered : always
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

/** Resolves once another connection to a server waits for a lock that `sql`'s holds. */
export async function someoneWaits(sql) {
  const waiting = isMysql
    ? `select 1 from information_schema.processlist p left join information_schema.innodb_trx on trx_mysql_thread_id = p.id
       where p.db = database() and (trx_state = 'LOCK WAIT' or p.state like '%metadata lock' or p.state = 'User lock')`
    : 'select 1 from pg_locks where not granted and pg_backend_pid() = any(pg_blocking_pids(pid))'
  // InnoDB renews its list only once nobody has read it for a tenth of a second.
  while ((await sql(waiting)).length === 0) await sleep(isMysql ? 120 : 10)
}

/** Applies a package after its plan, which must have said the same. */
export async function planAndApply(site, source, options = {}) {
  const plan = await site.apply(source, { ...options, dryRun: true })
  const report = await site.apply(source, { ...options, confirm: plan.token })
  const gist = ({ ok, totals, failures }) => ({ ok, totals, failed: failures.map(({ tenant }) => tenant).sort() })
  expect(gist(plan)).toEqual(gist(report))
  return report
}

/** A site over tables that `schema` makes, with the tenants a and b. */
export async function siteOn({ db, open }, schema, settings = {}) {
  await db.exec(schema)
  const site = await open(settings)
  for (const tenant of ['a', 'b']) await site.addTenant(tenant)
  return site
}
