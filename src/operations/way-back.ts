import { groupBy, unique } from '../collections.js'
import { isLower } from '../compare/compare.js'
import type { RenamedField } from '../compare/fields.js'
import type { Session } from '../database/dialect.js'
import { renamesBack } from '../engine/plan/restoration.js'
import { notInstalled } from '../engine/plan/target.js'
import type { Incoming, Restoration } from '../engine/request.js'
import { SeedkeepError } from '../errors/error.js'
import { commandLine, count, quoted } from '../errors/wording.js'
import { type ArchivedRelease, readArchived, releasesBefore } from '../ledger/archive.js'
import { unpackBody } from '../ledger/bodies.js'
import { parseLineage, readRelease, type StoredRelease } from '../ledger/releases.js'
import type { InstalledPackage, SiteState } from '../ledger/site.js'
import { readStored } from '../package/read.js'

/** Which earlier release a rollback of one package installs again, and what that takes. */
export interface WayBack {
  installed: InstalledPackage
  incoming: Incoming
  renames: RenamedField[]
  /** The runs that installed the withdrawn releases. */
  runs: string[]
}

/** Empty where the installed release is the one asked for, and a rollback put it there. */
export async function wayBack(
  session: Session,
  state: SiteState,
  id: string,
  to: string | undefined,
): Promise<WayBack[]> {
  const present = state.packages.filter(({ uninstalled }) => !uninstalled)
  const installed = present.find((known) => known.id === id)
  if (!installed)
    throw notInstalled(
      id,
      present.map((known) => known.id),
    )
  const { rollbacks = [] } = installed
  const last = rollbacks.find(({ release }) => release === installed.release)
  if (last && [undefined, installed.version, last.restores].includes(to)) return []
  const line = state.keepsPast ? await releasesBefore(session, id, installed.release) : []
  const earlier = choose(installed, line, to)
  const later = line.slice(0, line.indexOf(earlier))
  // A release that an earlier rollback restored stands for its original too.
  const originals = (release: string): string[] => [
    release,
    ...rollbacks.filter((one) => one.release === release).flatMap(({ restores }) => originals(restores)),
  ]
  const withdraws = [installed.release, ...later.map((one) => one.id)]
  const oldest = withdraws.at(-1) as string
  const first = (await readArchived(session, oldest)) ?? (await readRelease(session, oldest))
  const { body, lineage: saved } = (await readArchived(session, earlier.id)) as StoredRelease
  const [definition, lineage] = [readStored(unpackBody(body)), parseLineage(saved)]
  const runs = [...later, earlier].map(({ run }) => run)
  const restores: Restoration = {
    runs,
    lineage,
    replaces: installed.release,
    restores: earlier.id,
    withdraws: withdraws.flatMap(originals),
    digests: unique([installed, ...later].map(({ digest }) => digest)).filter((digest) => digest !== earlier.digest),
    order: parseLineage(first?.lineage ?? '').order ?? state.nextSlot,
  }
  const incoming = { definition, problems: [], body, digest: earlier.digest, restores }
  return [{ installed, incoming, renames: renamesBack(state, definition, lineage), runs }]
}

/** `line` has the releases before the installed one, the latest first. */
export function choose(
  { id, version, superseded }: Pick<InstalledPackage, 'id' | 'version' | 'superseded'>,
  line: readonly ArchivedRelease[],
  to: string | undefined,
): ArchivedRelease {
  const found = to === undefined ? line.slice(0, 1) : line.filter((one) => one.id === to || one.version === to)
  const contents = [...groupBy(found, ({ digest }) => digest).values()].map(([latest]) => latest as ArchivedRelease)
  if (contents.length === 1) return contents[0] as ArchivedRelease
  if (contents.length > 1) {
    const choices = contents.map((one) => `--to=${one.id} (${one.digest.slice(0, 8)}, replaced by run ${one.run})`)
    const message = `${count(contents.length, 'content')} of ${id} have the version ${to}. Choose one, the latest first: ${choices.join(', ')}.`
    throw new SeedkeepError('INVALID_REQUEST', message)
  }
  if (to === version) throw new SeedkeepError('INVALID_REQUEST', `${id} ${version} is the installed version.`)
  if (superseded.length === 0) {
    const message = `${id} ${version} is the first version on this site. Ship a new version instead. Or run \`seedkeep purge ${id}\`, which deletes all its rows, also any that it took over from another package.`
    throw new SeedkeepError('RELEASE_GONE', message)
  }
  const lower = to !== undefined && isLower(to, version) && line.find((one) => isLower(one.version, to))
  if (lower) {
    const back = commandLine(['seedkeep', 'rollback', id, '--to', lower.version])
    const message = `This site skipped ${id} ${to}. To get there, run \`${back}\`, and then apply ${to}.`
    throw new SeedkeepError('RELEASE_GONE', message)
  }
  const kept = line.length > 0 ? `It has ${unique(line.map((one) => one.version)).join(', ')}.` : ''
  const message = [
    `The ledger has no ${to === undefined ? 'release' : `version ${quoted(to)}`} of ${id} from before ${version}. ${kept}`.trim(),
    'It keeps the last keepReleases, and none from before an upgrade that Seedkeep 1.0 made.',
    "Ship a new version instead: give each changed column its earlier value, and drop the new records under onRemove: 'delete'.",
    '`seedkeep undo RUN` puts back the edits and rows that a run took.',
  ]
  throw new SeedkeepError('RELEASE_GONE', message.join('\n  '))
}
