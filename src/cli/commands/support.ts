import type { FleetDrift } from '../../fleet/sites/drift.js'
import type { FleetHistory } from '../../fleet/sites/history.js'
import type { FleetStatus } from '../../fleet/sites/status.js'
import type { DriftOptions } from '../../operations/options.js'
import type { Drift } from '../../operations/queries/drift.js'
import type { PastRun } from '../../operations/queries/history.js'
import type { Status } from '../../operations/queries/status.js'
import { EXIT, type SiteFlags } from '../flags.js'
import { printFleetStatus, printSiteFailures } from '../output/sites.js'
import { printStatus } from '../output/status.js'
import { printDrift, printExplanation, printHistory } from '../output/support.js'
import { printJson } from '../output/terminal.js'
import { Remote } from '../remote.js'
import { isFleet, withOwner, withSite } from '../site.js'

/** Prints a query's result, and returns the exit status. That is a failure if any site of a fleet could not be read. */
async function show<T extends object>(
  flags: SiteFlags,
  reading: Promise<T>,
  printForPeople: (result: T) => void,
): Promise<number> {
  const result = await reading
  if (flags.json) printJson(result)
  else printForPeople(result)
  return 'failures' in result && (result.failures as unknown[]).length > 0 ? EXIT.failed : EXIT.done
}

export function status(flags: SiteFlags & { tenant?: string[] }): Promise<number> {
  const { server, tenant, site: sites } = flags
  const reading =
    server === undefined
      ? withOwner<Status | FleetStatus>(flags, (owner) =>
          isFleet(owner) ? owner.status({ tenant, sites }) : owner.status({ tenant }),
        )
      : new Remote(server).status(tenant, sites)
  return show(flags, reading, (found) => ('sites' in found ? printFleetStatus(found) : printStatus(found)))
}

export function drift(flags: SiteFlags & Omit<DriftOptions, 'transaction'>): Promise<number> {
  const { tenant, object, state, undelivered, limit, cursor, site: sites } = flags
  const query = { tenant, object, state, undelivered, limit, cursor }
  return show(
    flags,
    withOwner<Drift | FleetDrift>(flags, (owner) =>
      isFleet(owner) ? owner.drift({ ...query, sites }) : owner.drift(query),
    ),
    (page) => {
      printDrift(page, flags)
      if ('failures' in page) printSiteFailures(page.failures)
    },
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
  const { limit, before, operation, tenant, site: sites } = flags
  const filter = { limit, before, operation, tenant }
  return show(
    flags,
    withOwner<PastRun[] | FleetHistory>(flags, (owner) =>
      isFleet(owner) ? owner.history({ ...filter, sites }) : owner.history(filter),
    ),
    (found) => {
      printHistory('runs' in found ? found.runs : found)
      if ('runs' in found) printSiteFailures(found.failures)
    },
  )
}
