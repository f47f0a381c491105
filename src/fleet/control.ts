import { transaction } from '../engine/transaction.js'
import { SeedkeepError } from '../errors/error.js'
import { OPEN_STATES, putRollout, type RolloutState } from '../ledger/rollouts.js'
import { Site } from '../site/site.js'
import { assertHasQueue, createQueue, queueDue } from './queue.js'
import { describe, findRollout, type Rollout } from './status.js'

/** Workers finish the transactions in hand, and begin no more. Without an id, each of these takes the latest rollout. */
export function pauseRollout(site: Site, id?: string): Promise<Rollout> {
  return change(site, id, 'paused')
}

/** Goes on with a rollout that is paused or halted. The failures so far no longer count towards its limit. */
export function resumeRollout(site: Site, id?: string): Promise<Rollout> {
  return change(site, id, 'running')
}

/** Ends it for good. The version stays installed, and the tenants that it has not reached stay as they are. */
export function cancelRollout(site: Site, id?: string): Promise<Rollout> {
  return change(site, id, 'cancelled')
}

export const ROLLOUT_ACTIONS = { pause: pauseRollout, resume: resumeRollout, cancel: cancelRollout }

function change(site: Site, id: string | undefined, state: RolloutState): Promise<Rollout> {
  return Site.use(site, async (context) => {
    assertHasQueue(context)
    if (state === 'running') {
      await context.database.read((session) => findRollout(session, id))
      // A site that was restored from a dump may lack the queue's schema.
      await createQueue(context)
    }
    return transaction(context, async (session) => {
      const rollout = await findRollout(session, id, true)
      if (!OPEN_STATES.includes(rollout.state) && rollout.state !== state)
        throw new SeedkeepError('ROLLOUT_ENDED', `The rollout ${rollout.id} has ended: it is ${rollout.state}.`)
      if (state === 'running' && rollout.state !== state) rollout.progress.accepted = rollout.progress.failed
      rollout.state = state
      await putRollout(session, rollout)
      if (state === 'running') await queueDue(session, rollout.id)
      return describe(session, rollout)
    })
  })
}
