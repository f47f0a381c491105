import { randomInt } from 'node:crypto'
import { type Expression, sql } from 'kysely'
import { unique } from '../collections.js'
import type { Session } from '../database/dialect.js'
import { runBuilt } from '../database/run-built.js'
import { type Counts, countsFrom, OUTCOMES } from '../merge/counts.js'
import type { ParentIdentity } from '../merge/entry.js'
import type { Value } from '../table/table.js'
import type { StoredEntry } from './entries.js'
import { ledger, parseSaved, putRows, readLedger, writing } from './tables.js'

export interface StoredRun {
  id: string
  at: string
  operation: string
  /** Who started the run, as the caller named them. */
  actor: string | null
  packages: { id: string; version: string }[]
  tenants: number
  totals: Counts
}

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

let lastTime = 0

/** Ids sort by time. Those from one process always increase, even within a millisecond. */
export function newRunId(): string {
  lastTime = Math.max(Date.now(), lastTime + 1)
  return `${timePart(lastTime)}${randomInt(36 ** 4)
    .toString(36)
    .padStart(4, '0')}`
}

/** How the ids of the runs that start at a time begin. */
export function timePart(time: number): string {
  return Math.max(0, Math.floor(time)).toString(36).padStart(9, '0')
}

export function timeOf(run: string): number {
  return Number.parseInt(run.slice(0, timePart(0).length), 36)
}

/** Inserts the run, or adds to its counts if it is there already: its transactions may come from many processes. */
export async function addToRun(session: Session, { totals, packages, ...run }: StoredRun): Promise<void> {
  const insert = ledger(session)
    .insertInto('run')
    .values({ ...run, ...totals, packages: JSON.stringify(packages) })
  const upsert = session.dialect.ledger.upsert(insert, (inserted) =>
    Object.fromEntries(
      ['tenants', ...OUTCOMES].map((name) => [name, sql`${sql.ref(`run.${name}`)} + ${inserted(name)}`]),
    ),
  )
  await runBuilt(writing(session, 'run'), upsert)
}

export interface RunFilter {
  ids?: readonly string[]
  before?: string
  operation?: string
  tenant?: string
  /** Only those in which a tenant failed. */
  hasFailures?: boolean
  limit: number
}

/**
 * The newest first, each with the number of its rows that the journal still holds. A tenant's runs are those `among`,
 * and any that its entries or its journal name, which is all that is known of those of Seedkeep 1.0. No run outside
 * `only` is listed.
 */
export async function readRuns(
  session: Session,
  filter: RunFilter,
  { among, only }: Partial<Record<'among' | 'only', Expression<{ run: string }>>> = {},
): Promise<(StoredRun & { journaled: number })[]> {
  let query = ledger(session)
    .selectFrom('run')
    .selectAll()
    .select((eb) =>
      eb.selectFrom('journal').select(eb.fn.countAll().as('n')).whereRef('journal.run', '=', 'run.id').as('journaled'),
    )
  if (filter.ids) query = query.where(session.dialect.ledger.oneOf('id', filter.ids))
  if (filter.before !== undefined) query = query.where('id', '<', filter.before)
  if (filter.operation !== undefined) query = query.where('operation', '=', filter.operation)
  if (only) query = query.where(sql<boolean>`id in ${only}`)
  const { tenant } = filter
  if (tenant !== undefined) {
    const named = (['entry', 'journal'] as const).map((table) =>
      ledger(session).selectFrom(table).select('run').where('tenant', '=', tenant),
    )
    query = query.where((eb) => eb.or([...named, ...(among ? [among] : [])].map((runs) => sql<boolean>`id in ${runs}`)))
  }
  const runs = await readLedger(session, query.orderBy('id', 'desc').limit(filter.limit))
  return runs.map((run) => ({
    id: run.id,
    at: run.at,
    operation: run.operation,
    actor: run.actor,
    packages: parseSaved(run.packages, 'a run'),
    totals: countsFrom((outcome) => Number(run[outcome])),
    tenants: Number(run.tenants),
    journaled: Number(run.journaled),
  }))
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

/** Deletes the runs that started before `time` from the history. */
export async function expireRuns(session: Session, time: number): Promise<void> {
  await runBuilt(session, ledger(session).deleteFrom('run').where('id', '<', timePart(time)))
  await runBuilt(session, ledger(session).deleteFrom('detail').where('run', '<', timePart(time)))
}
