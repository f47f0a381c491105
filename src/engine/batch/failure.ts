import { placeOf, type ShippedRecord } from '../../catalog/catalog.js'
import { keyLabel, keyOf } from '../../catalog/keys.js'
import type { Problem } from '../../errors/problem.js'
import type { Removal, Share } from './batch.js'

/** Something that stops one tenant, and holds up no other. */
export class TenantFailure extends Error {
  constructor(readonly problem: Problem) {
    super(problem.message)
  }
}

export function problemAt(record: ShippedRecord, { member }: Share, problem: Problem): Problem {
  return { ...placeOf(record), key: keyLabel(keyOf(record)), ...(member.id && { tenant: member.id }), ...problem }
}

/** Does `work` for each item whose tenant is still in the run. A tenant whose work fails leaves the run. */
export function forEachSurviving<T extends { share: Share }>(items: Iterable<T>, work: (item: T) => void): void {
  for (const item of items) {
    try {
      if (!item.share.failure) work(item)
    } catch (error) {
      if (!(error instanceof TenantFailure)) throw error
      item.share.failure = error.problem
    }
  }
}

/** A row may have no record to be named by. */
export function problemAtRow(
  { table, share, landing }: Pick<Removal, 'table' | 'share' | 'landing'>,
  problem: Problem,
): Problem {
  return landing
    ? problemAt(landing.task.record, share, problem)
    : { ...problem, object: table.label, ...(share.among && { tenant: share.among }) }
}
