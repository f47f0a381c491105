import * as z from 'zod'
import type { KeyInput } from '../catalog/keys.js'
import { asList } from '../collections.js'
import type { Transaction } from '../database/sources.js'
import { type Context, openContext, type SeededEvent, type SiteContext, warnOnStderr } from '../engine/context.js'
import { emptyReport, type Report } from '../engine/report/report.js'
import { type PackageSources, readIncoming, sourcesFor } from '../engine/request.js'
import { messageOf, SeedkeepError } from '../errors/error.js'
import { addTenant } from '../operations/add-tenant.js'
import { type AdoptOptions, adopt, adoptOptions } from '../operations/adopt.js'
import { apply } from '../operations/apply.js'
import { type CellOptions, cellOptions } from '../operations/chosen-cells.js'
import { claim } from '../operations/claim.js'
import { withTablesFinished } from '../operations/finish-tables.js'
import { forgetTenant } from '../operations/forget-tenant.js'
import { type LinkOptions, link, linkOptions } from '../operations/link.js'
import * as options from '../operations/options.js'
import { checked, keySchema, ownerSchema, text } from '../operations/options.js'
import { purge } from '../operations/purge.js'
import { type Drift, drift } from '../operations/queries/drift.js'
import { type Explanation, explain } from '../operations/queries/explain.js'
import { history, type PastRun } from '../operations/queries/history.js'
import { idOf, seededRecordIds } from '../operations/queries/ids.js'
import { listTenants, readStatus, type Status, type Tenant } from '../operations/queries/status.js'
import { type ReseedOptions, reseed, reseedOptions } from '../operations/reseed.js'
import { resolve } from '../operations/resolve.js'
import { revert } from '../operations/revert.js'
import { packageIds, type RollbackOptions, rollback, rollbackOptions } from '../operations/rollback.js'
import { sync, syncOptions } from '../operations/sync.js'
import { undo } from '../operations/undo.js'
import { uninstall } from '../operations/uninstall.js'
import { type Settings, tenantIdSchema } from '../settings.js'
import { Boots } from './boot.js'

/** Runs a call for whoever owns the site's connections, and so must wait for it before closing them. */
type Track = <T>(work: () => Promise<T>) => Promise<T>

/** Connects to nothing yet: the first operation does. */
export async function openSite(settings: Settings = {}): Promise<Site> {
  return new Site(await openContext(settings))
}

/** One database and its settings. */
export class Site {
  readonly #context: SiteContext
  readonly #track: Track
  readonly #inHand = new Set<Promise<unknown>>()
  readonly #listeners = new Set<(event: SeededEvent) => unknown>()
  readonly #boots = new Boots(() => emptyReport({ inProgress: true }))
  readonly #closing = new AbortController()
  #closed: Promise<void> | undefined

  /** @internal */
  constructor(context: SiteContext, track: Track = (work) => work()) {
    this.#track = track
    this.#context = { ...context, emit: (event) => this.#emit(event) }
  }

  /** Installs or upgrades packages. With none given: those in the settings, else what is installed, for every tenant. */
  apply(packages?: PackageSources, given: options.ApplyOptions = {}): Promise<Report> {
    const sources = sourcesFor(this.#context, packages)
    return this.#change(options.applyOptions, given, async (context, request) =>
      apply(context, await readIncoming(sources), request),
    )
  }

  /** `apply` for start-up: an older package changes nothing, and past `budgetMs` the run goes on in the background. */
  async boot(packages?: PackageSources, given: options.BootOptions = {}): Promise<Report> {
    const { budgetMs } = checked(options.bootOptions, given, 'options')
    const { budgetMs: _, ...rest } = given
    return this.#boots.within(budgetMs, this.apply(packages, { ...rest, ifNewer: true }))
  }

  /** Resolves with the last `boot`'s report once it is done, and rejects if it failed. */
  settled(): Promise<Report | undefined> {
    return this.#boots.settled()
  }

