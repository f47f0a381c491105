import { type Command, type CommandOptions, InvalidArgumentError, Option } from 'commander'
import { ENV_NAMES, MODE_NAMES } from '../package/modes.js'

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value]

export function once(value: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError('It can be given only once here.')
  return value
}

/** Loads a command's code only when it runs, which keeps `--help` quick. The command returns the exit status. */
export function lazily<Args extends unknown[]>(
  load: () => Promise<(...args: Args) => Promise<number>>,
): (...args: Args) => Promise<void> {
  return async (...args) => {
    process.exitCode = await (await load())(...args)
  }
}

/** A command with no `--json`: a group of others, or one that runs until it is stopped. */
export function described(
  parent: Command,
  usage: string,
  summary: string,
  example: string,
  options?: CommandOptions,
): Command {
  return parent.command(usage, options).description(summary).addHelpText('after', `\nExample:\n  seedkeep ${example}`)
}

export function command(...args: Parameters<typeof described>): Command {
  return described(...args).option('--json', 'print one JSON value')
}

export const withConfig = (target: Command): Command =>
  target
    .option('--config <file>', 'the settings (default: seedkeep.config.ts, .js or .json)')
    .option('--env-file <file>', 'read environment variables from this file, such as .env (repeatable)', collect)
    .hook('preAction', async () => {
      const { envFile } = target.opts<{ envFile?: string[] }>()
      if (envFile) await (await import('./env-file.js')).loadEnvFiles(envFile)
    })
export const withDatabase = (target: Command): Command =>
  withConfig(target.option('--db <url>', 'a postgres:// or mysql:// URL, or the path of a SQLite file')).option(
    '--site <id>',
    'with sites in the settings: only this one (repeatable where a command covers many)',
    collect,
  )
export const strictly = (target: Command): Command =>
  target.option('--strict', 'treat warnings about the package as errors')

export const withEnv = (target: Command): Command =>
  target.addOption(new Option('--env <env>', 'pick datasets by their env').choices(ENV_NAMES))

export function siteCommand(...args: Parameters<typeof command>): Command {
  return withEnv(withDatabase(command(...args)))
}

export const withTenants = (target: Command): Command =>
  target.option('--tenant <id>', 'cover only this tenant (repeatable)', collect)

export const across = (target: Command): Command =>
  target.option('--concurrency <sites>', 'with sites in the settings: how many at once', wholeNumber)

/** Adds the flags for a canary and a limit on failures. They count sites wherever the settings have sites. */
export const paced = (target: Command, unit: 'tenants' | 'sites'): Command =>
  target
    .option(`--canary <${unit}>`, 'do this many first, and halt if one fails', wholeNumber)
    .option('--canary-sites <ids>', 'the same by name, with commas between', names)
    .option('--canary-tenants <ids>', 'the same for the tenants of one site', names)
    .option(`--max-failures <${unit}>`, 'halt once more than this many have failed', wholeNumber)

const names = (value: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...value.split(',').map((id) => id.trim()),
]

export const goingBack = (target: Command): Command =>
  target.option('--to <version>', 'go back to this version, and not just to the one before', once)

export const remotely = (target: Command): Command =>
  target.addOption(
    new Option('--server <url>', 'go through a `seedkeep serve`, with the token in SEEDKEEP_TOKEN').conflicts([
      'db',
      'env',
    ]),
  )

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.')
  return Number(text)
}

export function writing(target: Command): Command {
  return target
    .option('--dry-run', 'show what would happen, and write nothing')
    .option('--confirm <token>', 'accept the hazards that came with this token')
    .option('-y, --yes', 'accept any hazard')
}

export function applying(target: Command): Command {
  return strictly(withTenants(target))
    .option('--if-newer', 'change nothing if the package is older than the installed one')
    .option('--change-tenancy', 'accept another tenantSource or tenant column than the site was seeded with')
    .addOption(new Option('--mode <mode>', 'use this in place of upsert and update, from now on').choices(MODE_NAMES))
    .option('--rename <object.old=new>', 'treat a removed and an added field as one (repeatable)', collect)
}
