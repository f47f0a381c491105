import { type Key, keyOf } from '../../catalog/keys.js'
import { readableText } from '../../catalog/refs.js'
import { filterMap, getOrAdd } from '../../collections.js'
import type { Context } from '../../engine/context.js'
import { compareTenantIds } from '../../engine/plan/tenants.js'
import { SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { type RowFacts, tableOf } from '../../merge/facts.js'
import { MODES } from '../../package/modes.js'
import { tryJson } from '../../table/encode.js'
import { columnAt, columnIndex, type Value } from '../../table/table.js'
import { type DriftState, listsUndelivered } from '../options.js'
import { select } from '../selection.js'
import { type CellDetails, type JudgedCell, judgeCells } from './cell-details.js'
import { blindSpots, factsOf, type Inspected, type Inspection, idOfRow, inspect, shown } from './inspect.js'
import { linkKeys } from './link-keys.js'

export const SUMMARY_ITEMS = 100

export interface Drift {
  /** How many tenants were asked about. */
  tenants: number
  /** What the most tenants changed, up to 100 items. Only the first page has it. */
  summary: DriftSummary[]
  rows: DriftRow[]
  /** The `cursor` for the next page, if there is one. */
  next: string | null
}

export interface DriftSummary {
  object: string
  key: Key
  /** Null where there is no row. */
  column: string | null
  tenants: number
}

export interface DriftRow {
  /** Null for a global row. */
  tenant: string | null
  package: string
  object: string
  key: Key
  id: string | null
  /** `conflict`: the author has changed an edited cell too. `undelivered` occurs only where that is asked for. */
  state: DriftState
  /** The author no longer ships the record. */
  dropped?: true
  /** The edited cells, or the undelivered ones, in canonical text. A secret is never compared, so it is never here. */
  cells: DriftCell[]
}

export interface DriftCell extends CellDetails {
  column: string
  shipped: Value
  current: Value
  conflict: boolean
  /** Where `undelivered` is asked for: why the author's change has not arrived. */
  undelivered?: JudgedCell['heldUpBy']
}

export interface DriftQuery {
  tenant?: string
  object?: string
  state?: DriftState[]
  undelivered?: boolean
  limit: number
  cursor?: string
  /** In a fleet: if the site has no tenants, its global rows are one customer's, and count as a tenant's. */
  isOneOfMany?: boolean
  /** For the console: only the rows that one item of the summary counts. */
  item?: Pick<DriftSummary, 'key' | 'column'>
  /** For the console: told of each cell that the summary counts, with what its record ships there. */
  onItem?(item: Omit<DriftSummary, 'tenants'>, shipped: Value): void
  /** For the console: told what cannot be looked at. */
  onBlindSpots?(problems: Problem[]): void
}

/** The first page looks at every tenant, for the summary. Later ones stop when they are full. */
export function drift(context: Context, query: DriftQuery): Promise<Drift> {
  const { tenant, object, limit, cursor, state: states, item, onItem } = query
  const isUndelivered = listsUndelivered(query)
  const [first, skipped] = cursor === undefined ? [undefined, 0] : readCursor(cursor)
  return inspect(context, tenant, async (inspection) => {
    const { target, tenants, global } = inspection
    query.onBlindSpots?.(blindSpots(target))
    const scopes = (tenant === undefined ? [global, ...tenants] : tenants).filter(
      ({ id }) => first === undefined || compareTenantIds(id, first) >= 0,
    )
    const isSoleCustomer = query.isOneOfMany === true && tenant === undefined && tenants.length === 0
    const isCounted = (row: DriftRow): boolean => row.tenant !== null || isSoleCustomer
    const page: Drift = { tenants: isSoleCustomer ? 1 : tenants.length, summary: [], rows: [], next: null }
    const summary = new Map<string, DriftSummary>()
    for await (const inspected of factsOf(inspection, scopes, select(target, { object, key: item?.key }).includes)) {
      const { id } = inspected.scope
      const rows = filterMap(inspected.rows, (one) => {
        const row = driftOf(inspected, one, isUndelivered)
        const isInItem = row && (!item || (isCounted(row) && columnsOf(row).includes(item.column)))
        const isWanted = isInItem && (states?.includes(row.state) ?? true)
        return isWanted ? { one, row } : undefined
      })
      for (const [at, { one, row }] of rows.entries()) {
        if (cursor === undefined && isCounted(row)) summarize(summary, one, row, onItem)
        if (id === first && at < skipped) continue
        if (page.rows.length < limit) page.rows.push(await withKeys(inspection, inspected, one, row))
        else page.next ??= Buffer.from(JSON.stringify([id, at])).toString('base64url')
      }
      if (cursor !== undefined && page.next) break
    }
    return {
      ...page,
      summary: [...summary.values()].sort((one, other) => other.tenants - one.tenants).slice(0, SUMMARY_ITEMS),
    }
  })
}

function readCursor(cursor: string): [string, number] {
  const parsed = tryJson(Buffer.from(cursor, 'base64url').toString())
  if (Array.isArray(parsed) && typeof parsed[0] === 'string' && typeof parsed[1] === 'number')
    return [parsed[0], parsed[1]]
  throw new SeedkeepError('INVALID_REQUEST', 'The cursor is not one that drift gave out.')
}

function driftOf({ scope, facts }: Inspected, one: RowFacts, isUndelivered: boolean): DriftRow | undefined {
  const { task, entry, presence } = one
  const { package: id, authored, table, dropped } = task.record.dataset
  const isListed = task.isActive || (dropped && presence === 'present' && entry?.status === 'seeded')
  if (!isListed || presence === 'hidden' || scope.standings.get(id)?.purged) return undefined
  const row = () => ({
    tenant: facts.tenant,
    package: id,
    object: authored.object,
    key: keyOf(task.record),
    id: idOfRow(one),
  })
  if (!entry || entry.status === 'removed')
    return isUndelivered && MODES[task.mode].inserts ? { ...row(), state: 'undelivered', cells: [] } : undefined
  if (presence !== 'present') return isUndelivered ? undefined : { ...row(), state: 'deleted', cells: [] }
  const listed = judgeCells(facts, one, true).filter((cell) =>
    isUndelivered ? cell.heldUpBy : cell.edited || cell.isConflict,
  )
  if (listed.length === 0) return undefined
  const cells = listed.map(({ column, shipped, isConflict, heldUpBy, details }) => ({
    column: columnAt(table, column).name,
    shipped: shown(shipped),
    current: shown(one.row?.[column]),
    conflict: isConflict,
    ...details,
    ...(isUndelivered && { undelivered: heldUpBy }),
  }))
  const state = listed.some(({ isConflict }) => isConflict)
    ? 'conflict'
    : listed.some(({ edited }) => edited)
      ? 'edited'
      : 'undelivered'
  return { ...row(), state, ...(dropped && { dropped }), cells }
}

async function withKeys(inspection: Inspection, { facts }: Inspected, one: RowFacts, row: DriftRow): Promise<DriftRow> {
  const cells: DriftCell[] = []
  for (const cell of row.cells) {
    const keys = await linkKeys(inspection, facts, one, columnIndex(tableOf(one), cell.column) as number)
    cells.push(keys ? { ...cell, keys } : cell)
  }
  return { ...row, cells }
}

function columnsOf({ cells }: DriftRow): DriftSummary['column'][] {
  return cells.length === 0 ? [null] : cells.map(({ column }) => column)
}

function summarize(summary: Map<string, DriftSummary>, one: RowFacts, row: DriftRow, tell: DriftQuery['onItem']): void {
  const { object, key } = row
  const shippedIn = (column: string): Value =>
    readableText(one.task.record.cells[columnIndex(tableOf(one), column) as number] ?? null)
  for (const column of columnsOf(row)) {
    tell?.({ object, key, column }, column && shippedIn(column))
    getOrAdd(summary, JSON.stringify([object, key, column]), () => ({ object, key, column, tenants: 0 })).tenants++
  }
}
