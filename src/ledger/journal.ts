import { unique } from '../collections.js'
import type { Session } from '../database/dialect.js'
import { runBuilt } from '../database/run-built.js'
import type { ParentIdentity } from '../merge/entry.js'
import type { Value } from '../table/table.js'
import type { StoredEntry } from './entries.js'
import { timePart } from './runs.js'
import { ledger, parseSaved, putRows, readLedger } from './tables.js'

// The journal keeps what runs overwrote or deleted, so that `undo` can put it back.

/** What a run did to one row, with values by column name. */
export interface JournalChange {
  /** How many column changes the table had been through when this was saved. */
  changes: number
  before: Record<string, Value>
  /** What the run wrote. Absent where it deleted the row, and `before` is all of it. */
  after?: Record<string, Value>
  /** The key and slot of the row's record. Absent for a row that had no record. */
  key?: string
  slot?: number
  /** The entry of a deleted row, with every base spelled out so that it needs no release. */
  entry?: Omit<StoredEntry, 'tenant' | 'slot'>
  /** The rows that `before` referred to, by each reference's first column. Null where there was none. */
  parents?: Record<string, ParentIdentity | null>
  /** For overwritten edits: the shipped values that they were based on. Absent for a conflict without an ancestor. */
  origins?: Record<string, { value?: Value }>
  /** An undo or a rollback has put it back. */
  isPutBack?: true
}

export interface JournalItem {
  tenant: string
  object: string
  row: string
  change: JournalChange
}

/** Appends the items after what the run has already journaled for their tenants. The caller holds the tenants' locks. */
export async function addToJournal(session: Session, run: string, items: readonly JournalItem[]): Promise<void> {
  if (items.length === 0) return
  const highest = ledger(session)
    .selectFrom('journal')
    .select((eb) => eb.fn.max('position').as('position'))
    .where('run', '=', run)
    .where(session.dialect.ledger.oneOf('tenant', unique(items.map(({ tenant }) => tenant))))
  const first = Number((await readLedger(session, highest))[0]?.position ?? -1) + 1
  await putRows(
    session,
    'journal',
    items.map(({ tenant, object, row, change }, at) => [
      run,
      tenant,
      String(first + at),
      object,
      row,
      JSON.stringify(change),
    ]),
  )
}

/** Names a journal item, and the trail's item about the same change. */
export function itemName({ run, tenant, object, row }: Omit<JournalItem, 'change'> & { run: string }): string {
  return JSON.stringify([run, tenant, object, row])
}

/** The items of some runs and tenants, in the order in which each tenant's were written. */
export async function readJournal(
  session: Session,
  runs: readonly string[],
  tenants: readonly string[],
): Promise<(JournalItem & { run: string; position: number })[]> {
  const { oneOf } = session.dialect.ledger
  const query = ledger(session).selectFrom('journal').selectAll().where(oneOf('run', runs))
  const rows = await readLedger(session, query.where(oneOf('tenant', tenants)).orderBy('tenant').orderBy('position'))
  return rows.map((row) => ({ ...row, change: parseSaved(row.change, 'the journal') }))
}

/** Notes that these items have been put back, so that what a customer does with them next is not reversed. */
export async function markPutBack(
  session: Session,
  items: readonly (Omit<JournalItem, 'change'> & { run: string })[],
): Promise<void> {
  if (items.length === 0) return
  const names = new Set(items.map(itemName))
  const [runs, tenants] = [unique(items.map(({ run }) => run)), unique(items.map(({ tenant }) => tenant))]
  const saved = (await readJournal(session, runs, tenants)).filter((item) => names.has(itemName(item)))
  const rows = saved.map(({ run, tenant, position, object, row, change }) => [
    run,
    tenant,
    String(position),
    object,
    row,
    JSON.stringify({ ...change, isPutBack: true }),
  ])
  await putRows(session, 'journal', rows)
}

export function journalOutline(session: Session, run: string): Promise<{ tenant: string; object: string }[]> {
  return readLedger(
    session,
    ledger(session).selectFrom('journal').select(['tenant', 'object']).distinct().where('run', '=', run),
  )
}

/** Deletes the journal of every run that started before `time`. */
export async function expireJournal(session: Session, time: number): Promise<void> {
  await runBuilt(session, ledger(session).deleteFrom('journal').where('run', '<', timePart(time)))
}
