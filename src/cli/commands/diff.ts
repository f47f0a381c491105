import { loadPackage } from '../../authoring/load-package.js'
import { breakingPart } from '../../compare/breaking.js'
import { comparePackageVersions } from '../../compare/compare.js'
import { count } from '../../errors/wording.js'
import { manifestOf } from '../../package/bodies.js'
import { differencesOf } from '../../site/differences.js'
import { EXIT } from '../flags.js'
import { differenceLines, markdownTable } from '../output/comparison.js'
import { print, printError, printJson } from '../output/terminal.js'

interface DiffFlags {
  json?: boolean
  breakingOnly?: boolean
  check?: boolean
  markdown?: boolean
}

export async function diff(oldFile: string, newFile: string, flags: DiffFlags): Promise<number> {
  const [installed, incoming] = [await loadPackage(oldFile), await loadPackage(newFile)]
  const [from, to] = [manifestOf(installed), manifestOf(incoming)]
  if (from.id !== to.id) printError(`warning: these are different packages: ${from.id} and ${to.id}`)
  const whole = comparePackageVersions(installed, incoming)
  const comparison = flags.breakingOnly ? breakingPart(whole) : whole
  const differences = differencesOf(comparison)
  const breaking = differences.filter(({ isBreaking }) => isBreaking).length
  const summary =
    differences.length === 0
      ? `no ${flags.breakingOnly ? 'breaking ' : ''}changes`
      : `${count(differences.length, 'change')}, ${breaking} breaking`
  const title = `${to.id} ${from.version} → ${to.version}: ${summary}`
  if (flags.json) printJson({ ...comparison, breaking: breaking > 0 })
  else if (flags.markdown) print(...markdownTable(title, differences))
  else print(title, ...differenceLines(differences))
  return flags.check && differences.length > 0 ? EXIT.pending : EXIT.done
}
