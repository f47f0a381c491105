import { identityOf } from '../../database/sources.js'
import { confirmationRequired } from '../../engine/consent.js'
import type { Incoming, Intent } from '../../engine/request.js'
import { invalidPackage, SeedkeepError } from '../../errors/error.js'
import { choose, type ListedSite } from './list.js'
import type { Members } from './members.js'
import type { RunRequest } from './options.js'
import type { FleetTally } from './report.js'
import { onSites } from './wording.js'
import { perform, preview, type Work } from './work.js'

/** One operation on some sites. */
export interface FleetRun {
  members: Members
  sites: ListedSite[]
  work: Work
  request: RunRequest
  tally: FleetTally
}

export function assertSuitsSites(
  { tenants, canary, canarySites, canaryTenants }: RunRequest,
  sites: ListedSite[],
): void {
  if ([canary > 0, canarySites, canaryTenants].filter(Boolean).length > 1)
    throw new SeedkeepError('INVALID_REQUEST', 'Give only one of canary, canarySites and canaryTenants.')
  assertOneSite(tenants ?? canaryTenants, sites)
  choose(sites, canarySites)
}

/**
 * Throws if sites that share a database would all seed one table, as they do where a dataset's name has a schema in it.
 */
export function assertOwnTables(incoming: readonly Incoming[], sites: readonly ListedSite[]): void {
  const qualified = incoming
    .flatMap(({ definition }) => definition.datasets)
    .filter(({ object }) => object.includes('.'))
  if (qualified.length === 0) return
  const databases = sites.flatMap(({ settings }) =>
    settings instanceof SeedkeepError || settings.schema === undefined ? [] : [identityOf(settings.database)],
  )
  if (new Set(databases).size === databases.length) return
  const message = 'its name has a schema in it, so several sites would seed this one table'
  const hint = 'Ship a table that the sites share from a package and a site of its own, outside the fleet.'
  throw invalidPackage(qualified.map(({ place }) => ({ code: 'INVALID_SHAPE', ...place, message, hint })))
}

/** Throws if tenants are named for more than one site, since each site has tenants of its own. */
export function assertOneSite(tenants: unknown, sites: readonly ListedSite[]): void {
  if (tenants !== undefined && sites.length !== 1)
    throw new SeedkeepError('INVALID_REQUEST', 'Tenants can be named only together with their one site (--site).')
}

/**
 * Previews every site, and throws unless the request confirms the hazards of them all. It gives the sites that have
 * something to write. The others are in the tally by then.
 */
export async function passGate(run: FleetRun): Promise<Map<string, Intent>> {
  return confirmSites(run, await previewSites(run))
}

/** The first half of `passGate`: what each site that has something to write would do. */
export async function previewSites({ members, sites, work, request, tally }: FleetRun): Promise<Map<string, Intent>> {
  const { concurrency, tenants, confirm, signal } = request
  const due = new Map<string, Intent>()
  const failures = await members.each(
    sites,
    concurrency,
    async (context, { id }) => {
      const { intent, report } = await preview(work, context, id, tenants).catch(async (error: unknown) => {
        // A plan may run ahead of a site's migration, so its token covers that site's hazards too.
        const isInPlan =
          typeof confirm === 'string' && error instanceof SeedkeepError && error.code === 'INVALID_PACKAGE'
        if (isInPlan)
          tally.addHazards(id, (await perform(work, context, id, { dryRun: true, tenants })) ?? { hazards: [] })
        throw error
      })
      if (!intent) return tally.add(id, report)
      due.set(id, intent)
    },
    () => signal?.aborted === true,
  )
  for (const failure of failures) tally.fail(failure)
  return due
}

/** The second half: throws unless the request confirms the hazards of the sites that are `due`. */
export function confirmSites(
  { request: { confirm, signal }, tally }: FleetRun,
  due: Map<string, Intent>,
): Map<string, Intent> {
  for (const [site, intent] of due) tally.addHazards(site, intent)
  if (signal?.aborted) return new Map()
  const { hazards, token } = tally.risks()
  if (token === undefined || confirm === true || confirm === token) return due
  throw confirmationRequired({ hazards, token }, confirm, ({ sites = [], message }) => onSites(sites, message))
}

/** The sites that go first. A count takes only sites that passed their preview, so that one that is down halts nothing. */
export function canaryAmong(
  { canary, canarySites }: RunRequest,
  sites: readonly ListedSite[],
  due: ReadonlyMap<string, unknown>,
): Set<string> {
  return new Set(
    canarySites ??
      sites
        .filter(({ id }) => due.has(id))
        .slice(0, canary)
        .map(({ id }) => id),
  )
}
