import type { PaceOptions, SitesOptions } from '../fleet/sites/options.js'
import type { ApplyOptions } from '../operations/options.js'
import type { Env, Mode } from '../package/modes.js'

export const EXIT = { done: 0, failed: 1, pending: 2, needsConfirmation: 3 } as const

export interface SiteFlags {
  /** False with `--no-db`. */
  db?: string | false
  /** The URL of a `seedkeep serve` to go through. */
  server?: string
  site?: string[]
  config?: string
  env?: Env
  json?: boolean
}

export interface WriteFlags extends SiteFlags {
  tenant?: string[]
  dryRun?: boolean
  confirm?: string
  yes?: boolean
  check?: boolean
  full?: boolean
  markdown?: boolean
  concurrency?: number
  canary?: number
  canarySites?: string[]
  canaryTenants?: string[]
  maxFailures?: number
}

export interface ApplyFlags extends WriteFlags {
  ifNewer?: boolean
  strict?: boolean
  changeTenancy?: boolean
  mode?: Mode
  rename?: string[]
}

export function applyOptionsOf({ ifNewer, strict, mode, rename, changeTenancy }: ApplyFlags): ApplyOptions {
  return { ifNewer, strict, mode, rename, changeTenancy }
}

/** The options that only a fleet takes, apart from those that are not given. */
export function fleetOptionsOf({
  site: sites,
  concurrency,
  canary,
  canarySites,
  canaryTenants,
  maxFailures,
}: WriteFlags): SitesOptions & PaceOptions {
  const options = Object.entries({ sites, concurrency, canary, canarySites, canaryTenants, maxFailures })
  return Object.fromEntries(options.filter(([, value]) => value !== undefined))
}
