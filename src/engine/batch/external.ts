import { type Link, labelColumn } from '../../catalog/catalog.js'
import { keyParts, type RecordIndex } from '../../catalog/record-index.js'
import { getOrAdd, groupBy, unique } from '../../collections.js'
import { type External, externalName } from '../../merge/facts.js'
import { encodeText, isRefusal } from '../../table/encode.js'
import { matchColumn } from '../../table/names.js'
import {
  columnAt,
  columnIndex,
  isSoftDeleted,
  type NewId,
  type Table,
  tenantColumn,
  type Value,
  type Values,
} from '../../table/table.js'
import type { Target } from '../plan/target.js'
import { mayRead } from '../store/rows.js'
import type { RowReader } from '../store/store.js'

export interface WantedRow {
  link: Link
  key: string
}

/**
 * Finds, for each tenant, link targets that the ledger doesn't know: by key among the tenant's rows and then the global
 * ones, and last as a literal id. Never in another tenant.
 */
export async function findExternal(
  rows: RowReader,
  target: Target,
  wanted: readonly WantedRow[],
  tenants: readonly (string | null)[],
): Promise<Map<string | null, Map<string, External>>> {
  const { tables, index } = target
  const results = new Map<string | null, Map<string, External>>()
  for (const group of groupBy(wanted, ({ link }) => JSON.stringify([link.object, link.column])).values()) {
    const { link } = group[0] as WantedRow
    const table = tables.find(link.object)
    const referenced = table && columnIndex(table, link.column)
    if (!table || referenced === undefined) continue
    tables.assertReadable(table)
    if (!mayRead(target, table)) {
      for (const tenant of tenants)
        for (const [at, one] of group.entries())
          getOrAdd(results, tenant, () => new Map()).set(externalName(one.link, one.key), { value: (-1 - at) as NewId })
      continue
    }
    const scopes = table.tenancy.by === 'nothing' ? [null] : unique([...tenants, null])
    for (const columns of keysToTry(table, index, referenced)) {
      const left = group.filter((one) =>
        tenants.some((tenant) => !results.get(tenant)?.has(externalName(one.link, one.key))),
      )
      const probes = left.flatMap((one) => {
        const values = typedKey(table, columns, one.key)
        return values ? scopes.map((among) => ({ among, values, name: externalName(one.link, one.key) })) : []
      })
      const found = await rows.find(table, columns, probes)
      for (const [at, { among, name }] of probes.entries()) {
        const matches = found.get(at)
        for (const tenant of !matches ? [] : among === null ? tenants : [among]) {
          const known = getOrAdd(results, tenant, () => new Map())
          if (!known.has(name)) known.set(name, verdict(table, matches ?? [], referenced))
        }
      }
    }
  }
  return results
}

/** A table that no package keys goes by `name`, and by its unique columns. */
function keysToTry(table: Table, index: RecordIndex, referenced: number): number[][] {
  const shipped = index
    .datasetsOf(table.label)
    .map(({ nameColumns }) => nameColumns)
    .filter((key) => key.length > 0 && !key.includes(labelColumn(table)))
  const named = matchColumn('name', table.columns).map((column) => [column])
  const uniques = table.uniqueKeys.map(({ columns }) => columns.filter((column) => column !== tenantColumn(table)))
  const textual = uniques.filter((key) => key.length === 1 && columnAt(table, key[0] as number).type.kind === 'text')
  return [
    ...new Map(
      [...(shipped.length > 0 ? shipped : [...textual, ...named]), [referenced]].map((key) => [String(key), key]),
    ).values(),
  ]
}

function typedKey(table: Table, columns: readonly number[], key: string): Value[] | undefined {
  const parts = keyParts(key, columns.length)
  if (parts.length !== columns.length) return undefined
  const values = parts.map((part, at) =>
    part === null ? null : encodeText(columnAt(table, columns[at] as number).type, part),
  )
  return values.some(isRefusal) ? undefined : (values as Value[])
}

function verdict(table: Table, matches: readonly Values[], referenced: number): External {
  const [row, ...others] = matches.filter((match) => !isSoftDeleted(table, match))
  if (others.length > 0) return 'ambiguous'
  return row ? { value: row[referenced] ?? null } : 'softDeleted'
}
