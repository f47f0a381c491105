import { spawn } from 'node:child_process'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished } from 'vitest'
import { CHILD_ENV } from './cli.js'
import { dataset, pack, STATUS, TICKET } from './packages.js'

export const FLEET = { tenantSource: { table: 'org' } }

export const tenantId = (at) => `t${String(at).padStart(5, '0')}`

/** Until the test ends, the sites that it opens and the processes that it starts take this many tenants per batch. */
export function useBatchesOf(tenants) {
  for (const env of [process.env, CHILD_ENV]) {
    env.SEEDKEEP_TEST_BATCH_SIZE = String(tenants)
    onTestFinished(() => {
      delete env.SEEDKEEP_TEST_BATCH_SIZE
    })
  }
}

export function addOrgs(db, count) {
  const rows = Array.from({ length: count }, (_, at) => `('${tenantId(at)}')`)
  return db.exec(`create table org (id text primary key); insert into org values ${rows}`)
}

/** Each version changes every row, adds a status, drops the one before it, and points the ticket at the new one. */
export function release(number, label = undefined) {
  const color = `v${number}`
  return pack({
    version: `${number}.0.0`,
    objects: [STATUS, TICKET],
    data: [
      dataset(
        'status',
        { Open: { color, ...(label && { label }) }, Done: { color }, [`New in ${color}`]: { color } },
        { onRemove: 'delete' },
      ),
      dataset('ticket', { Welcome: { note: color, status: `New in ${color}` } }),
    ],
  })
}

/** Checks that each tenant's rows are wholly those of the version that the ledger has for it. Gives the tenants per version. */
export async function versionsOf(site, sql) {
  const rows = await sql`select organization_id as tenant, name || ' ' || color as text from status union all
    select t.organization_id, t.note || ' ' || s.name from ticket t left join status s on s.id = t.status and s.organization_id = t.organization_id
    order by 1, 2`
  const found = {}
  for (const { tenant, text } of rows) found[tenant] = [...(found[tenant] ?? []), text]
  const [expected, counts] = [{}, {}]
  for (const { tenant, version } of (await site.status()).packages[0].tenants) {
    const color = `v${Number.parseInt(version, 10)}`
    if (version)
      expected[tenant] = [`Done ${color}`, `New in ${color} ${color}`, `Open ${color}`, `${color} New in ${color}`]
    counts[version] = (counts[version] ?? 0) + 1
  }
  expect(found).toEqual(expected)
  return counts
}

/** Another process with a site open. `shell` is run before it, in the shell that becomes it. */
export async function startReplica(settings, shell = 'true') {
  const script = [process.execPath, join(import.meta.dirname, 'replica.js'), JSON.stringify(settings)]
  const child = spawn('sh', ['-c', `${shell} && exec "$@"`, 'sh', ...script], {
    stdio: ['pipe', 'inherit', 'inherit', 'ipc'],
    env: CHILD_ENV,
  })
  // A replica may be dead by the time that it is told to resume.
  child.stdin.on('error', () => undefined)
  const ended = new Promise((resolve) => child.once('exit', () => resolve({ isDead: true })))
  const next = (pick) =>
    Promise.race([
      ended,
      new Promise((resolve) => {
        const listen = (message) => pick(message) && child.off('message', listen) && resolve(pick(message))
        child.on('message', listen)
      }),
    ])
  expect(await next(({ isReady }) => isReady)).toBe(true)
  return {
    /** Gives `{ report }`, `{ error }` or `{ isDead }`. For `pauseAt`, see replica.js. */
    call: (method, subject, pauseAt) => child.send([method, subject, pauseAt]) && next(({ outcome }) => outcome),
    paused: () => next(({ isPaused }) => isPaused),
    resume: () => child.stdin.write('\n'),
    kill: () => child.kill('SIGKILL') && ended,
  }
}

export async function until(condition) {
  while (!(await condition())) await sleep(20)
}
