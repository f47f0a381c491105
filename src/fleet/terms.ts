import type { Context } from '../engine/context.js'
import type { Handoff } from '../engine/handoff.js'
import { loadGenerators } from '../schema/existing/generators.js'
import { invalidSettings, type ResolvedSettings } from '../settings.js'
import type { Order } from './sites/work.js'

/** What a rollout was started with. Workers need nothing else. */
export interface Terms extends Handoff {
  tenants: number
  isPartial: boolean
  canary: number
  maxFailures: number | null
  /** Absent in a fleet's rollout. */
  settings?: Omit<ResolvedSettings, OwnSetting>
  /** The tables whose ids come from a function, which cannot be stored. */
  idFunctions: string[]
  /** Present in a fleet's rollout. There `tenants` counts sites, and a package's `release` is its digest. */
  sites?: SitesTerms
}

/** A fleet's workers read its settings themselves, so that no site's credentials are stored. */
export interface SitesTerms extends Pick<ResolvedSettings, 'env' | 'locale'> {
  order: Order
  tenants?: string[]
  canaryTenants?: string[]
  /** In a rollback: by package, the holdings that it concerns. */
  withdrawn?: Record<string, string[]>
}

/** The settings that say how to reach the site, which each worker has for itself. */
const OWN_SETTINGS = [
  'database',
  'ledger',
  'schema',
  'rowSecurity',
  'packages',
  'lockTimeoutMs',
  'sites',
  'queue',
] as const
type OwnSetting = (typeof OWN_SETTINGS)[number]

export function settingsToStore(all: ResolvedSettings): Pick<Terms, 'settings' | 'idFunctions'> {
  const stored = Object.entries(all).filter(([name]) => !OWN_SETTINGS.includes(name as OwnSetting))
  const settings = Object.fromEntries(stored) as NonNullable<Terms['settings']>
  const idFunctions = Object.keys(settings.tables).filter((name) => typeof settings.tables[name]?.id === 'function')
  return { settings, idFunctions }
}

/** The worker's context under the rollout's settings, so that no worker can give a tenant another env or locale. */
export async function contextFor(own: Context, { settings: stored, idFunctions }: Terms): Promise<Context> {
  const missing = idFunctions.filter((name) => typeof own.settings.tables[name]?.id !== 'function')
  if (missing.length > 0)
    throw invalidSettings(
      missing.map((name) => ({
        code: 'INVALID_SETTINGS',
        path: `tables.${name}.id`,
        message: 'the rollout makes these ids with a function, and this worker has none',
        hint: 'Start the workers with the same settings file (--config), and resume.',
      })),
    )
  // A rollout that older code started lacks the newer settings.
  const { historyDays, keepReleases } = own.settings
  const reaching = Object.fromEntries(OWN_SETTINGS.map((name) => [name, own.settings[name]]))
  const settings = { historyDays, keepReleases, ...stored, ...reaching } as ResolvedSettings
  const functions = [...own.idMakers].filter(([name]) => idFunctions.includes(name))
  return { ...own, settings, idMakers: new Map([...(await loadGenerators(settings)), ...functions]), memory: {} }
}
