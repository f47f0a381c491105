import type { Session } from '../../database/dialect.js'
import { addDetail } from '../../ledger/details.js'
import { expireJournal } from '../../ledger/journal.js'
import { pruneReleases } from '../../ledger/releases.js'
import { addToRun, expireRuns } from '../../ledger/runs.js'
import { GLOBAL } from '../../ledger/tables.js'
import { expireTrail } from '../../ledger/trail.js'
import { countsFrom, zeroCounts } from '../../merge/counts.js'
import { historyHorizon, journalHorizon } from '../../settings.js'
import type { Context } from '../context.js'
import type { Run } from '../operation.js'
import type { RunPlan } from '../plan/plan.js'
import { SAMPLES, type Tally } from './tally.js'

export function isHistoric({ historic, failures }: Tally): boolean {
  return historic || failures.length > 0
}

/**
 * Adds a transaction's tally to the run's history, if it changed anything or a tenant failed, with the counts that
 * earlier ones left `unrecorded`. `isLast`: no transaction of the run follows. `isRefused`: it has installed nothing.
 */
export async function addToHistory(
  session: Session,
  run: Run,
  { target: { packages }, keepsPast }: RunPlan,
  tally: Tally,
  { unrecorded = zeroCounts(), isLast = false, isRefused = false } = {},
): Promise<void> {
  // Without its details, a run that only failed would read as one that went well.
  if (!(keepsPast ? isHistoric(tally) : tally.historic)) return
  const totals = tally.totals()
  const changed = [...tally.changedObjects.keys()].filter((tenant) => tenant !== GLOBAL)
  await addToRun(session, {
    id: run.id,
    at: run.began.toISOString(),
    operation: run.operation.name,
    actor: run.request.actor ?? null,
    packages: packages.map(({ installed: { id, version } }) => ({ id, version })),
    tenants: changed.length,
    totals: countsFrom((outcome) => unrecorded[outcome] + totals[outcome]),
  })
  if (!keepsPast) return
  const replaced = packages.flatMap(({ arrival, installedVersion }) =>
    arrival ? [[arrival.package, installedVersion] as const] : [],
  )
  const skipped = tally.warnings().filter(({ code }) => code === 'UNDO_SKIPPED')
  await addDetail(session, run.id, {
    tenants: [...changed, ...tally.failures.map(({ tenant }) => tenant)],
    failed: tally.failures.length,
    ...(tally.failures.length > 0 && { failures: tally.failures.slice(0, SAMPLES) }),
    ...(skipped.length > 0 && { skipped }),
    ...(isRefused && replaced.length > 0 && { isRefused }),
    from: Object.fromEntries([...tally.formerVersions, ...replaced]),
    tenant: run.operation.tenant,
    undid: run.operation.undoes,
    isLast: isLast || undefined,
  })
}

/** Drops the releases that no tenant is on, and what is past its time in the journal, the trail and the history. */
export async function prune(session: Session, { settings }: Context, keepsPast: boolean): Promise<void> {
  const now = new Date()
  await pruneReleases(session)
  await expireJournal(session, journalHorizon(settings, now))
  if (!keepsPast) return
  await expireTrail(session, journalHorizon(settings, now))
  await expireRuns(session, historyHorizon(settings, now))
}
