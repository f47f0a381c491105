import { unique } from '../collections.js'
import type { Session } from '../database/dialect.js'
import type { Incoming, Intent } from '../engine/request.js'
import { transaction } from '../engine/transaction.js'
import { migrate } from '../ledger/migrations.js'
import { forgetPackage, installRelease, releaseVersions } from '../ledger/releases.js'
import { keepFailed, OPEN_STATES, putBatches, putRollout } from '../ledger/rollouts.js'
import { newRunId } from '../ledger/runs.js'
import { readSite } from '../ledger/site.js'
import { newRollout } from './begin.js'
import { addSamples, brake } from './job.js'
import { homeOf } from './owner.js'
import { queueDue, withQueue } from './queue.js'
import { bodyId, type SiteBatch, samplesOf } from './site-batches.js'
import { canaryAmong, type FleetRun } from './sites/gate.js'
import { warnOfNotRolledBack } from './sites/not-rolled-back.js'
import { isWhole, supersede } from './sites/overtaking.js'
import type { FleetReport } from './sites/report.js'
import { dueSites, planAcross } from './sites/run.js'
import { isStartUp } from './sites/work.js'
import { describe, type FleetRollout, storedRollouts } from './status.js'
import type { Terms } from './terms.js'

/** It has the hazards, and the sites that had nothing to do or failed their preview. Workers write to the others. */
export interface FleetRolloutReport extends FleetReport {
  /** Null where nothing was left to queue. */
  rollout: FleetRollout | null
}

/** Passes the gate of a plain run, and then queues the sites. It writes to none of them. */
export async function queueSites(run: FleetRun): Promise<FleetRolloutReport> {
  const home = await homeOf(run.members)
  if (run.request.dryRun) return { ...(await planAcross(run)), rollout: null }
  const due = await dueSites(run)
  await warnOfNotRolledBack(run, [...due.keys()])
  if (due.size === 0 && !isStartUp(run.work.order)) await supersede(run)
  const report = run.tally.report()
  if (due.size === 0) return { ...report, rollout: null }
  const rollout = await withQueue(home, () =>
    transaction(home, async (session) => {
      await session.dialect.lockSite(session.query, 'exclusive')
      await migrate(session, (await readSite(session)).format, 1)
      const stored = await save(session, run, due, report)
      if (stored.state === 'running') await queueDue(home, session, stored.id)
      return describe(session, stored)
    }),
  )
  return { ...report, ok: report.sites.failed === 0, changed: true, rollout: rollout as FleetRollout }
}

/** A site that failed its preview is a failure of the rollout's from the start, so that `resume` can try it again. */
async function save(
  session: Session,
  run: FleetRun,
  due: ReadonlyMap<string, Intent>,
  report: FleetReport,
): ReturnType<typeof newRollout> {
  const { sites, request, tally, work } = run
  const first = canaryAmong(request, sites, due)
  const common = risksOfPackage(due)
  const batches = sites
    .filter(({ id }) => due.has(id) || tally.hasFailed(id))
    .map(({ id }) => ({
      isCanary: first.has(id),
      work: { site: id, risks: due.get(id)?.risks ?? common, installed: due.get(id)?.installed } satisfies SiteBatch,
    }))
    .sort((one, other) => Number(other.isCanary) - Number(one.isCanary))
    .map((batch, position) => ({ ...batch, position }))
  const failed = batches.filter(({ work }) => !due.has(work.site))
  const rollout = await newRollout(
    session,
    termsOf(run, batches.length, batches.filter(({ isCanary }) => isCanary).length),
  )
  const isInCanary = failed.some(({ isCanary }) => isCanary)
  const accepted = request.maxFailures === undefined && !isInCanary ? failed.length : 0
  Object.assign(rollout.progress, { done: failed.length, failed: failed.length, accepted })
  addSamples(rollout, { ...samplesOf(report), warnings: [] })
  brake(rollout, isInCanary)
  await putRollout(session, rollout)
  await putBatches(
    session,
    rollout.id,
    batches.filter(({ work }) => due.has(work.site)),
  )
  await keepFailed(session, rollout.id, failed)
  await keepBodies(session, rollout.id, work.incoming)
  return rollout
}

/** Stores a rollout's packages, and deletes those of the rollouts that have ended. */
async function keepBodies(session: Session, rollout: string, incoming: readonly Incoming[]): Promise<void> {
  const open = await storedRollouts(session, { states: OPEN_STATES })
  const needed = open.flatMap(({ id, terms }) => terms.packages.map(({ release }) => bodyId(id, release)))
  for (const id of (await releaseVersions(session)).keys())
    if (!needed.includes(id)) await forgetPackage(session, id, [])
  for (const { definition, digest, body } of incoming) {
    const id = bodyId(rollout, digest)
    await installRelease(session, { id, package: id, version: definition.version, lineage: '', body })
  }
}

/** What was confirmed of the package itself, and so holds for a site that could not be previewed too. */
function risksOfPackage(due: ReadonlyMap<string, Intent>): string[] {
  const ofNoRow = ({ risks, clearance: { hazards } }: Intent): string[] =>
    risks.filter((_, at) => at < hazards.length && hazards[at]?.rows === undefined)
  return unique([...due.values()].flatMap(ofNoRow))
}

function termsOf(run: FleetRun, total: number, canary: number): Terms {
  const { members, request, work } = run
  const { order, incoming, canaryTenants, withdrawal } = work
  const { env, locale } = members.settings
  const installing = incoming.map(({ definition: { id, version }, digest }) => ({ id, version, release: digest }))
  return {
    run: members.supervision?.run ?? newRunId(),
    operation: order.operation,
    at: new Date().toISOString(),
    packages: withdrawal?.packages ?? installing,
    confirmsAll: request.confirm === true,
    revived: [],
    healing: [],
    tenants: total,
    isPartial: !isWhole(run),
    canary,
    maxFailures: request.maxFailures ?? null,
    idFunctions: [],
    sites: { order, env, locale, tenants: request.tenants, canaryTenants, withdrawn: withdrawal?.holdings },
  }
}
