import { filterMap } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import type { Hazard } from '../../errors/hazard.js'
import type { Problem } from '../../errors/problem.js'
import { type Readings, reviewSchema } from '../../schema/declared/readings.js'
import { type Breach, exemptionsDiffer } from '../../schema/declared/unique-indexes.js'
import { assertTenantColumnExists } from '../../schema/existing/tenancy.js'
import { assertUnclaimed } from '../../schema/homes.js'
import { enrolled, type Planning, type Run, type Work } from '../operation.js'
import { giveWay } from '../pauses.js'
import { type Workload, withCanary } from '../schedule.js'
import { assertAsPreviewed } from '../supervision.js'
import { takeCensus } from './census.js'
import { type Cohort, Cohorts } from './cohorts.js'
import { conditionColumns } from './conditions.js'
import { departureWarnings, formatWarnings, lostReleaseWarnings, packageHazards, staleWarnings } from './hazards.js'
import { areHomesOutdated, newlySeeded } from './homes.js'
import { resolveTarget, type Target } from './target.js'
import { countOf, newScope, readTenantSet, refuseUnknown, type Scope, type TenantSet } from './tenants.js'
import { validate } from './validation.js'

/** Whom a run covers, and what it will ask of them. Making it writes nothing, and reads no seeded row. */
export interface RunPlan {
  target: Target
  work: Work
  cohorts: Cohorts
  workload: Workload<Scope>
  /** How many tenants have nothing to do, by cohort. */
  idle: Map<Cohort, number>
  /** The tenants that the ledger forgets, since their row in the app's table is gone. */
  departed: string[]
  /** It changes what is true of the whole site, and needs the site to itself for that. */
  needsSite: boolean
  /** It changes the site or the list of tenants, whatever becomes of the rows. */
  changesLedger: boolean
  isIdle: boolean
  /** It may delete rows that customers made or edited. */
  mayDelete: boolean
  breaches: Breach[]
  /** The ledger has the tables for the trail and the history's details. The first transaction may make them. */
  keepsPast: boolean
  readings: Readings
  hazards: Hazard[]
  warnings: Problem[]
}

/** What an `earlier` plan of the same run worked out is used again where it still holds. */
export async function planRun(session: Session, run: Run, earlier?: RunPlan): Promise<RunPlan> {
  const { context, operation, request } = run
  const target = await resolveTarget(session, context, request, earlier?.target)
  // Where schema changes commit by themselves, a second try finds the run's own version installed.
  const isInstalled = request.incoming.length > 0 && !target.stateChanges
  if (context.supervision && !isInstalled) assertAsPreviewed(context.supervision, target.site.state)
  const seedsExisting = target.packages.some(
    ({ arrival, release }) => arrival && release.catalog.datasets.some(({ table }) => !table.declared),
  )
  if (seedsExisting) await assertTenantColumnExists(session, target.tables)
  if (target.stateChanges) await assertUnclaimed(session, newlySeeded(target))
  // A census cannot name the tenants that have left, so there is no use in one once some are known to have.
  const mayTakeCensus = operation.goesByKind && !request.tenants && !earlier?.departed.length
  const mayBeIdle = mayTakeCensus && !earlier && !target.stateChanges && !request.queue
  const samples = mayBeIdle ? await takeCensus(session, target, 'samples') : undefined
  const sampled = samples && (await planFor(session, run, target, samples))
  // A lost release is warned of for each tenant, by its name.
  if (sampled?.isIdle && !sampled.warnings.some(({ code }) => code === 'RELEASE_LOST')) return sampled
  await giveWay(session, target)
  // Whatever defeated the census of samples would defeat the full one too.
  const takesCensus = mayBeIdle ? samples !== undefined : mayTakeCensus
  const found =
    (takesCensus && (await takeCensus(session, target, 'all'))) ||
    (await readTenantSet(
      session,
      target.tables,
      target.site.format > 0,
      request.tenants,
      conditionColumns(target),
      () => giveWay(session, target),
    ))
  await giveWay(session, target)
  return planFor(session, run, target, found, earlier)
}

