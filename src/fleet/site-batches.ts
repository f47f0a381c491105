import { isLower } from '../compare/compare.js'
import { isFailure } from '../database/failure.js'
import type { Context, SiteContext } from '../engine/context.js'
import type { Confirmer, Incoming, Intent } from '../engine/request.js'
import { SeedkeepError } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import { unpackBody } from '../ledger/bodies.js'
import { readRelease } from '../ledger/releases.js'
import { readSite } from '../ledger/site.js'
import { unreadableLedger } from '../ledger/tables.js'
import { readStored } from '../package/read.js'
import { type Batches, mayPass, type Turn } from './job.js'
import { type Members, problemOf } from './sites/members.js'
import { type FleetReport, FleetTally } from './sites/report.js'
import { holdingOf, isWithdrawn } from './sites/withdrawal.js'
import { onSites } from './sites/wording.js'
import { accepting, carryOut, LeftAlone, type Work } from './sites/work.js'
import type { SitesTerms, Terms } from './terms.js'

/** How often a site's run looks whether its rollout is still running. */
const WATCH_MS = 1000
/** A site that cannot be reached is tried once more, and then counts as failed. */
const SITE_ATTEMPTS = 2

const MOVED_ON: Problem = {
  code: 'NOT_NEWER',
  message: 'left alone: a version that is no lower has been installed since the rollout began',
}

/** A batch of a fleet's rollout is one site. One that could not be previewed has only its id. */
export interface SiteBatch extends Partial<Pick<Intent, 'risks' | 'installed'>> {
  site: string
}

/** The id under which the fleet's ledger has a package of a rollout. */
export function bodyId(rollout: string, digest: string): string {
  return `${rollout} ${digest}`
}

/**
 * The batches of a fleet's rollouts. Each is a whole `apply` or `rollback` on one site, so doing it twice does no harm.
 */
export function siteBatches(
  home: Context,
  own: Members,
  onBatch?: (report: FleetReport, rollout: string, site: string) => void,
): Batches<SiteBatch> {
  let last: { run: string; ready: Promise<[Members, Incoming[]]> } | undefined
  const prepared = (terms: Terms): Promise<[Members, Incoming[]]> => {
    const ready = last?.run === terms.run ? last.ready : prepare(home, own, terms)
    last = { run: terms.run, ready }
    return ready.catch((error: unknown) => {
      last = undefined
      throw error
    })
  }
  return {
    async do({ id, terms }, batch, turn) {
      const [members, incoming] = await prepared(terms)
      const { site } = batch
      const tally = new FleetTally([{ id: site }], null)
      // A list that cannot be read is no fault of this site's, and halts the rollout.
      const listed = await members.find(site).catch((error: unknown) => {
        if (!(error instanceof SeedkeepError) || error.code !== 'NOT_FOUND') throw error
        return { id: site, settings: error, overrides: {} }
      })
      await members
        .open(listed)
        .then((context) => watched(home, turn, (signal) => take(context, { terms, batch, incoming, tally, signal })))
        .catch((error: unknown) => {
          if (mayPass(error) && !isFailure(error, 'timeout') && turn.attempt < SITE_ATTEMPTS) throw error
          tally.fail({ site, error: problemOf(error) })
        })
      const report = tally.report()
      if (report.sites.done === 0) return undefined
      return {
        size: 1,
        failed: report.sites.failed,
        ...samplesOf(report),
        totals: report.totals,
        again: batch,
        announce: () => onBatch?.(report, id, site),
      }
    },
    finish: async () => ({ failures: [], warnings: [] }),
  }
}

/** The ledger lists failures by tenant, so there the site's id takes that place. */
export function samplesOf({ failures, warnings }: FleetReport): {
  failures: { tenant: string; error: Problem }[]
  warnings: Problem[]
} {
  return {
    failures: failures.map(({ site, error }) => ({ tenant: site, error })),
    warnings: warnings.map(({ sites, ...warning }) => ({ ...warning, message: onSites(sites, warning.message) })),
  }
}

/**
 * The sites and the packages for a rollout. The sites get the env and the locale that it was previewed with, whatever
 * the worker's own are.
 */
async function prepare(home: Context, own: Members, { run, packages, sites }: Terms): Promise<[Members, Incoming[]]> {
  const { env, locale, order } = sites as SitesTerms
  const incoming: Incoming[] = []
  for (const { release: digest } of order.operation === 'apply' ? packages : []) {
    const stored = await home.database.read((session) => readRelease(session, bodyId(run, digest)))
    if (!stored) throw unreadableLedger("a rollout's package is missing from it. Start the rollout again.")
    incoming.push({ definition: readStored(unpackBody(stored.body)), problems: [], body: stored.body, digest })
  }
  return [own.under({ env, locale }), incoming]
}

interface Task {
  terms: Terms
  batch: SiteBatch
  incoming: Incoming[]
  tally: FleetTally
  signal: AbortSignal
}

async function take(context: SiteContext, { terms, batch, incoming, tally, signal }: Task): Promise<void> {
  const { order, tenants, canaryTenants, withdrawn } = terms.sites as SitesTerms
  const { site, risks = [], installed: previewed } = batch
  const work: Work = { order, incoming, canaryTenants }
  if (order.operation === 'rollback') {
    const { packages } = (await context.database.read(readSite)).state
    const ids = packages.filter(
      (one) => !one.uninstalled && isWithdrawn(holdingOf(one), withdrawn?.[one.id], order.options.to),
    )
    work.withdraws = () => ids.map(({ id }) => id)
  } else if (!previewed) work.order = { ...order, options: { ...order.options, ifNewer: true } }
  const accepts = accepting(terms.confirmsAll || risks)
  const confirm: Confirmer = (intent) => {
    const hasMovedOn = ({ definition: { id, version }, digest }: Incoming): boolean =>
      previewed !== undefined &&
      ![digest, previewed[id]].includes(intent.installed[id]) &&
      !isLower(intent.versions[id] ?? version, version)
    if (!incoming.some(hasMovedOn)) return accepts(intent)
    tally.warn(MOVED_ON, site)
    throw new LeftAlone()
  }
  tally.add(site, await carryOut(work, context, site, { confirm, tenants, signal }))
}

/** Gives `work` a signal that aborts once the rollout has stopped running. */
async function watched(
  home: Context,
  { isRunning }: Turn,
  work: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const stopped = new AbortController()
  const look = (): Promise<unknown> =>
    home.database.read(isRunning).then(
      (goesOn) => goesOn || stopped.abort(),
      () => undefined,
    )
  const timer = setInterval(look, WATCH_MS)
  await work(stopped.signal).finally(() => clearInterval(timer))
}
