import { existsSync, mkdirSync, realpathSync } from 'node:fs'
import { basename, dirname, join, relative, resolve } from 'node:path'
import { checked } from '../authoring/load-package.js'
import { unique } from '../collections.js'
import { SeedkeepError } from '../errors/error.js'
import { loadAfresh } from '../package/files/isolated.js'
import { type ReadPackage, readPackageFrom } from '../package/load.js'
import type { Settings } from '../settings.js'
import { type Checkout, isInside, isInstalled, withCheckout } from './git.js'
import { printError } from './output/terminal.js'
import { readSettings } from './settings.js'

export interface BaseVersions {
  /** For each file. Undefined where the commit doesn't have it. */
  packages: (ReadPackage | undefined)[]
  /** Undefined where the commit has none that can be read. */
  settings: Settings | undefined
}

/** Packages as they were at a git ref, each with the imports and record files of that time. */
export function baseVersions(ref: string, files: readonly string[], settingsFile?: string): Promise<BaseVersions> {
  const paths = files.map(realPlace)
  const settingsPath = settingsFile === undefined ? undefined : realPlace(settingsFile)
  return withCheckout(ref, nearestFolder(paths[0] ?? process.cwd()), (checkout) =>
    fromCopy(checkout, async () => {
      const packages: BaseVersions['packages'] = []
      for (const path of paths) packages.push(await packageAt(ref, checkout, relative(checkout.root, path)))
      return { packages, settings: settingsPath ? await settingsAt(checkout, settingsPath) : undefined }
    }),
  )
}

/** The path without links in its folders, as git names it. It need not exist any more. */
function realPlace(file: string): string {
  const path = resolve(file)
  const folder = nearestFolder(path)
  return join(realpathSync(folder), relative(folder, path))
}

function nearestFolder(path: string): string {
  return existsSync(dirname(path)) ? dirname(path) : nearestFolder(dirname(path))
}

/** Runs `work` in the copy's counterpart of the working folder, so that relative paths lead to the commit's files. */
async function fromCopy<T>({ root, copy }: Checkout, work: () => Promise<T>): Promise<T> {
  const here = process.cwd()
  const there = isInside(root, here) ? join(copy, relative(root, here)) : copy
  mkdirSync(there, { recursive: true })
  process.chdir(there)
  return work().finally(() => process.chdir(here))
}

async function packageAt(ref: string, checkout: Checkout, path: string): Promise<ReadPackage | undefined> {
  const { root, copy } = checkout
  if (!isInside(root, join(root, path)))
    throw new SeedkeepError(
      'INVALID_REQUEST',
      `--base: ${basename(path)} is in another repository. Compare it on its own.`,
    )
  if (!(await checkout.has(path))) {
    if (!(await checkout.isIgnored(path))) return undefined
    throw new SeedkeepError('INVALID_REQUEST', `--base: git ignores ${path}. Name the file that it is built from.`)
  }
  try {
    const imports: string[] = []
    const source = await loadAfresh(join(copy, path), { onImport: (file) => imports.push(file) })
    const read = checked(await readPackageFrom(source))
    warnOfTodaysFiles(ref, checkout, imports, read.recordFiles)
    return read
  } catch (error) {
    throw error instanceof SeedkeepError ? atRef(error, ref, copy) : error
  }
}

/** Warns of the files that the old version read from the work tree, not from the commit: changes to them go unseen. */
function warnOfTodaysFiles(ref: string, { root, copy }: Checkout, imports: string[], recordFiles: string[]): void {
  const real = (files: string[]): string[] => files.filter((file) => existsSync(file)).map((file) => realpathSync(file))
  const todays = [
    ...real(imports).filter((file) => isInside(root, file) && !isInstalled(relative(root, file))),
    ...real(recordFiles),
  ].filter((file) => !isInside(copy, file))
  for (const file of unique(todays))
    printError(
      `warning: ${relative(root, file)} is not taken from ${ref}, but as it is now, so changes to it don't show`,
    )
}

/** Names files as git does, `main:seeds/index.ts`, and not by the temporary folder. */
function atRef({ code, message, problems }: SeedkeepError, ref: string, copy: string): SeedkeepError {
  const renamed = (text: string): string => text.split(join(copy, '/')).join(`${ref}:`)
  return Object.assign(new SeedkeepError(code, `At ${ref}: ${renamed(message)}`), {
    problems: problems.map((problem) => ({
      ...problem,
      message: renamed(problem.message),
      ...(problem.file && { file: renamed(problem.file) }),
    })),
  })
}

async function settingsAt(checkout: Checkout, file: string): Promise<Settings | undefined> {
  const path = relative(checkout.root, file)
  return (await checkout.has(path)) ? readSettings(join(checkout.copy, path)).catch(() => undefined) : undefined
}
