import type { z } from 'zod'
import { getOrAdd } from '../../collections.js'
import { isLower } from '../../compare/compare.js'
import type { Problem } from '../../errors/problem.js'
import type { StoredRollout } from '../../ledger/rollouts.js'
import type { PackageSource } from '../../package/load.js'
import type { Terms } from '../terms.js'
import { assertOwnTables, assertSuitsSites, type FleetRun, passGate } from './gate.js'
import { choose } from './list.js'
import type { Members } from './members.js'
import type { RunRequest, sitesApplyOptions, sitesRollbackOptions } from './options.js'
import { cancel, isWhole, mayGoOn, standingRollouts } from './overtaking.js'
import { FleetTally } from './report.js'
import { concerned, type Holding, holdingOf, namesOf, survey } from './withdrawal.js'
import { readOnce, type Work } from './work.js'

// What `apply` and `rollback` ask of the sites, whether this process does it or a rollout's workers.

const SOME_UNREAD: Problem = {
  code: 'NOT_NEWER',
  message: 'a site that could not be read may have a newer release than the one that this withdraws',
  hint: 'To be sure, name the version to go back to, with --to.',
}

export async function applying(
  members: Members,
  sources: readonly PackageSource[],
  { ifNewer, strict, full, changeTenancy, mode, rename, ...request }: z.output<typeof sitesApplyOptions>,
): Promise<FleetRun> {
  const options = { ifNewer, strict, full, changeTenancy, mode, rename, actor: request.actor }
  return begin(members, request, { order: { operation: 'apply', options }, incoming: await readOnce(sources) })
}

/** A rollout of what is withdrawn is cancelled first, once the rollback is confirmed, so that the sites hold still. */
export async function rollingBack(
  members: Members,
  ids: readonly string[],
  options: z.output<typeof sitesRollbackOptions>,
): Promise<FleetRun> {
  const { run, rollouts } = await planRollback(members, ids, options)
  if (options.dryRun || options.signal?.aborted || !isWhole(run) || rollouts.length === 0) return run
  const mayChange = await mayGoOn(run, rollouts)
  if (mayChange || options.confirm !== true)
    await passGate({ ...run, tally: new FleetTally(run.sites, run.tally.terms) })
  await cancel(run, rollouts)
  return mayChange ? (await planRollback(members, ids, options)).run : run
}

/** Reads what each site has, since that decides which release is withdrawn. `rollouts` are those that it takes back. */
async function planRollback(
  members: Members,
  ids: readonly string[],
  { to, ...request }: z.output<typeof sitesRollbackOptions>,
): Promise<{ run: FleetRun; rollouts: StoredRollout<Terms>[] }> {
  const withdrawn = new Map<string, string[]>()
  const withdraws = (site: string): string[] => withdrawn.get(site) ?? []
  const order = { operation: 'rollback', options: { to, actor: request.actor } } as const
  const withdrawal: NonNullable<Work['withdrawal']> = { packages: [], holdings: {} }
  const run = await begin(members, request, { order, incoming: [], withdraws, withdrawal })
  const isTakenBack = ({ id, version }: Terms['packages'][number]): boolean =>
    ids.includes(id) && (to === undefined || isLower(to, version))
  const rollouts = (await standingRollouts(run)).filter(
    ({ terms }) => terms.operation !== 'rollback' && terms.packages.some(isTakenBack),
  )
  /** By package, each different holding and the sites that have it. */
  const found = new Map(ids.map((id) => [id, new Map<string, { holding: Holding; sites: string[] }>()]))
  const failures = await survey(members, run.sites, request.concurrency, (site, installed) => {
    const [holding, known] = [holdingOf(installed), found.get(installed.id)]
    if (known) getOrAdd(known, JSON.stringify(holding), () => ({ holding, sites: [] })).sites.push(site)
  })
  for (const failure of failures) run.tally.fail(failure)
  if (failures.length > 0 && to === undefined) run.tally.warn(SOME_UNREAD)
  for (const [id, known] of failures.length < run.sites.length ? found : []) {
    const groups = [...known.values()]
    const rolling = rollouts.flatMap(({ terms }) => terms.packages).find((one) => one.id === id && isTakenBack(one))
    const chosen = concerned(
      id,
      groups.map(({ holding }) => holding),
      to,
      rolling,
    )
    const newest = chosen.find(({ withdrew }) => !withdrew) ?? chosen[0]
    if (!newest) {
      const message = `no site has ${id} ${rolling?.version}, so there is only its rollout to cancel`
      run.tally.warn({ code: 'NOT_NEWER', message, hint: 'To go further back, name the version with --to.' })
      continue
    }
    withdrawal.packages.push({ id, version: newest.version, release: `not ${newest.digest}` })
    withdrawal.holdings[id] = chosen.flatMap(namesOf)
    for (const site of groups.flatMap(({ holding, sites }) => (chosen.includes(holding) ? sites : [])))
      getOrAdd(withdrawn, site, () => []).push(id)
  }
  return { run, rollouts }
}

async function begin(members: Members, request: RunRequest, work: Work): Promise<FleetRun> {
  const all = await members.list()
  const sites = choose(all, request.sites)
  assertOwnTables(work.incoming, all)
  assertSuitsSites(request, sites)
  const tally = new FleetTally(sites, [work.order.operation, request.sites?.toSorted()])
  if (sites.length === 0)
    tally.warn({ code: 'NO_TENANTS', message: 'there are no sites', hint: 'The settings list them, under sites.' })
  return { members, sites, request, tally, work: { ...work, canaryTenants: request.canaryTenants } }
}
