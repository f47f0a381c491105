import type { Session } from '../../database/dialect.js'
import type { Hazard } from '../../errors/hazard.js'
import type { Problem } from '../../errors/problem.js'
import { count, quoted } from '../../errors/wording.js'
import { hasUnfinishedRollout } from '../../ledger/rollouts.js'
import type { Past } from '../batch/adopt.js'
import { liveRows } from '../batch/rows.js'
import type { Context } from '../context.js'
import type { Readings } from '../report.js'
import { reviewSchema } from '../schema/readings.js'
import { rowsAhead } from '../schema/rows-ahead.js'
import { type Breach, exemptionsDiffer, foreseeBreaches } from '../schema/unique-indexes.js'
import { suspectedMigrations } from '../tables/migrated.js'
import { assertTenantColumnExists } from '../tables/tenancy.js'
import { Assignments } from './assignment.js'
import { emptiedPackages, emptyWarning, isSiteEmpty, withoutRows } from './empty.js'
import { pastOf } from './past.js'
import { isStale, type Prepared } from './prepare.js'
import type { Request } from './request.js'
import { type Member, newMember, readRoster, unknownTenants } from './roster.js'
import { select } from './selection.js'
import type { Subject } from './subject.js'
import { validate } from './validate.js'

/** Whom a run covers, and what it will ask of them. Taking it writes nothing. */
export interface Survey {
  prepared: Prepared
  assignments: Assignments
  tenants: Member[]
  global: Member
  coversGlobal: boolean
  /** Those whose row in Seedkeep's own list is new or changes. */
  enrolling: Member[]
  departed: string[]
  breaches: Breach[]
  /** The run changes what is true of the whole site, and needs it to itself for that. */
  needsSite: boolean
  past: Past | undefined
  readings: Readings
  hazards: Hazard[]
  warnings: Problem[]
}

export async function takeSurvey(
  session: Session,
  context: Context,
  request: Request,
  prepared: Prepared,
  earlier: Assignments | undefined,
): Promise<Survey> {
  const { intent } = request
  const hasLedger = prepared.site.format > 0
  if (
    prepared.subjects.some(
      ({ arrival, release }) => arrival && release.catalog.feeds.some(({ table }) => !table.declared),
    )
  )
    await assertTenantColumnExists(session, prepared.tables)
  const roster = await readRoster(session, prepared.tables, hasLedger, request.tenants)
  const newcomers = await newcomersTo(session, context, request, prepared, roster.unknown, roster.tenants.length)
  const isConcerned = ({ id }: Member): boolean => concerned?.has(id) ?? true
  const concerned = intent.kind === 'undo' ? new Set(intent.tenants) : undefined
  const held = request.ifNewer ? await heldByRollout(session, prepared, roster.tenants) : new Set<Member>()
  let tenants = [...roster.tenants, ...newcomers].filter((member) => isConcerned(member) && !held.has(member))
  const coversGlobal =
    ['apply', 'addTenant', 'adopt'].includes(intent.kind) ||
    (request.tenants === undefined && isConcerned(roster.global))
  const enrolling = [...tenants, ...(coversGlobal && intent.kind === 'claim' ? [roster.global] : [])].filter(
    (member) => enrol(member, request) || newcomers.includes(member),
  )

  const rows = rowsAhead(liveRows(session, false), prepared.evolutions, prepared.tables.typeOf)
  const warnings = [
    ...staleWarnings(prepared, request),
    ...(await validate({ session, context, prepared, rows, tenants: tenants.map(({ id }) => id) }, request)),
  ]
  if (intent.kind === 'reseed' || intent.kind === 'revert') select(prepared, intent)
  const emptied =
    intent.kind === 'apply' && !request.resumes
      ? await emptiedPackages(session, prepared, [roster.global, ...tenants])
      : []
  const heals = context.settings.env !== 'prod'
  const isWanted = intent.kind !== 'reseed' || !intent.ifEmpty
  if (!isWanted) tenants = await withoutRows(session, prepared, tenants, request.tenants !== undefined)
  const isVoid =
    (!isWanted && tenants.length === 0 && !(await isSiteEmpty(session, prepared))) ||
    (request.incoming.length > 0 && prepared.subjects.length === 0)

  const removed = prepared.subjects.flatMap(
    ({ plan }) => plan?.objects.removed.flatMap((name) => prepared.tables.find(name) ?? []) ?? [],
  )
  const schema = await reviewSchema(session, prepared.evolutions, removed, request.tenants)
  const breaches = intent.kind === 'apply' ? await foreseeBreaches(session, prepared.evolutions) : []
  const brief = {
    intent,
    healing: request.resumes?.healing ?? (heals ? emptied : []),
    lookAtAll: Boolean(request.landedIds && !request.dryRun),
  }
  const isSameWork = earlier?.prepared === prepared && String(earlier.brief.healing) === String(brief.healing)
  const survey: Survey = {
    prepared,
    assignments: isSameWork ? earlier : new Assignments(prepared, brief),
    tenants: isVoid ? [] : tenants,
    global: roster.global,
    coversGlobal: coversGlobal && !isVoid,
    enrolling,
    departed: isVoid ? [] : roster.departed,
    breaches,
    needsSite:
      prepared.stateChanges ||
      (!hasLedger && enrolling.length > 0) ||
      (intent.kind === 'apply' && exemptionsDiffer(prepared.evolutions, breaches)),
    past: intent.kind === 'adopt' ? pastOf(prepared, intent, context.settings) : undefined,
    readings: schema.readings,
    hazards: [
      ...schema.hazards,
      ...downgrades(prepared),
      ...prepared.subjects.flatMap(({ predecessor, release }) =>
        predecessor ? suspectedMigrations(predecessor.compiled, release.catalog, prepared.tables) : [],
      ),
    ],
    warnings: [...warnings, ...schema.warnings, ...emptied.map((id) => emptyWarning(id, heals))],
  }
  if (['purge', 'reseed', 'revert'].includes(intent.kind) && survey.tenants.length > 1) {
    survey.hazards.push({
      kind: 'many_tenants',
      message: `this ${intent.kind} covers ${count(survey.tenants.length, 'tenant')}`,
      hint: 'To cover fewer, name them with --tenant.',
    })
  }
  if (
    intent.kind === 'apply' &&
    tenants.length + held.size === 0 &&
    request.tenants === undefined &&
    prepared.subjects.some(({ release }) => release.catalog.feeds.some((feed) => !feed.global && !feed.dropped))
  ) {
    survey.warnings.push({
      code: 'NO_TENANTS',
      message: "there are no tenants yet, so the tenants' records land nowhere",
      hint: 'Add one with `seedkeep tenant add`, or set tenantSource.',
    })
  }
  if (held.size > 0) {
    survey.warnings.push({
      code: 'ROLLOUT_UNFINISHED',
      message: `${count(held.size, 'tenant')} left alone: this version goes out as a rollout, which has not reached them`,
      hint: 'See `seedkeep rollout status`. A plain `seedkeep apply` upgrades them now.',
    })
  }
  if (survey.departed.length > 0) {
    survey.warnings.push({
      code: 'TENANTS_FORGOTTEN',
      message: `the ledger forgets ${count(survey.departed.length, 'tenant')} whose row is gone: ${survey.departed.slice(0, 20).map(quoted).join(', ')}`,
    })
  }
  return survey
}

