import type { Connections } from '../database/connections.js'
import type { Database } from '../database/dialect.js'
import { openDatabase, type SiteDatabase } from '../database/open.js'
import { hasSchemasAndPolicies } from '../database/sources.js'
import { SeedkeepError } from '../errors/error.js'
import { printable } from '../errors/wording.js'
import { LEDGER_TABLES } from '../ledger/tables.js'
import { loadGenerators } from '../schema/existing/generators.js'
import { placesOf, resolveSettings, type Settings } from '../settings.js'
import type { TargetContext } from './plan/target.js'
import { BATCH_SIZE, type BatchSize } from './schedule.js'
import type { Supervision } from './supervision.js'

export interface SeededEvent {
  /** Null for the global rows. */
  tenant: string | null
  objects: string[]
  run: string
}

/** What every operation works with. */
export interface Context extends TargetContext {
  database: Database
  /** The database is the caller's open transaction. */
  borrowed: boolean
  batchSize: BatchSize
  emit(event: SeededEvent): void
  supervision?: Supervision
}

/** A site's own, and not that of a caller's transaction. */
export type SiteContext = Context & { database: SiteDatabase }

export function warnOnStderr(message: string): void {
  console.warn(printable(`seedkeep: warning: ${message}`))
}

/** What a site has in common with others. */
interface Sharing {
  connections?: Connections
  targets?: Context['memory']['shared']
}

/** Connects to nothing yet. */
export async function openContext(given: Settings, { connections, targets }: Sharing = {}): Promise<SiteContext> {
  const resolved = resolveSettings(given)
  if (resolved.sites)
    throw new SeedkeepError(
      'INVALID_SETTINGS',
      "These settings have sites. Open them with openFleet, from 'seedkeep/fleet'.",
    )
  const settings = hasSchemasAndPolicies(resolved.database) ? resolved : { ...resolved, rowSecurity: undefined }
  const places = { ...placesOf(settings), ledgerTables: LEDGER_TABLES }
  const database = await openDatabase(settings.database, settings.lockTimeoutMs, places, connections)
  const tenants = settings.rowSecurity ? 1 : Number(process.env.SEEDKEEP_TEST_BATCH_SIZE) || BATCH_SIZE.tenants
  return {
    settings,
    database,
    idMakers: await loadGenerators(settings),
    borrowed: false,
    batchSize: { ...BATCH_SIZE, tenants },
    memory: { shared: targets },
    emit: () => undefined,
  }
}
