import { existsSync } from 'node:fs'
import { dirname, isAbsolute, join } from 'node:path'
import { databaseName } from '../database/name.js'
import { isPlainPath } from '../database/sources.js'
import { type Context, openContext } from '../engine/context.js'
import { SeedkeepError } from '../errors/error.js'
import { formatProblem } from '../errors/problem.js'
import type { Owner } from '../fleet/owner.js'
import type { Fleet } from '../fleet/sites/fleet.js'
import type { ListedSite } from '../fleet/sites/list.js'
import { readSourceFile } from '../package/files/source-file.js'
import type { PackageSource } from '../package/load.js'
import { resolveSettings, type Settings, type SiteSettings } from '../settings.js'
import { openSite, Site } from '../site/site.js'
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
  return onSite(await oneSiteOf(await settingsFor(flags), flags), work, isSettingUp)
}

/** The same for a command that works across a fleet too, and gets that where the settings have sites. */
export async function withOwner<T>(
  flags: SiteFlags,
  work: (owner: Owner) => Promise<T>,
  isSettingUp = false,
): Promise<T> {
  const settings = await settingsFor(flags)
  if (!settings.sites) return onSite(await oneSiteOf(settings, flags), work, isSettingUp)
  const fleet = await (await import('../fleet/sites/fleet.js')).openFleet(settings)
  printError(`sites: ${flags.site?.join(', ') ?? `all in ${settingsFile(flags)}`}`)
  return work(fleet).finally(() => fleet.close())
}

export function isFleet(owner: Owner): owner is Fleet {
  return !(owner instanceof Site)
}

/** Where the settings have sites: those of the one that `--site` names. */
export async function oneSiteOf(settings: Settings, { site: ids }: SiteFlags): Promise<Settings> {
  if (!settings.sites && ids) throw new SeedkeepError('INVALID_REQUEST', '--site needs settings that have sites.')
  if (!settings.sites) return settings
  if (ids?.length !== 1)
    throw new SeedkeepError(
      'INVALID_REQUEST',
      'The settings have sites, and this command works on one. Name it with --site.',
    )
  const { choose, listSites } = await import('../fleet/sites/list.js')
  const [{ settings: own }] = choose(await listSites(resolveSettings(settings)), ids) as [ListedSite]
  if (own instanceof SeedkeepError) throw own
  return own
}

async function onSite<T>(settings: Settings, work: (site: Site) => Promise<T>, isSettingUp: boolean): Promise<T> {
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
  const settings = await oneSiteOf(given ?? (await settingsFor(flags)), flags)
  const context = await openContext(settings)
  nameDatabase(settings)
  warnIfMissing(settings)
  return work(context).finally(() => context.database.close())
}

/** On stderr, so that stdout stays what the command was asked for. */
export function nameDatabase(settings: Settings): void {
  const { database, schema } = resolveSettings(settings)
  printError(`database: ${databaseName(database)}${schema === undefined ? '' : `, schema ${schema}`}`)
}

function warnIfMissing(settings: Settings): void {
  const { database } = resolveSettings(settings)
  if (typeof database === 'string' && isPlainPath(database) && !existsSync(database))
    printError(`warning: there is no database file ${database}`)
}
