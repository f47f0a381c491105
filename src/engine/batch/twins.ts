import { filterMap, unique } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { quoted } from '../../errors/wording.js'
import { readTenants } from '../../ledger/tenants.js'
import { type TenantFacts, tableOf } from '../../merge/facts.js'
import { columnAt, type Planned, type Table, tenantColumn } from '../../table/table.js'
import type { Batch } from './batch.js'

// A tenant column may hold two ids equal: `acme` and `ACME` under its collation, or `7` and `007` as integers.
// A search for one tenant's rows then finds the other's too.

interface Stranger {
  table: Table
  /** What the row has in its tenant column. */
  owner: string
}

/** Fails each tenant whose search has found a row of another tenant's. */
export async function withoutTwins({ store, scopes }: Batch, tenants: TenantFacts[]): Promise<TenantFacts[]> {
  const found = tenants.map(strangersIn)
  const owners = unique(found.flat().map(({ owner }) => owner))
  if (owners.length === 0) return tenants
  // An app may also spell one tenant's id in several ways, and such rows are that tenant's.
  const known = store.hasLedger ? [...(await readTenants(store.session, owners)).keys()] : []
  const others = new Set([...known, ...scopes.map(({ id }) => id)])
  return tenants.map((facts, at) => {
    const twin = found[at]?.find(({ owner }) => others.has(owner))
    return twin ? { ...facts, failure: facts.failure ?? twinProblem(String(facts.tenant), twin) } : facts
  })
}

function strangersIn({ tenant, rows, strays = [] }: TenantFacts): Stranger[] {
  const stranger = (table: Table, row: readonly Planned[] | undefined): Stranger | undefined => {
    const owner = row?.[tenantColumn(table) ?? -1]
    return tenant !== null && typeof owner === 'string' && owner !== tenant ? { table, owner } : undefined
  }
  return [
    ...filterMap(rows, (one) => stranger(tableOf(one), one.row)),
    ...filterMap(strays, ({ table, row }) => stranger(table, row)),
  ]
}

function twinProblem(tenant: string, { table, owner }: Stranger): Problem {
  return {
    code: 'AMBIGUOUS_MATCH',
    tenant,
    object: table.label,
    field: columnAt(table, tenantColumn(table) as number).name,
    message: `the column cannot tell the tenant ${quoted(tenant)} from the tenant ${quoted(owner)}`,
    hint: `If they are one, call it ${quoted(owner)}. If not, give the column a type or a collation that compares exactly.`,
  }
}
