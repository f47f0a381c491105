import type { Hazard } from '../../errors/hazard.js'
import type { Problem } from '../../errors/problem.js'
import { commandLine, count, quoted } from '../../errors/wording.js'
import { formatFor } from '../../ledger/migrations.js'
import { suspectedMigrations } from '../../schema/existing/migrated.js'
import { SAMPLES } from '../report/tally.js'
import type { Request } from '../request.js'
import type { Cohort } from './cohorts.js'
import { type Target, turnedAway } from './target.js'
import type { Scope } from './tenants.js'

/** The hazards of the incoming versions that lie in no declared table's schema, and in no row. */
export function packageHazards({ packages, tables }: Target): Hazard[] {
  const downgrades = packages.flatMap(({ plan, incoming, installed: { id } }): Hazard[] => {
    if (!plan?.version.downgrade || incoming?.restores) return []
    const { from, to } = plan.version
    const left = `the columns that only ${from} ships, the edits that it overwrote and, unless onRemove deletes them, the rows that it added`
    return [
      {
        kind: 'downgrade',
        message: `${id} would go back from ${from} to ${to}, and leave behind ${left}`,
        hint: `To take all of it back, run \`${commandLine(['seedkeep', 'rollback', id, '--to', to])}\`.`,
      },
    ]
  })
  const migrations = packages.flatMap(({ predecessor, release, incoming }) =>
    predecessor && !incoming?.restores ? suspectedMigrations(predecessor.compiled, release.catalog, tables) : [],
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

export function staleWarnings({ site, packages }: Target, request: Request): Problem[] {
  return turnedAway(site.state, request).map(({ definition: { id, version }, digest }) => {
    const { version: installed, rollbacks } = site.state.packages.find((known) => known.id === id) ?? {}
    const wasWithdrawn = rollbacks?.some(({ digests }) => digests.includes(digest))
    return {
      code: 'NOT_NEWER',
      message: `${packages.length > 0 ? 'left out' : 'nothing was changed'}: this content of ${id} ${version} ${wasWithdrawn ? 'was rolled back, and does not replace' : 'is older than'} the installed one (${installed})`,
    }
  })
}

export function formatWarnings({ site, state }: Target): Problem[] {
  const format = formatFor(state.packages)
  if (site.format === 0 || site.format >= format) return []
  const cause = state.packages.some(({ rollbacks }) => rollbacks)
    ? 'a release is rolled back'
    : state.packages.some(({ refersTo }) => refersTo)
      ? 'the package uses ref()'
      : 'the package uses a newer setting, such as a condition or merge'
  const message = `${cause}, so the ledger moves to format ${format}, which Seedkeep 1.0 refuses`
  return [{ code: 'LEDGER_FORMAT', message, hint: 'Upgrade Seedkeep in every replica and worker first.' }]
}

/** Seedkeep 1.0 could put a tenant on a release that had just been dropped, if it signed up at REPEATABLE READ. */
export function lostReleaseWarnings(groups: readonly [Cohort, Scope[]][]): Problem[] {
  return groups.flatMap(([{ moves }, scopes]) =>
    moves
      .filter(({ isReleaseLost }) => isReleaseLost)
      .flatMap((move) =>
        scopes.map(
          ({ id }): Problem => ({
            code: 'RELEASE_LOST',
            ...(id && { tenant: id }),
            message: `the ledger lacks the version of ${quoted(move.package)} that ${id ? `tenant ${quoted(id)} is` : 'the global rows are'} on, so whatever differs from the installed one counts as an edit`,
            hint: 'To get the fixes too: `seedkeep tenant forget ID`, then `seedkeep adopt OLD NEW --tenant ID`, then `seedkeep apply`.',
          }),
        ),
      ),
  )
}
