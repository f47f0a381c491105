import { isLower } from '../../compare/compare.js'
import { notInstalled } from '../../engine/plan/target.js'
import { SeedkeepError } from '../../errors/error.js'
import { quoted } from '../../errors/wording.js'
import { type InstalledPackage, readSite } from '../../ledger/site.js'
import type { ListedSite } from './list.js'
import type { Members, SiteFailure } from './members.js'

/** Shows `visit` each package that is installed on each site. It gives the sites that could not be read. */
export function survey(
  members: Members,
  sites: readonly ListedSite[],
  concurrency: number,
  visit: (site: string, installed: InstalledPackage) => void,
): Promise<SiteFailure[]> {
  return members.each(sites, concurrency, async ({ database }, { id }) => {
    for (const installed of (await database.read(readSite)).state.packages)
      if (!installed.uninstalled) visit(id, installed)
  })
}

/** What one site has of a package. */
export interface Holding extends Pick<InstalledPackage, 'version' | 'digest' | 'superseded'> {
  /** Where a rollback put this release there: the contents that it withdrew. */
  withdrew?: string[]
}

export function holdingOf({ version, digest, superseded, release, rollbacks }: InstalledPackage): Holding {
  return { version, digest, superseded, withdrew: rollbacks?.find((one) => one.release === release)?.digests }
}

/**
 * Which of the different holdings of a package a rollback of the fleet concerns. A site that the bad release never
 * reached must stay where it is, and not go back a version itself. One that has been rolled back is run again, which
 * finishes that. None, where the release that is `rolling` out is the one to withdraw and has reached no site.
 */
export function concerned(
  id: string,
  holdings: readonly Holding[],
  to: string | undefined,
  rolling?: { version: string; release: string },
): Holding[] {
  const isShortOf = ({ digest, superseded, version }: Holding): boolean =>
    rolling !== undefined &&
    ![digest, ...superseded].includes(rolling.release) &&
    !isLower(to ?? rolling.version, version)
  if (rolling && holdings.every(isShortOf)) return []
  if (holdings.length === 0) throw notInstalled(id, [])
  const isBehind = (one: Holding): boolean =>
    to === undefined
      ? holdings.some((other) =>
          other.withdrew
            ? !other.withdrew.includes(one.digest) &&
              (other.digest === one.digest ||
                other.superseded.includes(one.digest) ||
                isLower(one.version, other.version))
            : other.superseded.includes(one.digest) ||
              (isLower(one.version, other.version) && !one.superseded.includes(other.digest)),
        )
      : one.version === to || isLower(one.version, to)
  const found = holdings.filter((one) =>
    one.withdrew ? to === undefined || !isLower(one.version, to) : !isBehind(one),
  )
  if (found.length > 0) return found
  throw new SeedkeepError(
    'INVALID_REQUEST',
    to === undefined
      ? `The sites have had the versions of ${quoted(id)} in different orders. Name the one to go back to, with --to.`
      : `No site has a version of ${quoted(id)} that came after ${to}.`,
  )
}

/**
 * The names under which a rollout stores a holding that it concerns. For a site that is rolled back already, they
 * include the withdrawn digests, which match the sites that still have those.
 */
export function namesOf({ digest, withdrew }: Holding): string[] {
  return withdrew ? [`back on ${digest}`, ...withdrew] : [digest]
}

/** Whether a rollout's rollback concerns a site that a worker looks at later. `names` are from `namesOf`. */
export function isWithdrawn(holding: Holding, names: readonly string[] | undefined, to: string | undefined): boolean {
  const isBack = holding.withdrew !== undefined && (to === undefined || holding.version === to)
  return names !== undefined && (isBack || names.includes(namesOf(holding)[0] as string))
}
