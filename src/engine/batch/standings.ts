import { unique } from '../../collections.js'
import { GLOBAL } from '../../ledger/tables.js'
import type { Standing, StandingChange } from '../../ledger/tenants.js'
import type { TenantChanges } from '../../merge/changes.js'
import { slotOf } from '../../merge/facts.js'
import type { PackageMove } from '../plan/moves.js'
import type { Batch } from './batch.js'

/** Where each tenant that has not failed stands with each package afterwards, if that is news. */
export function standingChanges({ cohort, scopes }: Batch, tenants: readonly TenantChanges[]): StandingChange[] {
  const standings = new Map(scopes.map((scope) => [scope.id, scope.standings]))
  return tenants.flatMap((changes) => {
    const tenant = changes.facts.tenant ?? GLOBAL
    return (changes.facts.failure ? [] : cohort.moves).flatMap((move) => {
      // A cohort's tenants may have failed for different reasons, so each keeps its own standing.
      const standing = move.next ?? standings.get(tenant)?.get(move.package)
      if (!standing) return []
      const pending: Standing['pending'] =
        standing.pending === 'all' ? 'all' : pendingAfter(move, standing.pending ?? [], changes)
      const isNews = move.next !== undefined || String(pending) !== String(standing.pending)
      const next: Standing = pending === standing.pending ? standing : { ...standing, pending }
      return isNews ? [{ tenant, package: move.package, standing: next }] : []
    })
  })
}

/** The records that the next upgrade looks at again. One that was waiting is let off once its row has come or gone. */
function pendingAfter(move: PackageMove, waiting: readonly number[], { rows }: TenantChanges): number[] | null {
  const fresh = rows.filter(({ isPending, facts }) => isPending && facts?.task.record.dataset.package === move.package)
  const settled =
    waiting.length === 0
      ? []
      : rows.filter(
          ({ kind, facts }) => kind === 'insert' || kind === 'delete' || facts?.isMatch || move.revisit?.retries,
        )
  const slotsOf = (changes: typeof rows): number[] => changes.flatMap(({ facts }) => (facts ? [slotOf(facts)] : []))
  const done = new Set(slotsOf(settled))
  const slots = unique([...waiting.filter((slot) => !done.has(slot)), ...slotsOf(fresh)]).sort((a, b) => a - b)
  return slots.length > 0 ? slots : null
}
