import { getOrAdd } from '../../collections.js'
import { inForeignKeyOrder } from '../../database/row-writes.js'
import type { Problem } from '../../errors/problem.js'
import type { FindTable } from '../../merge/cascade.js'
import { changesOf, type Insert, problemAtRow, type TenantChanges } from '../../merge/changes.js'
import { type Edge, edgesAmong, type Untangled, untangled } from '../../merge/layers.js'
import { columnAt, counterColumn, type Table, type Values } from '../../table/table.js'

// The order of writes for a database that checks each row's foreign keys by itself, and gives ids only at the insert.

/** Each new row follows those that it refers to, or whose ids it holds. */
export function insertOrder(inserts: readonly Insert[], find: FindTable): Untangled<Insert> {
  const owners = ownersOfNewIds(inserts)
  const holdings = (child: Insert): Edge<Insert>[] =>
    child.values.flatMap((value, column) => {
      const parent = typeof value === 'number' ? owners.get(value) : undefined
      const isOwnId = parent === child && column === counterColumn(child.table)
      return parent && !isOwnId ? [{ child, parent, columns: [column], isBinding: true }] : []
    })
  const needed = new Map<Table, Set<Table>>()
  for (const { table, values } of owners.size > 0 ? inserts : [])
    for (let column = 0, own = counterColumn(table); column < values.length; column++) {
      const value = values[column]
      const parent = typeof value === 'number' ? owners.get(value)?.table : undefined
      if (parent && (parent !== table || column !== own)) getOrAdd(needed, table, () => new Set()).add(parent)
    }
  return joined(
    inForeignKeyOrder(inserts, needed).map(({ items, isCycle }) => {
      if (!isCycle) return untangled(items, [])
      const among = new Set(items)
      // A row may refer to itself, if its id is known.
      const references = edgesAmong(items, ({ values }) => values, find).filter(({ child, parent }) => child !== parent)
      return untangled(items, [...references, ...items.flatMap(holdings).filter(({ parent }) => among.has(parent))])
    }),
  )
}

/** Each row that is deleted goes before those that it refers to. */
export function deleteOrder<T extends { table: Table; tenant: string | null }>(
  rows: readonly T[],
  rowOf: (row: T) => Values,
  find: FindTable,
): Untangled<T> {
  const { layers, ...rest } = joined(
    inForeignKeyOrder(rows).map(({ items, isCycle }) =>
      untangled(items, isCycle ? edgesAmong(items, rowOf, find) : []),
    ),
  )
  return { ...rest, layers: layers.reverse() }
}

function joined<T>(groups: readonly Untangled<T>[]): Untangled<T> {
  return {
    layers: groups.flatMap(({ layers }) => layers),
    emptied: new Map(groups.flatMap(({ emptied }) => [...emptied])),
    stuck: groups.flatMap(({ stuck }) => stuck),
  }
}

/** By a `NewId`, the row that the counter will give it to. A counted column that is also a link may hold another's. */
function ownersOfNewIds(inserts: readonly Insert[]): Map<number, Insert> {
  const owners = new Map<number, Insert>()
  for (const insert of inserts) {
    const column = counterColumn(insert.table)
    const id = insert.values[column]
    if (typeof id !== 'number') continue
    if (!owners.has(id) || !insert.table.references.some(({ columns }) => columns.includes(column)))
      owners.set(id, insert)
  }
  return owners
}

/** By tenant, why its new rows cannot be inserted in any order. */
export function cycleProblems(tenants: readonly TenantChanges[], find: FindTable): Map<string | null, Problem> {
  const problems = new Map<string | null, Problem>()
  for (const insert of insertOrder(changesOf(tenants, 'insert'), find).stuck) {
    const { table, tenant } = insert
    const required = table.references.flatMap(({ columns }) => columns.map((column) => columnAt(table, column)))
    getOrAdd(problems, tenant, () =>
      problemAtRow(insert, {
        code: 'ROW_REJECTED',
        message: 'the row is on a cycle of NOT NULL references, and this database checks each row as it is inserted',
        hint: `Let one column of the cycle be null, such as one of these: ${required
          .filter(({ nullable }) => !nullable)
          .map(({ name }) => name)
          .join(', ')}.`,
      }),
    )
  }
  return problems
}
