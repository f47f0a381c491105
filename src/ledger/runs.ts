import { randomInt } from 'node:crypto'
import { sql } from 'kysely'
import { unique } from '../collections.js'
import type { Session } from '../database/dialect.js'
import { quoteTable, runBuilt } from '../database/sql.js'
import { type Counts, countsFrom, OUTCOMES } from '../merge/counts.js'
import type { Value } from '../table/table.js'
import type { StoredEntry } from './entries.js'
import { ledger, parseSaved, putRows, readLedger } from './tables.js'

export interface StoredRun {
  id: string
  at: string
  operation: string
  /** Who the caller said it was for. */
  actor: string | null
  packages: { id: string; version: string }[]
  tenants: number
  totals: Counts
}

/** Values by column name, as the table was after this many column changes. */
export interface JournalChange {
  changes: number
  before: Record<string, Value>
  /** What the run wrote. Absent where it deleted the row, and `before` is all of it. */
  after?: Record<string, Value>
  /** The record's, unless the row had none. */
  key?: string
  slot?: number
  /** The entry of a deleted row, with every base spelled out so that it needs no release. */
  entry?: Omit<StoredEntry, 'tenant' | 'slot'>
}

export interface JournalItem {
  tenant: string
  object: string
  row: string
  change: JournalChange
}

let lastTime = 0

/** Ids sort by time, and within one process strictly. */
export function newRunId(): string {
  lastTime = Math.max(Date.now(), lastTime + 1)
  return `${timePart(lastTime)}${randomInt(36 ** 4)
    .toString(36)
    .padStart(4, '0')}`
}

function timePart(time: number): string {
  return Math.max(0, Math.floor(time)).toString(36).padStart(9, '0')
}

/** Adds to the counts of a run that is there already, since its transactions may come from many processes. */
export async function addToRun(session: Session, { totals, packages, ...run }: StoredRun): Promise<void> {
  const table = quoteTable(session.dialect.ledgerTable('run'))
  const sums = ['tenants', ...OUTCOMES].map((name) => [name, sql.raw(`${table}.${name} + excluded.${name}`)])
  const insert = ledger(session)
    .insertInto('run')
    .values({ ...run, ...totals, packages: JSON.stringify(packages) })
  await runBuilt(
    session,
    insert.onConflict((conflict) => conflict.column('id').doUpdateSet(Object.fromEntries(sums))),
  )
}

/** The newest first, each with the number of its rows that the journal still holds. */
export async function readRuns(
  session: Session,
  filter: { id?: string; before?: string; limit: number },
): Promise<(StoredRun & { journaled: number })[]> {
  let query = ledger(session)
    .selectFrom('run')
    .selectAll()
    .select((eb) =>
      eb.selectFrom('journal').select(eb.fn.countAll().as('n')).whereRef('journal.run', '=', 'run.id').as('journaled'),
    )
  if (filter.id !== undefined) query = query.where('id', '=', filter.id)
  if (filter.before !== undefined) query = query.where('id', '<', filter.before)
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

/** The items follow those that the run has journaled for their tenants already. The caller holds the tenants' locks. */
export async function addToJournal(session: Session, run: string, items: readonly JournalItem[]): Promise<void> {
  if (items.length === 0) return
  const highest = ledger(session)
    .selectFrom('journal')
    .select((eb) => eb.fn.max('position').as('position'))
    .where('run', '=', run)
    .where(session.dialect.oneOf('tenant', unique(items.map(({ tenant }) => tenant))))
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

export function journalOutline(session: Session, run: string): Promise<{ tenant: string; object: string }[]> {
  return readLedger(
    session,
    ledger(session).selectFrom('journal').select(['tenant', 'object']).distinct().where('run', '=', run),
  )
}

export async function readJournal(session: Session, run: string, tenants: readonly string[]): Promise<JournalItem[]> {
  const query = ledger(session)
    .selectFrom('journal')
    .selectAll()
    .where('run', '=', run)
    .where(session.dialect.oneOf('tenant', tenants))
  const rows = await readLedger(session, query.orderBy('tenant').orderBy('position'))
  return rows.map(({ tenant, object, row, change }) => ({
    tenant,
    object,
    row,
    change: parseSaved(change, 'the journal'),
  }))
}

/** Drops what runs from before `time` journaled. */
export async function expireJournal(session: Session, time: number): Promise<void> {
  await runBuilt(session, ledger(session).deleteFrom('journal').where('run', '<', timePart(time)))
}
