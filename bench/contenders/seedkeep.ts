import { resolve } from 'node:path'
import { openSite, type Settings, type Site } from '../../dist/index.js'
import { connected, type Target } from '../databases.js'
import { packageOf } from '../workload.js'
import type { Contender } from './contender.js'

export const CLI = resolve('../dist/cli/main.js')

export const TENANT_SOURCE = { table: 'org' }

export async function createTenants(target: Target, tenants: string[]): Promise<void> {
  await connected(target, async ({ query, load }) => {
    await query('create table org (id varchar(20) primary key, plan varchar(20))')
    await query('begin')
    await load(
      'org',
      ['id', 'plan'],
      tenants.map((id, at) => [id, at % 10 === 0 ? 'pro' : 'free']),
    )
    await query('commit')
  })
}

/** A site on a connection that is open already, as the other contenders' are. */
export async function startSite(
  target: Target,
  onStatement?: (sql: unknown) => void,
  settings: Settings = {},
): Promise<{ site: Site; close(): Promise<unknown> }> {
  const { database, close } = target.handle(onStatement)
  await (database as { query?(sql: string): unknown }).query?.('select 1')
  const site = await openSite({ ...settings, database, tenantSource: TENANT_SOURCE } as Settings)
  return { site, close: () => site.close().then(close) }
}

/** Its first load also creates the tables and the ledger. */
export const seedkeep: Contender = {
  name: 'Seedkeep',
  prepare: createTenants,
  async start(target) {
    const { site, close } = await startSite(target)
    return { load: (records, version) => site.boot(packageOf(records, version)), close }
  },
}

/** On the same tables as the floor. The ledger that made them is dropped, so that they count as the app's. */
export const onExistingTables: Contender = {
  name: 'Seedkeep',
  async prepare(target, tenants) {
    await createTables(target, tenants)
    await target.dropLedger()
  },
  async start(target) {
    const { site, close } = await startSite(target, undefined, {
      tables: { contact: { references: { account: 'account' } } },
    })
    return { load: (records, version) => site.boot({ ...packageOf(records, version), objects: [] }), close }
  },
}

/** The tables and indexes that Seedkeep makes, with no rows. */
export async function createTables(target: Target, tenants: string[]): Promise<void> {
  await createTenants(target, tenants)
  const { site, close } = await startSite(target)
  await site.apply(packageOf(undefined)).finally(close)
}
