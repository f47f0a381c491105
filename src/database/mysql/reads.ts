import { getOrAdd } from '../../collections.js'
import { canonicalNumber } from '../../table/numbers.js'
import { pick, type Row, type Table } from '../../table/table.js'
import type { Dialect, Probe, Query } from '../dialect.js'
import { countInLists, countRows, findRows } from '../shared/lookup.js'
import { highestInteger } from '../shared/scans.js'
import type { Syntax } from '../shared/syntax.js'
import { linkOf } from './link.js'
import { FOR_SHARE, forUpdate } from './locks.js'
import { asText, textTable } from './values.js'

// In a caller's transaction a plain read may show the database as it was when that began. A locking read shows the latest.

type Reads = Pick<Dialect, 'findRows' | 'countRows' | 'countInLists' | 'highestInteger' | 'areOwnRows' | 'areEqual'>

/** A `Query` that ends each statement with `clause`. */
export function ending(query: Query, clause: string): Query {
  return (sql, params) => query(`${sql}${clause}`, params)
}

export function reads(syntax: Syntax): Reads {
  const latest = (query: Query): Query => (linkOf(query).isBorrowed ? ending(query, FOR_SHARE) : query)
  const latestIfNeeded = (query: Query): Query => (linkOf(query).seesLatest ? latest(query) : query)
  return {
    findRows: (query, table, columns, probes, lock) =>
      lock
        ? findAndLock(syntax, query, table, columns, probes)
        : findRows(syntax, latestIfNeeded(query), table, columns, probes),
    // These count the rows that refer to one which is to be deleted, so they must see the latest.
    countRows: (query, ...rest) => countRows(syntax, latest(query), ...rest),
    countInLists: (query, ...rest) => countInLists(syntax, latest(query), ...rest),
    highestInteger: (query, ...rest) => highestInteger(syntax, latestIfNeeded(query), ...rest),
    // MySQL cannot tell which transaction wrote a row. A row that another connection cannot see must be this one's.
    async areOwnRows(query, table, ids) {
      const probes = ids.map((values) => ({ among: undefined, values }))
      const counts = await linkOf(query).outside((other) => countRows(syntax, other, table, table.id, probes))
      return counts.map((count) => count === 0)
    },
    async areEqual(query, { type, storage }, pairs) {
      const cast = type.kind === 'decimal' ? `decimal(65,${type.scale ?? 0})` : /^inet[46]/.exec(storage)?.[0]
      if (!cast || pairs.length === 0) return pairs.map(() => false)
      const tuples = pairs.map(([stored, other], at) => [
        String(at),
        stored,
        type.kind === 'decimal' ? (canonicalNumber(other) ?? null) : other,
      ])
      const equal = await query(
        `select ${asText('j.c0')} as n from ${textTable(3, tuples)} where cast(j.c1 as ${cast}) = cast(j.c2 as ${cast})`,
      )
      const positions = new Set(equal.map(({ n }) => Number(n)))
      return pairs.map((_, at) => positions.has(at))
    },
  }
}

/**
 * A locking read waits for every row that it passes over, and locks the parents that it joins. So unless the search is
 * by the primary key alone, it is made without a lock, and what it finds is read again by its key.
 */
async function findAndLock(
  syntax: Syntax,
  query: Query,
  table: Table,
  columns: readonly number[],
  probes: readonly Probe[],
): Promise<Map<number, Row[]>> {
  const { primaryKey, tenancy } = table
  const locking = ending(query, forUpdate(query))
  const joinsParent = tenancy.by === 'parent' && probes.some(({ among }) => among !== undefined)
  if (primaryKey.length === 0 || (!joinsParent && primaryKey.every((column) => columns.includes(column))))
    return findRows(syntax, locking, table, columns, probes)
  const seen = await findRows(
    syntax,
    linkOf(query).seesLatest ? ending(query, FOR_SHARE) : query,
    table,
    columns,
    probes,
  )
  const again = [...seen].flatMap(([at, rows]) =>
    rows.map((row) => {
      const { among, values } = probes[at] as Probe
      return { at, among: joinsParent ? undefined : among, values: [...pick(row, primaryKey), ...values] }
    }),
  )
  const locked = await findRows(syntax, locking, table, [...primaryKey, ...columns], again)
  const found = new Map<number, Row[]>()
  for (const [position, { at }] of again.entries())
    for (const row of locked.get(position) ?? []) getOrAdd(found, at, () => []).push(row)
  return found
}
