import { z } from 'zod'
import { asList } from '../collections.js'
import type { Session } from '../database/dialect.js'
import type { Context } from '../engine/context.js'
import type { Queue, QueuedBatch } from '../engine/handoff.js'
import type { Report } from '../engine/report/report.js'
import { readIncoming } from '../engine/request.js'
import { OPEN_STATES, putBatches, putRollout, type StoredRollout } from '../ledger/rollouts.js'
import { apply } from '../operations/apply.js'
import { type ApplyOptions, applyOptions, checked } from '../operations/options.js'
import { packageIds, type RollbackOptions, rollback, rollbackOptions } from '../operations/rollback.js'
import type { PackageSource } from '../package/load.js'
import { Site } from '../site/site.js'
import { assertHasQueue, createQueue, queueDue } from './queue.js'
import { describe, type Rollout, storedRollouts } from './status.js'
import { settingsToStore, type Terms } from './terms.js'

export interface RolloutOptions
  extends Omit<ApplyOptions, 'transaction' | 'landedIds' | 'full' | 'signal' | 'onProgress'> {
  /** How many tenants go first. The others wait until those are done. */
  canary?: number
  /** Halt once more tenants than this have failed. Default: none of the canary, and any number after it. */
  maxFailures?: number
}

/** Its counts are those of what was committed before the queue took over. */
export interface RolloutReport extends Report {
  /** Null where nothing was left to queue. */
  rollout: Rollout | null
}

const NOT_QUEUED = { transaction: true, landedIds: true, signal: true, onProgress: true } as const
const PACE = { canary: z.number().int().min(0).default(0), maxFailures: z.number().int().min(0).optional() }

export const rolloutOptions = applyOptions.omit({ ...NOT_QUEUED, full: true }).extend(PACE)

/** `apply` for a fleet: it commits the schema and the global rows, and queues the tenants for workers. */
export async function startRollout(
  site: Site,
  packages?: PackageSource | readonly PackageSource[],
  given: RolloutOptions = {},
): Promise<RolloutReport> {
  const { canary, maxFailures, ...options } = checked(rolloutOptions, given, 'options')
  return queued(site, { ...options, canary, maxFailures }, async (context, queue) => {
    const incoming = await readIncoming(packages === undefined ? context.settings.packages : asList(packages))
    return apply(context, incoming, { ...options, queue })
  })
}

export interface FleetRollbackOptions
  extends Omit<RollbackOptions, keyof typeof NOT_QUEUED>,
    Pick<RolloutOptions, 'canary' | 'maxFailures'> {}

export const fleetRollbackOptions = rollbackOptions.omit(NOT_QUEUED).extend(PACE)

/** `rollback` for a fleet, likewise. */
export async function startRollback(
  site: Site,
  id: string | readonly string[],
  given: FleetRollbackOptions = {},
): Promise<RolloutReport> {
  const { canary, maxFailures, ...options } = checked(fleetRollbackOptions, given, 'options')
  const ids = checked(packageIds, id, 'id')
  return queued(site, { ...options, canary, maxFailures }, (context, queue) =>
    rollback(context, ids, { ...options, queue }),
  )
}

function queued(
  site: Site,
  { canary, maxFailures, tenants: named }: { canary: number; maxFailures?: number; tenants?: string[] },
  run: (context: Context, queue: Queue) => Promise<Report>,
): Promise<RolloutReport> {
  return Site.use(site, async (context) => {
    assertHasQueue(context)
    let rollout: Rollout | null = null
    const queue: Queue = {
      canary,
      open: () => createQueue(context),
      async add(session, handoff, batches) {
        const tenants = batches.reduce((sum, batch) => sum + batch.tenants.length, 0)
        const terms = {
          ...handoff,
          ...settingsToStore(context.settings),
          tenants,
          isPartial: named !== undefined,
          canary: Math.min(canary, tenants),
          maxFailures: maxFailures ?? null,
        }
        rollout = await describe(session, await begin(session, terms, batches))
      },
    }
    return { ...(await run(context, queue)), rollout }
  })
}

async function begin(session: Session, terms: Terms, batches: readonly QueuedBatch[]): Promise<StoredRollout<Terms>> {
  for (const other of await storedRollouts(session, { states: OPEN_STATES, lock: true })) {
    const overlaps = other.terms.packages.some(({ id }) => terms.packages.some((own) => own.id === id))
    if (overlaps) await putRollout(session, { ...other, state: 'superseded' })
  }
  const progress = { done: 0, failed: 0, accepted: 0, failures: [], warnings: [], reason: null }
  const rollout: StoredRollout<Terms> = { id: terms.run, state: 'running', terms, progress }
  let counted = 0
  await putRollout(session, rollout)
  await putBatches(
    session,
    rollout.id,
    batches.map((work) => {
      counted += work.tenants.length
      return { isCanary: counted <= terms.canary, work }
    }),
  )
  await queueDue(session, rollout.id)
  return rollout
}
