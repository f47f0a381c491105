import type { Owner } from '../fleet/owner.js'
import { Fleet } from '../fleet/sites/fleet.js'
import { type WatchedRollout, watchRollouts } from '../fleet/status.js'
import { OPEN_STATES, ROLLOUT_STATES } from '../ledger/rollouts.js'
import { type RecordedRun, recordedRuns } from '../operations/queries/history.js'
import { Site } from '../site/site.js'
import { type KnownRun, verdictOf } from './verdict.js'
import type { Topic, Visit } from './visit.js'

/** How many of the latest runs of each kind the overview looks at. */
const LOOKED_AT = 5

/** The runs with these ids, the newest first. One that nothing is known of is left out. */
export async function knownRuns(
  { site, actions }: Topic<Owner>,
  ids: readonly string[],
  records?: readonly RecordedRun[],
): Promise<KnownRun[]> {
  // In this order, so that an action that has ended is never shown with an earlier state of its run.
  const pressed = await actions.find({ runs: ids })
  const rollouts = await watchRollouts(site, { ids })
  const recorded = records ?? (site instanceof Site ? await recordsOf(site, ids) : [])
  return [...new Set(ids)]
    .sort()
    .reverse()
    .map((id) => ({
      id,
      action: pressed.find(({ run }) => run === id),
      record: recorded.find((one) => one.id === id),
      rollout: rollouts.find((one) => one.id === id),
    }))
    .filter(({ action, record, rollout }) => action ?? record ?? rollout)
}

function recordsOf(site: Site, ids: readonly string[]): Promise<RecordedRun[]> {
  return Site.use(site, (context) => recordedRuns(context, { ids, limit: ids.length }))
}

export interface Happening {
  /** The runs and rollouts that have not ended. */
  live: KnownRun[]
  /** For a fleet's site: the same of the fleet. */
  above: KnownRun[]
  /** The latest upgrade or rollback, through any door. */
  last: KnownRun | undefined
  /** The latest rollouts that have ended. */
  ended: WatchedRollout[]
}

export async function whatIsHappening(visit: Visit<Owner>): Promise<Happening> {
  // A site's pages work while the database of the fleet's rollouts is down. The fleet's own overview tells of that.
  const above = visit.above && (await happeningIn(visit.above).catch(() => undefined))
  return { ...(await happeningIn(visit)), above: above?.live ?? [] }
}

async function happeningIn(topic: Topic<Owner>): Promise<Omit<Happening, 'above'>> {
  const { site, actions } = topic
  const pressed = await actions.find({ limit: LOOKED_AT })
  const open = await watchRollouts(site, { states: OPEN_STATES })
  const states = ROLLOUT_STATES.filter((state) => !OPEN_STATES.includes(state))
  const past = await watchRollouts(site, { states, limit: LOOKED_AT })
  const upgrades = site instanceof Site ? await latestUpgrades(site) : []
  const ids = [...pressed.map(({ run }) => run), ...[...open, ...past, ...upgrades].map(({ id }) => id)]
  const runs = await knownRuns(topic, ids)
  // From the later reading, so that a rollout which has ended between the two is still listed.
  const ended = runs
    .flatMap(({ rollout }) => (rollout && states.includes(rollout.state) ? rollout : []))
    .slice(0, LOOKED_AT)
  const isUpgrade = ({ id, action }: KnownRun): boolean =>
    site instanceof Fleet ||
    upgrades.some((one) => one.id === id) ||
    ['apply', 'rollback'].includes(action?.body.operation ?? '')
  return { live: runs.filter((run) => verdictOf(run, Date.now()).isLive), last: runs.find(isUpgrade), ended }
}

function latestUpgrades(site: Site): Promise<RecordedRun[]> {
  return Site.use(site, async (context) => [
    ...(await recordedRuns(context, { operation: 'apply', limit: LOOKED_AT })),
    ...(await recordedRuns(context, { operation: 'rollback', limit: 1 })),
  ])
}
