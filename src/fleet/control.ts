import * as z from 'zod'
import type { Session } from '../database/dialect.js'
import { transaction } from '../engine/transaction.js'
import { SeedkeepError } from '../errors/error.js'
import {
  OPEN_STATES,
  putRollout,
  RETRIABLE_STATES,
  type RolloutState,
  restoreFailed,
  type StoredRollout,
} from '../ledger/rollouts.js'
import { checked } from '../operations/options.js'
import type { Site } from '../site/site.js'
import { atHome, type Owner } from './owner.js'
import { assertHasQueue, queueDue, withQueue } from './queue.js'
import type { Fleet } from './sites/fleet.js'
import { type AnyRollout, describe, type FleetRollout, findRollout, type Rollout } from './status.js'
import type { Terms } from './terms.js'

export interface ResumeOptions {
  /** Also try again the tenants or sites that failed. This reopens a rollout that is done. */
  retryFailed?: boolean
}

export const resumeOptions = z.strictObject({ retryFailed: z.boolean().optional() })

/** Workers finish the transactions in hand, and begin no more. Without an id, each of these takes the latest rollout. */
export function pauseRollout(fleet: Fleet, id?: string): Promise<FleetRollout>
export function pauseRollout(site: Site, id?: string): Promise<Rollout>
export function pauseRollout(owner: Owner, id?: string): Promise<AnyRollout> {
  return ROLLOUT_ACTIONS.pause(owner, id)
}

/** Goes on with a rollout that is paused or halted. The failures so far no longer count towards its limit. */
export function resumeRollout(fleet: Fleet, id?: string, options?: ResumeOptions): Promise<FleetRollout>
export function resumeRollout(site: Site, id?: string, options?: ResumeOptions): Promise<Rollout>
export function resumeRollout(owner: Owner, id?: string, options?: ResumeOptions): Promise<AnyRollout> {
  return ROLLOUT_ACTIONS.resume(owner, id, options)
}

/** Ends it for good. The version stays installed, and the tenants that it has not reached stay as they are. */
export function cancelRollout(fleet: Fleet, id?: string): Promise<FleetRollout>
export function cancelRollout(site: Site, id?: string): Promise<Rollout>
export function cancelRollout(owner: Owner, id?: string): Promise<AnyRollout> {
  return ROLLOUT_ACTIONS.cancel(owner, id)
}

export type RolloutAction = (owner: Owner, id?: string, options?: ResumeOptions) => Promise<AnyRollout>

export const ROLLOUT_ACTIONS: Record<'pause' | 'resume' | 'cancel', RolloutAction> = {
  pause: (owner, id) => change(owner, id, 'paused'),
  resume: async (owner, id, options = {}) => change(owner, id, 'running', checked(resumeOptions, options, 'options')),
  cancel: (owner, id) => change(owner, id, 'cancelled'),
}

function change(
  owner: Owner,
  id: string | undefined,
  state: RolloutState,
  { retryFailed }: ResumeOptions = {},
): Promise<AnyRollout> {
  return atHome(owner, async ({ context }) => {
    assertHasQueue(context)
    if (state === 'running') {
      await context.database.read((session) => findRollout(session, id))
      // A site that was restored from a dump may lack the queue's schema.
      await withQueue(context, async () => undefined)
    }
    return transaction(context, async (session) => {
      const rollout = await findRollout(session, id, true)
      const isReopened = retryFailed === true && (await retry(session, rollout))
      if (!OPEN_STATES.includes(rollout.state) && rollout.state !== state && !isReopened)
        throw new SeedkeepError('ROLLOUT_ENDED', endedText(rollout, retryFailed))
      if (state === 'running' && rollout.state !== state) rollout.progress.accepted = rollout.progress.failed
      rollout.state = state
      await putRollout(session, rollout)
      if (state === 'running') await queueDue(context, session, rollout.id)
      return describe(session, rollout)
    })
  })
}

function endedText({ id, state, progress }: StoredRollout<Terms>, retryFailed = false): string {
  const isOvertaken = retryFailed && state === 'done' && progress.failed > 0
  const why = isOvertaken ? ' What failed in it cannot be retried, since a later run has taken its place.' : ''
  return `The rollout ${id} has ended: it is ${state}.${why}`
}

/** Puts what failed back among the batches. False if there was none, or a later run has taken its place. */
async function retry(session: Session, rollout: StoredRollout<Terms>): Promise<boolean> {
  if (!RETRIABLE_STATES.includes(rollout.state)) return false
  const works = await restoreFailed<{ tenants?: string[] }>(session, rollout.id)
  const size = works.reduce((sum, { tenants }) => sum + (tenants?.length ?? 1), 0)
  const { progress } = rollout
  const failed = progress.failed - size
  if (size > 0) rollout.progress = { ...progress, done: progress.done - size, failed, accepted: failed, failures: [] }
  return size > 0
}
