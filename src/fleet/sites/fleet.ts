import * as z from 'zod'
import type { Report } from '../../engine/report/report.js'
import { type PackageSources, sourcesFor } from '../../engine/request.js'
import { tenantsFailed } from '../../engine/run.js'
import { SeedkeepError } from '../../errors/error.js'
import { type ApplyOptions, applyOptions, checked } from '../../operations/options.js'
import { packageIds } from '../../operations/rollback.js'
import { resolveSettings, type Settings, type SiteSettings } from '../../settings.js'
import { Boots } from '../../site/boot.js'
import { Site } from '../../site/site.js'
import { type FleetDrift, fleetDrift } from './drift.js'
import { type FleetHistory, fleetHistory } from './history.js'
import { siteIdSchema, unlistedSite } from './list.js'
import { Members } from './members.js'
import { assertIsNew } from './new-site.js'
import * as options from './options.js'
import { type FleetReport, FleetTally } from './report.js'
import { runAcross } from './run.js'
import { applying, rollingBack } from './start.js'
import { type FleetStatus, fleetStatus } from './status.js'

/** Connects to nothing yet, and does not call `sites`: each operation does. */
export async function openFleet(settings: Settings): Promise<Fleet> {
  const resolved = resolveSettings(settings)
  if (!resolved.sites)
    throw new SeedkeepError('INVALID_SETTINGS', 'These settings have no sites. List them, or use openSite.')
  return new Fleet(new Members(resolved))
}

/** Many sites, each with a ledger of its own. One that fails, or cannot be reached, holds up no other. */
export class Fleet {
  readonly #members: Members
  readonly #inHand = new Set<Promise<unknown>>()
  readonly #boots = new Boots<FleetReport>(() => ({ ...new FleetTally([], null).report(), inProgress: true }))
  readonly #closing = new AbortController()
  #closed: Promise<void> | undefined

  /** @internal */
  constructor(members: Members) {
    this.#members = members
  }

  /** Installs or upgrades packages on every site. Nothing is written anywhere until all their hazards are confirmed. */
  apply(packages?: PackageSources, given: options.SitesApplyOptions = {}): Promise<FleetReport> {
    return this.#perform(options.sitesApplyOptions, given, async (members, request) =>
      runAcross(await applying(members, sourcesFor(members, packages), request)),
    )
  }

  /** `apply` for start-up, as on one site. */
  async boot(packages?: PackageSources, given: options.SitesBootOptions = {}): Promise<FleetReport> {
    const { budgetMs } = checked(options.sitesBootOptions, given, 'options')
    const { budgetMs: _, ...rest } = given
    return this.#boots.within(budgetMs, this.apply(packages, { ...rest, ifNewer: true }))
  }

  /** Resolves with the last `boot`'s report once it is done, and rejects if it failed. */
  settled(): Promise<FleetReport | undefined> {
    return this.#boots.settled()
  }

  /** Withdraws a package's newest release, or those since `to`. The sites that never got it stay as they are. */
  rollback(id: string | readonly string[], given: options.SitesRollbackOptions = {}): Promise<FleetReport> {
    return this.#perform(options.sitesRollbackOptions, given, async (members, request) =>
      runAcross(await rollingBack(members, checked(packageIds, id, 'id'), request)),
    )
  }

  status(given: options.SitesStatusOptions = {}): Promise<FleetStatus> {
    return this.#perform(options.sitesStatusOptions, given, fleetStatus)
  }

  drift(given: options.SitesDriftOptions = {}): Promise<FleetDrift> {
    return this.#perform(options.sitesDriftOptions, given, fleetDrift)
  }

  history(given: options.SitesHistoryOptions = {}): Promise<FleetHistory> {
    return this.#perform(options.sitesHistoryOptions, given, fleetHistory)
  }

  /** The ids of the sites, in the settings' order. */
  sites(): Promise<string[]> {
    return this.#perform(z.unknown(), undefined, async (members) => (await members.list()).map(({ id }) => id))
  }

  /** One site, by its id or by its entry. It borrows the fleet's connections, so there is no need to close it. */
  site(site: options.SiteId | SiteSettings): Promise<Site> {
    return this.#perform(z.unknown(), undefined, async (members) => {
      const listed =
        typeof site === 'object'
          ? unlistedSite(members.settings, site)
          : await members.find(checked(siteIdSchema, site, 'site'))
      return new Site(await members.open(listed), (work) => this.#track(work))
    })
  }

  /** Gives a new site its rows, as in the `transaction` that made its schema. It need not be listed yet. Throws if that fails. */
  async addSite(
    site: SiteSettings,
    { packages, ...given }: ApplyOptions & { packages?: PackageSources } = {},
  ): Promise<Report> {
    const sources = sourcesFor(this.#members, packages)
    if (sources.length === 0)
      throw new SeedkeepError('INVALID_REQUEST', 'Give addSite the packages, or list them in the settings.')
    const own = await this.site(site)
    await Site.use(own, (context) => assertIsNew(context, sources, checked(applyOptions, given, 'options').transaction))
    const report = await own.apply(packages, given)
    if (report.failures.length > 0 && !report.dryRun) throw tenantsFailed(report)
    return report
  }

  /** Waits for the work in hand, its sites' too, then closes the connections that Seedkeep opened. */
  close(): Promise<void> {
    this.#closing.abort()
    this.#closed ??= Promise.allSettled(this.#inHand).then(() => this.#members.close())
    return this.#closed
  }

  /** @internal For rollouts, whose work `close` waits for too. */
  static use<T>(fleet: Fleet, work: (members: Members, closing: AbortSignal) => Promise<T>): Promise<T> {
    return fleet.#track(() => work(fleet.#members, fleet.#closing.signal))
  }

  async #perform<Request, T>(
    schema: z.ZodType<Request>,
    given: unknown,
    work: (members: Members, request: Request) => Promise<T>,
  ): Promise<T> {
    const request = checked(schema, given, 'options')
    return this.#track(() => work(this.#members, request))
  }

  async #track<T>(work: () => Promise<T>): Promise<T> {
    if (this.#closed) throw new SeedkeepError('SITE_CLOSED', 'The fleet is closed. Open another with openFleet.')
    const result = work()
    this.#inHand.add(result)
    return result.finally(() => this.#inHand.delete(result))
  }
}
