import { existsSync } from 'node:fs'
import { dirname, isAbsolute, join } from 'node:path'
import { databaseName } from '../database/name.js'
import { isPlainPath } from '../database/sources.js'
import { type Context, openContext } from '../engine/context.js'
import { SeedkeepError } from '../errors/error.js'
import { formatProblem } from '../errors/problem.js'
import { readSourceFile } from '../package/files/source-file.js'
import type { PackageSource } from '../package/load.js'
import { resolveSettings, type Settings } from '../settings.js'
import { openSite, type Site } from '../site/site.js'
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
  const needsUrl = flags.db === undefined && flags.server === undefined && fromFile.database === undefined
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
  const { database, packages } = settings
  const beside = (path: string): string => (isAbsolute(path) ? path : join(dirname(file), path))
  return {
    ...settings,
    database: typeof database === 'string' && isPlainPath(database) ? beside(database) : database,
    packages: packages?.map((source) => (typeof source === 'string' ? beside(source) : source)),
  }
}

/** The packages that a command was given, or else those in the settings. */
export function packagesFor(given: readonly string[], { packages = [] }: Settings): readonly PackageSource[] {
  if (given.length + packages.length === 0)
    throw new SeedkeepError(
      'INVALID_REQUEST',
      'Name a package, or list it under packages in seedkeep.config.ts. `seedkeep init` writes both.',
    )
  return given.length > 0 ? given : packages
}

/** Opens the site for the length of `work`. A missing SQLite file reads as empty, which is worth a word unless `isSettingUp`. */
export async function withSite<T>(flags: SiteFlags, work: (site: Site) => Promise<T>, isSettingUp = false): Promise<T> {
  const settings = await settingsFor(flags)
  const site = await openSite(settings)
  nameDatabase(settings)
  if (!isSettingUp) warnIfMissing(settings)
  return work(site).finally(() => site.close())
}

/** For the commands that are no part of the library's surface. */
export async function withContext<T>(
  flags: SiteFlags,
  work: (context: Context) => Promise<T>,
  given?: Settings,
): Promise<T> {
  const settings = given ?? (await settingsFor(flags))
  const context = await openContext(settings)
  nameDatabase(settings)
  warnIfMissing(settings)
  return work(context).finally(() => context.database.close())
}

/** On stderr, so that stdout stays what the command was asked for. */
export function nameDatabase(settings: Settings): void {
  printError(`database: ${databaseName(resolveSettings(settings).database)}`)
}

function warnIfMissing(settings: Settings): void {
  const { database } = resolveSettings(settings)
  if (typeof database === 'string' && isPlainPath(database) && !existsSync(database))
    printError(`warning: there is no database file ${database}`)
}
