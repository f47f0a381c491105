import * as z from 'zod'
import type { Session } from '../database/dialect.js'
import type { Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import {
  hasCanaryLeft,
  hasFailedWork,
  RETRIABLE_STATES,
  type RolloutFilter,
  type RolloutState,
  readRollouts,
  type StoredRollout,
  workersSeen,
} from '../ledger/rollouts.js'
import { readRuns } from '../ledger/runs.js'
import { readSite } from '../ledger/site.js'
import { type Counts, zeroCounts } from '../merge/counts.js'
import { checked, text } from '../operations/options.js'
import { notFound } from '../operations/selection.js'
import type { Site } from '../site/site.js'
import { atHome, hasHome, type Owner } from './owner.js'
import { SILENCE_SECONDS } from './queue.js'
import type { Fleet } from './sites/fleet.js'
import type { SiteFailure } from './sites/members.js'
import type { Terms } from './terms.js'

export interface Rollout {
  /** Also its run's id in the history. */
  id: string
  at: string
  state: RolloutState
  /** Why it halted. */
  reason: string | null
  packages: { id: string; version: string }[]
  canary: number
  maxFailures: number | null
  /** `done` includes `failed`. */
  tenants: { total: number; done: number; failed: number }
  totals: Counts
  /** The first 20 of each. */
  failures: { tenant: string; error: Problem }[]
  warnings: Problem[]
  /** How many workers the site has. */
  workers: number
}

/** A rollout over a fleet's sites. */
export interface FleetRollout extends Omit<Rollout, 'tenants' | 'failures'> {
  sites: Rollout['tenants']
  failures: SiteFailure[]
}

export type AnyRollout = Rollout | FleetRollout

/** What it counts, and how far it has got. */
export function reachOf(rollout: AnyRollout): Rollout['tenants'] & { unit: 'site' | 'tenant' } {
  return 'sites' in rollout ? { ...rollout.sites, unit: 'site' } : { ...rollout.tenants, unit: 'tenant' }
}

/** The rollout with this id, or else the latest. */
export function rolloutStatus(fleet: Fleet, id?: string): Promise<FleetRollout>
export function rolloutStatus(site: Site, id?: string): Promise<Rollout>
export function rolloutStatus(owner: Owner, id?: string): Promise<AnyRollout> {
  return readRollout(owner, id)
}

export function readRollout(owner: Owner, id?: string): Promise<AnyRollout> {
  return atHome(owner, ({ context }) =>
    context.database.read(async (session) => describe(session, await findRollout(session, id))),
  )
}

export function listRollouts(owner: Owner, filter: Pick<RolloutFilter, 'before' | 'limit'>): Promise<AnyRollout[]> {
  return atHome(owner, ({ context }) =>
    context.database.read(async (session) => {
      const rollouts: AnyRollout[] = []
      for (const stored of await storedRollouts(session, filter)) rollouts.push(await describe(session, stored))
      return rollouts
    }),
  )
}

/** A rollout as the console shows it. */
export type WatchedRollout = AnyRollout & { isRollback: boolean; isInCanary: boolean; mayRetry: boolean }

/** None where the owner can have none. */
export async function watchRollouts(owner: Owner, filter: RolloutFilter): Promise<WatchedRollout[]> {
  if (!(await hasHome(owner))) return []
  return atHome(owner, ({ context }) =>
    context.database.read(async (session) => {
      const rollouts: WatchedRollout[] = []
      for (const stored of await storedRollouts(session, filter))
        rollouts.push({
          ...(await describe(session, stored)),
          isRollback: stored.terms.operation === 'rollback',
          isInCanary: await hasCanaryLeft(session, stored.id),
          mayRetry: RETRIABLE_STATES.includes(stored.state) && (await hasFailedWork(session, stored.id)),
        })
      return rollouts
    }),
  )
}

/** A database that was never seeded has none, and a ledger in a newer format is refused. */
export async function storedRollouts(session: Session, filter: RolloutFilter): Promise<StoredRollout<Terms>[]> {
  return (await readSite(session)).format > 0 ? readRollouts<Terms>(session, filter) : []
}

export async function findRollout(
  session: Session,
  id: string | undefined,
  lock = false,
): Promise<StoredRollout<Terms>> {
  const [rollout] = await storedRollouts(session, { id: checked(z.optional(text), id, 'id'), limit: 1, lock })
  if (rollout) return rollout
  throw notFound(id === undefined ? 'No rollout has been started.' : `There is no rollout ${quoted(id)}.`)
}

export async function describe(
  session: Session,
  { id, state, terms, progress }: StoredRollout<Terms>,
): Promise<AnyRollout> {
  const [run] = await readRuns(session, { ids: [id], limit: 1 })
  const rollout: Rollout = {
    id,
    at: terms.at,
    state,
    reason: state === 'halted' ? progress.reason : null,
    packages: terms.packages.map(({ id, version }) => ({ id, version })),
    canary: terms.canary,
    maxFailures: terms.maxFailures,
    tenants: { total: terms.tenants, done: progress.done, failed: progress.failed },
    totals: run?.totals ?? progress.totals ?? zeroCounts(),
    failures: progress.failures,
    warnings: progress.warnings,
    workers: (await workersSeen(session, SILENCE_SECONDS)).length,
  }
  if (!terms.sites) return rollout
  const { tenants: sites, failures, ...rest } = rollout
  return { ...rest, sites, failures: failures.map(({ tenant: site, error }) => ({ site, error })) }
}
