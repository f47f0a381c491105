import { getOrAdd, unique } from '../../collections.js'
import { GLOBAL } from '../../ledger/tables.js'
import { referenced } from '../../merge/cascade.js'
import type { ParentIdentity } from '../../merge/entry.js'
import { encodeText, isRefusal, tryJson } from '../../table/encode.js'
import {
  columnAt,
  type Planned,
  pick,
  type Reference,
  rowId,
  type Table,
  tenantColumn,
  textIn,
  type Values,
} from '../../table/table.js'
import { digestOf } from '../plan/release.js'
import type { Target } from '../plan/target.js'
import { byId, findAll, type Search, type Store } from '../store/store.js'
import { claimsOn } from './match.js'

/** Some of the values of a tenant's row. */
export interface Child {
  tenant: string | null
  table: Table
  values: Values
}

/** One reference of a child, or one element of its list of references. */
export interface ParentLookup {
  reference: Reference
  target: { table: Table; columns: number[] }
  values: Planned[]
  /** The row that it points at now. */
  parent: { row: readonly Planned[]; identity: ParentIdentity } | null
}

/**
 * Finds the rows that the children refer to. The journal notes them when a value is taken and `undo` asks again, since
 * an id may have passed to another row.
 */
export async function findParents<C extends Child>(
  store: Store,
  { tables }: Target,
  children: readonly C[],
): Promise<Map<C, ParentLookup[]>> {
  const searches = new Map<string, Search>()
  const asked = children.map((child) => {
    const own = child.table.references.flatMap((reference) => {
      const target = referenced(reference, tables.find)
      if (!target || !tables.factsOf(target.table.label)) return []
      const among = target.table.tenancy.by === 'nothing' ? null : child.tenant
      return valuesIn(child, reference, target).map((values) => {
        const name = JSON.stringify([target.table.label, target.columns, among, values])
        return { reference, target, values, search: getOrAdd(searches, name, () => ({ ...target, among, values })) }
      })
    })
    return [child, own] as const
  })
  const parents = await identify(store, [...searches.values()])
  return new Map(
    asked.map(([child, own]) => [
      child,
      own.map(({ search, ...lookup }) => ({ ...lookup, parent: parents.get(search) ?? null })),
    ]),
  )
}

function valuesIn({ values }: Child, { columns, many }: Reference, target: ParentLookup['target']): Planned[][] {
  const own = pick(values, columns)
  if (own.includes(null)) return []
  const list = many ? tryJson(String(own[0])) : undefined
  const { type } = columnAt(target.table, target.columns[0] as number)
  const isId = (element: unknown): boolean => !isRefusal(encodeText(type, String(element)))
  return many ? (Array.isArray(list) ? list : []).filter(isId).map((element) => [String(element)]) : [own]
}

/** Looks among the tenant's own rows first, then the global ones, then anyone's. */
async function identify(store: Store, searches: readonly Search[]): Promise<Map<Search, ParentLookup['parent']>> {
  const parents = new Map<Search, ParentLookup['parent']>()
  const newest = await newestRows(store, unique(searches.map(({ table }) => table)))
  for (const scope of ['own', null, undefined] as const) {
    const left = searches.filter((search) => !parents.has(search))
    const found = await findAll(
      store,
      left.map((search) => ({ ...search, search, among: scope === 'own' ? search.among : scope })),
    )
    const claims = await claimsOn({ store }, found)
    for (const [{ search, table, among }, [row = []]] of found) {
      const id = rowId(table, row)
      const slot = claims
        .get(table)
        ?.get(among ?? GLOBAL)
        ?.find((claim) => claim.row === id)?.slot
      const witness = newest.get(table)?.[0] === id ? undefined : newest.get(table)
      const identity = { slot, mark: markOf(table, row), witness, isOthers: among === undefined || undefined }
      parents.set(search, { row, identity })
    }
  }
  return parents
}

async function newestRows(store: Store, tables: readonly Table[]): Promise<Map<Table, ParentIdentity['witness']>> {
  const { dialect, query } = store.session
  const searches: Search[] = []
  for (const table of tables.filter(({ reusesIds }) => reusesIds))
    searches.push(byId(table, [String(await dialect.highestInteger(query, table, columnAt(table, table.id[0] ?? 0)))]))
  return new Map(
    [...(await findAll(store, searches))].map(([{ table, values }, [row = []]]) => [
      table,
      [String(values[0]), markOf(table, row) ?? null],
    ]),
  )
}

/** Those of the identities whose witness is still there. */
export async function witnessed(
  store: Store,
  identities: readonly { table: Table; identity: ParentIdentity }[],
): Promise<Set<ParentIdentity>> {
  const searches = identities.flatMap(({ table, identity }) =>
    identity.witness ? { ...byId(table, [identity.witness[0]]), identity } : [],
  )
  const found = [...(await findAll(store, searches))]
  return new Set(
    found.flatMap(([{ table, identity }, [row = []]]) =>
      markOf(table, row) === identity.witness?.[1] ? identity : [],
    ),
  )
}

/**
 * A fingerprint that tells a row from a later one with the same id, where ids are reused. It is the creation time, or
 * else a digest of its texts: those in a unique key if there are any, otherwise all.
 */
function markOf(table: Table, row: Values): Planned | undefined {
  if (!table.reusesIds) return undefined
  const texts = [...row.keys()].filter(
    (column) =>
      table.columns[column]?.type.kind === 'text' &&
      ![tenantColumn(table), table.updatedAt, table.owner, ...table.secrets].includes(column),
  )
  const names = texts.filter((column) => table.uniqueKeys.some(({ columns }) => columns.includes(column)))
  return row[table.createdAt ?? -1] ?? digestOf(textIn(table, names.length > 0 ? names : texts, row)).slice(0, 16)
}
