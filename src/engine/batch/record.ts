import type { Feed } from '../../catalog/catalog.js'
import { keyLabel, keyOf } from '../../catalog/keys.js'
import { getOrAdd, groupBy, unique } from '../../collections.js'
import { detailOf, entriesOnRows, putEntries, type StoredEntry } from '../../ledger/entries.js'
import { addToJournal, type JournalChange, type JournalItem } from '../../ledger/runs.js'
import { putStandings, type StandingChange } from '../../ledger/tenants.js'
import type { Entry } from '../../merge/entry.js'
import { baseOf, isUntracked } from '../../merge/row.js'
import { columnAt, rowId, type Table, type Value } from '../../table/table.js'
import {
  type Batch,
  type Landing,
  landingsOf,
  liveShares,
  type Removal,
  rowAfter,
  type Share,
  tableOf,
} from './batch.js'
import { stateOf } from './surroundings.js'

export interface LedgerChanges {
  fresh: StoredEntry[]
  changed: StoredEntry[]
  standings: StandingChange[]
}

/** What the batch changes in the ledger. An entry that says the same as before is not written. */
export function ledgerChanges(batch: Batch): LedgerChanges {
  const changes: LedgerChanges = {
    fresh: [],
    changed: [],
    standings: liveShares(batch).flatMap((share) => standingChanges(batch, share)),
  }
  const save = entrySaver(batch)
  for (const landing of landingsOf(batch.shares, ({ next }) => next !== undefined)) {
    const [entry, { stored }] = [save(landing, landing.next as Entry), landing]
    if (!stored) changes.fresh.push(entry)
    else if ((['row', 'status', 'run', 'detail'] as const).some((field) => stored[field] !== entry[field]))
      changes.changed.push(entry)
  }
  return changes
}

function entrySaver({ prepared, assignment }: Batch): (landing: Landing, entry: Entry) => StoredEntry {
  const known = new Map<Feed, { object: number; history: ReturnType<typeof prepared.tables.history> }>()
  return ({ task: { record }, share, stored }, entry) => {
    const { feed } = record
    const { object, history } = getOrAdd(known, feed, () => ({
      object: prepared.state.objects.findIndex(
        ({ package: id, name }) =>
          id === assignment.courseOf(feed)?.release.package && prepared.tables.find(name) === feed.table,
      ),
      history: prepared.tables.history(feed.table),
    }))
    return {
      tenant: share.member.id,
      slot: record.identity.slot,
      object: stored?.object ?? object,
      row: entry.row,
      status: entry.status,
      run: entry.run,
      detail: detailOf(entry, history),
    }
  }
}

function standingChanges({ assignment }: Batch, { member, pending, landings }: Share): StandingChange[] {
  return assignment.courses.flatMap((course) => {
    const before = member.standings.get(course.release.package)
    const standing = course.next ?? before
    if (!standing || standing.pending === 'all')
      return course.next ? [{ tenant: member.id, package: course.release.package, standing: course.next }] : []
    const waiting = pending
      .filter(({ task }) => assignment.courseOf(task.record.feed) === course)
      .map(({ task }) => task.record.identity.slot)
    const untried = (standing.pending ?? []).filter(
      (slot) => !['follow', 'drop'].includes(landings.get(slot)?.task.goal ?? ''),
    )
    const slots = unique([...untried, ...waiting]).sort((a, b) => a - b)
    if (!course.next && String(slots) === String(standing.pending ?? [])) return []
    return [
      {
        tenant: member.id,
        package: course.release.package,
        standing: { ...standing, pending: slots.length > 0 ? slots : null },
      },
    ]
  })
}

export async function writeLedger(batch: Batch, { fresh, changed, standings }: LedgerChanges): Promise<void> {
  const { session, run } = batch
  await putEntries(session, fresh, [...changed, ...(await supplantedEntries(batch))])
  await putStandings(session, standings)
  await addToJournal(
    session,
    run.id,
    liveShares(batch).flatMap((share) => journalOf(batch, share)),
  )
}

