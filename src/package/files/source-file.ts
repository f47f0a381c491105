import { isUtf8 } from 'node:buffer'
import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import { invalidPackage, messageOf, SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { LIMITS } from '../limits.js'
import { assumedEncoding, decode } from './encoding.js'
import { readJson } from './json.js'
import { checkHasContent, FileProblem, readBytes, unreadable } from './text-file.js'

/** On what `definePackage` returns: the folder that its record files are relative to. */
export const FOLDER = Symbol.for('seedkeep.folder')

export interface Source {
  file: string
  value: unknown
  /** By a dataset's path, the lines of its records. */
  lines?: Map<string, number[]>
  advice?: Problem[]
}

export function isModule(file: string): boolean {
  return /\.[cm]?[jt]s$/i.test(file)
}

/** The value that a JSON or YAML file holds, or that a JavaScript or TypeScript module exports by default. */
export async function readSourceFile(
  file: string,
  code: 'INVALID_PACKAGE' | 'INVALID_SETTINGS',
  onImport?: (file: string) => void,
): Promise<Source> {
  try {
    const isYaml = /\.ya?ml$/i.test(file)
    const bytes = await readBytes(file, isYaml ? LIMITS.yamlBytes : undefined)
    if (isModule(file))
      return { file, value: await importModule(file, onImport), advice: isUtf8(bytes) ? [] : [garbledModule(file)] }
    const { text, isAssumed } = decode(file, bytes)
    checkHasContent(file, text)
    const advice = isAssumed ? [assumedEncoding(file, 'Save it as UTF-8.', text)] : []
    return isYaml
      ? { file, advice, ...(await import('./yaml.js')).readYamlPackage(file, text) }
      : { file, advice, value: readJson(file, text) }
  } catch (error) {
    if (!(error instanceof FileProblem)) throw error
    throw new SeedkeepError(code, `The ${code === 'INVALID_PACKAGE' ? 'package' : 'settings'} cannot be read:`, {
      problems: [error.problem],
    })
  }
}

async function importModule(file: string, onImport?: (file: string) => void): Promise<unknown> {
  try {
    // The `paths` of a tsconfig.json are tried only for an import that fails without them, since they may lead to a
    // package's types alone.
    return await evaluate(file, false, onImport).catch(async (error: unknown) => {
      const isMissing = /MODULE_NOT_FOUND$/.test((error as NodeJS.ErrnoException | undefined)?.code ?? '')
      if (!isMissing || !(await hasUsableTsconfig(file))) throw error
      return evaluate(file, true, onImport)
    })
  } catch (error) {
    // The module may have a copy of Seedkeep of its own, whose errors are of another class.
    const { name, code, problems } = error as Partial<SeedkeepError>
    const placed = name === 'SeedkeepError' ? problems?.map((problem) => ({ file, ...problem })) : undefined
    if (placed && code)
      throw code === 'INVALID_PACKAGE'
        ? invalidPackage(placed)
        : new SeedkeepError(code, `${file} is not valid:`, { problems: placed })
    throw unreadable(file, `it fails to load: ${messageOf(error).split('\nRequire stack')[0]}`)
  }
}

async function evaluate(file: string, tsconfigPaths: boolean, onImport?: (file: string) => void): Promise<unknown> {
  const { createJiti } = await import('jiti')
  const options = { moduleCache: false, fsCache: false, alias: ownEntryPoints(), tsconfigPaths }
  const { transform } = createJiti(resolve(file), options).options
  const noting: typeof transform =
    transform &&
    ((source) => {
      const { filename } = source
      if (tsconfigPaths && filename && /\.d\.[cm]?ts$/.test(filename))
        throw new Error(`an import leads to ${filename}, which has types and no values`)
      if (filename) onImport?.(filename)
      return transform(source)
    })
  const jiti = createJiti(resolve(file), { ...options, ...(noting && { transform: noting }) })
  return jiti.import(resolve(file), { default: true })
}

/** A server often lacks the package that its tsconfig.json extends. The error should name the import all the same. */
async function hasUsableTsconfig(file: string): Promise<boolean> {
  const { createJiti } = await import('jiti')
  try {
    createJiti(resolve(file), { fsCache: false, tsconfigPaths: true })
    return true
  } catch {
    return false
  }
}

function garbledModule(file: string): Problem {
  const message = 'it is not UTF-8, so its letters outside ASCII are lost'
  return { code: 'ENCODING_ASSUMED', file, message, hint: 'Save it as UTF-8.' }
}

/** Lets a package import Seedkeep from a folder in which it is not installed. A bundle has no entry points to offer. */
function ownEntryPoints(): Record<string, string> {
  try {
    return Object.fromEntries(
      ['seedkeep/adapters', 'seedkeep'].map((name) => [name, createRequire(import.meta.url).resolve(name)]),
    )
  } catch {
    return {}
  }
}
