import type { Context } from '../../engine/context.js'
import type { Incoming, Intent } from '../../engine/request.js'
import { SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { hasUnfinishedRollout } from '../../ledger/rollouts.js'
import { readSite } from '../../ledger/site.js'
import type { FleetRun } from './gate.js'
import { survey } from './withdrawal.js'
import { isStartUp } from './work.js'

// Which sites a start-up leaves alone. A replica that restarts must not overtake a canary, or spread a release that was
// rolled back, and one site's own ledger knows of neither.

/** Whether a run leaves a site alone. It throws where the site is to fail. */
export type Hold = (site: string, intent: Pick<Intent, 'installed'>) => boolean

/** What a `Hold` goes by, for a site that has had no preview. */
export async function digestsOn({ database }: Context): Promise<Intent['installed']> {
  const { packages } = (await database.read(readSite)).state
  return Object.fromEntries(packages.map(({ id, digest }) => [id, digest]))
}

const HELD: Problem = {
  code: 'ROLLOUT_UNFINISHED',
  message: 'left alone: a rollout has yet to reach it',
  hint: 'See `seedkeep rollout status`. A plain `seedkeep apply` upgrades it now.',
}

/**
 * At start-up, holds the sites that an unfinished rollout has yet to reach. A new site, which has no version yet, is
 * not held.
 */
export async function heldForRollout({ members, work, tally }: FleetRun): Promise<Hold> {
  const home = isStartUp(work.order) ? await members.home() : undefined
  if (!home) return () => false
  let outage: unknown
  const rolling = await home.database
    .read(async (session) => {
      const found = []
      for (const one of (await session.dialect.hasLedger(session.query)) ? work.incoming : [])
        if (await hasUnfinishedRollout(session, one.digest)) found.push(one)
      return found
    })
    .catch((error: unknown) => {
      outage = error
      return work.incoming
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

/**
 * At start-up, holds the sites that never had a release which others have rolled back. A new site gets that release
 * only while some site still has it, and fails otherwise.
 */
export async function heldAsWithdrawn({ members, sites, work, request, tally }: FleetRun): Promise<Hold> {
  if (!isStartUp(work.order)) return () => false
  const [withdrawn, inUse, known] = [new Set<Incoming>(), new Set<Incoming>(), new Set<string>()]
  await survey(members, sites, request.concurrency, (site, { id, digest, superseded, rollbacks = [] }) => {
    const one = work.incoming.find(({ definition }) => definition.id === id)
    if (!one) return
    if (digest === one.digest) inUse.add(one)
    else if (rollbacks.some(({ digests }) => digests.includes(one.digest))) withdrawn.add(one)
    if (digest === one.digest || superseded.includes(one.digest)) known.add(`${one.digest} ${site}`)
  })
  return (site, { installed }) => {
    const isNew = ({ definition }: Incoming): boolean => !Object.hasOwn(installed, definition.id)
    const bad = [...withdrawn].find((one) => !known.has(`${one.digest} ${site}`) && !(isNew(one) && inUse.has(one)))
    if (!bad) return false
    const cause = `this content of ${bad.definition.id} ${bad.definition.version} was rolled back on other sites`
    if (isNew(bad))
      throw new SeedkeepError('INVALID_REQUEST', `It has no rows yet, and ${cause}. Apply the version that they have.`)
    tally.warn({ code: 'NOT_NEWER', message: `left alone: ${cause}` }, site)
    return true
  }
}
