import { existsSync } from 'node:fs'
import { extname, resolve } from 'node:path'
import { checked } from '../../authoring/load-package.js'
import { incomingOf } from '../../engine/request.js'
import { invalidPackage, SeedkeepError } from '../../errors/error.js'
import { formatProblem, isAdvice, type Problem } from '../../errors/problem.js'
import { count } from '../../errors/wording.js'
import { validateOnSite } from '../../operations/apply.js'
import { type PackageSource, type ReadPackage, readPackage } from '../../package/load.js'
import { readRepeatably } from '../../package/repeatable.js'
import type { Settings } from '../../settings.js'
import { writeFiles } from '../files.js'
import { EXIT, type SiteFlags } from '../flags.js'
import { print, printError, printJson } from '../output/terminal.js'
import { onlyPackage, packagesFor, settingsFor } from '../settings.js'
import { withContext } from '../site.js'

interface AuthorFlags extends SiteFlags {
  strict?: boolean
}

function read(source: PackageSource): Promise<ReadPackage> {
  return typeof source === 'string' ? readRepeatably(source) : readPackage(source)
}

/** It uses a database only if one is named: by `--db`, the settings or DATABASE_URL, and in a fleet by `--site`. */
export async function validate(given: string[], flags: AuthorFlags): Promise<number> {
  const settings = await settingsFor(flags)
  const all: ReadPackage[] = []
  for (const source of packagesFor(given, settings)) all.push(await read(source))
  const hasDatabase =
    flags.db !== false && Boolean(settings.sites ? flags.site : (settings.database ?? process.env.DATABASE_URL))
  const warnings = hasDatabase ? await warningsOnSite(all, settings, flags) : warningsAlone(all, flags)
  return conclude(
    all,
    warnings,
    flags,
    { database: hasDatabase },
    hasDatabase ? 'Valid for this database.' : 'Valid, as far as that shows without a database.',
  )
}

function warningsAlone(all: readonly ReadPackage[], { strict }: AuthorFlags): Problem[] {
  const { warnings } = checked({
    ...(all[0] as ReadPackage),
    definitions: all.flatMap(({ definitions }) => definitions),
    problems: all.flatMap(({ problems }) => problems),
  })
  const errors = strict ? warnings.filter((warning) => !isAdvice(warning)) : []
  if (errors.length > 0) throw invalidPackage(errors)
  return warnings
}

async function warningsOnSite(all: readonly ReadPackage[], settings: Settings, flags: AuthorFlags): Promise<Problem[]> {
  return withContext(flags, (context) => validateOnSite(context, all.flatMap(incomingOf), flags.strict), settings)
}

export async function build(given: string | undefined, flags: AuthorFlags & { out: string }): Promise<number> {
  // Settings that are named are read even if they are not needed, so that a wrong path is refused.
  const settings = given === undefined || flags.config ? await settingsFor({ ...flags, db: false }) : {}
  const source = given ?? onlyPackage(settings, 'build')
  const built = await read(source)
  if (
    [source, ...built.recordFiles].some((input) => typeof input === 'string' && resolve(input) === resolve(flags.out))
  ) {
    throw new SeedkeepError('INVALID_REQUEST', `${flags.out} is one of the package's own files. Build to another.`)
  }
  if (existsSync(flags.out) && extname(flags.out).toLowerCase() !== '.json')
    throw new SeedkeepError(
      'INVALID_REQUEST',
      `${flags.out} exists, and only a .json file is replaced. Build to another.`,
    )
  const warnings = warningsAlone([built], flags)
  await writeFiles(new Map([[flags.out, `${JSON.stringify(built.artifact, null, 2)}\n`]]), true)
  return conclude([built], warnings, flags, { file: flags.out }, `Built ${flags.out}`)
}

function conclude(
  all: readonly ReadPackage[],
  warnings: readonly Problem[],
  { json }: AuthorFlags,
  more: object,
  conclusion: string,
): number {
  const packages = all
    .flatMap(({ definitions }) => definitions)
    .map(({ id, version, objects, datasets }) => {
      return {
        id,
        version,
        objects: objects.size,
        datasets: datasets.length,
        records: datasets.reduce((sum, { records }) => sum + records.length, 0),
      }
    })
  if (json) printJson({ ok: true, ...more, packages, warnings })
  else {
    for (const warning of warnings) printError(`warning: ${formatProblem(warning)}`)
    print(
      ...packages.map(
        ({ id, version, objects, datasets, records }) =>
          `${id} ${version}: ${count(objects, 'object')}, ${count(datasets, 'dataset')}, ${count(records, 'record')}`,
      ),
      conclusion,
    )
  }
  return EXIT.done
}
