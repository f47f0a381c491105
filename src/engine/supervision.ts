import { SeedkeepError } from '../errors/error.js'
import type { SiteState } from '../ledger/site.js'

/** Ties a run to the preview that an operator saw. The console puts it in the context of a single call. */
export interface Supervision {
  /** The id that the run takes, so that its page can be opened while it lasts. */
  run?: string
  /** What was installed at the preview. The run is refused if that has changed, and stops if it changes midway. */
  stamp?: string
  onPreview?(foreseen: Foreseen): void
}

/** What a dry run knows beyond its report. */
export interface Foreseen {
  stamp: string
  changed: boolean
  /** How many tenants would change, or fail. */
  tenants: number
  /** Differs where other values of customers would be overwritten or deleted. */
  losses: string
}

/** Names all that is installed. */
export function stampOf({ packages }: SiteState): string {
  return JSON.stringify(packages.map(({ id, release, mode, uninstalled }) => [id, release, mode, uninstalled]))
}

export function assertAsPreviewed({ stamp }: Supervision, state: SiteState): void {
  if (stamp === undefined || stamp === stampOf(state)) return
  throw new SeedkeepError('CONFIRMATION_REQUIRED', 'What is installed has changed since the preview. Preview it again.')
}
