import type { BoundDataset, ShippedRecord } from '../../catalog/catalog.js'
import { type Key, keyLabel, keyOf } from '../../catalog/keys.js'
import { getOrAdd } from '../../collections.js'
import { GLOBAL } from '../../ledger/tables.js'
import { changesOf, isWrite, type RowChange, type TenantChanges } from '../../merge/changes.js'
import type { Outcome } from '../../merge/counts.js'
import { type RowFacts, willHaveRow } from '../../merge/facts.js'
import { columnAt, type RowId, rowId } from '../../table/table.js'
import type { Batch } from '../batch/batch.js'
import { customersRowsIn } from '../consent.js'
import type { Cohort } from '../plan/cohorts.js'
import { digestOf } from '../plan/release.js'
import type { DatasetReport, EditReport } from './report.js'
import { suggestionsFor } from './suggestions.js'
import { countRow, noteEdit, Tally } from './tally.js'

const shippedCounts = new WeakMap<Cohort, Map<BoundDataset, number>>()

/** By dataset, how many records the cohort is upgraded to. Each of them gets an outcome. */
function shippedTo(cohort: Cohort): Map<BoundDataset, number> {
  return getOrAdd(shippedCounts, cohort, () => {
    const counts = new Map<BoundDataset, number>()
    for (const { to } of cohort.moves.filter(({ revisit }) => revisit))
      for (const { dataset } of to.records.values())
        if (dataset.global === cohort.global && to.active.has(dataset))
          counts.set(dataset, (counts.get(dataset) ?? 0) + 1)
    return counts
  })
}

/** Dropped records count with a dataset of their table that is still shipped, if there is one. */
function reportFor(tally: Tally, { moves }: Cohort, dataset: BoundDataset): DatasetReport {
  const { to } = moves.find((move) => move.package === dataset.package) ?? (moves[0] as Cohort['moves'][number])
  const isSibling = ({ table, global }: BoundDataset): boolean => table === dataset.table && global === dataset.global
  const shown = (dataset.dropped && !dataset.isUnmet && [...to.active].find(isSibling)) || dataset
  return tally.dataset(shown, to.modeOf(shown))
}

export function idleTally(idle: ReadonlyMap<Cohort, number>): Tally {
  const tally = new Tally()
  for (const [cohort, tenants] of idle) countUnchanged(tally, cohort, tenants)
  return tally
}

export function countUnchanged(tally: Tally, cohort: Cohort, tenants: number): void {
  for (const [dataset, records] of shippedTo(cohort)) reportFor(tally, cohort, dataset).unchanged += records * tenants
}

/** Counts every shipped record as unchanged, and then moves those that have another outcome. */
export function countChanges(
  tally: Tally,
  { cohort, target }: Batch,
  tenants: readonly TenantChanges[],
  listsIds: boolean,
): void {
  const reports = new Map<BoundDataset, DatasetReport>()
  const reportOf = (dataset: BoundDataset): DatasetReport =>
    getOrAdd(reports, dataset, () => reportFor(tally, cohort, dataset))
  const covered = new Set(target.packages.map(({ installed }) => installed.id))
  const shipped = shippedTo(cohort)
  const shown = [...cohort.exclusive, ...target.packages.flatMap(({ release }) => release.catalog.datasets)]
  countUnchanged(tally, cohort, tenants.filter(({ facts }) => !facts.failure).length)
  for (const changes of tenants) {
    const { tenant, failure } = changes.facts
    if (failure) tally.failures.push({ tenant: tenant ?? GLOBAL, error: failure })
    const changed = new Set<string>()
    for (const change of changes.rows) {
      const { facts, table, warning, finding } = change
      if (isWrite(change)) changed.add(table.label)
      if (warning) tally.warn(warning)
      tally.historic ||= belongsInHistory(change)
      if (change.cells) for (const [name, suggestion] of suggestionsFor(change)) tally.suggestions.set(name, suggestion)
      const dataset =
        facts?.task.record.dataset ?? shown.find((other) => other.table === table && other.global === cohort.global)
      if (!dataset) continue
      if (finding) countFinding(reportOf(dataset), finding)
      const isReported =
        isWrite(change) || shipped.has(dataset) || (facts?.task.goal !== 'lookup' && covered.has(dataset.package))
      if (isReported) countChange(reportOf(dataset), change, shipped.has(dataset) && facts !== undefined)
      if (facts?.isMatch && facts.task.goal === 'follow' && facts.task.mode !== 'update')
        countMatch(tally, cohort, facts)
    }
    for (const label of changed) getOrAdd(tally.changedObjects, tenant ?? GLOBAL, () => new Set()).add(label)
    for (const warning of changes.warnings ?? []) tally.warn(warning)
    for (const row of customersRowsIn(changes)) tally.deletions.push(row)
    if (listsIds) listLandedIds(changes, (dataset) => (covered.has(dataset.package) ? reportOf(dataset) : undefined))
  }
}

