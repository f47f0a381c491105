import type { z } from 'zod'
import { getOrAdd } from '../../collections.js'
import { SeedkeepError } from '../../errors/error.js'
import { type Drift, type DriftQuery, drift, SUMMARY_ITEMS } from '../../operations/queries/drift.js'
import { tryJson } from '../../table/encode.js'
import { assertOneSite } from './gate.js'
import type { ListedSite } from './list.js'
import type { Members, SiteFailure } from './members.js'
import type { sitesDriftOptions } from './options.js'

export interface FleetDrift extends Omit<Drift, 'rows'> {
  rows: (Drift['rows'][number] & { site: string })[]
  /** The sites that this page could not read. */
  failures: SiteFailure[]
}

/** The first page looks at every site, for the summary. Later ones stop when they are full. */
export async function fleetDrift(
  members: Members,
  { sites: ids, concurrency, cursor, limit, ...asked }: z.output<typeof sitesDriftOptions> & DriftQuery,
): Promise<FleetDrift> {
  const query = { ...asked, isOneOfMany: true }
  const all = await members.list(ids)
  assertOneSite(query.tenant, all)
  const [first, inner] = cursor === undefined ? [] : readCursor(cursor, all)
  const sites = all.slice(first)
  const cursorIn = (site: ListedSite): string | undefined => (site === sites[0] ? inner : undefined)
  const page: FleetDrift = { tenants: 0, summary: [], rows: [], next: null, failures: [] }
  const summary = new Map<string, Drift['summary'][number]>()

  const drifting = new Set<ListedSite>()
  let seen = 0
  page.failures = await members.each(
    sites,
    concurrency,
    async (context, site) => {
      const own = await drift(context, { ...query, limit: seen > limit ? 1 : limit, cursor: cursorIn(site) })
      page.tenants += own.tenants
      for (const { tenants, ...item } of own.summary)
        getOrAdd(summary, JSON.stringify(item), () => ({ ...item, tenants: 0 })).tenants += tenants
      if (own.rows.length > 0) drifting.add(site)
      seen += own.rows.length
    },
    () => cursor !== undefined && seen > limit,
  )
  if (cursor === undefined)
    page.summary = [...summary.values()].sort((one, other) => other.tenants - one.tenants).slice(0, SUMMARY_ITEMS)
  // Only now is it known where in which site the page ends.
  for (const site of sites.filter((one) => drifting.has(one))) {
    if (page.rows.length === limit) page.next ??= cursorAt(site.id, null)
    if (page.next) break
    const failures = await members.each([site], concurrency, async (context) => {
      const own = await drift(context, { ...query, limit: limit - page.rows.length, cursor: cursorIn(site) })
      page.rows.push(...own.rows.map((row) => ({ site: site.id, ...row })))
      page.next = own.next && cursorAt(site.id, own.next)
    })
    page.failures.push(...failures)
  }
  return page
}

function cursorAt(site: string, inner: string | null): string {
  return Buffer.from(JSON.stringify({ site, inner })).toString('base64url')
}

function readCursor(cursor: string, sites: readonly ListedSite[]): [first: number, inner: string | undefined] {
  const { site, inner } = (tryJson(Buffer.from(cursor, 'base64url').toString()) ?? {}) as Record<string, unknown>
  const first = sites.findIndex(({ id }) => id === site)
  if (first >= 0) return [first, typeof inner === 'string' ? inner : undefined]
  throw new SeedkeepError('INVALID_REQUEST', 'The cursor is not one that drift gave out for these sites.')
}
