import { type Key, keyOf, shippedText } from '../../catalog/keys.js'
import type { Context } from '../../engine/context.js'
import { releaseVersions } from '../../ledger/releases.js'
import { readRuns } from '../../ledger/runs.js'
import type { InstalledPackage } from '../../ledger/site.js'
import type { RowFacts } from '../../merge/facts.js'
import type { CellOutcome } from '../../merge/row.js'
import type { Value } from '../../table/table.js'
import { notFound, select } from '../selection.js'
import { cellsOf, factsOf, type Inspected, type Inspection, idOfRow, inspect, scopesWith, shown } from './inspect.js'
import { type Reason, reasonsFor } from './reasons.js'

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
  cells: { column: string; base: Value; current: Value; shipped: Value; edited: boolean }[]
  /** Why the row is not simply what the installed version ships. Empty if it is. */
  reasons: Reason[]
}

export function explain(context: Context, object: string, key: Key, tenant: string | undefined): Promise<Explanation> {
  return inspect(context, tenant, async (inspection) => {
    const { includes } = select(inspection.target, { object, key })
    for await (const inspected of factsOf(inspection, scopesWith(inspection, includes), includes)) {
      const one = inspected.rows.find(({ task }) => task.isActive) ?? inspected.rows[0]
      if (one) return explainRow(inspection, inspected, one)
    }
    throw notFound('There are no tenants yet, so the record has no row.')
  })
}

async function explainRow(
  { session, target, context }: Inspection,
  { scope, facts }: Inspected,
  one: RowFacts,
): Promise<Explanation> {
  const { entry } = one
  const { record } = one.task
  const { package: id, authored } = record.dataset
  const installed = target.state.packages.find((known) => known.id === id) as InstalledPackage
  const [run] = entry ? await readRuns(session, { id: entry.run, limit: 1 }) : []
  const cells = one.row && one.presence !== 'uncertain' ? cellsOf(facts, one) : undefined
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
    reasons: reasonsFor({ settings: context.settings, installed, scope, facts }, one, cells ?? []),
  }
}

function describeCells(
  { task: { record }, row }: RowFacts,
  outcomes: readonly CellOutcome[] | undefined,
): Explanation['cells'] {
  const { table } = record.dataset
  return table.columns.flatMap(({ name: column }, at) => {
    const [shipped, outcome] = [record.cells[at], outcomes?.find((cell) => cell.column === at)]
    const current = outcomes ? shown(row?.[at]) : null
    if (shipped === undefined) return []
    if (table.secrets.includes(at)) return [{ column, base: MASK, current: MASK, shipped: MASK, edited: false }]
    if (!outcome) return [{ column, base: null, current, shipped: shippedText(shipped), edited: false }]
    return [{ column, base: shown(outcome.base), current, shipped: shown(outcome.shipped), edited: outcome.edited }]
  })
}
