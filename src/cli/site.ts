import { existsSync } from 'node:fs'
import { dirname, isAbsolute, join } from 'node:path'
import { isPlainPath } from '../database/open.js'
import { readSourceFile } from '../package/files/source-file.js'
import { resolveSettings, type Settings } from '../site/settings.js'
import { openSite, type Site } from '../site/site.js'
import type { SiteFlags } from './flags.js'

const CONFIG_FILES = ['ts', 'mts', 'js', 'mjs', 'json'].map((extension) => `seedkeep.config.${extension}`)

/** Opens the site that the flags and the settings file describe, for the length of `work`. */
export async function withSite<T>(flags: SiteFlags, work: (site: Site) => Promise<T>): Promise<T> {
  const file = flags.config ?? CONFIG_FILES.find((name) => existsSync(name))
  const fromFile = file === undefined ? {} : await readSettings(file)
  const site = await openSite({
    ...fromFile,
    ...(flags.db !== undefined && { database: flags.db }),
    ...(flags.env && { env: flags.env }),
  })
  try {
    return await work(site)
  } finally {
    await site.close()
  }
}

/** Paths in the file are relative to it. */
async function readSettings(file: string): Promise<Settings> {
  const settings = (await readSourceFile(file, 'INVALID_SETTINGS')) as Settings
  resolveSettings(settings, file)
  const { database, packages } = settings
  const beside = (path: string): string => (isAbsolute(path) ? path : join(dirname(file), path))
  return {
    ...settings,
    database: typeof database === 'string' && isPlainPath(database) ? beside(database) : database,
    packages: packages?.map((source) => (typeof source === 'string' ? beside(source) : source)),
  }
}
