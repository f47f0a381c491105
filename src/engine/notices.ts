import type { Hazard } from '../errors/hazard.js'
import type { Problem } from '../errors/problem.js'
import { count, quoted } from '../errors/wording.js'
import { suspectedMigrations } from '../schema/existing/migrated.js'
import type { Coverage } from './coverage.js'
import { isStale, type Prepared } from './plan/target.js'
import { SAMPLES } from './report/tally.js'
import type { Request } from './request.js'

/** The hazards that lie in the run as a whole, and in no table's schema or rows. */
export function runHazards(prepared: Prepared, { intent }: Request, { tenants }: Coverage): Hazard[] {
  const hazards = [
    ...downgrades(prepared),
    ...prepared.subjects.flatMap(({ predecessor, release }) =>
      predecessor ? suspectedMigrations(predecessor.compiled, release.catalog, prepared.tables) : [],
    ),
  ]
  if (['purge', 'reseed', 'revert'].includes(intent.kind) && tenants.length > 1) {
    hazards.push({
      kind: 'many_tenants',
      message: `this ${intent.kind} covers ${count(tenants.length, 'tenant')}`,
      hint: 'To cover fewer, name them: --tenant, or the option `tenants`.',
    })
  }
  return hazards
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

export function coverageWarnings(
  { subjects }: Prepared,
  request: Request,
  { tenants, held, departed }: Coverage,
): Problem[] {
  const warnings: Problem[] = []
  if (
    request.intent.kind === 'apply' &&
    tenants.length + held === 0 &&
    request.tenants === undefined &&
    subjects.some(({ release }) => release.catalog.feeds.some((feed) => !feed.global && !feed.dropped))
  ) {
    warnings.push({
      code: 'NO_TENANTS',
      message: "there are no tenants yet, so the tenants' records land nowhere",
      hint: 'Add one with `seedkeep tenant add`, or set tenantSource.',
    })
  }
  if (held > 0) {
    warnings.push({
      code: 'ROLLOUT_UNFINISHED',
      message: `${count(held, 'tenant')} left alone, for every package: a rollout has yet to reach them`,
      hint: 'See `seedkeep rollout status`. A plain `seedkeep apply` upgrades them now.',
    })
  }
  if (departed.length > 0) {
    warnings.push({
      code: 'TENANTS_FORGOTTEN',
      message: `the ledger forgets ${count(departed.length, 'tenant')} whose row is gone: ${departed.slice(0, SAMPLES).map(quoted).join(', ')}`,
    })
  }
  return warnings
}

export function staleWarnings({ site }: Prepared, { incoming, ifNewer }: Request): Problem[] {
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
