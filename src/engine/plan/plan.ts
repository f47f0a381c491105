import type { Session } from '../../database/dialect.js'
import type { Hazard } from '../../errors/hazard.js'
import type { Problem } from '../../errors/problem.js'
import { emptiedPackages, emptyWarning, isSiteEmpty, withoutRows } from '../../operations/empty-tables.js'
import { select } from '../../operations/selection.js'
import { reviewSchema } from '../../schema/declared/readings.js'
import { type Breach, exemptionsDiffer, foreseeBreaches } from '../../schema/declared/unique-indexes.js'
import { assertTenantColumnExists } from '../../schema/existing/tenancy.js'
import type { Past } from '../batch/adopt.js'
import { liveRows } from '../batch/rows.js'
import type { Context } from '../context.js'
import { type Coverage, coverageOf } from '../coverage.js'
import { coverageWarnings, runHazards, staleWarnings } from '../notices.js'
import { pastOf } from '../past.js'
import type { Readings } from '../report/report.js'
import type { Request } from '../request.js'
import { rowsAhead } from '../store/evolved-rows.js'
import { Assignments } from './cohorts.js'
import type { Prepared } from './target.js'
import { validate } from './validation.js'

/** Whom a run covers, and what it will ask of them. Taking it writes nothing. */
export interface Survey extends Coverage {
  prepared: Prepared
  assignments: Assignments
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
  const coverage = await coverageOf(session, context, request, prepared)
  let { tenants } = coverage

  const rows = rowsAhead(liveRows(session, false), prepared.evolutions, prepared.tables.typeOf)
  const warnings = [
    ...staleWarnings(prepared, request),
    ...(await validate({ session, context, prepared, rows, tenants: tenants.map(({ id }) => id) }, request)),
  ]
  if (intent.kind === 'reseed' || intent.kind === 'revert') select(prepared, intent)
  const emptied =
    intent.kind === 'apply' && !request.resumes
      ? await emptiedPackages(session, prepared, [coverage.global, ...tenants])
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
  const covered = isVoid ? { ...coverage, tenants: [], coversGlobal: false, departed: [] } : { ...coverage, tenants }
  return {
    ...covered,
    prepared,
    assignments: isSameWork ? earlier : new Assignments(prepared, brief),
    breaches,
    needsSite:
      prepared.stateChanges ||
      (!hasLedger && coverage.enrolling.length > 0) ||
      (intent.kind === 'apply' && exemptionsDiffer(prepared.evolutions, breaches)),
    past: intent.kind === 'adopt' ? pastOf(prepared, intent, context.settings) : undefined,
    readings: schema.readings,
    hazards: [...schema.hazards, ...runHazards(prepared, request, covered)],
    warnings: [
      ...warnings,
      ...schema.warnings,
      ...emptied.map((id) => emptyWarning(id, heals)),
      ...coverageWarnings(prepared, request, { ...covered, tenants }),
    ],
  }
}
