import type { Database } from '../database/dialect.js'
import { openDatabase, type SiteDatabase } from '../database/open.js'
import { printable } from '../errors/wording.js'
import type { LedgerSite } from '../ledger/site.js'
import { type ResolvedSettings, resolveSettings, type Settings } from '../settings.js'
import type { Prepared } from './plan/target.js'

export interface SeededEvent {
  /** Null for the global rows. */
  tenant: string | null
  objects: string[]
  run: string
}

/** What every operation works with. */
export interface Context {
  settings: ResolvedSettings
  /** By the table's name in the settings. */
  idMakers: Map<string, () => string>
  database: Database
  /** The database is the caller's open transaction. */
  borrowed: boolean
  /** What the last run worked out. Each run checks it against the database before use. */
  memory: { site?: LedgerSite; prepared?: Prepared }
  emit(event: SeededEvent): void
}

/** A site's own, and not that of a caller's transaction. */
export type SiteContext = Context & { database: SiteDatabase }

export function warnOnStderr(message: string): void {
  console.warn(printable(`seedkeep: warning: ${message}`))
}

/** Connects to nothing yet. */
export async function openContext(given: Settings): Promise<SiteContext> {
  const settings = resolveSettings(given)
  const database = await openDatabase(settings.database, settings.lockTimeoutMs)
  return {
    settings,
    database,
    idMakers: await loadIdMakers(settings),
    borrowed: false,
    memory: {},
    emit: () => undefined,
  }
}

/** Loaded before any transaction, which on SQLite must not wait for an import. */
export async function loadIdMakers({ tables }: ResolvedSettings): Promise<Context['idMakers']> {
  const makers: Context['idMakers'] = new Map()
  for (const [name, { id }] of Object.entries(tables)) {
    if (id === 'cuid2') makers.set(name, (await import('@paralleldrive/cuid2')).createId)
    if (id === 'ulid') makers.set(name, (await import('ulid')).monotonicFactory())
    if (typeof id === 'function') makers.set(name, () => String(id()))
  }
  return makers
}
