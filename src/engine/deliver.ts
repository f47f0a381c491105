import type { Session } from '../database/dialect.js'
import { GLOBAL } from '../ledger/tables.js'
import { type Breach, breachProblem } from '../schema/declared/unique-indexes.js'
import { columnIndex, type Row } from '../table/table.js'
import { adoptRows } from './batch/adopt.js'
import {
  type Batch,
  hasRowAfter,
  type Landing,
  landingsOf,
  liveShares,
  newShare,
  type Removal,
  rowAfter,
  type Share,
  tableOf,
} from './batch/batch.js'
import { countOutcomes, countUnchanged } from './batch/count.js'
import { decide } from './batch/decide.js'
import { assignIds } from './batch/ids.js'
import { locate } from './batch/locate.js'
import { findOutsideTargets } from './batch/outside.js'
import { place } from './batch/place.js'
import { readBack } from './batch/read-back.js'
import { ledgerChanges, writeLedger } from './batch/record.js'
import { decideRemovals } from './batch/removals.js'
import { liveRows } from './batch/rows.js'
import { undoRows } from './batch/undo.js'
import { checkUniques } from './batch/uniques.js'
import { writeRows } from './batch/write.js'
import type { Assignment } from './plan/cohorts.js'
import type { Survey } from './plan/plan.js'
import type { Member } from './plan/tenants.js'
import { Tally } from './report/tally.js'
import type { Run } from './run.js'
import { rowsAhead } from './store/evolved-rows.js'
import { isSweep } from './sweep.js'

/** How a pass over the tenants goes about it. */
export interface Pass {
  dryRun: boolean
  /** Find the row that the database rejects. */
  blames?: boolean
  /** In a dry run, which writes nothing, what earlier batches would have left behind. */
  planned?: { globals: Map<number, Landing>; deleted: Pick<Removal, 'table' | 'row'>[] }
}

/** Takes some tenants, or the global rows, through the engine: read, decide and, unless it is a dry run, write. */
export async function deliver(
  session: Session,
  run: Run,
  survey: Survey,
  members: readonly Member[],
  pass: Pass,
): Promise<Tally> {
  const tally = new Tally()
  for (const [assignment, group] of await survey.assignments.group(session, members)) {
    if (assignment.isIdle) countUnchanged(tally, assignment, group.length)
    else await deliverBatch(await openBatch(session, run, survey, assignment, group, pass), run, survey, pass, tally)
  }
  return tally
}

/** A batch with its entries and rows read. */
export async function openBatch(
  session: Session,
  run: Batch['run'],
  { prepared, global }: Pick<Survey, 'prepared' | 'global'>,
  assignment: Assignment,
  members: readonly Member[],
  { dryRun, planned }: Pass,
): Promise<Batch> {
  const live = liveRows(session, !dryRun)
  const rows = dryRun ? rowsAhead(live, prepared.evolutions, prepared.tables.typeOf) : live
  const batch: Batch = { session, rows, prepared, assignment, run, dryRun, shares: [], globals: undefined }
  batch.shares = members.map((member) => newShare(batch, member, assignment.tasks))
  if (assignment.globalLooks.length > 0) {
    // Not locked: every batch reads them, and their foreign keys guard the rest.
    batch.globals = newShare(batch, global, assignment.globalLooks)
    batch.globals.isNew = dryRun && prepared.site.format === 0
    await locate(batch, [batch.globals], false)
    await place(batch, [batch.globals])
    for (const [slot, landing] of batch.globals.landings) overlay(landing, planned?.globals.get(slot))
  }
  await locate(batch, batch.shares, true)
  return batch
}

function overlay(landing: Landing, planned: Landing | undefined): void {
  if (!planned || planned.task.goal === 'look') return
  const isThere = hasRowAfter(planned) && planned.action !== 'delete'
  const entry = planned.next ?? planned.entry
  Object.assign(landing, {
    entry,
    row: isThere ? rowAfter(planned).map((value) => value ?? null) : undefined,
    presence: isThere ? 'present' : entry ? 'gone' : 'none',
  })
}

