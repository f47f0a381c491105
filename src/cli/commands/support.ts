import type { Site } from '../../site/site.js'
import { EXIT, type SiteFlags } from '../flags.js'
import { printStatus } from '../output/status.js'
import { printDrift, printExplanation, printHistory } from '../output/support.js'
import { printJson } from '../output/terminal.js'
import { withSite } from '../site.js'

async function show<T>(
  flags: SiteFlags,
  read: (site: Site) => Promise<T>,
  printForPeople: (result: T) => void,
): Promise<number> {
  const result = await withSite(flags, read)
  if (flags.json) printJson(result)
  else printForPeople(result)
  return EXIT.done
}

export function status(flags: SiteFlags & { tenant?: string[] }): Promise<number> {
  return show(flags, (site) => site.status({ tenant: flags.tenant }), printStatus)
}

export function drift(
  flags: SiteFlags & { tenant?: string; object?: string; limit?: number; cursor?: string },
): Promise<number> {
  const { tenant, object, limit, cursor } = flags
  return show(flags, (site) => site.drift({ tenant, object, limit, cursor }), printDrift)
}

export function explain(object: string, key: string, flags: SiteFlags & { tenant?: string }): Promise<number> {
  return show(flags, (site) => site.explain(object, key, { tenant: flags.tenant }), printExplanation)
}

export function history(flags: SiteFlags & { limit?: number; before?: string }): Promise<number> {
  return show(flags, (site) => site.history({ limit: flags.limit, before: flags.before }), printHistory)
}
