import type { SiteContext } from '../engine/context.js'
import { SeedkeepError } from '../errors/error.js'
import { Site } from '../site/site.js'
import { hasQueue } from './queue.js'
import { Fleet } from './sites/fleet.js'
import type { Members } from './sites/members.js'

/** What a rollout is of: one site's tenants, or a fleet's sites. */
export type Owner = Site | Fleet

/** Where an owner's rollouts are kept: the site's own ledger, or one that the fleet has for that. */
export interface Home {
  context: SiteContext
  members?: Members
  closing: AbortSignal
}

export function atHome<T>(owner: Owner, work: (home: Home) => Promise<T>): Promise<T> {
  return owner instanceof Fleet
    ? Fleet.use(owner, async (members, closing) => work({ context: await homeOf(members), members, closing }))
    : Site.use(owner, (context, closing) => work({ context, closing }))
}

export async function homeOf(members: Members): Promise<SiteContext> {
  const home = await members.home()
  if (home) return home
  throw new SeedkeepError(
    'INVALID_REQUEST',
    'Rollouts need PostgreSQL for their jobs. Set queue to a postgres:// URL, or use apply.',
  )
}

/** Whether it can have rollouts. */
export function hasHome(owner: Owner): Promise<boolean> {
  return owner instanceof Fleet
    ? Fleet.use(owner, async (members) => (await members.home()) !== undefined)
    : Site.use(owner, async (context) => hasQueue(context))
}
