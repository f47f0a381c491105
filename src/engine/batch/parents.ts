import { getOrAdd } from '../../collections.js'
import { GLOBAL } from '../../ledger/tables.js'
import { referenced } from '../../merge/cascade.js'
import type { ParentIdentity } from '../../merge/entry.js'
import { type Planned, pick, type Reference, rowId, type Table, tenantColumn, type Values } from '../../table/table.js'
import type { Target } from '../plan/target.js'
import { findAll, type Search, type Store } from '../store/store.js'
import { claimsOn } from './match.js'

/** Some of the values of a tenant's row. */
export interface Child {
  tenant: string | null
  table: Table
  values: Values
}

export interface Parent {
  row: readonly Planned[]
  identity: ParentIdentity
}

/**
 * For each reference that the children have a value in, the row that it points at now, or null. The journal notes this
 * when a value is taken and `undo` asks again, since the id alone may have passed to another row.
 */
export async function findParents<C extends Child>(
  store: Store,
  { tables }: Target,
  children: readonly C[],
): Promise<Map<C, Map<Reference, Parent | null>>> {
  const searches = new Map<string, Search>()
  const asked = children.map((child) => {
    const own = child.table.references.flatMap((reference) => {
      const [parent, values] = [
        reference.many ? undefined : referenced(reference, tables.find),
        pick(child.values, reference.columns),
      ]
      if (!parent || !tables.factsOf(parent.table.label) || values.includes(null)) return []
      const among = parent.table.tenancy.by === 'nothing' ? null : child.tenant
      const name = JSON.stringify([parent.table.label, parent.columns, among, values])
      return [[reference, getOrAdd(searches, name, () => ({ ...parent, among, values }))] as const]
    })
    return [child, own] as const
  })

  // The tenant's own rows first, then the global ones, then anyone's.
  const parents = new Map<Search, Parent>()
  for (const scope of ['own', null, undefined] as const) {
    const left = [...searches.values()].filter((search) => !parents.has(search))
    const found = await findAll(
      store,
      left.map((search) => ({ ...search, search, among: scope === 'own' ? search.among : scope })),
    )
    const claims = await claimsOn({ store }, found)
    for (const [{ search, table, among }, [row = []]] of found) {
      const slot = claims
        .get(table)
        ?.get(among ?? GLOBAL)
        ?.find((claim) => claim.row === rowId(table, row))?.slot
      parents.set(search, {
        row,
        identity: { slot, mark: markOf(table, row), isOthers: among === undefined || undefined },
      })
    }
  }
  return new Map(
    asked.map(([child, own]) => [
      child,
      new Map(own.map(([reference, search]) => [reference, parents.get(search) ?? null])),
    ]),
  )
}

function markOf(table: Table, row: Values): Planned | undefined {
  if (!table.reusesIds) return undefined
  const isText = (column: number): boolean =>
    table.columns[column]?.type.kind === 'text' && column !== tenantColumn(table) && !table.secrets.includes(column)
  return row[table.createdAt ?? -1] ?? row[[...row.keys()].find(isText) ?? -1] ?? null
}
