import assert from 'node:assert/strict'
import { createTenants, startSite } from './contenders/seedkeep.js'
import { connected, type Target } from './databases.js'
import { tenantIds } from './workload.js'

// The workload for very many tenants: five records in a table of the app's own.

export const STATUSES = ['Open', 'Pending', 'On hold', 'Solved', 'Closed']

export const colorIn = (version: number): string => `#${String(version).padStart(6, '0')}`

/** Each version changes the color of Open. With `when`, the last record is only for the tenants that meet it. */
export function statusPackage(version: number, when?: string): object {
  const records = STATUSES.map((name, position) => ({
    name,
    position,
    color: colorIn(position === 0 ? version : 0),
    ...(when && position === STATUSES.length - 1 && { $when: when }),
  }))
  return {
    manifest: { id: 'statuses', version: `${version}.0.0` },
    data: [{ object: 'status', mode: 'merge', onRemove: 'delete', records }],
  }
}

export function createStatusTable(target: Target, name = 'status'): Promise<unknown> {
  return connected(target, ({ query }) =>
    query(`create table ${name} (id ${target.serial}, organization_id varchar(20) not null,
      name varchar(50) not null, color varchar(7) not null, position integer not null, unique (organization_id, name))`),
  )
}

/** Leaves a database in which each tenant has the package's rows. */
export async function seedStatuses(target: Target, tenants: number, source = statusPackage(1)): Promise<void> {
  await target.reset()
  await createTenants(target, tenantIds(tenants))
  await createStatusTable(target)
  const { site, close } = await startSite(target)
  assert.deepEqual((await site.apply(source).finally(close)).failures, [])
  await target.settle()
}

export async function countWithColor(target: Target, color: string): Promise<number> {
  const counting = "select count(*) as n from status where name = 'Open' and color = ?"
  return Number((await connected(target, ({ query }) => query(counting, [color])))[0]?.n)
}
