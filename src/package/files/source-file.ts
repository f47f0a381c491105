import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import { invalidPackage, messageOf, SeedkeepError } from '../../errors/error.js'
import { LIMITS } from '../limits.js'
import { readJson } from './json.js'
import { decodeText, FileProblem, readBytes, unreadable } from './text-file.js'

export interface Source {
  file: string
  value: unknown
  /** By a dataset's path, the lines of its records. */
  lines?: Map<string, number[]>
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
    if (isModule(file)) return { file, value: await importModule(file, onImport) }
    return isYaml
      ? { file, ...(await import('./yaml.js')).readYamlPackage(file, decodeText(file, bytes)) }
      : { file, value: readJson(file, decodeText(file, bytes)) }
  } catch (error) {
    if (!(error instanceof FileProblem)) throw error
    throw new SeedkeepError(code, `The ${code === 'INVALID_PACKAGE' ? 'package' : 'settings'} cannot be read:`, {
      problems: [error.problem],
    })
  }
}

async function importModule(file: string, onImport?: (file: string) => void): Promise<unknown> {
  const { createJiti } = await import('jiti')
  const options = { moduleCache: false, fsCache: false, alias: ownEntryPoints() }
  const { transform } = createJiti(resolve(file), options).options
  const noting: typeof transform =
    transform &&
    ((source) => {
      if (source.filename) onImport?.(source.filename)
      return transform(source)
    })
  try {
    return await createJiti(resolve(file), { ...options, ...(noting && { transform: noting }) }).import(resolve(file), {
      default: true,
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
