import { z } from 'zod'
import { asList } from '../collections.js'
import { openDatabase, type SiteDatabase, type Transaction } from '../database/open.js'
import { SeedkeepError } from '../errors/error.js'
import type { PackageSource } from '../package/load.js'
import { type Context, loadIdMakers } from './context.js'
import { addTenant, apply, readAll } from './operations/apply.js'
import { listTenants, readStatus, type Status, type Tenant } from './operations/status.js'
import {
  type AddTenantOptions,
  type ApplyOptions,
  addTenantOptions,
  applyOptions,
  checked,
  type TenantId,
  type TransactionOption,
  transactionOption,
} from './options.js'
import type { Report } from './report.js'
import { resolveSettings, type Settings, tenantIdSchema } from './settings.js'

/** Connects to nothing yet: the first operation does. */
export async function openSite(settings: Settings = {}): Promise<Site> {
  const resolved = resolveSettings(settings)
  const database = await openDatabase(resolved.database, resolved.lockTimeoutMs)
  return new Site({ settings: resolved, idMakers: await loadIdMakers(resolved), memory: {} }, database)
}

const statusOptions = z.strictObject({
  ...transactionOption,
  tenant: z.union([tenantIdSchema, z.array(tenantIdSchema)]).optional(),
})

/** One database and its settings. */
export class Site {
  readonly #context: Context
  readonly #database: SiteDatabase
  readonly #inHand = new Set<Promise<unknown>>()
  #closed: Promise<void> | undefined

  /** @internal */
  constructor(shared: Pick<Context, 'settings' | 'idMakers' | 'memory'>, database: SiteDatabase) {
    this.#database = database
    this.#context = { ...shared, database, borrowed: false, emit: () => undefined }
  }

  /** Installs or upgrades packages. With none given: those in the settings, else what is installed, for every tenant. */
  async apply(packages?: PackageSource | readonly PackageSource[], options: ApplyOptions = {}): Promise<Report> {
    const request = checked(applyOptions, options, 'options')
    const sources = packages === undefined ? this.#context.settings.packages : asList(packages)
    return this.#perform(request, async (context) => apply(context, await readAll(sources), request))
  }

  /** Records a tenant and seeds it from what is installed. Throws if seeding fails. */
  async addTenant(id: TenantId, options: AddTenantOptions = {}): Promise<Report> {
    const request = checked(addTenantOptions, options, 'options')
    return this.#perform(request, (context) => addTenant(context, checked(tenantIdSchema, id, 'id'), request))
  }

  async tenants(options: TransactionOption = {}): Promise<Tenant[]> {
    return this.#perform(checked(z.strictObject(transactionOption), options, 'options'), listTenants)
  }

  /** Each installed package's version, and where each tenant stands with it. */
  async status(options: TransactionOption & { tenant?: TenantId | readonly TenantId[] } = {}): Promise<Status> {
    const request = checked(statusOptions, options, 'options')
    return this.#perform(request, (context) =>
      readStatus(context, request.tenant === undefined ? undefined : asList(request.tenant)),
    )
  }

  /** Waits for the work in hand, then closes the connections that Seedkeep opened. */
  close(): Promise<void> {
    this.#closed ??= Promise.allSettled(this.#inHand).then(() => this.#database.close())
    return this.#closed
  }

  async #perform<T>(
    { transaction }: { transaction?: Transaction },
    work: (context: Context) => Promise<T>,
  ): Promise<T> {
    if (this.#closed) throw new SeedkeepError('SITE_CLOSED', 'The site is closed. Open another with openSite.')
    const result = transaction ? this.#within(transaction, work) : work(this.#context)
    this.#inHand.add(result)
    return result.finally(() => this.#inHand.delete(result))
  }

  #within<T>(transaction: Transaction, work: (context: Context) => Promise<T>): Promise<T> {
    // Only the caller knows when its transaction commits, so no event is emitted.
    return this.#database.within(transaction, (database) =>
      work({ ...this.#context, database, borrowed: true, emit: () => undefined }),
    )
  }
}
