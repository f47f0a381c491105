import { type Expression, sql } from 'kysely'
import { getOrAdd } from '../collections.js'
import type { Session } from '../database/dialect.js'
import { runBuilt } from '../database/run-built.js'
import { newRunId } from './runs.js'
import { ledger, parseSaved, readLedger, writing } from './tables.js'

// What the history knows of a run beyond its counts. Each of the run's transactions adds a row, so none waits for another.

export interface RunDetail {
  /** The tenants whose rows changed, or that failed. */
  tenants: string[]
  failed: number
  /** By package, the version that the site or the tenants were on. Null where it was not installed. */
  from: Record<string, string | null>
  /** Whom a sign-up was for. */
  tenant?: string
  undid?: string[]
  /** The run has got to all its tenants. */
  isLast?: boolean
}

export async function addDetail(session: Session, run: string, { tenants, undid, ...facts }: RunDetail): Promise<void> {
  const row = {
    run,
    id: newRunId(),
    tenants: listed(tenants),
    undid: undid ? listed(undid) : null,
    facts: JSON.stringify(facts),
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

/** By run, its details in order. Also has the later runs that undid any. */
export async function readDetails(
  session: Session,
  runs: readonly string[],
): Promise<Map<string, Omit<RunDetail, 'tenants'>[]>> {
  const query = ledger(session)
    .selectFrom('detail')
    .select(['run', 'undid', 'facts'])
    .where('run', '>=', runs.toSorted()[0] ?? '~')
    .where((eb) => eb.or([session.dialect.ledger.oneOf('run', runs), eb('undid', 'is not', null)]))
  const details = new Map<string, Omit<RunDetail, 'tenants'>[]>()
  for (const { run, undid, facts } of await readLedger(session, query.orderBy('run').orderBy('id')))
    getOrAdd(details, run, () => []).push({
      ...parseSaved<RunDetail>(facts, 'a run'),
      undid: undid?.split('\n').filter(Boolean),
    })
  return details
}
