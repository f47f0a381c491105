import type { Hazard } from '../../errors/hazard.js'
import type { Problem } from '../../errors/problem.js'
import { count, quoted } from '../../errors/wording.js'
import { suspectedMigrations } from '../../schema/existing/migrated.js'
import { SAMPLES } from '../report/tally.js'
import type { Request } from '../request.js'
import { isStale, type Target } from './target.js'

/** The hazards of the incoming versions that lie in no declared table's schema, and in no row. */
export function packageHazards({ packages, tables }: Target): Hazard[] {
  const downgrades = packages.flatMap(({ plan, installed: { id } }): Hazard[] =>
    plan?.version.downgrade
      ? [{ kind: 'downgrade', message: `${id} would go back from ${plan.version.from} to ${plan.version.to}` }]
      : [],
  )
  const migrations = packages.flatMap(({ predecessor, release }) =>
    predecessor ? suspectedMigrations(predecessor.compiled, release.catalog, tables) : [],
  )
  return [...downgrades, ...migrations]
}

/** For an operation that is meant for one tenant. */
export function manyTenantsHazards(operation: string, tenants: readonly unknown[]): Hazard[] {
  const message = `this ${operation} covers ${count(tenants.length, 'tenant')}`
  const hint = 'To cover fewer, name them: --tenant, or the option `tenants`.'
  return tenants.length > 1 ? [{ kind: 'many_tenants', message, hint }] : []
}

export function departureWarnings(departed: readonly string[]): Problem[] {
  const some = departed.slice(0, SAMPLES).map(quoted).join(', ')
  const message = `the ledger forgets ${count(departed.length, 'tenant')} whose row is gone: ${some}`
  return departed.length > 0 ? [{ code: 'TENANTS_FORGOTTEN', message }] : []
}

export function staleWarnings({ site }: Target, { incoming, ifNewer }: Request): Problem[] {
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
