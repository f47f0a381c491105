import { breakingPart } from '../../compare/breaking.js'
import { type PackageComparison, reviewDefinitions } from '../../compare/compare.js'
import type { Secret } from '../../compare/secrets.js'
import { renameWarnings } from '../../compare/suspects.js'
import { ALL_ROOM, NO_ROOM, USUAL_ROOM } from '../../compare/values.js'
import { count } from '../../errors/wording.js'
import { type Difference, differencesOf } from '../../site/differences.js'
import { type DiffVersions, diffVersions } from '../diff-versions.js'
import { EXIT } from '../flags.js'
import { differenceLines } from '../output/comparison.js'
import { markdownDifferences, markdownHeading } from '../output/markdown.js'
import { printWarnings } from '../output/report.js'
import { inline, print, printError, printJson } from '../output/terminal.js'

interface DiffFlags {
  base?: string
  config?: string
  json?: boolean
  markdown?: boolean
  full?: boolean
  strict?: boolean
  breakingOnly?: boolean
  check?: boolean
}

interface Result {
  title: string
  comparison: PackageComparison & { breaking: boolean }
  differences: Difference[]
}

export async function diff(first: string | undefined, second: string | undefined, flags: DiffFlags): Promise<number> {
  const files = [first, second].filter((file) => file !== undefined)
  const { pairs, secrets } = await diffVersions({ files, base: flags.base, config: flags.config })
  const results = pairs.map((pair) => compare(pair, secrets, flags))
  const comparisons = results.map(({ comparison }) => comparison)
  if (flags.json) printJson(comparisons.length === 1 ? comparisons[0] : comparisons)
  else print(results.map((result) => linesOf(result, flags).join('\n')).join('\n\n'))
  return flags.check && results.some(({ differences }) => differences.length > 0) ? EXIT.pending : EXIT.done
}

function compare(
  { installed, incoming }: DiffVersions['pairs'][number],
  secrets: Secret[] | undefined,
  { base, full, strict, breakingOnly, json }: DiffFlags,
): Result {
  if (installed && installed.id !== incoming.id)
    printError(`warning: these are different packages: ${installed.id} and ${incoming.id}`)
  const room = !secrets ? NO_ROOM : full ? ALL_ROOM : USUAL_ROOM
  const { comparison: whole, suspects } = reviewDefinitions(installed, incoming, { secrets: secrets ?? [], room })
  const comparison = breakingOnly ? breakingPart(whole, strict) : whole
  // A suspected rename is a line of the listing or, where that has none for it, a warning.
  const listsRenames = strict || !breakingOnly
  if (json || !listsRenames) printWarnings(renameWarnings(suspects))
  const renames = listsRenames ? (strict ? 'breaking' : 'listed') : undefined
  const differences = differencesOf(comparison, { full, renames })
  const breaking = differences.filter(({ isBreaking }) => isBreaking).length
  const summary =
    differences.length === 0
      ? `no ${breakingOnly ? 'breaking ' : ''}changes`
      : `${count(differences.length, 'change')}, ${breaking} breaking`
  const versions = installed ? `${installed.version} → ${incoming.version}` : `${incoming.version}, new since ${base}`
  return {
    title: `${incoming.id} ${versions}: ${summary}`,
    comparison: { ...comparison, breaking: breaking > 0 },
    differences,
  }
}

function linesOf({ title, differences }: Result, { markdown }: DiffFlags): string[] {
  return markdown
    ? [markdownHeading(3, title), ...markdownDifferences(differences)]
    : [inline(title), ...differenceLines(differences)]
}