async function deliverBatch(batch: Batch, run: Run, survey: Survey, pass: Pass, tally: Tally): Promise<void> {
  const { intent, landedIds = false } = run.request
  await findOutsideTargets(batch)
  if (survey.past) await adoptRows(batch, survey.past, tally)
  else if (intent.kind === 'undo') await undoRows(batch, intent.run)
  else {
    if (intent.kind !== 'claim' && intent.kind !== 'purge') await place(batch, batch.shares)
    await assignIds(batch)
    decide(batch, 'owner' in intent && (intent.kind === 'claim' || !batch.assignment.global) ? intent.owner : undefined)
    const { global } = batch.assignment
    const comesBeforeTenants = global && survey.tenants.length > 0 && !isSweep(survey)
    await decideRemovals(
      batch,
      global ? (pass.planned?.deleted ?? []) : [],
      comesBeforeTenants ? run.deferred : undefined,
    )
  }
  if (batch.assignment.global && !isSweep(survey))
    run.revived = new Set(
      landingsOf(batch.shares, ({ action, entry }) => action === 'insert' && entry !== undefined).map(
        ({ task }) => task.record.identity.slot,
      ),
    )
  const handovers = await checkUniques(batch)
  for (const share of liveShares(batch))
    share.failure = standingBreach(share, survey.breaches) ?? run.gate.admit(share, pass.dryRun)

  if (!pass.dryRun) {
    await writeRows(batch, handovers, pass.blames ?? false)
    await readBack(batch)
  }
  const changes = ledgerChanges(batch)
  if (!pass.dryRun) await writeLedger(batch, changes)

  if (!survey.past) countOutcomes(tally, batch, landedIds && !pass.dryRun && !isSweep(survey))
  for (const { member, failure } of batch.shares)
    if (failure) tally.failures.push({ tenant: member.id, error: failure })
  tally.historic ||= tally.changedObjects.size > 0 || changes.fresh.length > 0
  tally.changed ||= tally.historic || changes.standings.length > 0
  for (const share of pass.planned ? liveShares(batch) : []) {
    if (share.member.id === GLOBAL)
      for (const [slot, landing] of share.landings) pass.planned?.globals.set(slot, landing)
    else if (intent.kind === 'purge' || run.deferred.size > 0)
      for (const gone of [...share.removals, ...overwrittenValues(share)]) pass.planned?.deleted.push(gone)
  }
}

/** What a tenant's updates take out of its rows, as rows that hold nothing else. */
function overwrittenValues(share: Share): Pick<Removal, 'table' | 'row'>[] {
  const updated = landingsOf([share], ({ writes, row }) => writes !== undefined && row !== undefined)
  return updated.map((landing) => ({
    table: tableOf(landing),
    row: (landing.row ?? []).map((value, column) => (landing.writes?.[column] === undefined ? null : value)),
  }))
}

/** A breach of a new unique index fails the tenant, unless this very run changes or deletes one of the two rows. */
function standingBreach(share: Share, breaches: readonly Breach[]): Share['failure'] {
  const isMended = ({ object, index, ids }: Breach): boolean => {
    const isOne = (label: string, row: Row | undefined): boolean => label === object && ids.includes(row?.[0] ?? '')
    const changes = (landing: Landing): boolean =>
      index.columns.some((name) => landing.writes?.[columnIndex(tableOf(landing), name) ?? -1] !== undefined)
    return (
      share.removals.some(({ table, row }) => isOne(table.label, row)) ||
      landingsOf([share], (landing) => isOne(tableOf(landing).label, landing.row) && changes(landing)).length > 0
    )
  }
  const breach = breaches.find((breach) => breach.tenant === share.member.id && !isMended(breach))
  return breach && breachProblem(breach)
}
