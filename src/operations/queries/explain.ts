import type { ShippedRecord } from '../../catalog/catalog.js'
import { type Key, keyOf } from '../../catalog/keys.js'
import { readableText } from '../../catalog/refs.js'
import type { Context } from '../../engine/context.js'
import { SeedkeepError } from '../../errors/error.js'
import { releaseVersions } from '../../ledger/releases.js'
import { readRuns } from '../../ledger/runs.js'
import type { InstalledPackage } from '../../ledger/site.js'
import { GLOBAL } from '../../ledger/tables.js'
import type { RowFacts } from '../../merge/facts.js'
import type { Value } from '../../table/table.js'
import { notFound, select } from '../selection.js'
import { type CellDetails, type JudgedCell, judgeCells } from './cell-details.js'
import { factsOf, type Inspected, type Inspection, idOfRow, inspect, scopesWith, shown } from './inspect.js'
import { linkKeys } from './link-keys.js'
import { type Finding, type Reason, reasonsFor } from './reasons.js'
import { recordOfRow } from './row-record.js'

const MASK = '***'

/** One row's story. */
export interface Explanation {
  /** Null for a global row. */
  tenant: string | null
  package: string
  object: string
  key: Key
  /** The row's id, also if it has been deleted. Null if the record has never had a row. */
  id: string | null
  /** `matched`: the row was there before the record, and is the customer's. */
  origin: 'seeded' | 'matched' | null
  installedVersion: string
  /** The version that the tenant is on. */
  version: string | null
  lastWrite: { run: string; at: string; operation: string; version: string | null } | null
  /** In canonical text. `base` and `current` are null where there is no row, and a secret is masked. */
  cells: ExplainedCell[]
  /** Why the row is not simply what the installed version ships. Empty if it is. */
  reasons: Reason[]
}

export interface ExplainedCell extends CellDetails {
  column: string
  base: Value
  current: Value
  shipped: Value
  edited: boolean
  /** The author has changed it too. */
  conflict?: true
}

/** A record by its key, or by the id of its row. */
export interface ExplainQuery {
  object: string
  key?: Key
  row?: Key
  tenant?: string
}

export function explain(context: Context, { object, key, row, tenant }: ExplainQuery): Promise<Explanation> {
  if ((key === undefined) === (row === undefined))
    throw new SeedkeepError('INVALID_REQUEST', 'Give either a key or a row.')
  return inspect(context, tenant, async (inspection) => {
    const all = [inspection.global, ...inspection.tenants]
    const found = row === undefined ? undefined : await recordOfRow(inspection, all, object, row)
    const includes = found
      ? ({ identity }: ShippedRecord) => identity.slot === found.record.identity.slot
      : select(inspection.target, { object, key }).includes
    const scopes = found ? all.filter(({ id }) => id === (found.tenant ?? GLOBAL)) : scopesWith(inspection, includes)
    for await (const inspected of factsOf(inspection, scopes, includes)) {
      const one = inspected.rows.find(({ task }) => task.isActive) ?? inspected.rows[0]
      if (!one) continue
      const { reasons, ...rest } = await explainRow(inspection, inspected, one)
      return { ...rest, reasons: reasons.map(({ reason, message, command }) => ({ reason, message, command })) }
    }
    throw notFound('There are no tenants yet, so the record has no row.')
  })
}

/** The shipped cells of a row that is surely the record's, and the reasons why it is not just as shipped. */
export function judgeRow(
  { target, context }: Inspection,
  { scope, facts }: Inspected,
  one: RowFacts,
): { installed: InstalledPackage; cells: JudgedCell[] | undefined; reasons: Finding[] } {
  const installed = target.state.packages.find(({ id }) => id === one.task.record.dataset.package) as InstalledPackage
  const cells = one.row && one.presence !== 'uncertain' ? judgeCells(facts, one) : undefined
  const reasons = reasonsFor({ settings: context.settings, installed, scope, facts }, one, cells ?? [])
  return { installed, cells, reasons }
}

export async function explainRow(
  inspection: Inspection,
  inspected: Inspected,
  one: RowFacts,
): Promise<Omit<Explanation, 'reasons'> & { reasons: Finding[] }> {
  const [{ session }, { scope, facts }] = [inspection, inspected]
  const { entry } = one
  const { record } = one.task
  const { package: id, authored } = record.dataset
  const { installed, cells, reasons } = judgeRow(inspection, inspected, one)
  const [run] = entry ? await readRuns(session, { ids: [entry.run], limit: 1 }) : []
  for (const { column, details } of cells ?? []) {
    const keys = await linkKeys(inspection, facts, one, column)
    if (keys) details.keys = keys
  }
  const wroteVersion = run?.packages.find((known) => known.id === id)?.version ?? null
  return {
    tenant: facts.tenant,
    package: id,
    object: authored.object,
    key: keyOf(record),
    id: idOfRow(one),
    origin: entry?.row ? (entry.status === 'matched' ? 'matched' : 'seeded') : null,
    installedVersion: installed.version,
    version: (await releaseVersions(session)).get(scope.standings.get(id)?.release ?? '') ?? null,
    lastWrite: run ? { run: run.id, at: run.at, operation: run.operation, version: wroteVersion } : null,
    cells: describeCells(one, cells),
    reasons,
  }
}

function describeCells(
  { task: { record }, row }: RowFacts,
  outcomes: readonly JudgedCell[] | undefined,
): Explanation['cells'] {
  const { table } = record.dataset
  return table.columns.flatMap(({ name: column }, at) => {
    const [shipped, outcome] = [record.cells[at], outcomes?.find((cell) => cell.column === at)]
    const current = outcomes ? shown(row?.[at]) : null
    if (shipped === undefined) return []
    if (table.secrets.includes(at)) return [{ column, base: MASK, current: MASK, shipped: MASK, edited: false }]
    if (!outcome) return [{ column, base: null, current, shipped: readableText(shipped), edited: false }]
    const { base, edited, isConflict, details } = outcome
    return [
      {
        column,
        base: shown(base),
        current,
        shipped: shown(outcome.shipped),
        edited,
        ...(isConflict && { conflict: true as const }),
        ...details,
      },
    ]
  })
}
