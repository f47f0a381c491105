import type { Session } from '../../database/dialect.js'
import { pruneReleases } from '../../ledger/releases.js'
import { addToRun, expireJournal } from '../../ledger/runs.js'
import { GLOBAL } from '../../ledger/tables.js'
import { countsFrom, zeroCounts } from '../../merge/counts.js'
import { journalHorizon } from '../../settings.js'
import type { Context } from '../context.js'
import type { Run } from '../operation.js'
import type { Target } from '../plan/target.js'
import type { Tally } from './tally.js'

/** Adds a transaction's tally to the run's history, if it changed anything, with what earlier ones left `unrecorded`. */
export async function addToHistory(
  session: Session,
  run: Run,
  { packages }: Target,
  tally: Tally,
  unrecorded = zeroCounts(),
): Promise<void> {
  if (!tally.historic) return
  const totals = tally.totals()
  await addToRun(session, {
    id: run.id,
    at: run.began.toISOString(),
    operation: run.operation.name,
    actor: run.request.actor ?? null,
    packages: packages.map(({ installed: { id, version } }) => ({ id, version })),
    tenants: [...tally.changedObjects.keys()].filter((tenant) => tenant !== GLOBAL).length,
    totals: countsFrom((outcome) => unrecorded[outcome] + totals[outcome]),
  })
}

/** Drops the releases that no tenant is on, and what is past its time in the journal. */
export async function prune(session: Session, { settings }: Context): Promise<void> {
  await pruneReleases(session)
  await expireJournal(session, journalHorizon(settings, new Date()))
}
