import { getOrAdd, groupBy } from '../collections.js'
import { pick, type Table, textIn, tupleText, type Values } from '../table/table.js'
import { type FindTable, referenced } from './cascade.js'

/** Sorts rows so that each comes in a later layer than those that it refers to. Rows on or below a cycle share the last. */
export function inLayers<T extends { table: Table; tenant?: string | null }>(
  rows: readonly T[],
  rowOf: (row: T) => Values,
  find: FindTable,
): T[][] {
  const indexes = new Map<string, Map<string, T[]>>()
  const parentsOf = (child: T): T[] =>
    child.table.references.flatMap((reference) => {
      const [parent, values] = [referenced(reference, find), pick(rowOf(child), reference.columns)]
      if (!parent || values.includes(null)) return []
      const { table, columns } = parent
      const index = getOrAdd(indexes, `${table.label} ${columns}`, () =>
        groupBy(
          rows.filter((row) => row.table === table),
          (row) => textIn(table, columns, rowOf(row)),
        ),
      )
      return (index.get(tupleText(table, columns, values)) ?? []).filter(
        (row) => row !== child && row.tenant === child.tenant,
      )
    })
  const waitsFor = new Map(rows.map((row) => [row, new Set(parentsOf(row))]))
  const children = groupBy(
    [...waitsFor].flatMap(([child, parents]) => [...parents].map((parent) => ({ child, parent }))),
    ({ parent }) => parent,
  )
  const isReady = (row: T): boolean => waitsFor.get(row)?.size === 0
  const layers: T[][] = []
  for (let ready = rows.filter(isReady); ready.length > 0; ) {
    layers.push(ready)
    ready = ready.flatMap((parent) =>
      (children.get(parent) ?? []).flatMap(({ child }) =>
        waitsFor.get(child)?.delete(parent) && isReady(child) ? [child] : [],
      ),
    )
  }
  const rest = rows.filter((row) => !isReady(row))
  return rest.length > 0 ? [...layers, rest] : layers
}
