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

export function drift(
  flags: SiteFlags & { tenant?: string; object?: string; limit?: number; cursor?: string },
): Promise<number> {
  const { tenant, object, limit, cursor } = flags
  return show(
    flags,
    withSite(flags, (site) => site.drift({ tenant, object, limit, cursor })),
    printDrift,
  )
}

export function explain(object: string, key: string, flags: SiteFlags & { tenant?: string }): Promise<number> {
  return show(
    flags,
    withSite(flags, (site) => site.explain(object, key, { tenant: flags.tenant })),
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
