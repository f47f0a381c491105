import type { InstalledPackage, LedgerSite, SiteState } from '../../ledger/site.js'
import type { Packages, RunPackage } from './packages.js'
import { digestOf } from './release.js'

/** Only this many are kept, since each holds its compiled packages in memory. */
const TARGETS_KEPT = 16

/**
 * Equal for two sites exactly where one request would give them the same target. It leaves out the ids of runs, which
 * differ between any two sites, and on which no target depends.
 */
export function likenessOf({ format, state, lineages }: LedgerSite, request: unknown): string {
  const withoutRuns = state.packages.map((one) => ({
    ...one,
    rollbacks: one.rollbacks?.map((rollback) => ({ ...rollback, runs: undefined })),
  }))
  return digestOf(JSON.stringify([format, { ...state, packages: withoutRuns }, [...lineages].sort(), request]))
}

/** The targets that were last worked out for any of some sites with the same settings, on one kind of database. */
export class SharedTargets<Target extends Packages & { state: SiteState }> {
  /** The longest unused first. */
  readonly #targets = new Map<string, Target>()

  find(likeness: string, site: LedgerSite, key: string): Target | undefined {
    const found = this.#targets.get(likeness)
    if (!found) return undefined
    this.keep(likeness, found)
    const packages = found.state.packages.map(
      (one): InstalledPackage => ({
        ...one,
        rollbacks: site.state.packages.find(({ id }) => id === one.id)?.rollbacks,
      }),
    )
    const own = <P extends RunPackage>(one: P): P => ({
      ...one,
      installed: packages.find(({ id }) => id === one.installed.id),
    })
    const state = { ...found.state, packages }
    return { ...found, key, site, state, packages: found.packages.map(own), related: found.related.map(own) }
  }

  keep(likeness: string, target: Target): void {
    this.#targets.delete(likeness)
    this.#targets.set(likeness, target)
    for (const old of [...this.#targets.keys()].slice(0, -TARGETS_KEPT)) this.#targets.delete(old)
  }
}
