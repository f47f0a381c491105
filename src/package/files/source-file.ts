import { resolve } from 'node:path'
import { messageOf, SeedkeepError } from '../../errors/error.js'
import { parseJson } from '../../table/json.js'
import { FileProblem, readTextFile, unreadable } from './text-file.js'

const MODULE = /\.[cm]?[jt]s$/i

/** The value that a JSON file holds, or that a JavaScript or TypeScript module exports by default. */
export async function readSourceFile(file: string, code: 'INVALID_PACKAGE' | 'INVALID_SETTINGS'): Promise<unknown> {
  try {
    const text = await readTextFile(file)
    return MODULE.test(file) ? await importModule(file) : readJson(file, text)
  } catch (error) {
    if (!(error instanceof FileProblem)) throw error
    throw new SeedkeepError(code, `The ${code === 'INVALID_PACKAGE' ? 'package' : 'settings'} cannot be read:`, {
      problems: [error.problem],
    })
  }
}

function readJson(file: string, text: string): unknown {
  try {
    return parseJson(text)
  } catch (error) {
    // The parser's message may quote the text around the fault, which could be a password.
    const reason = messageOf(error).replace(/,? *(\.\.\.)?".*is not valid JSON$/s, '')
    const position = /at position (\d+)/.exec(reason)?.[1]
    const line = position === undefined ? undefined : text.slice(0, Number(position)).split('\n').length
    throw unreadable(
      file,
      `it is not valid JSON: ${reason.replace(/ (in JSON )?at position.*/, '')}`,
      line ? { line } : {},
    )
  }
}

async function importModule(file: string): Promise<unknown> {
  const { createJiti } = await import('jiti')
  try {
    return await createJiti(import.meta.url, { moduleCache: false, fsCache: false }).import(resolve(file), {
      default: true,
    })
  } catch (error) {
    throw unreadable(file, `it fails to load: ${messageOf(error)}`)
  }
}
