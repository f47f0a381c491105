import type { z } from 'zod'
import { asList, getOrAdd } from '../../collections.js'
import { isLower } from '../../compare/compare.js'
import type { Problem } from '../../errors/problem.js'
import { type PackageStatus, readStatus } from '../../operations/queries/status.js'
import { assertOneSite } from './gate.js'
import type { Members, SiteFailure } from './members.js'
import type { sitesStatusOptions } from './options.js'

export const SITE_STATES = ['current', 'lagging', 'failed'] as const
type SiteStateName = (typeof SITE_STATES)[number]

export interface FleetStatus {
  /** `failed` counts the sites that could not be read. */
  sites: { total: number; failed: number }
  packages: FleetPackageStatus[]
  failures: SiteFailure[]
}

export interface FleetPackageStatus {
  id: string
  /** The highest that any site has. */
  version: string
  /** Of sites. */
  counts: Record<SiteStateName, number>
  sites: SiteStatus[]
}

export interface SiteStatus {
  site: string
  /** `failed` where any tenant has, and `lagging` where any tenant does or the site has another version. */
  state: SiteStateName
  /** Null where the package is not installed. */
  version: string | null
  tenants: PackageStatus['counts']
  /** Why the first of its failed tenants did. */
  error?: Problem
}

const ABSENT = { version: null, tenants: { current: 0, lagging: 0, failed: 0, purged: 0 } }

export async function fleetStatus(
  members: Members,
  { sites: ids, concurrency, tenant }: z.output<typeof sitesStatusOptions>,
): Promise<FleetStatus> {
  const sites = await members.list(ids)
  assertOneSite(tenant, sites)
  const found = new Map<string, Map<string, Omit<SiteStatus, 'site' | 'state'>>>()
  const failures = await members.each(sites, concurrency, async (context, site) => {
    const { packages } = await readStatus(context, tenant === undefined ? undefined : asList(tenant))
    for (const { id, version, counts, tenants } of packages) {
      const failed = tenants.find(({ error }) => error)
      const error = failed?.error && { ...failed.error, tenant: failed.tenant }
      getOrAdd(found, id, () => new Map()).set(site.id, { version, tenants: counts, ...(error && { error }) })
    }
  })
  const unread = new Set(failures.map(({ site }) => site))
  const read = sites.filter(({ id }) => !unread.has(id))
  const packages = [...found.keys()].sort().map((id) =>
    packageStatus(
      id,
      read.map((site) => ({ site: site.id, ...(found.get(id)?.get(site.id) ?? ABSENT) })),
    ),
  )
  return { sites: { total: sites.length, failed: failures.length }, packages, failures }
}

function packageStatus(id: string, found: readonly Omit<SiteStatus, 'state'>[]): FleetPackageStatus {
  const version = found.flatMap((one) => one.version ?? []).reduce((top, other) => (isLower(top, other) ? other : top))
  const counts = { current: 0, lagging: 0, failed: 0 }
  const sites = found.map((one): SiteStatus => {
    const state =
      one.tenants.failed > 0 ? 'failed' : one.tenants.lagging > 0 || one.version !== version ? 'lagging' : 'current'
    counts[state]++
    return { ...one, state }
  })
  return { id, version, counts, sites }
}
