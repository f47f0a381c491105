import { dirname, join } from 'node:path'
import { parseEnv } from 'node:util'
import { SeedkeepError } from '../errors/error.js'
import { decode } from '../package/files/encoding.js'
import { FileProblem, readBytes } from '../package/files/text-file.js'
import { printError } from './output/terminal.js'

const USUAL_NAMES = ['.env', '.env.local']

/** As with Node's own flag, a later file wins over an earlier one, and the environment over both. */
export async function loadEnvFiles(files: readonly string[]): Promise<void> {
  const variables: NodeJS.Dict<string> = {}
  try {
    for (const file of files) Object.assign(variables, await readEnvFile(file))
  } catch (error) {
    if (!(error instanceof FileProblem)) throw error
    throw new SeedkeepError('INVALID_SETTINGS', 'The --env-file cannot be read:', { problems: [error.problem] })
  }
  for (const [name, value] of Object.entries(variables)) process.env[name] ||= value
}

/** Warns if DATABASE_URL is set only in a `.env` file. Many tools read that unasked, and Seedkeep does not. */
export async function warnIfOnlyInEnvFile(settingsFile = '.'): Promise<void> {
  if (process.env.DATABASE_URL) return
  for (const file of ['.', dirname(settingsFile)].flatMap((folder) => USUAL_NAMES.map((name) => join(folder, name)))) {
    const variables = await readEnvFile(file).catch(() => undefined)
    if (variables?.DATABASE_URL)
      return printError(
        `warning: ${file} sets DATABASE_URL, but Seedkeep does not read that file unless you add --env-file ${file}`,
      )
  }
}

async function readEnvFile(file: string): Promise<NodeJS.Dict<string>> {
  return parseEnv(decode(file, await readBytes(file)).text) as NodeJS.Dict<string>
}
