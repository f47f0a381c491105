import { resolve } from 'node:path'
import { checked } from '../authoring/load-package.js'
import { declaredSecrets, type Secret, secretsInSettings } from '../compare/secrets.js'
import { SeedkeepError } from '../errors/error.js'
import { manifestOf } from '../package/bodies.js'
import type { Definition } from '../package/definition.js'
import { combined } from '../package/extensions.js'
import { type ReadPackage, readPackage } from '../package/load.js'
import type { Settings } from '../settings.js'
import { baseVersions } from './base-version.js'
import { printError } from './output/terminal.js'
import { packagesFor, readSettings, settingsFile } from './settings.js'

/** What `diff` compares. */
export interface DiffVersions {
  /** `installed` is undefined for a package that is new since the base. */
  pairs: { installed: Definition | undefined; incoming: Definition }[]
  /** The columns whose values must not be shown. Undefined where the settings cannot be read: then none are shown. */
  secrets: Secret[] | undefined
}

interface Sources {
  /** The command's arguments. */
  files: string[]
  base?: string
  config?: string
}

export async function diffVersions({ files, base, config }: Sources): Promise<DiffVersions> {
  if (base === undefined && files.length < 2)
    throw new SeedkeepError('INVALID_REQUEST', 'Name the old and the new version, or give --base REF.\nSee --help.')
  const file = settingsFile({ config })
  const settings = await settingsIfReadable(file, config !== undefined || files.length === 0)
  const newFiles = files.length > 0 ? files.slice(-1) : filesIn(settings ?? {})
  const oldFiles = files.length > 0 ? files.slice(0, 1) : newFiles
  const old =
    base === undefined
      ? { packages: await loadAll(oldFiles), settings: undefined }
      : await baseVersions(base, oldFiles, file)
  if (files.length === 2 && !old.packages[0])
    throw new SeedkeepError('INVALID_REQUEST', `--base: ${base} has no file ${oldFiles[0]}.`)
  const pairs = (await loadAll(newFiles)).map((read, at) => {
    const before = old.packages[at]
    return { installed: before && asOne(before), incoming: asOne(read) }
  })
  const compared = pairs.flatMap(({ installed, incoming }) => (installed ? [installed, incoming] : [incoming]))
  const secrets = settings && [
    ...secretsInSettings(settings.tables),
    ...secretsInSettings(old.settings?.tables),
    ...[...compared, ...(await neighbours(settings, newFiles, compared))].flatMap(declaredSecrets),
  ]
  return { pairs, secrets }
}

/** A job that only compares two files may lack what the settings need, such as the database's URL. */
async function settingsIfReadable(file: string | undefined, isNeeded: boolean): Promise<Settings | undefined> {
  try {
    return file === undefined ? {} : await readSettings(file)
  } catch (error) {
    if (isNeeded || !(error instanceof SeedkeepError)) throw error
    printError(`warning: no values are shown, since the settings say which are secret. ${error.message}`)
    return undefined
  }
}

function filesIn(settings: Settings): string[] {
  const sources = packagesFor([], settings)
  const files = sources.filter((source) => typeof source === 'string')
  if (files.length === sources.length) return files
  throw new SeedkeepError('INVALID_REQUEST', "--base needs a package's file, and the settings import theirs. Name it.")
}

async function loadAll(files: readonly string[]): Promise<ReadPackage[]> {
  const packages: ReadPackage[] = []
  for (const file of files) packages.push(checked(await readPackage(file)))
  return packages
}

function asOne({ definitions, artifact }: ReadPackage): Definition {
  return combined(definitions, manifestOf(artifact))
}

/** The settings' other packages, which may declare a secret field of an object that these ones seed. */
async function neighbours({ packages = [] }: Settings, files: string[], compared: Definition[]): Promise<Definition[]> {
  const isAlone = packages.length < 2 && compared.every(({ dependencies }) => !dependencies)
  const others = packages.filter(
    (one) => !files.some((file) => typeof one === 'string' && resolve(one) === resolve(file)),
  )
  const definitions: Definition[] = []
  // One that is not built yet must not stop a comparison of others.
  for (const source of isAlone ? [] : others)
    definitions.push(...((await readPackage(source).catch(() => undefined))?.definitions ?? []))
  return definitions
}
