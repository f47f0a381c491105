import { type ApplyFlags, applyOptionsOf, fleetOptionsOf } from '../flags.js'
import { printError } from '../output/terminal.js'
import { Remote } from '../remote.js'
import { settingsFor } from '../settings.js'
import { conclude, confirming, writeAcross } from '../write.js'

export async function apply(packages: string[], flags: ApplyFlags): Promise<number> {
  if (flags.server !== undefined) {
    const remote = new Remote(flags.server)
    const sources = packages.length > 0 ? packages : ((await settingsFor(flags)).packages ?? [])
    if (flags.full)
      printError('warning: a server sends only the first cells and records of each dataset, even for --full')
    return conclude(
      await confirming(flags, (options) =>
        remote.apply(sources, { ...options, ...applyOptionsOf(flags), ...fleetOptionsOf(flags) }),
      ),
      flags,
    )
  }
  return writeAcross(
    flags,
    (site, options) =>
      site.apply(packages.length > 0 ? packages : undefined, {
        ...options,
        ...applyOptionsOf(flags),
        full: flags.full,
      }),
    true,
  )
}

export function plan(packages: string[], flags: ApplyFlags): Promise<number> {
  return apply(packages, { ...flags, dryRun: true })
}
