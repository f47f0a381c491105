import { existsSync } from 'node:fs'
import { databaseName } from '../database/name.js'
import { isPlainPath } from '../database/sources.js'
import { type Context, openContext } from '../engine/context.js'
import { SeedkeepError } from '../errors/error.js'
import type { Owner } from '../fleet/owner.js'
import type { Fleet } from '../fleet/sites/fleet.js'
import type { ListedSite } from '../fleet/sites/list.js'
import { resolveSettings, type Settings } from '../settings.js'
import { openSite, Site } from '../site/site.js'
import type { SiteFlags } from './flags.js'
import { printError } from './output/terminal.js'
import { settingsFile, settingsFor } from './settings.js'

/** Opens the site for the length of `work`. Unless `isSettingUp`, it warns if the SQLite file does not exist. */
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

/** Like `withSite`, for the commands that `Site` has no method for, and that need the engine's context. */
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