export function isOnOlderRelease({ standings }: Member, { release }: Subject): boolean {
  const own = standings.get(release.package)?.release
  return Boolean(own) && own !== release.id
}

/** A replica that restarts must not overtake a canary, or undo a pause. */
async function heldByRollout(session: Session, { subjects }: Prepared, tenants: Member[]): Promise<Set<Member>> {
  const held = new Set<Member>()
  for (const subject of subjects) {
    const behind = subject.arrival ? [] : tenants.filter((member) => isOnOlderRelease(member, subject))
    if (behind.length > 0 && (await hasUnfinishedRollout(session, subject.release.id)))
      for (const member of behind) held.add(member)
  }
  return held
}

/** The tenants that this run adds to Seedkeep's own list. Throws for an unknown id that it may not add. */
async function newcomersTo(
  session: Session,
  { settings }: Context,
  { intent, tenants: asked, resumes }: Request,
  prepared: Prepared,
  unknown: string[],
  known: number,
): Promise<Member[]> {
  // A tenant may leave while its batch waits in the queue.
  if (resumes) return []
  const hasLedger = prepared.site.format > 0
  const keepsList = !settings.tenantSource
  if (keepsList && (intent.kind === 'addTenant' || intent.kind === 'adopt')) return unknown.map((id) => newMember(id))
  const needsTenant = prepared.subjects.some(({ release }) =>
    release.catalog.feeds.some(({ table, global, dropped }) => table.declared && !global && !dropped),
  )
  const fallback = keepsList && needsTenant && intent.kind === 'apply' && known === 0 ? settings.defaultTenant : null
  const isListEmpty = async (): Promise<boolean> =>
    !asked || (await readRoster(session, prepared.tables, hasLedger)).tenants.length === 0
  const newcomers = fallback !== null && (asked?.includes(fallback) ?? true) && (await isListEmpty()) ? [fallback] : []
  const strangers = unknown.filter((id) => !newcomers.includes(id))
  if (strangers.length > 0) throw await unknownTenants(session, prepared.tables, hasLedger, strangers)
  return newcomers.map((id) => newMember(id))
}

/** Gives the member the request's owner and locale, and says whether that is news. The first owner stays. */
export function enrol(member: Member, { intent }: Request): boolean {
  const owner = member.owner ?? ('owner' in intent ? intent.owner : undefined) ?? null
  const locale = ('locale' in intent ? intent.locale : undefined) ?? member.locale
  const isNews = owner !== member.owner || locale !== member.locale
  Object.assign(member, { owner, locale })
  return isNews
}

function staleWarnings({ site }: Prepared, { incoming, ifNewer }: Request): Problem[] {
  return incoming
    .filter((one) => ifNewer && isStale(site.state, one))
    .map(({ definition: { id, version } }) => {
      const installed = site.state.packages.find((known) => known.id === id)?.version
      return {
        code: 'NOT_NEWER',
        message: `nothing was changed: this content of ${id} ${version} is older than the installed one (${installed})`,
      }
    })
}

function downgrades({ subjects }: Prepared): Hazard[] {
  return subjects.flatMap(({ plan, installed }) =>
    plan?.version.downgrade
      ? [
          {
            kind: 'downgrade',
            message: `${installed.id} would go back from ${plan.version.from} to ${plan.version.to}`,
          },
        ]
      : [],
  )
}
