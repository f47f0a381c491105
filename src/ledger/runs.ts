import { randomInt } from 'node:crypto'
import { type Expression, sql } from 'kysely'
import type { Session } from '../database/dialect.js'
import { runBuilt } from '../database/run-built.js'
import { type Counts, countsFrom, OUTCOMES } from '../merge/counts.js'
import { ledger, parseSaved, readLedger, writing } from './tables.js'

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

/** Deletes the runs that started before `time` from the history. */
export async function expireRuns(session: Session, time: number): Promise<void> {
  await runBuilt(session, ledger(session).deleteFrom('run').where('id', '<', timePart(time)))
  await runBuilt(session, ledger(session).deleteFrom('detail').where('run', '<', timePart(time)))
}
