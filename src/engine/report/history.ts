import type { Session } from '../../database/dialect.js'
import { pruneReleases } from '../../ledger/releases.js'
import { addToRun, expireJournal } from '../../ledger/runs.js'
import { readSite, writeSite } from '../../ledger/site.js'
import { GLOBAL } from '../../ledger/tables.js'
import { NO_STANDING, putStandings, readTenants } from '../../ledger/tenants.js'
import { type Counts, countsFrom } from '../../merge/counts.js'
import { settleUniqueIndexes } from '../../schema/declared/unique-indexes.js'
import { journalHorizon } from '../../settings.js'
import type { Survey } from '../plan/plan.js'
import type { Run } from '../run.js'
import type { Tally } from './tally.js'

export async function markFailed(
  session: Session,
  { request, context }: Run,
  { prepared }: Survey,
  failures: Tally['failures'],
): Promise<void> {
  if (failures.length === 0 || !['apply', 'addTenant'].includes(request.intent.kind)) return
  const known = await readTenants(
    session,
    failures.map(({ tenant }) => tenant),
  )
  const members = failures.filter(({ tenant }) => context.settings.tenantSource || known.get(tenant)?.listed)
  await putStandings(
    session,
    members.flatMap(({ tenant, error }) =>
      prepared.subjects.map(({ installed: { id } }) => ({
        tenant,
        package: id,
        standing: { ...(known.get(tenant)?.standings.get(id) ?? NO_STANDING), failure: error },
      })),
    ),
  )
}

/** Adds a transaction's tally, and what the run counted beyond `recorded`. A run that changes nothing leaves no history. */
export async function addToHistory(
  session: Session,
  run: Run,
  { prepared }: Survey,
  tally: Tally,
  recorded: Counts,
): Promise<void> {
  if (!tally.historic) return
  const { id, began, request } = run
  const [earlier, own] = [run.tally.totals(), tally.totals()]
  await addToRun(session, {
    id,
    at: began.toISOString(),
    operation: request.intent.kind,
    actor: request.actor ?? null,
    packages: prepared.subjects.map(({ installed: { id, version } }) => ({ id, version })),
    tenants: [...tally.changedObjects.keys()].filter((tenant) => tenant !== GLOBAL).length,
    totals: countsFrom((outcome) => earlier[outcome] - recorded[outcome] + own[outcome]),
  })
}

export async function prune(session: Session, { context }: Run): Promise<void> {
  await pruneReleases(session)
  await expireJournal(session, journalHorizon(context.settings, new Date()))
}

/** The run may have mended the rows that kept some tenants out of a unique index. The survey is good for `surveyed`. */
export async function tidy(session: Session, run: Run, survey: Survey, surveyed: string): Promise<void> {
  const { breaches, prepared } = survey
  await session.dialect.lockSite(session.query, breaches.length > 0 ? 'exclusive' : 'shared')
  await prune(session, run)
  if (breaches.length === 0) return
  const { state, revision } = await readSite(session)
  if (revision !== surveyed) return
  const before = JSON.stringify(state)
  survey.breaches = await settleUniqueIndexes(session, state, (name) => prepared.tables.find(name), [])
  if (JSON.stringify(state) !== before) await writeSite(session, state)
}
