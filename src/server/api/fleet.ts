import * as z from 'zod'
import { asList } from '../../collections.js'
import type { Fleet } from '../../fleet/sites/fleet.js'
import { sitesApplyOptions, sitesRollbackOptions } from '../../fleet/sites/options.js'
import { readersFleetPlan } from '../../fleet/sites/readers-plan.js'
import { sitesRollbackRolloutOptions, sitesRolloutOptions } from '../../fleet/start.js'
import type { Door } from '../../http/door.js'
import { type DriftState, text } from '../../operations/options.js'
import { anyManifests, artifactsFrom, packagesToRollBack } from './requests.js'
import { addRolloutRoutes } from './rollouts.js'
import { route } from './route.js'
import * as schemas from './schemas.js'
import { driftQuery, historyQuery } from './support.js'

const NOT_SENT = { signal: true, onProgress: true, actor: true } as const
const applyBody = sitesApplyOptions.omit({ ...NOT_SENT, full: true }).extend(anyManifests)
const someSites = {
  site: z
    .union([text, z.array(text)])
    .optional()
    .describe('Only these sites.'),
}
const sitesIn = (site: string | string[] | undefined): string[] | undefined =>
  site === undefined ? site : asList(site)

/** What works across a fleet. Every other route is under `/sites/ID`. */
export function addFleetRoutes(door: Door<Fleet>): void {
  const report = schemas.fleetReportSchema
  route(
    door,
    {
      method: 'get',
      path: '/api/v1/sites',
      summary: "List the sites' ids",
      role: 'read',
      data: z.object({ items: z.array(z.string()) }),
    },
    async (_, fleet) => ({ items: await fleet.sites() }),
  )
  route(
    door,
    {
      method: 'post',
      path: '/api/v1/plan',
      summary: 'Show what apply would do; it never writes',
      role: 'read',
      body: applyBody.omit({ dryRun: true }),
      data: report,
    },
    ({ c, body: { manifest, ...options } }, fleet) =>
      c.var.access?.role === 'manage'
        ? fleet.apply(artifactsFrom(manifest), { ...options, dryRun: true })
        : readersFleetPlan(fleet, artifactsFrom(manifest), options),
  )
  route(
    door,
    {
      method: 'post',
      path: '/api/v1/apply',
      summary: 'Apply packages to the sites or, with none, what each has installed',
      role: 'manage',
      body: applyBody,
      data: report,
    },
    ({ body: { manifest, ...options }, actor }, fleet) => fleet.apply(artifactsFrom(manifest), { ...options, actor }),
  )
  route(
    door,
    {
      method: 'post',
      path: '/api/v1/rollback',
      summary: "Withdraw a package's newest release from the sites that have it",
      role: 'manage',
      body: sitesRollbackOptions.omit(NOT_SENT).extend(packagesToRollBack),
      data: report,
    },
    ({ body: { package: id, ...options }, actor }, fleet) => fleet.rollback(id, { ...options, actor }),
  )
  route(
    door,
    {
      method: 'get',
      path: '/api/v1/status',
      summary: 'Show where each site stands',
      role: 'read',
      query: z.strictObject({ ...someSites, tenant: z.union([text, z.array(text)]).optional() }),
      data: schemas.fleetStatusSchema,
    },
    ({ query: { site, tenant } }, fleet) => fleet.status({ sites: sitesIn(site), tenant }),
  )
  route(
    door,
    {
      method: 'get',
      path: '/api/v1/drift',
      summary: 'List the rows that customers edited or deleted',
      role: 'read',
      query: driftQuery.extend(someSites),
      data: schemas.fleetDriftSchema,
    },
    ({ query: { site, ...query } }, fleet) =>
      fleet.drift({ ...query, sites: sitesIn(site), state: query.state as DriftState[] | undefined }),
  )
  route(
    door,
    {
      method: 'get',
      path: '/api/v1/history',
      summary: "List the sites' runs, the newest first",
      role: 'read',
      query: historyQuery.extend(someSites),
      data: schemas.fleetHistorySchema,
    },
    async ({ query: { site, cursor, ...filter } }, fleet) => {
      const { runs, failures } = await fleet.history({ ...filter, sites: sitesIn(site), before: cursor })
      return { items: runs, next: runs[filter.limit - 1]?.id ?? null, failures }
    },
  )
  addRolloutRoutes(door, {
    unit: 'sites',
    starting: sitesRolloutOptions.omit({ actor: true }),
    rollingBack: sitesRollbackRolloutOptions.omit({ actor: true }),
    report,
    rollout: schemas.fleetRolloutSchema,
  })
}
