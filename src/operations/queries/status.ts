import type { Session } from '../../database/dialect.js'
import type { Context } from '../../engine/context.js'
import { readTenantSet, refuseUnknown, type Scope, type TenantSet } from '../../engine/plan/tenants.js'
import type { Problem } from '../../errors/problem.js'
import { releaseVersions } from '../../ledger/releases.js'
import { type InstalledPackage, type LedgerSite, readSite } from '../../ledger/site.js'
import type { Standing } from '../../ledger/tenants.js'
import type { Mode } from '../../package/modes.js'
import { assertSameTenancy } from '../../schema/existing/tenancy.js'
import { SiteTables, tablesInSettings } from '../../schema/site-tables.js'

export const TENANT_STATES = ['current', 'lagging', 'failed', 'purged'] as const
export type TenantStateName = (typeof TENANT_STATES)[number]

export interface Status {
  packages: PackageStatus[]
}

export interface PackageStatus {
  id: string
  version: string
  /** The operator's mode, if one takes the place of `upsert` and `update`. */
  mode: Mode | null
  counts: Record<TenantStateName, number>
  tenants: TenantStatus[]
}

export interface TenantStatus {
  tenant: string
  state: TenantStateName
  /** The version that its rows are from. Null if it has never been seeded. */
  version: string | null
  /** Why its last run failed. */
  error?: Problem
}

export interface Tenant {
  id: string
  owner: string | null
  locale: string | null
}

/** Reads no package, so it works whatever has become of the seeded tables. */
export async function readSiteAndTenants(
  session: Session,
  context: Context,
  ids?: readonly string[],
): Promise<{ site: LedgerSite; found: TenantSet; tables: SiteTables }> {
  const site = await readSite(session, context.memory.site)
  const { tenantSource } = context.settings
  const facts = await session.dialect.describe(
    session.query,
    tenantSource ? [tenantSource.table, ...tablesInSettings(context.settings)] : [],
  )
  const tables = new SiteTables(context, session.dialect, facts, { declared: [], existing: [] }, new Map())
  assertSameTenancy({ ...site.state, existing: [] }, tables)
  return { site, tables, found: await readTenantSet(session, tables, site.format > 0, ids) }
}

export function listTenants(context: Context): Promise<Tenant[]> {
  return context.database.read(async (session) =>
    (await readSiteAndTenants(session, context)).found.tenants.map(({ id, owner, locale }) => ({ id, owner, locale })),
  )
}

export function readStatus(context: Context, ids: readonly string[] | undefined): Promise<Status> {
  return context.database.read(async (session) => {
    const { site, found, tables } = await readSiteAndTenants(session, context, ids)
    await refuseUnknown(session, tables, site.format > 0, found.unknown)
    const versions = site.format > 0 ? await releaseVersions(session) : new Map<string, string>()
    return {
      packages: site.state.packages
        .filter(({ uninstalled }) => !uninstalled)
        .map((installed) => packageStatus(installed, found.tenants, versions)),
    }
  })
}

function packageStatus(
  installed: InstalledPackage,
  scopes: readonly Scope[],
  versions: ReadonlyMap<string, string>,
): PackageStatus {
  const counts = { current: 0, lagging: 0, failed: 0, purged: 0 }
  const tenants = scopes.map(({ id, standings }): TenantStatus => {
    const standing = standings.get(installed.id)
    const state = tenantState(standing, installed)
    counts[state]++
    return {
      tenant: id,
      state,
      version: versions.get(standing?.release ?? '') ?? null,
      ...(standing?.failure && { error: standing.failure }),
    }
  })
  return { id: installed.id, version: installed.version, mode: installed.mode ?? null, counts, tenants }
}

export function tenantState(standing: Standing | undefined, { release, mode }: InstalledPackage): TenantStateName {
  if (standing?.purged) return 'purged'
  if (standing?.failure) return 'failed'
  return standing?.release === release && standing.pending !== 'all' && standing.inputs?.mode === (mode ?? null)
    ? 'current'
    : 'lagging'
}
