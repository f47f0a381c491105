import satisfies from 'semver/functions/satisfies.js'
import validRange from 'semver/ranges/valid.js'
import { inDependencyOrder } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { didYouMean, quoted } from '../errors/wording.js'
import type { Definition } from './definition.js'

export interface Dependent {
  id: string
  version: string
  dependencies?: Readonly<Record<string, string>>
}

function groupsOf<T extends Dependent>(packages: readonly T[]): T[][] {
  return inDependencyOrder(packages, ({ dependencies = {} }) =>
    packages.filter(({ id }) => Object.hasOwn(dependencies, id)),
  )
}

/** Each package after those that it depends on. */
export function inInstallOrder<T extends Dependent>(packages: readonly T[]): T[] {
  return groupsOf(packages).flat()
}

/**
 * `installed` are the site's other packages. Where they are not known, a dependency that is missing from `incoming`
 * may be among them, and is only warned about.
 */
export function checkDependencies(
  incoming: readonly Definition[],
  installed: readonly Dependent[] | undefined,
): { problems: Problem[]; warnings: Problem[] } {
  const [problems, warnings]: [Problem[], Problem[]] = [[], []]
  const all = [...incoming, ...(installed ?? [])]
  const placeOf = (id: string): Partial<Problem> => incoming.find((definition) => definition.id === id)?.place ?? {}
  for (const { id, dependencies = {} } of all) {
    for (const [needed, range] of Object.entries(dependencies)) {
      const found = all.find((other) => other.id === needed)
      if (!incoming.some((definition) => definition.id === id || definition === found)) continue
      const problem = (reason: string, hint?: string): Problem => ({
        code: 'UNMET_DEPENDENCY',
        ...placeOf(id),
        message: `${quoted(id)} needs ${quoted(needed)} ${range}, ${reason}`,
        hint,
      })
      const suggestion = found
        ? undefined
        : didYouMean(
            needed,
            all.map((other) => other.id),
          )
      if (validRange(range) === null) problems.push(problem('which is no semver range'))
      else if (!found && installed)
        problems.push(
          problem('which is neither given nor installed', suggestion ?? 'Install it first, or in the same run.'),
        )
      else if (!found)
        warnings.push(problem('which is not in this artifact, so it must be installed already', suggestion))
      else if (!satisfies(found.version, range, { includePrerelease: true }))
        problems.push(problem(`but its version would be ${found.version}`))
    }
  }
  for (const group of groupsOf(all)) {
    const [{ id, dependencies = {} }] = group as [Dependent]
    if (group.length === 1 && !Object.hasOwn(dependencies, id)) continue
    problems.push({
      code: 'UNMET_DEPENDENCY',
      ...placeOf(id),
      message: `these packages depend on each other: ${[...group.map((one) => one.id), id].join(' → ')}`,
    })
  }
  return { problems, warnings }
}
