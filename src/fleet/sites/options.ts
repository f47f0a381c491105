import * as z from 'zod'
import { unique } from '../../collections.js'
import {
  type ApplyOptions,
  applyOptions,
  bootOptions,
  type DriftOptions,
  driftOptions,
  type HistoryOptions,
  historyOptions,
  statusOptions,
  type TenantId,
} from '../../operations/options.js'
import { type RollbackOptions, rollbackOptions } from '../../operations/rollback.js'
import { tenantIdSchema } from '../../settings.js'
import { siteIdSchema } from './list.js'

export type SiteId = string | number | bigint

export interface SitesOptions {
  /** Default: all. */
  sites?: readonly SiteId[]
  /** How many sites are worked on at once, and so how many connections are open. Default: 4. */
  concurrency?: number
}

export interface PaceOptions {
  /** How many sites go first. The others wait until those are done. */
  canary?: number
  /** The same, by name. */
  canarySites?: readonly SiteId[]
  /** Where the run covers one site: the tenants that go first. */
  canaryTenants?: readonly TenantId[]
  /** Halt once more sites than this have failed. Default: none of the canary, and any number after it. */
  maxFailures?: number
}

type NotAcross = 'transaction' | 'landedIds'
export type SitesApplyOptions = Omit<ApplyOptions, NotAcross> & SitesOptions & PaceOptions
export type SitesBootOptions = Omit<SitesApplyOptions, 'ifNewer'> & { budgetMs?: number }
export type SitesRollbackOptions = Omit<RollbackOptions, NotAcross> & SitesOptions & PaceOptions
export type SitesStatusOptions = SitesOptions & { tenant?: TenantId | readonly TenantId[] }
export type SitesDriftOptions = Omit<DriftOptions, 'transaction'> & SitesOptions
export type SitesHistoryOptions = Omit<HistoryOptions, 'transaction'> & SitesOptions

const siteIds = z.array(siteIdSchema).transform(unique)
const SITES = { sites: siteIds.optional(), concurrency: z.number().int().min(1).max(64).default(4) }

export const TENANTS_PACE = {
  canary: z.number().int().min(0).default(0),
  canaryTenants: z.array(tenantIdSchema).min(1).optional(),
  maxFailures: z.number().int().min(0).optional(),
}
const PACE = { ...TENANTS_PACE, canarySites: z.array(siteIdSchema).min(1).optional() }
const NOT_ACROSS = { transaction: true, landedIds: true } as const

export const sitesApplyOptions = applyOptions.omit(NOT_ACROSS).extend({ ...SITES, ...PACE })
export const sitesBootOptions = bootOptions.omit(NOT_ACROSS).extend({ ...SITES, ...PACE })
export const sitesRollbackOptions = rollbackOptions.omit(NOT_ACROSS).extend({ ...SITES, ...PACE })
export const sitesStatusOptions = statusOptions.omit({ transaction: true }).extend(SITES)
export const sitesDriftOptions = driftOptions.omit({ transaction: true }).extend(SITES)
export const sitesHistoryOptions = historyOptions.omit({ transaction: true }).extend(SITES)

/** What `apply` and `rollback` both take. */
export type RunRequest = Omit<z.output<typeof sitesRollbackOptions>, 'to'>
