import { existsSync } from 'node:fs'
import { dirname, isAbsolute, join } from 'node:path'
import { isPlainPath } from '../database/sources.js'
import { SeedkeepError } from '../errors/error.js'
import { formatProblem } from '../errors/problem.js'
import { readSourceFile } from '../package/files/source-file.js'
import type { PackageSource } from '../package/load.js'
import { resolveSettings, type Settings, type SiteSettings } from '../settings.js'
import { warnIfOnlyInEnvFile } from './env-file.js'
import type { SiteFlags } from './flags.js'
import { printError } from './output/terminal.js'

export const CONFIG_FILES = ['ts', 'mts', 'js', 'mjs', 'json'].map((extension) => `seedkeep.config.${extension}`)

export function settingsFile({ config }: Pick<SiteFlags, 'config'>): string | undefined {
  return config ?? CONFIG_FILES.find((name) => existsSync(name))
}

/** The settings file's, with the flags over them. */
export async function settingsFor(flags: SiteFlags): Promise<Settings> {
  const file = settingsFile(flags)
  const fromFile: Settings = file === undefined ? {} : await readSettings(file)
  const needsUrl =
    flags.db === undefined && flags.server === undefined && fromFile.database === undefined && !fromFile.sites
  if (needsUrl) await warnIfOnlyInEnvFile(file)
  return {
    ...fromFile,
    ...(typeof flags.db === 'string' && { database: flags.db }),
    ...(flags.env && { env: flags.env }),
  }
}

/** Paths in the file are relative to it. */
export async function readSettings(file: string): Promise<Settings> {
  const { value, advice = [] } = await readSourceFile(file, 'INVALID_SETTINGS')
  for (const problem of advice) printError(`warning: ${formatProblem(problem)}`)
  const settings = value as Settings
  resolveSettings(settings, file)
  const { packages, sites } = settings
  const beside = (path: string): string => (isAbsolute(path) ? path : join(dirname(file), path))
  const located = <T extends Pick<Settings, 'database'>>(own: T): T =>
    typeof own?.database === 'string' && own.database && isPlainPath(own.database)
      ? { ...own, database: beside(own.database) }
      : own
  const allLocated = (list: readonly SiteSettings[]): readonly SiteSettings[] =>
    Array.isArray(list) ? list.map(located) : list
  return {
    ...located(settings),
    sites: typeof sites === 'function' ? async () => allLocated(await sites()) : sites && allLocated(sites),
    packages: packages?.map((source) => (typeof source === 'string' ? beside(source) : source)),
  }
}

/** The packages that a command was given, or else those in the settings. */
export function packagesFor(
  given: readonly string[],
  { packages = [] }: Pick<Settings, 'packages'>,
): readonly PackageSource[] {
  if (given.length + packages.length === 0)
    throw new SeedkeepError(
      'INVALID_REQUEST',
      'Name a package, or list it under packages in seedkeep.config.ts. `seedkeep init` writes both.',
    )
  return given.length > 0 ? given : packages
}

/** The package in the settings, for a command that takes only one. */
export function onlyPackage(settings: Pick<Settings, 'packages'>, command: string): PackageSource {
  const [source, ...others] = packagesFor([], settings)
  if (source !== undefined && others.length === 0) return source
  throw new SeedkeepError('INVALID_REQUEST', `The settings list several packages: name the one to ${command}.`)
}
