import type { z } from 'zod'
import { ROLLOUT_ACTIONS, resumeOptions } from '../../fleet/control.js'
import type { Owner } from '../../fleet/owner.js'
import { queueApply, queueRollback } from '../../fleet/start.js'
import { listRollouts, readRollout } from '../../fleet/status.js'
import type { Door } from '../../http/door.js'
import { pageOfRuns, pageQuery } from '../../http/paging.js'
import { anyManifests, artifactsFrom, packagesToRollBack } from './requests.js'
import { route } from './route.js'
import { pageSchema } from './schemas.js'

const ROLLOUTS = '/api/v1/rollouts'

/** What differs between a site's rollouts and a fleet's. */
interface Shapes {
  unit: 'tenants' | 'sites'
  starting: z.ZodObject
  rollingBack: z.ZodObject
  report: z.ZodObject
  rollout: z.ZodType
}

export function addRolloutRoutes(door: Door<Owner>, { unit, starting, rollingBack, report, rollout }: Shapes): void {
  const started: z.ZodType = report.extend({ rollout: rollout.nullable() })
  route(
    door,
    {
      method: 'get',
      path: ROLLOUTS,
      summary: 'List the rollouts, the newest first',
      role: 'read',
      query: pageQuery,
      data: pageSchema(rollout),
    },
    ({ query }, owner) => pageOfRuns((filter) => listRollouts(owner, filter), query),
  )
  route(
    door,
    {
      method: 'post',
      path: ROLLOUTS,
      summary: `Start an upgrade, and queue its ${unit} for workers`,
      role: 'manage',
      body: starting.extend(anyManifests),
      data: started,
    },
    ({ body: { manifest, ...options }, actor }, owner) =>
      queueApply(owner, artifactsFrom(manifest as object), { ...options, actor }),
  )
  route(
    door,
    {
      method: 'post',
      path: `${ROLLOUTS}/rollback`,
      summary: `Withdraw a release, and queue its ${unit} for workers`,
      role: 'manage',
      body: rollingBack.extend(packagesToRollBack),
      data: started,
    },
    ({ body: { package: id, ...options }, actor }, owner) => queueRollback(owner, id as string, { ...options, actor }),
  )
  route(
    door,
    { method: 'get', path: `${ROLLOUTS}/{id}`, summary: 'Show a rollout', role: 'read', data: rollout },
    ({ id }, owner) => readRollout(owner, id),
  )
  for (const [name, action] of Object.entries(ROLLOUT_ACTIONS))
    route(
      door,
      {
        method: 'post',
        path: `${ROLLOUTS}/{id}/${name}`,
        summary: `Tell a rollout to ${name}`,
        role: 'manage',
        body: name === 'resume' ? resumeOptions : undefined,
        data: rollout,
      },
      ({ id, body }, owner) => action(owner, id, body),
    )
}