  /** Records a tenant and seeds it from what is installed. Throws if seeding fails. */
  addTenant(id: options.TenantId, given: options.AddTenantOptions = {}): Promise<Report> {
    return this.#change(options.addTenantOptions, given, (context, request) =>
      addTenant(context, checked(tenantIdSchema, id, 'id'), request),
    )
  }

  /** Gives a tenant the rows for the conditions that it meets now. Call it as the app changes its plan. Throws if that fails. */
  sync(id: options.TenantId, given: Omit<options.WriteOptions, 'tenants'> = {}): Promise<Report> {
    return this.#change(syncOptions, given, (context, request) =>
      sync(context, checked(tenantIdSchema, id, 'id'), request),
    )
  }

  /** Drops all that the ledger holds of a tenant, its journal included. Its rows stay. */
  forgetTenant(id: options.TenantId, given: options.LedgerOptions = {}): Promise<Report> {
    return this.#change(options.ledgerOptions, given, (context, request) =>
      forgetTenant(context, checked(tenantIdSchema, id, 'id'), request),
    )
  }

  tenants(given: options.TransactionOption = {}): Promise<Tenant[]> {
    return this.#perform(options.readOptions.omit({ tenant: true }), given, listTenants)
  }

  /** Starts the ledger on rows that earlier scripts seeded from these versions, oldest first. It writes no app row. */
  adopt(versions: PackageSources, given: AdoptOptions = {}): Promise<Report> {
    return this.#change(adoptOptions, given, async (context, request) =>
      adopt(context, await readIncoming(asList(versions)), request),
    )
  }

  /** Puts missing rows back, deleted ones too. */
  reseed(id: string, given: ReseedOptions = {}): Promise<Report> {
    return this.#change(reseedOptions, given, (context, request) => reseed(context, checked(text, id, 'id'), request))
  }

  /** Deletes seeded rows. Those tenants get no more of the package's until `reseed`. */
  purge(id: string, given: options.WriteOptions = {}): Promise<Report> {
    return this.#change(options.writeOptions, given, (context, request) =>
      purge(context, checked(text, id, 'id'), request),
    )
  }

  /** Takes the shipped value over an edit: for an object, a row or some cells. */
  revert(id: string, given: CellOptions): Promise<Report> {
    return this.#change(cellOptions, given, (context, request) => revert(context, checked(text, id, 'id'), request))
  }

  /** Ends conflicts with the customer's value as it stands. Later fixes merge from there. */
  resolve(id: string, given: CellOptions): Promise<Report> {
    return this.#change(cellOptions, given, (context, request) => resolve(context, checked(text, id, 'id'), request))
  }

  /** Says that a row is a record's, as for one that was renamed before `adopt`. It writes no app row. */
  link(id: string, given: LinkOptions): Promise<Report> {
    return this.#change(linkOptions, given, (context, request) => link(context, checked(text, id, 'id'), request))
  }

  /** Gives the rows that are both seeded and unowned to `owner`. The first owner also gets those that land later. */
  claim(owner: options.TenantId, given: options.WriteOptions = {}): Promise<Report> {
    return this.#change(options.writeOptions, given, (context, request) =>
      claim(context, checked(ownerSchema, owner, 'owner'), request),
    )
  }

  /** Puts back the customer values and rows that a run overwrote or deleted. */
  undo(run: string, given: options.WriteOptions = {}): Promise<Report> {
    return this.#change(options.writeOptions, given, (context, request) =>
      undo(context, checked(text, run, 'run'), request),
    )
  }

  /** Withdraws a package's newest release, or those since `to`, as if they had never shipped. It always needs confirming. */
  rollback(id: string | readonly string[], given: RollbackOptions = {}): Promise<Report> {
    return this.#change(rollbackOptions, given, (context, request) =>
      rollback(context, checked(packageIds, id, 'id'), request),
    )
  }

  /** Stops following a package. Its tables and rows stay and, without `forget`, so does the memory of edits and deletions. */
  uninstall(id: string, given: options.LedgerOptions & { forget?: boolean } = {}): Promise<Report> {
    return this.#change(options.uninstallOptions, given, (context, request) =>
      uninstall(context, checked(text, id, 'id'), request),
    )
  }

  /** Each installed package's version, and where each tenant stands with it. */
  status(
    given: options.TransactionOption & { tenant?: options.TenantId | readonly options.TenantId[] } = {},
  ): Promise<Status> {
    return this.#perform(options.statusOptions, given, (context, { tenant }) =>
      readStatus(context, tenant === undefined ? undefined : asList(tenant)),
    )
  }

  /** The rows that customers edited or deleted, a page at a time. */
  drift(given: options.DriftOptions = {}): Promise<Drift> {
    return this.#perform(options.driftOptions, given, drift)
  }

  /** Why a record's row is as it is, and what would change that. `{ row: ID }` may stand for the key. */
  explain(
    object: string,
    key: KeyInput | (options.ExplainOptions & { row: KeyInput }) | undefined,
    given: options.ExplainOptions = {},
  ): Promise<Explanation> {
    const isOptions = typeof key === 'object' && key !== null && 'row' in key
    return this.#perform(
      options.explainOptions,
      isOptions ? { ...key, ...given } : given,
      async (context, { tenant, row }) =>
        explain(context, {
          object: checked(text, object, 'object'),
          key: isOptions ? undefined : checked(keySchema.optional(), key, 'key'),
          row,
          tenant,
        }),
    )
  }

  /** The id of a record's row as text, or null if it has none. A composite id is a JSON list. */
  idOf(object: string, key: KeyInput, given: options.ReadOptions = {}): Promise<string | null> {
    return this.#perform(options.readOptions, given, (context, { tenant }) =>
      idOf(context, checked(text, object, 'object'), checked(keySchema, key, 'key'), tenant),
    )
  }

  /** The ids of the rows that Seedkeep inserted, and that are still there. */
  seededRecordIds(object: string, given: options.ReadOptions = {}): Promise<string[]> {
    return this.#perform(options.readOptions, given, (context, { tenant }) =>
      seededRecordIds(context, checked(text, object, 'object'), tenant),
    )
  }

  /** The runs that changed something, the newest first. */
  history(given: options.HistoryOptions = {}): Promise<PastRun[]> {
    return this.#perform(options.historyOptions, given, history)
  }

  /** Calls `listener` after each commit, once for each tenant whose rows changed. Returns a function that stops that. */
  on(event: 'seeded', listener: (event: SeededEvent) => unknown): () => void {
    checked(z.literal('seeded'), event, 'event')
    checked(options.callback(), listener, 'listener')
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  /** Waits for the work in hand, then closes the connections that Seedkeep opened. */
  close(): Promise<void> {
    this.#closing.abort()
    this.#closed ??= Promise.allSettled(this.#inHand).then(() => this.#context.database.close())
    return this.#closed
  }

  /** @internal For the other entry points, whose work `close` waits for too. */
  static use<T>(site: Site, work: (context: SiteContext, closing: AbortSignal) => Promise<T>): Promise<T> {
    if (Object(site) !== site || !(#context in site))
      return Promise.reject(new SeedkeepError('INVALID_REQUEST', 'Expected a site, as openSite gives it.'))
    return site.#perform(options.readOptions, {}, () => work(site.#context, site.#closing.signal))
  }

  /** Calls the listeners. The rows are committed by now, so a listener that throws only causes a warning. */
  #emit(event: SeededEvent): void {
    for (const listener of this.#listeners) {
      new Promise((resolve) => resolve(listener(event))).catch((error: unknown) =>
        warnOnStderr(`a seeded listener failed: ${messageOf(error)}`),
      )
    }
  }

  /** For a call that writes. */
  #change<Request extends { transaction?: Transaction; dryRun?: boolean }>(
    schema: z.ZodType<Request>,
    given: unknown,
    work: (context: Context, request: Request) => Promise<Report>,
  ): Promise<Report> {
    return this.#perform(schema, given, (context, request) =>
      withTablesFinished(context, request, () => work(context, request)),
    )
  }

  async #perform<Request extends { transaction?: Transaction }, T>(
    schema: z.ZodType<Request>,
    given: unknown,
    work: (context: Context, request: Request) => Promise<T>,
  ): Promise<T> {
    const request = checked(schema, given, 'options')
    if (this.#closed) throw new SeedkeepError('SITE_CLOSED', 'The site is closed. Open another with openSite.')
    // Only the caller knows when its transaction commits, so no event is emitted from there.
    const result = this.#track(() =>
      request.transaction
        ? this.#context.database.within(request.transaction, (database) =>
            work({ ...this.#context, database, borrowed: true, emit: () => undefined }, request),
          )
        : work(this.#context, request),
    )
    this.#inHand.add(result)
    return result.finally(() => this.#inHand.delete(result))
  }
}
