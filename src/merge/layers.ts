import { getOrAdd, groupBy } from '../collections.js'
import { columnAt, pick, type Table, textIn, tupleText, type Values } from '../table/table.js'
import { type FindTable, referenced } from './cascade.js'

interface Placed {
  table: Table
  tenant?: string | null
}

/** One row's reference to another. */
export interface Edge<T> {
  child: T
  parent: T
  columns: readonly number[]
  /** The child cannot hold these values unless the parent is there. */
  isBinding: boolean
}

/** The references among some rows, a row's to itself included. */
export function edgesAmong<T extends Placed>(
  rows: readonly T[],
  rowOf: (row: T) => Values,
  find: FindTable,
): Edge<T>[] {
  const indexes = new Map<string, Map<string, T[]>>()
  return rows.flatMap((child) =>
    child.table.references.flatMap((reference) => {
      const [target, values] = [referenced(reference, find), pick(rowOf(child), reference.columns)]
      if (!target || values.includes(null)) return []
      const { table, columns } = target
      const index = getOrAdd(indexes, `${table.label} ${columns}`, () =>
        groupBy(
          rows.filter((row) => row.table === table),
          (row) => textIn(table, columns, rowOf(row)),
        ),
      )
      return (index.get(tupleText(table, columns, values)) ?? [])
        .filter((parent) => parent.tenant === child.tenant)
        .map((parent) => ({ child, parent, columns: reference.columns, isBinding: reference.enforced }))
    }),
  )
}

/** Sorts rows so that each comes in a later layer than those that it refers to. Rows on or below a cycle share the last. */
export function inLayers<T extends Placed>(rows: readonly T[], rowOf: (row: T) => Values, find: FindTable): T[][] {
  const edges = edgesAmong(rows, rowOf, find).filter(({ child, parent }) => child !== parent)
  const { layers, rest } = layered(rows, edges)
  return rest.length > 0 ? [...layers, rest] : layers
}

export interface Untangled<T> {
  layers: T[][]
  /** The rows on a cycle that have to do without these columns' values, for as long as not all the rows are there. */
  emptied: Map<T, number[]>
  /** The rows on a cycle that no null can break. They are in the last layer. */
  stuck: T[]
}

/** `inLayers` for a database that checks each row by itself: a cycle is broken where its references may be null. */
export function untangled<T extends Placed>(rows: readonly T[], edges: readonly Edge<T>[]): Untangled<T> {
  const plain = layered(rows, edges)
  const emptied = new Map<T, number[]>()
  if (plain.rest.length === 0) return { layers: plain.layers, emptied, stuck: [] }
  const tangle = onCycles(plain.rest, edges)
  const kept = edges.filter(({ child, parent, columns, isBinding }) => {
    if (!tangle.has(child) || !tangle.has(parent)) return true
    const nullable = columns.filter((column) => columnAt(child.table, column).nullable)
    if (isBinding && nullable.length > 0) getOrAdd(emptied, child, () => []).push(...nullable)
    return isBinding && nullable.length === 0
  })
  const { layers, rest } = layered(rows, kept)
  return { layers: rest.length > 0 ? [...layers, rest] : layers, emptied, stuck: [...onCycles(rest, kept)] }
}

/** Of the rows on or below a cycle, those that are also on or above one. */
function onCycles<T>(rest: readonly T[], edges: readonly Edge<T>[]): Set<T> {
  const among = new Set(rest)
  const reversed = edges
    .filter(({ child, parent }) => among.has(child) && among.has(parent))
    .map(({ child, parent }) => ({ child: parent, parent: child }))
  return new Set(layered(rest, reversed).rest)
}

/** `rest` has the rows on or below a cycle. */
function layered<T>(rows: readonly T[], edges: readonly { child: T; parent: T }[]): { layers: T[][]; rest: T[] } {
  const waitsFor = new Map<T, Set<T>>()
  for (const { child, parent } of edges) getOrAdd(waitsFor, child, () => new Set()).add(parent)
  const children = groupBy(edges, ({ parent }) => parent)
  const isReady = (row: T): boolean => !waitsFor.get(row)?.size
  const layers: T[][] = []
  for (let ready = rows.filter(isReady); ready.length > 0; ) {
    layers.push(ready)
    ready = ready.flatMap((parent) =>
      (children.get(parent) ?? []).flatMap(({ child }) =>
        waitsFor.get(child)?.delete(parent) && isReady(child) ? [child] : [],
      ),
    )
  }
  return { layers, rest: rows.filter((row) => !isReady(row)) }
}
