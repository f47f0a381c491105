import { setTimeout as sleep } from 'node:timers/promises'
import { isLower } from '../../compare/compare.js'
import type { Session } from '../../database/dialect.js'
import { transaction } from '../../engine/transaction.js'
import { SeedkeepError } from '../../errors/error.js'
import {
  forgetFailed,
  OPEN_STATES,
  putRollout,
  readRollouts,
  type StoredRollout,
  workersSeen,
} from '../../ledger/rollouts.js'
import { isInHand, SILENCE_SECONDS, withQueue } from '../queue.js'
import type { Terms } from '../terms.js'
import type { FleetRun } from './gate.js'
import { problemOf } from './members.js'
import { isStartUp } from './work.js'

// What a run over the whole fleet does to the fleet's rollouts. In those, a package's `release` is its digest.

type Rollout = StoredRollout<Terms>

const POLL_MS = 100

/** The rollouts that no later run has overtaken, the newest first. Without the queue's database there are none, and a warning. */
export async function standingRollouts({ members, tally }: FleetRun): Promise<Rollout[]> {
  const read = async (session: Session): Promise<Rollout[]> =>
    (await session.dialect.hasLedger(session.query)) ? readRollouts<Terms>(session, {}) : []
  try {
    const all = (await (await members.home())?.database.read(read)) ?? []
    return all.filter(({ state, progress }) => state !== 'superseded' && !progress.isOvertaken)
  } catch (error) {
    const message = `any rollout of another version stays open, since the queue's database cannot be used: ${problemOf(error).message}`
    tally.warn({ code: 'ROLLOUT_UNFINISHED', message, hint: 'Look at `seedkeep rollout status` once it is back.' })
    return []
  }
}

export function isWhole({ request }: FleetRun): boolean {
  return request.sites === undefined && request.tenants === undefined
}

/** Ends the rollouts of other contents than an `apply` brings. A start-up may be an old replica's, so it ends only those of lower versions. */
export async function supersede(run: FleetRun): Promise<void> {
  const { order, incoming } = run.work
  if (!isWhole(run) || incoming.length === 0 || run.request.signal?.aborted) return
  const isOvertaken = ({ id, version, release }: Terms['packages'][number]): boolean =>
    incoming.some(
      ({ definition, digest }) =>
        definition.id === id && digest !== release && (!isStartUp(order) || isLower(version, definition.version)),
    )
  const overtaken = (await standingRollouts(run)).filter(({ terms }) => terms.packages.some(isOvertaken))
  await end(run, overtaken, (rollout) =>
    OPEN_STATES.includes(rollout.state)
      ? { ...rollout, state: 'superseded' }
      : { ...rollout, progress: { ...rollout.progress, isOvertaken: true } },
  )
}

/** Whether a worker may yet write for one of these. */
export async function mayGoOn(run: FleetRun, rollouts: readonly Rollout[]): Promise<boolean> {
  const home = await run.members.home()
  if (rollouts.some(({ state }) => OPEN_STATES.includes(state))) return true
  const ids = rollouts.filter(({ state }) => state === 'cancelled').map(({ id }) => id)
  if (!home || ids.length === 0) return false
  const alive = await home.database.read((session) => workersSeen(session, SILENCE_SECONDS))
  return (
    alive.length > 0 && withQueue(home, ({ database }) => database.read((session) => isInHand(session, ids, alive)))
  )
}

/** For a rollback. Resolves once the workers have finished the sites that they had in hand. */
export async function cancel(run: FleetRun, rollouts: readonly Rollout[]): Promise<void> {
  const cancelled = (rollout: Rollout): Rollout =>
    OPEN_STATES.includes(rollout.state) ? { ...rollout, state: 'cancelled' } : rollout
  await end(run, rollouts, cancelled)
  const deadline = Date.now() + run.members.settings.lockTimeoutMs
  while (await mayGoOn(run, rollouts.map(cancelled))) {
    if (Date.now() > deadline)
      throw new SeedkeepError(
        'LOCK_TIMEOUT',
        'The rollout is cancelled, but a worker is still in the middle of a site. Nothing was rolled back: run it again.',
      )
    await sleep(POLL_MS)
  }
}

/** Saves each rollout as `ended` gives it, and forgets its failed sites, which can then no longer be retried. */
async function end(
  { members }: FleetRun,
  rollouts: readonly Rollout[],
  ended: (rollout: Rollout) => Rollout,
): Promise<void> {
  const home = await members.home()
  if (!home || rollouts.length === 0) return
  await transaction(home, async (session) => {
    for (const { id } of rollouts)
      for (const rollout of await readRollouts<Terms>(session, { id, lock: true })) {
        await putRollout(session, ended(rollout))
        await forgetFailed(session, id)
      }
  })
}
