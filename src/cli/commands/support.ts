import type { DriftOptions } from '../../operations/options.js'
import { EXIT, type SiteFlags } from '../flags.js'
import { printStatus } from '../output/status.js'
import { printDrift, printExplanation, printHistory } from '../output/support.js'
import { printJson } from '../output/terminal.js'
import { Remote } from '../remote.js'
import { withSite } from '../site.js'

async function show<T>(flags: SiteFlags, reading: Promise<T>, printForPeople: (result: T) => void): Promise<number> {
  if (flags.json) printJson(await reading)
  else printForPeople(await reading)
  return EXIT.done
}

export function status(flags: SiteFlags & { tenant?: string[] }): Promise<number> {
  const { server, tenant } = flags
  const reading =
    server === undefined ? withSite(flags, (site) => site.status({ tenant })) : new Remote(server).status(tenant)
  return show(flags, reading, printStatus)
}

export function drift(flags: SiteFlags & Omit<DriftOptions, 'transaction'>): Promise<number> {
  const { tenant, object, state, undelivered, limit, cursor } = flags
  return show(
    flags,
    withSite(flags, (site) => site.drift({ tenant, object, state, undelivered, limit, cursor })),
    (page) => printDrift(page, flags),
  )
}

export function explain(
  object: string,
  key: string | undefined,
  flags: SiteFlags & { tenant?: string; row?: string },
): Promise<number> {
  return show(
    flags,
    withSite(flags, (site) => site.explain(object, key, { tenant: flags.tenant, row: flags.row })),
    printExplanation,
  )
}

export function history(
  flags: SiteFlags & { limit?: number; before?: string; operation?: string; tenant?: string },
): Promise<number> {
  const { limit, before, operation, tenant } = flags
  return show(
    flags,
    withSite(flags, (site) => site.history({ limit, before, operation, tenant })),
    printHistory,
  )
}
