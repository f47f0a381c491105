import { type PackageSources, sourcesFor } from '../../engine/request.js'
import { checked } from '../../operations/options.js'
import { Fleet } from './fleet.js'
import { type SitesApplyOptions, sitesApplyOptions } from './options.js'
import type { FleetReport } from './report.js'
import { runAcross } from './run.js'
import { applying } from './start.js'

/** On each site, the plan for someone who may only read. */
export function readersFleetPlan(
  fleet: Fleet,
  packages: PackageSources,
  given: SitesApplyOptions,
): Promise<FleetReport> {
  return Fleet.use(fleet, async (members) => {
    const options = checked(sitesApplyOptions, { ...given, dryRun: true }, 'options')
    const run = await applying(members, sourcesFor(members, packages), options)
    return runAcross({ ...run, work: { ...run.work, isForReader: true } })
  })
}
