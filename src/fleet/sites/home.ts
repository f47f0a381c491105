import type { Session } from '../../database/dialect.js'
import type { Intent } from '../../engine/request.js'
import { transaction } from '../../engine/transaction.js'
import type { Problem } from '../../errors/problem.js'
import { hasUnfinishedRollout, OPEN_STATES, putRollout, readRollouts } from '../../ledger/rollouts.js'
import type { Terms } from '../terms.js'
import type { FleetRun } from './gate.js'
import { problemOf } from './members.js'

// How a plain run and the fleet's rollouts keep out of each other's way. There, a package's `release` is its digest.

const HELD: Problem = {
  code: 'ROLLOUT_UNFINISHED',
  message: 'left alone: a rollout has yet to reach it',
  hint: 'See `seedkeep rollout status`. A plain `seedkeep apply` upgrades it now.',
}

const hasRollouts = ({ dialect, query }: Session): Promise<boolean> => dialect.hasLedger(query)

/**
 * A replica that restarts must not overtake a canary. The function says whether a start-up leaves a site alone, and
 * throws where that cannot be known. A new site, which has no version yet, is due the new one.
 */
export async function heldBack({
  members,
  work,
  tally,
}: FleetRun): Promise<(site: string, intent: Pick<Intent, 'installed'>) => boolean> {
  const { order, incoming } = work
  const home = order.operation === 'apply' && order.options.ifNewer ? await members.home() : undefined
  if (!home) return () => false
  let outage: unknown
  const rolling = await home.database
    .read(async (session) => {
      const found = []
      for (const one of (await hasRollouts(session)) ? incoming : [])
        if (await hasUnfinishedRollout(session, one.digest)) found.push(one)
      return found
    })
    .catch((error: unknown) => {
      outage = error
      return incoming
    })
  return (site, { installed }) => {
    const isBehind = rolling.some(
      ({ definition: { id }, digest }) => Object.hasOwn(installed, id) && installed[id] !== digest,
    )
    if (isBehind && outage) throw outage
    if (isBehind) tally.warn(HELD, site)
    return isBehind
  }
}

/** Ends the open rollouts that a run over the whole fleet overtakes, or takes back. */
export async function supersede({ members, sites, work, request, tally }: FleetRun): Promise<void> {
  const home = request.sites ? undefined : await members.home()
  const { incoming, withdraws } = work
  const withdrawn = new Set(sites.flatMap(({ id }) => withdraws?.(id) ?? []))
  const isOvertaken = ({ operation, packages }: Terms): boolean =>
    packages.some(
      ({ id, release }) =>
        (withdrawn.has(id) && operation !== 'rollback') ||
        incoming.some(({ definition, digest }) => definition.id === id && digest !== release),
    )
  const open = async (session: Session, lock: boolean) =>
    (await hasRollouts(session))
      ? (await readRollouts<Terms>(session, { states: OPEN_STATES, lock })).filter(({ terms }) => isOvertaken(terms))
      : []
  try {
    if (!home || (await home.database.read((session) => open(session, false))).length === 0) return
    await transaction(home, async (session) => {
      for (const rollout of await open(session, true)) await putRollout(session, { ...rollout, state: 'superseded' })
    })
  } catch (error) {
    const message = `any rollout of an earlier version stays open, since the queue's database cannot be used: ${problemOf(error).message}`
    tally.warn({ code: 'ROLLOUT_UNFINISHED', message, hint: 'Look at `seedkeep rollout status` once it is back.' })
  }
}