/** An entry whose row was deleted unseen must not pass to the new row that takes the same id. */
async function supplantedEntries({ session, shares, prepared }: Batch): Promise<StoredEntry[]> {
  const isChosenId = ({ task: { record } }: Landing): boolean =>
    record.feed.table.id.some(
      (column) =>
        record.cells[column] !== undefined ||
        (columnAt(record.feed.table, column).type.kind === 'integer' && !columnAt(record.feed.table, column).sequence),
    )
  const stale: StoredEntry[] = []
  for (const [table, inserted] of groupBy(
    landingsOf(
      shares.filter(({ isNew }) => !isNew),
      (landing) => landing.action === 'insert' && isChosenId(landing),
    ),
    tableOf,
  )) {
    const taken = new Map(inserted.map(({ share, next }) => [JSON.stringify([share.member.id, next?.row]), share]))
    const objects = prepared.state.objects.flatMap(({ name }, id) => (prepared.tables.find(name) === table ? [id] : []))
    for (const entry of await entriesOnRows(
      session,
      unique(inserted.map(({ share }) => share.member.id)),
      objects,
      unique(inserted.map(({ next }) => next?.row ?? '')),
    )) {
      const share = taken.get(JSON.stringify([entry.tenant, entry.row]))
      if (share && !share.landings.get(Number(entry.slot))?.next)
        stale.push({ ...entry, status: 'deleted', detail: null })
    }
  }
  return stale
}

function journalOf(batch: Batch, share: Share): JournalItem[] {
  const overwritten = landingsOf(
    [share],
    ({ cells, writes }) => writes !== undefined && (cells?.some(({ decision }) => decision === 'overwrite') ?? false),
  )
  const items = [
    ...overwritten.map((landing) => overwriteItem(batch, landing)),
    ...share.removals.map((removal) => deletionItem(batch, removal)),
  ]
  return items.map((item) => ({ ...item, tenant: share.member.id }))
}

type Item = Omit<JournalItem, 'tenant'>

function byName(
  table: Table,
  columns: readonly number[],
  valueAt: (column: number) => Value | undefined,
): JournalChange['before'] {
  return Object.fromEntries(columns.map((column) => [columnAt(table, column).name, valueAt(column) ?? null]))
}

function overwriteItem({ prepared }: Batch, landing: Landing): Item {
  const { task, cells = [], row = [], next } = landing
  const table = tableOf(landing)
  const columns = cells.filter(({ decision }) => decision === 'overwrite').map(({ column }) => column)
  const after = byName(table, columns, (column) => next?.bases?.get(column)?.stored ?? rowAfter(landing)[column])
  const change = {
    changes: prepared.tables.history(table).changes.length,
    key: keyLabel(keyOf(task.record)),
    slot: task.record.identity.slot,
    before: byName(table, columns, (column) => row[column]),
    after,
  }
  return { object: table.label, row: next?.row ?? rowId(table, row), change }
}

function deletionItem(batch: Batch, { table, row, landing, share }: Removal): Item {
  const stored = [...table.columns.keys()].filter((column) => !columnAt(table, column).generated)
  const change: JournalChange = {
    changes: batch.prepared.tables.history(table).changes.length,
    before: byName(table, stored, (column) => row[column]),
  }
  if (landing?.entry) {
    const state = stateOf(landing)
    const tracked = stored.filter((column) => !isUntracked(table, column, state.record.cells[column] !== undefined))
    const bases = new Map(tracked.map((column) => [column, baseOf(state, column, share.surroundings)]))
    const { tenant: _, slot, ...entry } = entrySaver(batch)(landing, { ...landing.entry, bases })
    Object.assign(change, { key: keyLabel(keyOf(landing.task.record)), slot, entry })
  }
  return { object: table.label, row: rowId(table, row), change }
}