async function planFor(
  session: Session,
  run: Run,
  target: Target,
  found: TenantSet,
  earlier?: RunPlan,
): Promise<RunPlan> {
  const { context, operation, request } = run
  const planning = await withNewcomers(run, { ...found, session, target, request })
  const { missingColumns } = operation
  const warnings = await validate(
    { session, target, missingColumns, tenants: planning.tenants.map(({ id }) => id) },
    request,
  )
  const work = await operation.plan(planning)
  const named = typeof request.queue?.canary === 'object' ? request.queue.canary : []
  await noNewcomers({ ...planning, unknown: named.filter((id) => !planning.tenants.some((scope) => scope.id === id)) })

  const isTurnedAway = request.incoming.length > 0 && target.packages.length === 0
  const tenants = isTurnedAway ? [] : (work.tenants ?? planning.tenants)
  const globals = !isTurnedAway && (work.coversGlobal ?? request.tenants === undefined) ? [planning.global] : []
  const departed = tenants.length + globals.length > 0 ? planning.departed : []
  const isSameWork = earlier?.target === target && String(earlier.work.healing) === String(work.healing)
  const cohorts = isSameWork ? earlier.cohorts : new Cohorts(target, work, request.landedIds && !request.dryRun)
  const [groups, globalGroups] = [await cohorts.group(session, tenants), await cohorts.group(session, globals)]
  const everyCohort = [...groups.keys(), ...globalGroups.keys()]
  const { idle, busy } = splitByWork(tenants, groups)

  const removed = target.packages.flatMap(
    ({ plan }) => plan?.objects.removed.flatMap((name) => target.tables.find(name) ?? []) ?? [],
  )
  const schema = await reviewSchema(session, target.evolutions, removed, request.tenants)
  const enrols = [globals, tenants].some((scopes) => scopes.some(({ isEnrolling }) => isEnrolling))
  const changesSite =
    target.stateChanges ||
    (target.site.format === 0 && enrols) ||
    (work.breaches !== undefined && exemptionsDiffer(target.evolutions, work.breaches))
  const needsSite = changesSite || (operation.notesHomes === true && areHomesOutdated(target))
  const changesLedger = changesSite || enrols || departed.length > 0
  return {
    target,
    work,
    cohorts,
    workload: {
      global: planning.global,
      globalRows: globals.length === 0 ? undefined : work.takesGlobalRowsLast ? 'last' : 'first',
      tenants: countOf(tenants),
      ...withCanary(busy, request.queue?.canary),
      size: context.batchSize,
    },
    idle,
    departed,
    needsSite,
    changesLedger,
    isIdle: !changesLedger && !needsSite && everyCohort.every(({ isIdle }) => isIdle),
    mayDelete: operation.deletesEdits || everyCohort.some(({ exclusive }) => exclusive.length > 0),
    breaches: work.breaches ?? [],
    keepsPast: target.site.state.keepsPast ?? false,
    readings: schema.readings,
    hazards: [...schema.hazards, ...packageHazards(target), ...(work.hazards ?? [])],
    warnings: [
      ...staleWarnings(target, request),
      ...warnings,
      ...schema.warnings,
      ...(work.warnings ?? []),
      ...departureWarnings(departed),
      ...formatWarnings(target),
      ...lostReleaseWarnings([...groups, ...globalGroups]),
    ],
  }
}

async function withNewcomers({ operation }: Run, planning: Planning): Promise<Planning> {
  const newcomers = (await operation.newcomers?.(planning)) ?? (await noNewcomers(planning))
  const tenants = planning.tenants.concat(newcomers.map((id) => ({ ...newScope(id), isEnrolling: true })))
  return {
    ...planning,
    global: enrolled(operation, planning.global),
    tenants: tenants.map((scope) => enrolled(operation, scope)),
  }
}

export async function noNewcomers({ session, target, unknown }: Planning): Promise<string[]> {
  await refuseUnknown(session, target.tables, target.site.format > 0, unknown)
  return []
}

export function splitByWork(
  scopes: readonly Scope[],
  groups: Map<Cohort, Scope[]>,
): Pick<RunPlan, 'idle'> & Pick<Workload<Scope>, 'busy'> {
  const idle = new Map<Cohort, number>()
  const busy = [...groups]
    .map(([cohort, alike]) => {
      const working = cohort.isIdle ? alike.filter(({ isEnrolling }) => isEnrolling) : alike
      if (working.length < alike.length) idle.set(cohort, countOf(alike) - working.length)
      return working.map((scope) => ({ scope, rows: cohort.tasks.length, bytes: cohort.bytes }))
    })
    .filter(({ length }) => length > 0)
  if (busy.length < 2) return { idle, busy: busy[0] ?? [] }
  const byScope = new Map(busy.flat().map((one) => [one.scope, one]))
  return { idle, busy: filterMap(scopes, (scope) => byScope.get(scope)) }
}

/** For an operation that adds tenants. With `tenantSource`, only the app can do that. */
export async function unknownAsNewcomers(planning: Planning): Promise<string[]> {
  return planning.target.tables.context.settings.tenantSource ? noNewcomers(planning) : planning.unknown
}
