import { spawn } from 'node:child_process'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect } from 'vitest'
import { CHILD_ENV } from './cli.js'
import { dataset, pack, STATUS, TICKET } from './packages.js'

export const FLEET = { tenantSource: { table: 'org' } }

export const tenantId = (at) => `t${String(at).padStart(5, '0')}`

export function addOrgs(db, count) {
  const rows = Array.from({ length: count }, (_, at) => `('${tenantId(at)}')`)
  return db.exec(`create table org (id text primary key); insert into org values ${rows}`)
}

/** Each version changes every row, adds a status, drops the one before it, and points the ticket at the new one. */
export function release(number) {
  const color = `v${number}`
  return pack({
    version: `${number}.0.0`,
    objects: [STATUS, TICKET],
    data: [
      dataset('status', { Open: { color }, Done: { color }, [`New in ${color}`]: { color } }, { onRemove: 'delete' }),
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
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    env: CHILD_ENV,
  })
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
    /** Gives `{ report }`, `{ error }` or `{ isDead }`. */
    call: (method, subject) => child.send([method, subject]) && next(({ outcome }) => outcome),
    firstBatch: () => next(({ progress }) => progress?.done),
    kill: () => child.kill('SIGKILL') && ended,
  }
}

export async function until(condition) {
  while (!(await condition())) await sleep(20)
}
