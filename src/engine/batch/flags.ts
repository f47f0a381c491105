import type { TenantFacts } from '../../merge/facts.js'
import { findAll } from '../store/store.js'
import type { Batch } from './batch.js'
/** Adds the rows that have a flag which only one may have, the customer's own among them. */
export async function withFlagged<F extends TenantFacts>({ store, cohort }: Batch, tenants: F[]): Promise<F[]> {
  if (cohort.choices.length === 0) return tenants
  const searches = tenants.map(({ tenant }) =>
    cohort.choices.map((choice) => ({
      choice,
      table: choice.dataset.table,
      columns: [choice.column],
      among: tenant,
      values: [choice.on],
    })),
  )
  const found = await findAll(store, searches.flat(), 'update')
  return tenants.map((facts, at) => ({
    ...facts,
    flagged: new Map(searches[at]?.map((search) => [search.choice, found.get(search) ?? []])),
  }))
}
