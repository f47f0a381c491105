import { type Expression, sql } from 'kysely'
import { getOrAdd } from '../collections.js'
import type { Session } from '../database/dialect.js'
import { runBuilt } from '../database/run-built.js'
import type { Problem } from '../errors/problem.js'
import { newRunId, timeOf } from './runs.js'
import { ledger, parseSaved, readLedger, writing } from './tables.js'

// What the history knows of a run beyond its counts. Each of the run's transactions adds a row, so none waits for another.

export interface RunDetail {
  /** The tenants whose rows changed, or that failed. */
  tenants: string[]
  failed: number
  /** The first few of them. */
  failures?: { tenant: string; error: Problem }[]
  /** What an undo could not put back. */
  skipped?: Problem[]
  /** The failures kept the run's version from being installed. */
  isRefused?: true
  /** By package, the version that the site or the tenants were on. Null where it was not installed. */
  from: Record<string, string | null>
  /** Whom a sign-up was for. */
  tenant?: string
  undid?: string[]
  /** The run has got to all its tenants. */
  isLast?: boolean
  /** It was told to stop before that. */
  isStopped?: true
}

/** A detail as it is read: with the time at which it was written, and without its tenants. */
export type ReadDetail = Omit<RunDetail, 'tenants'> & { time: number }

export async function addDetail(session: Session, run: string, detail: RunDetail): Promise<void> {
  const { tenants, undid, failed, ...facts } = detail
  const row = {
    run,
    id: newRunId(),
    tenants: listed(tenants),
    undid: undid ? listed(undid) : null,
    // `failedRuns` counts on this order.
    facts: JSON.stringify({ failed, ...facts }),
  }
  await runBuilt(writing(session, 'detail'), ledger(session).insertInto('detail').values(row))
}

/** With a line break around each id, a search for one finds no other. */
function listed(ids: readonly string[]): string {
  return `\n${ids.join('\n')}\n`
}

/** The ids of the runs that changed a tenant's rows or failed for it. */
export function runsFor(session: Session, tenant: string): Expression<{ run: string }> {
  const holdsIt = sql<boolean>`replace(tenants, ${listed([tenant])}, '') <> tenants`
  return ledger(session).selectFrom('detail').select('run').where(holdsIt)
}

export function failedRuns(session: Session): Expression<{ run: string }> {
  return ledger(session).selectFrom('detail').select('run').where('facts', 'not like', '{"failed":0,%')
}

/** By run, its details in order. Also has the later runs that undid any. */
export async function readDetails(session: Session, runs: readonly string[]): Promise<Map<string, ReadDetail[]>> {
  const query = ledger(session)
    .selectFrom('detail')
    .select(['run', 'id', 'undid', 'facts'])
    .where('run', '>=', runs.toSorted()[0] ?? '~')
    .where((eb) => eb.or([session.dialect.ledger.oneOf('run', runs), eb('undid', 'is not', null)]))
  const details = new Map<string, ReadDetail[]>()
  for (const { run, id, undid, facts } of await readLedger(session, query.orderBy('run').orderBy('id')))
    getOrAdd(details, run, () => []).push({
      ...parseSaved<RunDetail>(facts, 'a run'),
      time: timeOf(id),
      undid: undid?.split('\n').filter(Boolean),
    })
  return details
}
