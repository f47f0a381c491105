import { isLower } from '../compare/compare.js'
import type { Session } from '../database/dialect.js'
import { dropFailed, OPEN_STATES, putRollout, type StoredRollout } from '../ledger/rollouts.js'
import { isStartUp } from './sites/work.js'
import { storedRollouts } from './status.js'
import type { Terms } from './terms.js'

/** A rollout that is yet to be saved. It supersedes the open ones of the same packages. */
export async function newRollout(session: Session, terms: Terms): Promise<StoredRollout<Terms>> {
  const open: string[] = []
  for (const other of await storedRollouts(session, { states: OPEN_STATES, lock: true })) {
    if (replaces(terms, other.terms)) await putRollout(session, { ...other, state: 'superseded' })
    else open.push(other.id)
  }
  await dropFailed(session, open)
  const progress = { done: 0, failed: 0, accepted: 0, failures: [], warnings: [], reason: null }
  return { id: terms.run, state: 'running', terms, progress }
}

/** In a fleet, a rollout to some sites leaves the others to theirs, and an old replica's ends no newer one. */
function replaces({ packages, sites, isPartial }: Terms, other: Terms): boolean {
  if (sites && isPartial) return false
  const mayBeOld = sites !== undefined && isStartUp(sites.order)
  return other.packages.some(({ id, version }) =>
    packages.some((own) => own.id === id && !(mayBeOld && isLower(own.version, version))),
  )
}
