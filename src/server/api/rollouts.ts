import { ROLLOUT_ACTIONS } from '../../fleet/control.js'
import { fleetRollbackOptions, rolloutOptions, startRollback, startRollout } from '../../fleet/start.js'
import { listRollouts, rolloutStatus } from '../../fleet/status.js'
import type { Door } from '../../http/door.js'
import { pageOfRuns, pageQuery } from '../../http/paging.js'
import { anyManifests, artifactsFrom, packagesToRollBack } from './requests.js'
import { route } from './route.js'
import { pageSchema, reportSchema, rolloutSchema } from './schemas.js'

const ROLLOUTS = '/api/v1/rollouts'

export function addRolloutRoutes(door: Door): void {
  const { site } = door
  route(
    door,
    {
      method: 'get',
      path: ROLLOUTS,
      summary: 'List the rollouts, the newest first',
      role: 'read',
      query: pageQuery,
      data: pageSchema(rolloutSchema),
    },
    ({ query }) => pageOfRuns((filter) => listRollouts(site, filter), query),
  )
  route(
    door,
    {
      method: 'post',
      path: ROLLOUTS,
      summary: 'Install a package, and queue its tenants for workers',
      role: 'manage',
      body: rolloutOptions.omit({ actor: true }).extend(anyManifests),
      data: reportSchema.extend({ rollout: rolloutSchema.nullable() }),
    },
    ({ body: { manifest, ...options }, actor }) => startRollout(site, artifactsFrom(manifest), { ...options, actor }),
  )
  route(
    door,
    {
      method: 'post',
      path: `${ROLLOUTS}/rollback`,
      summary: 'Withdraw a release, and queue its tenants for workers',
      role: 'manage',
      body: fleetRollbackOptions.omit({ actor: true }).extend(packagesToRollBack),
      data: reportSchema.extend({ rollout: rolloutSchema.nullable() }),
    },
    ({ body: { package: id, ...options }, actor }) => startRollback(site, id, { ...options, actor }),
  )
  route(
    door,
    { method: 'get', path: `${ROLLOUTS}/{id}`, summary: 'Show a rollout', role: 'read', data: rolloutSchema },
    ({ id }) => rolloutStatus(site, id),
  )
  for (const [name, action] of Object.entries(ROLLOUT_ACTIONS))
    route(
      door,
      {
        method: 'post',
        path: `${ROLLOUTS}/{id}/${name}`,
        summary: `Tell a rollout to ${name}`,
        role: 'manage',
        data: rolloutSchema,
      },
      ({ id }) => action(site, id),
    )
}
