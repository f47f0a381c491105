import * as z from 'zod'
import { groupBy } from '../collections.js'
import { compareTenantIds } from '../engine/plan/tenants.js'
import { limitSchema, text } from '../operations/options.js'
import type { PackageStatus, TenantStateName, TenantStatus } from '../operations/queries/status.js'

export const pageQuery = z.strictObject({
  limit: z.coerce.number().pipe(limitSchema.unwrap()).default(limitSchema.parse(undefined)),
  cursor: text.optional().describe("The last page's `next`."),
})

export interface Page<T> {
  items: T[]
  next: string | null
}

/** A page of what is listed newest first. */
export async function pageOfRuns<T extends { id: string }>(
  list: (filter: { before?: string; limit: number }) => Promise<T[]>,
  { cursor, limit }: { cursor?: string; limit: number },
): Promise<Page<T>> {
  const items = await list({ before: cursor, limit })
  const last = items[limit - 1]?.id
  return { items, next: last && (await list({ before: last, limit: 1 })).length > 0 ? last : null }
}

/** A page of the tenants whose id holds `search`. Its cursor is an id, so sign-ups between pages shift nothing. */
export function pageOfTenants<T extends { id: string }>(
  tenants: readonly T[],
  { search = '', cursor, limit }: { search?: string; cursor?: string; limit: number },
): Page<T> & { total: number } {
  const matching = tenants.filter(({ id }) => id.toLowerCase().includes(search.toLowerCase()))
  const rest = matching.filter(({ id }) => cursor === undefined || compareTenantIds(id, cursor) > 0)
  const next = rest.length > limit ? (rest[limit - 1]?.id ?? null) : null
  return { items: rest.slice(0, limit), next, total: matching.length }
}

/** Each tenant with where it stands in each package. With a `state`, only those that are in it for some package. */
export function standingsOf(
  packages: readonly PackageStatus[],
  state: TenantStateName | undefined,
): { id: string; standings: TenantStatus[] }[] {
  const byTenant = groupBy(
    packages.flatMap(({ tenants }) => tenants),
    ({ tenant }) => tenant,
  )
  return [...byTenant]
    .map(([id, standings]) => ({ id, standings }))
    .filter(({ standings }) => state === undefined || standings.some((standing) => standing.state === state))
}
