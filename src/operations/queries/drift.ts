import { type Key, keyOf } from '../../catalog/keys.js'
import { getOrAdd } from '../../collections.js'
import type { Context } from '../../engine/context.js'
import { compareTenantIds } from '../../engine/plan/tenants.js'
import { SeedkeepError } from '../../errors/error.js'
import type { RowFacts } from '../../merge/facts.js'
import { tryJson } from '../../table/encode.js'
import { columnAt, type Value } from '../../table/table.js'
import { select } from '../selection.js'
import { cellsOf, factsOf, type Inspected, idOfRow, inspect, shown } from './inspect.js'

const SUMMARY_ITEMS = 100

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
  /** Null where the row was deleted. */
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
  /** `conflict`: the author has changed an edited cell too. */
  state: 'edited' | 'conflict' | 'deleted'
  /** The edited cells, in canonical text. A secret is never compared, so it is never here. */
  cells: { column: string; shipped: Value; current: Value; conflict: boolean }[]
}

export interface DriftQuery {
  tenant?: string
  object?: string
  limit: number
  cursor?: string
}

/** The first page looks at every tenant, for the summary. Later ones stop when they are full. */
export function drift(context: Context, { tenant, object, limit, cursor }: DriftQuery): Promise<Drift> {
  const [first, skipped] = cursor === undefined ? [undefined, 0] : readCursor(cursor)
  return inspect(context, tenant, async (inspection) => {
    const { target, tenants, global } = inspection
    const scopes = (tenant === undefined ? [global, ...tenants] : tenants).filter(
      ({ id }) => first === undefined || compareTenantIds(id, first) >= 0,
    )
    const page: Drift = { tenants: tenants.length, summary: [], rows: [], next: null }
    const summary = new Map<string, DriftSummary>()
    for await (const inspected of factsOf(inspection, scopes, select(target, { object }).includes)) {
      const { id } = inspected.scope
      const rows = inspected.rows.flatMap((one) => driftOf(inspected, one) ?? [])
      for (const [at, row] of rows.entries()) {
        if (cursor === undefined && row.tenant !== null) summarize(summary, row)
        if (id === first && at < skipped) continue
        if (page.rows.length < limit) page.rows.push(row)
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

function driftOf({ scope, facts }: Inspected, one: RowFacts): DriftRow | undefined {
  const { task, entry, presence } = one
  const { package: id, authored, table } = task.record.dataset
  if (
    !entry ||
    entry.status === 'removed' ||
    presence === 'hidden' ||
    !task.isActive ||
    scope.standings.get(id)?.purged
  )
    return undefined
  const row = { tenant: facts.tenant, package: id, object: authored.object, key: keyOf(task.record), id: idOfRow(one) }
  if (presence !== 'present') return { ...row, state: 'deleted', cells: [] }
  const cells = cellsOf(facts, one)
    .filter(({ edited }) => edited)
    .map(({ column, shipped, decision }) => ({
      column: columnAt(table, column).name,
      shipped: shown(shipped),
      current: shown(one.row?.[column]),
      conflict: decision === 'conflict' || entry.bases?.get(column)?.conflict === true,
    }))
  return cells.length === 0
    ? undefined
    : { ...row, state: cells.some(({ conflict }) => conflict) ? 'conflict' : 'edited', cells }
}

function summarize(summary: Map<string, DriftSummary>, { object, key, state, cells }: DriftRow): void {
  for (const column of state === 'deleted' ? [null] : cells.map(({ column }) => column)) {
    getOrAdd(summary, JSON.stringify([object, key, column]), () => ({ object, key, column, tenants: 0 })).tenants++
  }
}
