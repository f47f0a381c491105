import { isLink, type Link, labelColumn } from '../../catalog/catalog.js'
import { keyParts, type RecordIndex } from '../../catalog/links.js'
import { getOrAdd, groupBy, unique } from '../../collections.js'
import type { Among } from '../../database/dialect.js'
import { assertVisible, type SiteTables } from '../../schema/site-tables.js'
import { encodeText, isRefusal } from '../../table/encode.js'
import { matchName } from '../../table/names.js'
import { columnAt, columnIndex, isHidden, type Row, type Table, tenantColumn, type Value } from '../../table/table.js'
import { type Batch, liveShares } from './batch.js'
import type { Rows } from './rows.js'

interface Wanted {
  link: Link
  key: string
}

/** `hidden`: only a soft-deleted row has the key, so the link is withdrawn. */
export type Found = { value: Value } | 'hidden' | 'ambiguous'

export function outsideName({ link, key }: Wanted): string {
  return JSON.stringify([link.object, link.column, key])
}

/** Finds, for each tenant, the rows that the batch's records refer to and the package doesn't ship. */
export async function findOutsideTargets(batch: Batch): Promise<void> {
  const wanted = new Map<string, Wanted>()
  for (const { record, goal } of batch.prepared.subjects.some(({ outside }) => outside.length > 0)
    ? batch.assignment.tasks
    : []) {
    for (const link of goal === 'follow' || goal === 'look' ? record.cells : []) {
      if (isLink(link))
        for (const { key, identity } of link.targets)
          if (!identity) wanted.set(outsideName({ link, key }), { link, key })
    }
  }
  const shares = liveShares(batch)
  const found = await lookUpOutside(
    batch.rows,
    batch.prepared.tables,
    batch.assignment.index,
    [...wanted.values()],
    shares.map(({ among }) => among),
  )
  for (const share of shares) share.outside = found.get(share.among) ?? share.outside
}

/** By key among the tenant's rows and then the global ones, and last as a literal id. Never in another tenant. */
export async function lookUpOutside(
  rows: Rows,
  tables: SiteTables,
  index: RecordIndex,
  wanted: readonly Wanted[],
  tenants: readonly Among[],
): Promise<Map<Among, Map<string, Found>>> {
  const results = new Map<Among, Map<string, Found>>()
  for (const group of groupBy(wanted, ({ link }) => JSON.stringify([link.object, link.column])).values()) {
    const { link } = group[0] as Wanted
    const table = tables.find(link.object)
    const referenced = table && columnIndex(table, link.column)
    if (!table || referenced === undefined) continue
    assertVisible(table)
    const scopes = table.tenancy.by === 'nothing' ? [null] : unique([...tenants, null])
    for (const columns of keysToTry(table, index, referenced)) {
      const left = group.filter((one) => tenants.some((tenant) => !results.get(tenant)?.has(outsideName(one))))
      const probes = left.flatMap((one) => {
        const values = typedKey(table, columns, one.key)
        return values ? scopes.map((among) => ({ among, values, name: outsideName(one) })) : []
      })
      const found = await rows.find(table, columns, probes)
      for (const [at, { among, name }] of probes.entries()) {
        const matches = found.get(at)
        for (const tenant of !matches ? [] : among === null ? tenants : [among]) {
          const known = getOrAdd(results, tenant, () => new Map())
          if (!known.has(name)) known.set(name, verdict(table, matches as Row[], referenced))
        }
      }
    }
  }
  return results
}

/** A table that no package keys goes by `name`, and by its unique columns. */
function keysToTry(table: Table, index: RecordIndex, referenced: number): number[][] {
  const shipped = index
    .feedsOf(table.label)
    .map(({ nameColumns }) => nameColumns)
    .filter((key) => key.length > 0 && !key.includes(labelColumn(table)))
  const named = matchName('name', table.columns, ({ name }) => name).map((column) => [table.columns.indexOf(column)])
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

function verdict(table: Table, matches: readonly Row[], referenced: number): Found {
  const [row, ...others] = matches.filter((match) => !isHidden(table, match))
  if (others.length > 0) return 'ambiguous'
  return row ? { value: row[referenced] ?? null } : 'hidden'
}
