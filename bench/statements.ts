import assert from 'node:assert/strict'
import { createTenants, startSite } from './contenders/seedkeep.js'
import { connected, type Target } from './databases.js'
import { median, timed } from './race.js'
import { packageOf, recordsFor, tenantIds } from './workload.js'

const SIGN_UPS = 60
const TABLES = ['role', 'status', 'label', 'template', 'queue']

/** How many statements a new process's boot sends when nothing is new, `begin` and `commit` included. */
export async function bootStatements(target: Target, tenants: number): Promise<number> {
  await target.reset()
  await createTenants(target, tenantIds(tenants))
  let statements = 0
  for (const _ of ['load', 'boot']) {
    const { site, close } = await startSite(target, () => statements++)
    statements = 0
    await site.boot(packageOf(recordsFor(100))).finally(close)
  }
  return statements
}

/** 100 rows in 5 tables, each of whose rows refers to one in the table before. */
const DEFAULTS = {
  manifest: { id: 'defaults', version: '1.0.0' },
  objects: TABLES.map((name, at) => ({
    name,
    fields: {
      name: { type: 'text', unique: true },
      position: { type: 'number' },
      ...(at > 0 && { parent: { type: 'lookup', reference: TABLES[at - 1] } }),
    },
  })),
  data: TABLES.map((object, at) => ({
    object,
    mode: 'merge',
    records: Array.from({ length: 20 }, (_, position) => ({
      name: `Item ${position}`,
      position,
      ...(at > 0 && { parent: `Item ${position}` }),
    })),
  })),
}

/** The median milliseconds and the statements of `addTenant` in a warm process, on each target in turn. */
export async function signUps(fleets: [Target, number][]): Promise<{ ms: number; statements: number }[]> {
  const runs = []
  for (const [target, tenants] of fleets) {
    await target.reset()
    await createTenants(target, tenantIds(tenants))
    const loading = await startSite(target)
    await loading.site.apply(DEFAULTS).finally(loading.close)
    await target.settle()
    await connected(target, ({ load }) =>
      load(
        'org',
        ['id'],
        Array.from({ length: SIGN_UPS + 2 }, (_, at) => [`new${at}`]),
      ),
    )
    runs.push({ target, times: [] as number[], ...(await startSite(target)) })
  }
  for (let at = 0; at < SIGN_UPS; at++)
    for (const { site, times } of runs) times.push(await timed(() => site.addTenant(`new${at}`)))

  const results = []
  for (const { target, times, close } of runs) {
    await close()
    // Counting slows SQLite down, so it has a site of its own.
    let statements = 0
    const counted = await startSite(target, () => statements++)
    await counted.site.addTenant(`new${SIGN_UPS}`)
    statements = 0
    await counted.site.addTenant(`new${SIGN_UPS + 1}`).finally(counted.close)
    for (const table of TABLES) {
      const [row] = await connected(target, ({ query }) =>
        query(`select count(*) as n from ${table} where organization_id like 'new%'`),
      )
      assert.equal(Number(row?.n), 20 * (SIGN_UPS + 2), `the new tenants' rows of ${table}`)
    }
    results.push({ ms: median(times), statements })
  }
  return results
}
