import * as z from 'zod'
import { asList } from '../../collections.js'
import type { Fleet } from '../../fleet/sites/fleet.js'
import { sitesApplyOptions, sitesRollbackOptions } from '../../fleet/sites/options.js'
import { readersFleetPlan } from '../../fleet/sites/readers-plan.js'
import { sitesRollbackRolloutOptions, sitesRolloutOptions } from '../../fleet/start.js'
import type { Door } from '../../http/door.js'
import type { DriftState } from '../../operations/options.js'
import { APPLY, DRIFT, HISTORY, PLAN, ROLLBACK, STATUS } from './endpoints.js'
import { anyManifests, artifactsFrom, driftQuery, historyQuery, oneOrMore, packagesToRollBack } from './requests.js'
import { addRolloutRoutes } from './rollouts.js'
import { route } from './route.js'
import * as schemas from './schemas.js'

const NOT_SENT = { signal: true, onProgress: true, actor: true } as const
const applyBody = sitesApplyOptions.omit({ ...NOT_SENT, full: true }).extend(anyManifests)
const someSites = {
  site: oneOrMore.describe('Only these sites.'),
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
    { ...PLAN, body: applyBody.omit({ dryRun: true }), data: report },
    ({ c, body: { manifest, ...options } }, fleet) =>
      c.var.access?.role === 'manage'
        ? fleet.apply(artifactsFrom(manifest), { ...options, dryRun: true })
        : readersFleetPlan(fleet, artifactsFrom(manifest), options),
  )
  route(
    door,
    {
      ...APPLY,
      summary: 'Apply packages to the sites or, with none, what each has installed',
      body: applyBody,
      data: report,
    },
    ({ body: { manifest, ...options }, actor }, fleet) => fleet.apply(artifactsFrom(manifest), { ...options, actor }),
  )
  route(
    door,
    {
      ...ROLLBACK,
      summary: "Withdraw a package's newest release from the sites that have it",
      body: sitesRollbackOptions.omit(NOT_SENT).extend(packagesToRollBack),
      data: report,
    },
    ({ body: { package: id, ...options }, actor }, fleet) => fleet.rollback(id, { ...options, actor }),
  )
  route(
    door,
    {
      ...STATUS,
      summary: 'Show where each site stands',
      query: z.strictObject({ ...someSites, tenant: oneOrMore }),
      data: schemas.fleetStatusSchema,
    },
    ({ query: { site, tenant } }, fleet) => fleet.status({ sites: sitesIn(site), tenant }),
  )
  route(
    door,
    { ...DRIFT, query: driftQuery.extend(someSites), data: schemas.fleetDriftSchema },
    ({ query: { site, ...query } }, fleet) =>
      fleet.drift({ ...query, sites: sitesIn(site), state: query.state as DriftState[] | undefined }),
  )
  route(
    door,
    {
      ...HISTORY,
      summary: "List the sites' runs, the newest first",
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
