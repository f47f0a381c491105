import type { ShippedRecord } from '../../catalog/catalog.js'
import { getOrAdd, groupBy, unique } from '../../collections.js'
import { type RowFacts, type TenantFacts, tableOf, withRows } from '../../merge/facts.js'
import { expectedTexts, hasSpellings, isSameValue } from '../../merge/spelling.js'
import { type Column, columnAt, type Planned, type Table } from '../../table/table.js'
import type { Batch } from './batch.js'

/** A cell that differs in text from a value that it is compared with. */
interface Doubt {
  facts: TenantFacts
  one: RowFacts
  at: number
  column: Column
  stored: string
  expected: string
  isSame: boolean | undefined
}

const ownVersions = ({ task: { record, previous = record } }: RowFacts): ShippedRecord[] => [previous, record]

/**
 * Where a cell holds its base or its shipped value under another spelling, as `01:30:00` for `90 minutes`, gives the
 * row that value's own text. What the database holds equal is then no edit.
 */
export async function respell(
  { store: { session } }: Batch,
  tenants: TenantFacts[],
  versionsOf: (one: RowFacts) => readonly ShippedRecord[] = ownVersions,
): Promise<TenantFacts[]> {
  const doubts = doubtsIn(tenants, versionsOf)
  for (const [column, open] of groupBy(
    doubts.filter(({ isSame }) => isSame === undefined),
    (doubt) => doubt.column,
  )) {
    const pairOf = ({ stored, expected }: Doubt): string => JSON.stringify([stored, expected])
    const pairs = unique(open.map(pairOf))
    const answers = await session.dialect.areEqual(
      session.query,
      column,
      pairs.map((pair) => JSON.parse(pair) as [string, string]),
    )
    const same = new Set(pairs.filter((_, at) => answers[at]))
    for (const doubt of open) doubt.isSame = same.has(pairOf(doubt))
  }
  const found = groupBy(
    doubts.filter(({ isSame }) => isSame),
    ({ facts }) => facts,
  )
  return tenants.map((facts) => {
    const rows = new Map<RowFacts, Planned[]>()
    // Backwards, so that the base wins where the shipped value is equal too.
    for (const { one, at, expected } of (found.get(facts) ?? []).reverse())
      getOrAdd(rows, one, () => [...(one.row ?? [])])[at] = expected
    return withRows(
      facts,
      [...rows].map(([one, row]) => ({ ...one, row })),
    )
  })
}

function doubtsIn(tenants: readonly TenantFacts[], versionsOf: (one: RowFacts) => readonly ShippedRecord[]): Doubt[] {
  const columns = new Map<Table, number[]>()
  const doubts: Doubt[] = []
  for (const facts of tenants) {
    for (const one of facts.rows) {
      if (!one.row) continue
      const table = tableOf(one)
      const isLoose = (at: number): boolean =>
        hasSpellings(columnAt(table, at).type) && !table.id.includes(at) && !table.secrets.includes(at)
      for (const at of getOrAdd(columns, table, () => [...table.columns.keys()].filter(isLoose))) {
        const [stored, column, versions] = [one.row[at], columnAt(table, at), versionsOf(one)]
        const texts = typeof stored === 'string' && versions.length > 0 ? expectedTexts(one, at, versions) : []
        if (typeof stored !== 'string' || texts.includes(stored)) continue
        for (const expected of texts)
          doubts.push({ facts, one, at, column, stored, expected, isSame: isSameValue(column, stored, expected) })
      }
    }
  }
  return doubts
}