function belongsInHistory(change: RowChange): boolean {
  const { facts, entry, cells = [] } = change
  const isLinked = entry !== undefined && (!facts?.entry || facts.isMatch)
  return isWrite(change) || isLinked || cells.some(({ settled }) => settled === 'resolved')
}

function countFinding(report: DatasetReport, finding: NonNullable<RowChange['finding']>): void {
  report.adopted ??= { unedited: 0, edited: 0, missing: 0 }
  report.adopted[finding]++
}

function countMatch({ matched }: Tally, { history }: Cohort, { task, hasNewRow }: RowFacts): void {
  if (hasNewRow) matched.again++
  else if (history.get(task.record.dataset.package) === 'new') matched.first++
}

const OUTCOME_OF = { insert: 'inserted', delete: 'removed', skip: 'skipped', unchanged: undefined } as const

function countChange(report: DatasetReport, change: RowChange, wasCounted: boolean): void {
  const { tenant, facts, table, cells = [] } = change
  // The key of a row that no record has is a customer's value, so such a row is only counted.
  const key = facts && ((): Key => keyOf(facts.task.record))
  const outcome: Outcome | undefined = change.kind === 'update' ? change.counts : OUTCOME_OF[change.kind]
  if (outcome) countRow(report, outcome, key)
  if (outcome && wasCounted) report.unchanged--
  if (!key || (cells.length === 0 && !change.spared)) return

  const edit = (outcome: EditReport['outcome'], decision: string): boolean => {
    const columns = cells.filter((cell) => cell.decision === decision).map(({ column }) => columnAt(table, column).name)
    if (columns.length > 0) noteEdit(report, { tenant, key: key(), columns, outcome })
    return columns.length > 0
  }
  const [kept, merged, conflict, overwritten] = [
    edit('kept', 'keep'),
    edit('merged', 'merged'),
    edit('conflict', 'conflict'),
    edit('overwritten', 'overwrite'),
  ]
  if (kept || merged || conflict || change.spared === 'reported') countRow(report, 'kept', key)
  if (conflict) countRow(report, 'conflicts', key)
  if (overwritten) countRow(report, 'overwritten', key)
}

/** The records that have a row after the run, with its id. */
function landedIn({ rows }: TenantChanges): (ShippedRecord & { id: RowId })[] {
  return rows.flatMap(({ kind, facts, entry = facts?.entry }) =>
    facts?.task.isActive && willHaveRow(facts) && kind !== 'delete' && entry?.row
      ? [{ ...facts.task.record, id: entry.row }]
      : [],
  )
}

/** Each row's digest is added, so that the order of rows and batches does not matter. */
export function noteLosses(tally: Tally, tenants: readonly TenantChanges[]): void {
  for (const { kind, tenant, table, row, cells = [], isCustomerData } of changesOf(tenants, 'update', 'delete')) {
    const overwritten = cells.flatMap(({ column, decision }) =>
      decision === 'overwrite' ? [[column, row[column]]] : [],
    )
    const lost = kind === 'delete' && isCustomerData ? row : overwritten
    if (lost.length > 0)
      tally.losses += BigInt(`0x${digestOf(JSON.stringify([table.label, tenant, rowId(table, row), lost]))}`)
  }
}

export function noteIds({ ids }: Tally, tenants: readonly TenantChanges[]): void {
  for (const record of tenants.flatMap(landedIn))
    ids.push({ object: record.dataset.authored.object, key: keyLabel(keyOf(record)), id: String(record.id) })
}

function listLandedIds(changes: TenantChanges, reportOf: (dataset: BoundDataset) => DatasetReport | undefined): void {
  for (const { dataset, id } of landedIn(changes).sort((one, other) => one.index - other.index)) {
    const report = reportOf(dataset)
    if (!report) continue
    report.landedIds ??= []
    report.landedIds.push(String(id))
  }
}
