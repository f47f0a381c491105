import { getOrAdd } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import type { InstalledPackage } from '../../ledger/site.js'
import type { FleetRun } from './gate.js'
import { survey } from './withdrawal.js'

/**
 * Warns of the `due` sites that an `apply` takes on from a release which others have rolled back. Their own ledgers know
 * of no rollback, so what that release did stays.
 */
export async function warnOfNotRolledBack(
  { members, sites, work, request, tally }: FleetRun,
  due: readonly string[],
): Promise<void> {
  const readable = sites.filter(({ id }) => !tally.hasFailed(id))
  if (due.length === 0 || work.incoming.length === 0 || readable.length < 2) return
  const [withdrawn, reinstalled] = [new Set<string>(), new Set<string>()]
  const leaving = new Map<string, Pick<InstalledPackage, 'id' | 'version' | 'digest'>[]>()
  await survey(members, readable, request.concurrency, (site, { id, version, digest, superseded, rollbacks = [] }) => {
    const incoming = work.incoming.find(({ definition }) => definition.id === id)
    if (!incoming) return
    for (const one of rollbacks.flatMap(({ digests }) => digests)) (one === digest ? reinstalled : withdrawn).add(one)
    if (digest !== incoming.digest && superseded.length > 0)
      getOrAdd(leaving, site, () => []).push({ id, version, digest })
  })
  for (const site of due)
    for (const { id, version, digest } of leaving.get(site) ?? [])
      if (withdrawn.has(digest) && !reinstalled.has(digest)) tally.warn(skipped(id, version), site)
}

function skipped(id: string, version: string): Problem {
  return {
    code: 'UNDO_SKIPPED',
    message: `${id} ${version} was rolled back on other sites and not on this one, so what it did here stays`,
    hint: `Run \`seedkeep rollback ${id} --to VERSION --site SITE\`, and then apply.`,
  }
}
