import type { z } from 'zod'
import { getOrAdd } from '../../collections.js'
import { readSite } from '../../ledger/site.js'
import type { PackageSource } from '../../package/load.js'
import { assertSuitsSites, type FleetRun } from './gate.js'
import type { Members } from './members.js'
import type { RunRequest, sitesApplyOptions, sitesRollbackOptions } from './options.js'
import { FleetTally } from './report.js'
import { concerned, type Holding, holdingOf, namesOf } from './withdrawal.js'
import { readOnce, type Work } from './work.js'

// What `apply` and `rollback` ask of the sites, whether this process does it or a rollout's workers.

export async function applying(
  members: Members,
  sources: readonly PackageSource[],
  { ifNewer, strict, full, changeTenancy, mode, rename, ...request }: z.output<typeof sitesApplyOptions>,
): Promise<FleetRun> {
  const options = { ifNewer, strict, full, changeTenancy, mode, rename, actor: request.actor }
  return begin(members, request, { order: { operation: 'apply', options }, incoming: await readOnce(sources) })
}

/** Reads what each site has first, since that decides which release is withdrawn. */
export async function rollingBack(
  members: Members,
  ids: readonly string[],
  { to, ...request }: z.output<typeof sitesRollbackOptions>,
): Promise<FleetRun> {
  const withdrawn = new Map<string, string[]>()
  const withdraws = (site: string): string[] => withdrawn.get(site) ?? []
  const order = { operation: 'rollback', options: { to, actor: request.actor } } as const
  const withdrawal: NonNullable<Work['withdrawal']> = { packages: [], holdings: {} }
  const run = await begin(members, request, { order, incoming: [], withdraws, withdrawal })
  /** By package, each different holding and the sites that have it. */
  const found = new Map(ids.map((id) => [id, new Map<string, { holding: Holding; sites: string[] }>()]))
  const failures = await members.each(run.sites, request.concurrency, async ({ database }, site) => {
    for (const installed of (await database.read(readSite)).state.packages) {
      const [holding, known] = [holdingOf(installed), found.get(installed.id)]
      if (known && !installed.uninstalled)
        getOrAdd(known, JSON.stringify(holding), () => ({ holding, sites: [] })).sites.push(site.id)
    }
  })
  for (const failure of failures) run.tally.fail(failure)
  for (const [id, known] of failures.length < run.sites.length ? found : []) {
    const groups = [...known.values()]
    const chosen = concerned(
      id,
      groups.map(({ holding }) => holding),
      to,
    )
    const { version, digest } = chosen.find(({ withdrew }) => !withdrew) ?? (chosen[0] as Holding)
    withdrawal.packages.push({ id, version, release: `not ${digest}` })
    withdrawal.holdings[id] = chosen.flatMap(namesOf)
    for (const site of groups.flatMap(({ holding, sites }) => (chosen.includes(holding) ? sites : [])))
      getOrAdd(withdrawn, site, () => []).push(id)
  }
  return run
}

async function begin(members: Members, request: RunRequest, work: Work): Promise<FleetRun> {
  const sites = await members.list(request.sites)
  assertSuitsSites(request, sites)
  const tally = new FleetTally(sites, [work.order.operation, request.sites?.toSorted()])
  if (sites.length === 0)
    tally.warn({ code: 'NO_TENANTS', message: 'there are no sites', hint: 'The settings list them, under sites.' })
  return { members, sites, request, tally, work: { ...work, canaryTenants: request.canaryTenants } }
}
