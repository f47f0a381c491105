import assert from 'node:assert/strict'
import type { Site } from '../../dist/index.js'
import { createTenants, startSite } from '../contenders/seedkeep.js'
import { connected, type Target } from '../databases.js'
import { duration, inTurns, judged, type Line, number, statements, timed } from '../line.js'
import { tenantIds } from '../workload.js'

const SIGN_UPS = 60
const TABLES = ['role', 'status', 'label', 'template', 'queue']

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

const CALLS = {
  addTenant: (site: Site, at: number) => site.addTenant(`new${at}`),
  idOf: async (site: Site, at: number) => assert.ok(await site.idOf('status', 'Item 3', { tenant: `new${at}` })),
}

/** The calls that an app makes while a user waits, in a warm process. */
export const calls: Line = async ({ target, other, size }) => {
  const tenants = size(10_000)
  const [many, few] = [await seeded(target, tenants), await seeded(other, 10)]
  const timing = (site: Site, name: keyof typeof CALLS) => (at: number) => timed(() => CALLS[name](site, at))
  const [large, small, lookup] = await inTurns(SIGN_UPS, [
    timing(many.site, 'addTenant'),
    timing(few.site, 'addTenant'),
    timing(many.site, 'idOf'),
  ])
  await Promise.all([many.close(), few.close()])
  const counts = await countStatements(target)
  for (const table of TABLES) {
    const counting = `select count(*) as n from ${table} where organization_id like 'new%'`
    const [row] = await connected(target, ({ query }) => query(counting))
    assert.equal(Number(row?.n), 20 * (SIGN_UPS + 2), `the new tenants' rows of ${table}`)
  }
  return [
    statements('`idOf`, warm', counts.idOf, 2),
    ['', 'its time', duration(lookup)],
    statements('`addTenant`, warm, 100 rows in 5 tables', counts.addTenant, 15),
    [
      '',
      `within 10% with ${number(tenants)} tenants and 10`,
      judged(`${duration(large)}, ${duration(small)}`, large <= small * 1.1),
    ],
  ]
}

/** An open site, and rows in the app's table for the tenants that are to sign up. */
async function seeded(target: Target, tenants: number): ReturnType<typeof startSite> {
  await target.reset()
  await createTenants(target, tenantIds(tenants))
  const loading = await startSite(target)
  await loading.site.apply(DEFAULTS).finally(loading.close)
  await target.settle()
  const newcomers = Array.from({ length: SIGN_UPS + 2 }, (_, at) => [`new${at}`])
  await connected(target, ({ load }) => load('org', ['id'], newcomers))
  return startSite(target)
}

/** Those of the second call of each kind. Counting slows SQLite down, so it has a site of its own. */
async function countStatements(target: Target): Promise<Record<keyof typeof CALLS, number>> {
  let count = 0
  const { site, close } = await startSite(target, () => count++)
  const counts = { addTenant: 0, idOf: 0 }
  for (const at of [SIGN_UPS, SIGN_UPS + 1])
    for (const name of ['addTenant', 'idOf'] as const) {
      count = 0
      await CALLS[name](site, at)
      counts[name] = count
    }
  await close()
  return counts
}
