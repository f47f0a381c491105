import type { Session } from '../database/dialect.js'
import { dropFailed, OPEN_STATES, putRollout, type StoredRollout } from '../ledger/rollouts.js'
import { storedRollouts } from './status.js'
import type { Terms } from './terms.js'

/** A rollout that is yet to be saved. It supersedes the open ones of the same packages. */
export async function newRollout(session: Session, terms: Terms): Promise<StoredRollout<Terms>> {
  const open: string[] = []
  for (const other of await storedRollouts(session, { states: OPEN_STATES, lock: true })) {
    const overlaps = other.terms.packages.some(({ id }) => terms.packages.some((own) => own.id === id))
    if (overlaps) await putRollout(session, { ...other, state: 'superseded' })
    else open.push(other.id)
  }
  await dropFailed(session, open)
  const progress = { done: 0, failed: 0, accepted: 0, failures: [], warnings: [], reason: null }
  return { id: terms.run, state: 'running', terms, progress }
}
