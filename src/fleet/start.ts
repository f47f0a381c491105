import type { Session } from '../database/dialect.js'
import type { Context } from '../engine/context.js'
import type { Queue, QueuedBatch } from '../engine/handoff.js'
import type { Report } from '../engine/report/report.js'
import { type PackageSources, readIncoming, sourcesFor } from '../engine/request.js'
import { SeedkeepError } from '../errors/error.js'
import { putBatches, putRollout, type StoredRollout } from '../ledger/rollouts.js'
import { apply } from '../operations/apply.js'
import { type ApplyOptions, applyOptions, checked, type TenantId } from '../operations/options.js'
import { packageIds, type RollbackOptions, rollback, rollbackOptions } from '../operations/rollback.js'
import { Site } from '../site/site.js'
import { newRollout } from './begin.js'
import type { Owner } from './owner.js'
import { assertHasQueue, queueDue, withQueue } from './queue.js'
import { Fleet } from './sites/fleet.js'
import {
  type SitesApplyOptions,
  type SitesRollbackOptions,
  sitesApplyOptions,
  sitesRollbackOptions,
  TENANTS_PACE,
} from './sites/options.js'
import { applying, rollingBack } from './sites/start.js'
import { type FleetRolloutReport, queueSites } from './start-sites.js'
import { describe, type Rollout } from './status.js'
import { settingsToStore, type Terms } from './terms.js'

export interface RolloutOptions
  extends Omit<ApplyOptions, 'transaction' | 'landedIds' | 'full' | 'signal' | 'onProgress'> {
  /** How many tenants go first. The others wait until those are done. */
  canary?: number
  /** The same, by name. */
  canaryTenants?: readonly TenantId[]
  /** Halt once more tenants than this have failed. Default: none of the canary, and any number after it. */
  maxFailures?: number
}

/** Its counts are those of what was committed before the queue took over. */
export interface RolloutReport extends Report {
  /** Null where nothing was left to queue. */
  rollout: Rollout | null
}

const NOT_AWAITED = { signal: true, onProgress: true } as const
const NOT_QUEUED = { ...NOT_AWAITED, transaction: true, landedIds: true } as const
type Queued<Options> = Omit<Options, keyof typeof NOT_AWAITED | 'full'>

export const rolloutOptions = applyOptions.omit({ ...NOT_QUEUED, full: true }).extend(TENANTS_PACE)

export const sitesRolloutOptions = sitesApplyOptions.omit({ ...NOT_AWAITED, full: true })

/** `apply` on workers. For a site, it commits the schema and the global rows, and queues the tenants. For a fleet, it queues the sites. */
export function startRollout(
  fleet: Fleet,
  packages?: PackageSources,
  given?: Queued<SitesApplyOptions>,
): Promise<FleetRolloutReport>
export function startRollout(site: Site, packages?: PackageSources, given?: RolloutOptions): Promise<RolloutReport>
export function startRollout(owner: Owner, packages?: PackageSources, given: object = {}): Promise<AnyRolloutReport> {
  return queueApply(owner, packages, given)
}

export type AnyRolloutReport = RolloutReport | FleetRolloutReport

export async function queueApply(
  owner: Owner,
  packages: PackageSources | undefined,
  given: object,
): Promise<AnyRolloutReport> {
  if (owner instanceof Fleet)
    return Fleet.use(owner, async (members) =>
      queueSites(
        await applying(members, sourcesFor(members, packages), checked(sitesRolloutOptions, given, 'options')),
      ),
    )
  const { canary, canaryTenants, maxFailures, ...options } = checked(rolloutOptions, given, 'options')
  return queued(owner, { ...options, canary, canaryTenants, maxFailures }, async (context, queue) => {
    const incoming = await readIncoming(sourcesFor(context, packages))
    return apply(context, incoming, { ...options, queue })
  })
}

export interface FleetRollbackOptions
  extends Omit<RollbackOptions, keyof typeof NOT_QUEUED>,
    Pick<RolloutOptions, 'canary' | 'canaryTenants' | 'maxFailures'> {}

export const fleetRollbackOptions = rollbackOptions.omit(NOT_QUEUED).extend(TENANTS_PACE)

export const sitesRollbackRolloutOptions = sitesRollbackOptions.omit(NOT_AWAITED)

/** `rollback` on workers, likewise. */
export function startRollback(
  fleet: Fleet,
  id: string | readonly string[],
  given?: Queued<SitesRollbackOptions>,
): Promise<FleetRolloutReport>
export function startRollback(
  site: Site,
  id: string | readonly string[],
  given?: FleetRollbackOptions,
): Promise<RolloutReport>
export function startRollback(
  owner: Owner,
  id: string | readonly string[],
  given: object = {},
): Promise<AnyRolloutReport> {
  return queueRollback(owner, id, given)
}

export async function queueRollback(
  owner: Owner,
  id: string | readonly string[],
  given: object,
): Promise<AnyRolloutReport> {
  const ids = checked(packageIds, id, 'id')
  if (owner instanceof Fleet)
    return Fleet.use(owner, async (members) =>
      queueSites(await rollingBack(members, ids, checked(sitesRollbackRolloutOptions, given, 'options'))),
    )
  const { canary, canaryTenants, maxFailures, ...options } = checked(fleetRollbackOptions, given, 'options')
  return queued(owner, { ...options, canary, canaryTenants, maxFailures }, (context, queue) =>
    rollback(context, ids, { ...options, queue }),
  )
}

function queued(
  site: Site,
  pace: { canary: number; canaryTenants?: string[]; maxFailures?: number; tenants?: string[] },
  run: (context: Context, queue: Queue) => Promise<Report>,
): Promise<RolloutReport> {
  const { canary, canaryTenants, maxFailures, tenants: named } = pace
  return Site.use(site, async (context) => {
    assertHasQueue(context)
    if (canary > 0 && canaryTenants) throw new SeedkeepError('INVALID_REQUEST', 'Give either canary or canaryTenants.')
    let rollout: Rollout | null = null
    const queue: Queue = {
      canary: canaryTenants ?? canary,
      open: () => withQueue(context, async () => undefined),
      async add(session, handoff, batches) {
        const ids = batches.flatMap(({ tenants }) => tenants)
        const terms = {
          ...handoff,
          ...settingsToStore(context.settings),
          tenants: ids.length,
          isPartial: named !== undefined,
          canary: canaryTenants ? ids.filter((id) => canaryTenants.includes(id)).length : Math.min(canary, ids.length),
          maxFailures: maxFailures ?? null,
        }
        const stored = await save(session, terms, batches)
        await queueDue(context, session, stored.id)
        rollout = (await describe(session, stored)) as Rollout
      },
    }
    return { ...(await run(context, queue)), rollout }
  })
}

async function save(session: Session, terms: Terms, batches: readonly QueuedBatch[]): Promise<StoredRollout<Terms>> {
  const rollout = await newRollout(session, terms)
  let counted = 0
  await putRollout(session, rollout)
  await putBatches(
    session,
    rollout.id,
    batches.map((work, position) => {
      counted += work.tenants.length
      return { position, isCanary: counted <= terms.canary, work }
    }),
  )
  return rollout
}
