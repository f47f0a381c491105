import { getOrAdd } from '../../collections.js'
import { Connections } from '../../database/connections.js'
import { canQueue, kindOf, schemaInUrl } from '../../database/sources.js'
import { openContext, type SiteContext } from '../../engine/context.js'
import { SharedTargets } from '../../engine/plan/shared-targets.js'
import type { Target } from '../../engine/plan/target.js'
import type { Supervision } from '../../engine/supervision.js'
import { messageOf, SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { withoutPassword } from '../../errors/wording.js'
import { DEFAULT_LEDGER, LONGEST_LEDGER_NAME, type ResolvedSettings } from '../../settings.js'
import { choose, type ListedSite, listSites } from './list.js'

/** Sites with the same settings share compiled packages. This many different sets of settings get such a cache. */
const KINDS_KEPT = 16
const LIST_KEPT_MS = 10_000
const HOME_SUFFIX = '_fleet'

export interface SiteFailure {
  site: string
  error: Problem
}

/** Ties an operation on a fleet to its preview, site by site. */
export interface FleetSupervision {
  /** The id of its rollout, if it starts one. */
  run?: string
  of(site: string): Supervision
}

/** A fleet's sites, and what they share. */
export class Members {
  readonly #connections: Connections
  readonly #targets = new Map<string, SharedTargets<Target>>()
  #lastList: { at: number; sites: Promise<Map<string, ListedSite>> } | undefined
  #home: Promise<SiteContext> | undefined

  constructor(
    readonly settings: ResolvedSettings,
    readonly parent?: Members,
    readonly supervision?: FleetSupervision,
  ) {
    this.#connections = parent ? parent.#connections : new Connections()
  }

  /** The same sites on the same connections, under other settings. */
  under(settings: Partial<ResolvedSettings>): Members {
    return new Members({ ...this.settings, ...settings }, this)
  }

  supervised(supervision: FleetSupervision): Members {
    return new Members(this.settings, this, supervision)
  }

  async list(ids?: readonly string[]): Promise<ListedSite[]> {
    return choose(await listSites(this.settings), ids)
  }

  /** An app may ask for a site with each request, so the list is read again only if it is old or lacks the id. */
  async find(id: string): Promise<ListedSite> {
    const last = this.#lastList
    const known = last && Date.now() - last.at < LIST_KEPT_MS && (await last.sites.catch(() => undefined))?.get(id)
    if (known) return known
    const sites = this.list().then((all) => new Map(all.map((site) => [site.id, site])))
    this.#lastList = { at: Date.now(), sites }
    return choose([...(await sites).values()], [id])[0] as ListedSite
  }

  /** It holds no connection between transactions, and so needs no closing. */
  async open(site: ListedSite): Promise<SiteContext> {
    if (site.settings instanceof SeedkeepError) throw site.settings
    const context = await openContext(site.settings, {
      connections: this.#connections,
      targets: this.#targetsFor(site.settings, site.overrides),
    })
    return { ...context, supervision: this.supervision?.of(site.id) }
  }

  /** Keeps to this many connections while `work` runs. */
  within<T>(concurrency: number, work: () => Promise<T>): Promise<T> {
    return this.#connections.within(concurrency, work)
  }

  /** Calls `work` for each site, some at a time, until `isOver`. It gives the sites for which that threw. */
  async each(
    sites: readonly ListedSite[],
    concurrency: number,
    work: (context: SiteContext, site: ListedSite) => Promise<void>,
    isOver = (): boolean => false,
  ): Promise<SiteFailure[]> {
    const failures: (SiteFailure | undefined)[] = []
    let next = 0
    const lane = async (): Promise<void> => {
      while (next < sites.length && !isOver()) {
        const [at, site] = [next, sites[next++] as ListedSite]
        await this.open(site)
          .then((context) => work(context, site))
          .catch((error: unknown) => {
            failures[at] = { site: site.id, error: problemOf(error) }
          })
      }
    }
    await this.within(concurrency, () => Promise.all(Array.from({ length: concurrency }, lane)))
    return failures.filter((failure) => failure !== undefined)
  }

  /** The ledger that holds the fleet's rollouts, in `queue` or else in `database`. Undefined if neither is PostgreSQL. */
  async home(): Promise<SiteContext | undefined> {
    if (this.parent) return this.parent.home()
    const { queue, database, ledger = DEFAULT_LEDGER, lockTimeoutMs } = this.settings
    if (!canQueue(queue ?? database)) return undefined
    const name = `${ledger.slice(0, LONGEST_LEDGER_NAME - HOME_SUFFIX.length)}${HOME_SUFFIX}`
    this.#home ??= openContext({ database: queue ?? database, ledger: name, lockTimeoutMs })
    return this.#home
  }

  async close(): Promise<void> {
    await this.#connections.close()
    await (await this.#home?.catch(() => undefined))?.database.close()
  }

  /** Two functions in the settings cannot be compared, so a site that has one of its own shares nothing. */
  #targetsFor({ database }: ResolvedSettings, overrides: object): SharedTargets<Target> | undefined {
    let hasFunction = false
    const kind = JSON.stringify([kindOf(database), schemaInUrl(database), overrides], (_, value: unknown) => {
      hasFunction ||= typeof value === 'function'
      return typeof value === 'bigint' ? String(value) : value
    })
    const isKept = this.#targets.has(kind) || this.#targets.size < KINDS_KEPT
    return hasFunction || !isKept ? undefined : getOrAdd(this.#targets, kind, () => new SharedTargets<Target>())
  }
}

/** Why a whole site failed, with no password in it. */
export function problemOf(error: unknown): Problem {
  const code = error instanceof SeedkeepError ? error.code : 'INTERNAL_ERROR'
  return { code, message: withoutPassword(messageOf(error)) }
}
