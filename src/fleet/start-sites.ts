import type { Session } from '../database/dialect.js'
import type { Intent } from '../engine/request.js'
import { transaction } from '../engine/transaction.js'
import { migrate } from '../ledger/migrations.js'
import { installRelease, pruneReleases } from '../ledger/releases.js'
import { keepFailed, putBatches, putRollout } from '../ledger/rollouts.js'
import { newRunId } from '../ledger/runs.js'
import { readSite } from '../ledger/site.js'
import { newRollout } from './begin.js'
import { addSamples, brake } from './job.js'
import { homeOf } from './owner.js'
import { queueDue, withQueue } from './queue.js'
import { bodyId, type SiteBatch, samplesOf } from './site-batches.js'
import { canaryAmong, type FleetRun, passGate } from './sites/gate.js'
import type { FleetReport } from './sites/report.js'
import { runAcross } from './sites/run.js'
import { describe, type FleetRollout } from './status.js'
import type { Terms } from './terms.js'

/** It has the hazards, and the sites that had nothing to do or failed their preview. Workers write to the others. */
export interface FleetRolloutReport extends FleetReport {
  /** Null where nothing was left to queue. */
  rollout: FleetRollout | null
}

/** Passes the gate of a plain run, and then queues the sites. It writes to none of them. */
export async function queueSites(run: FleetRun): Promise<FleetRolloutReport> {
  const home = await homeOf(run.members)
  if (run.request.dryRun) return { ...(await runAcross(run)), rollout: null }
  const due = await passGate(run)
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
  const batches = sites
    .filter(({ id }) => due.has(id) || tally.hasFailed(id))
    .map(({ id }) => ({
      isCanary: first.has(id),
      work: { site: id, risks: due.get(id)?.risks, installed: due.get(id)?.installed } satisfies SiteBatch,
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
  for (const { definition, digest, body } of work.incoming) {
    const { id, version } = definition
    await installRelease(session, { id: bodyId(rollout.id, digest), package: id, version, lineage: '', body })
  }
  await pruneReleases(session)
  return rollout
}

function termsOf({ members, request, work }: FleetRun, total: number, canary: number): Terms {
  const { order, incoming, canaryTenants, withdrawal } = work
  const { env, locale } = members.settings
  const installing = incoming.map(({ definition: { id, version }, digest }) => ({ id, version, release: digest }))
  return {
    run: newRunId(),
    operation: order.operation,
    at: new Date().toISOString(),
    packages: withdrawal?.packages ?? installing,
    confirmsAll: request.confirm === true,
    revived: [],
    healing: [],
    tenants: total,
    isPartial: request.sites !== undefined,
    canary,
    maxFailures: request.maxFailures ?? null,
    idFunctions: [],
    sites: { order, env, locale, tenants: request.tenants, canaryTenants, withdrawn: withdrawal?.holdings },
  }
}
