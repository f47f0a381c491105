import type { z } from 'zod'
import { twinProblems } from '../catalog/check.js'
import { isFailure } from '../database/failure.js'
import { NO_CARRY } from '../engine/batch/batch.js'
import { merging } from '../engine/batch/decide.js'
import type { Context } from '../engine/context.js'
import type { Operation, Planning, Work } from '../engine/operation.js'
import { longRead } from '../engine/pauses.js'
import { upgrade } from '../engine/plan/moves.js'
import { noNewcomers, planRun } from '../engine/plan/plan.js'
import { countOf, readTenantSet, type Scope } from '../engine/plan/tenants.js'
import type { Report } from '../engine/report/report.js'
import type { Incoming, Request } from '../engine/request.js'
import { runOperation, startRun } from '../engine/run.js'
import { waitingRows } from '../engine/sweep.js'
import { invalidPackage } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import { count } from '../errors/wording.js'
import { hasUnfinishedRollout } from '../ledger/rollouts.js'
import { inInstallOrder } from '../package/dependencies.js'
import { foreseeBreaches } from '../schema/declared/unique-indexes.js'
import { emptiedPackages, emptyWarning } from './empty-tables.js'
import type { applyOptions } from './options.js'
import { orAsInstalled } from './untranslated.js'

export function apply(
  context: Context,
  incoming: Incoming[],
  {
    rename,
    transaction: _,
    ...options
  }: Omit<z.output<typeof applyOptions>, 'confirm'> & Pick<Request, 'queue' | 'confirm' | 'clearance'>,
): Promise<Report> {
  // A plan may run ahead of the app's migration.
  const missingColumns = options.dryRun && !options.strict ? 'pending' : undefined
  const run = (notesHomes: boolean): Promise<Report> =>
    orAsInstalled(context, incoming, options, (packages) =>
      runOperation(
        context,
        { ...APPLY, missingColumns, notesHomes },
        { incoming: inOrder(packages), renames: rename, ...options },
      ),
    )
  // A start-up with nothing new must work for a role that may only read, too.
  return run(true).catch((error: unknown) =>
    options.ifNewer && isFailure(error, 'denied') ? run(false) : Promise.reject(error),
  )
}

/** Throws what `apply` would throw of the packages, or returns its warnings about them. It looks at no seeded row. */
export async function validateOnSite(
  context: Context,
  incoming: Incoming[],
  strict: boolean | undefined,
): Promise<Problem[]> {
  const run = startRun(context, APPLY, { incoming: inOrder(incoming), strict })
  return longRead(context, async (session) => (await planRun(session, run)).warnings)
}

export const APPLY: Operation = {
  name: 'apply',
  goesByKind: true,
  recordsFailures: true,
  newcomers: defaultTenant,
  async plan(planning) {
    const { session, target, global, request } = planning
    const held = request.ifNewer ? await heldByRollout(planning) : new Set<Scope>()
    const tenants = held.size > 0 ? planning.tenants.filter((scope) => !held.has(scope)) : planning.tenants
    const emptied = await emptiedPackages(session, target, [global, ...tenants])
    const heals = target.tables.context.settings.env !== 'prod'
    return {
      ...(await applying(planning, heals ? emptied : [])),
      tenants,
      coversGlobal: true,
      carry: { ...NO_CARRY, deferred: catchesUp(planning, tenants) ? waitingRows(target, global) : new Set() },
      warnings: [...emptied.map((id) => emptyWarning(id, heals)), ...coverageWarnings(planning, countOf(held))],
    }
  },
}

/** Upgrades, and enforces the modes that overwrite. Every record of the `healing` packages comes back. */
export async function applying({ session, target, request }: Planning, healing: readonly string[]): Promise<Work> {
  // Rows that were hidden are looked for again, though not at each start-up.
  const retries = target.tables.context.settings.rowSecurity !== undefined && !request.ifNewer
  return {
    ...merging,
    move: (position) =>
      upgrade(position, { enforce: true, retries, restore: () => healing.includes(position.package) }),
    healing,
    breaches: await foreseeBreaches(session, target.evolutions),
  }
}

function inOrder(incoming: Incoming[]): Incoming[] {
  const twins = twinProblems(incoming.map(({ definition }) => definition))
  // Two versions of one package, or two owners of one object, leave nothing that could be checked further.
  if (twins.length > 0) throw invalidPackage([...incoming.flatMap(({ problems }) => problems), ...twins])
  return inInstallOrder(incoming.map((one) => ({ ...one.definition, one }))).map(({ one }) => one)
}

/** Declared objects need a tenant, so the default one joins Seedkeep's own list while that is empty. */
async function defaultTenant(planning: Planning): Promise<string[]> {
  const { session, target, request, tenants, unknown } = planning
  const { tenantSource, defaultTenant: id } = target.tables.context.settings
  const isNeeded = target.packages.some(({ release }) =>
    release.catalog.datasets.some(({ table, global, dropped }) => table.declared && !global && !dropped),
  )
  const mayJoin =
    id !== null && !tenantSource && isNeeded && tenants.length === 0 && (request.tenants?.includes(id) ?? true)
  const joins =
    mayJoin &&
    (!request.tenants || (await readTenantSet(session, target.tables, target.site.format > 0)).tenants.length === 0)
  await noNewcomers({ ...planning, unknown: unknown.filter((other) => !joins || other !== id) })
  return joins ? [id] : []
}

/**
 * The tenants that an unfinished rollout has yet to reach. A start-up leaves them alone, or a restart would overtake a
 * canary or undo a pause.
 */
async function heldByRollout({ session, target, tenants }: Planning): Promise<Set<Scope>> {
  const held = new Set<Scope>()
  for (const { arrival, release, installed } of target.packages) {
    // Unless this is the package's first version, a tenant with none has signed up since, and is due the new one.
    const isBehind = ({ standings }: Scope): boolean => {
      const own = standings.get(release.package)?.release
      return own ? own !== release.id : installed.superseded.length === 0
    }
    const behind = arrival ? [] : tenants.filter(isBehind)
    if (behind.length > 0 && (await hasUnfinishedRollout(session, release.id)))
      for (const scope of behind) held.add(scope)
  }
  return held
}

/** The run installs nothing, and takes up tenants that an earlier one did not reach. */
function catchesUp({ target: { packages } }: Planning, tenants: readonly Scope[]): boolean {
  const lags = ({ standings }: Scope): boolean =>
    packages.some(({ release }) => (standings.get(release.package)?.release ?? release.id) !== release.id)
  return packages.every(({ arrival }) => !arrival) && tenants.some(lags)
}

function coverageWarnings({ target, request, tenants }: Planning, held: number): Problem[] {
  const shipsToTenants = target.packages.some(({ release }) =>
    release.catalog.datasets.some(({ global, dropped }) => !global && !dropped),
  )
  if (tenants.length === 0 && request.tenants === undefined && shipsToTenants) {
    const hint = 'Add one with `seedkeep tenant add`, or set tenantSource.'
    return [{ code: 'NO_TENANTS', message: "there are no tenants yet, so the tenants' records land nowhere", hint }]
  }
  const message = `${count(held, 'tenant')} left alone, for every package: a rollout has yet to reach them`
  const hint = 'See `seedkeep rollout status`. A plain `seedkeep apply` upgrades them now.'
  return held > 0 ? [{ code: 'ROLLOUT_UNFINISHED', message, hint }] : []
}
