import { CommanderError } from 'commander'
import { messageOf, SeedkeepError } from '../../errors/error.js'
import { formatProblem } from '../../errors/problem.js'
import { commandLine, withoutPassword } from '../../errors/wording.js'
import { EXIT } from '../flags.js'
import { indent, printError, printJson } from './terminal.js'

/** Prints an error with no stack trace and no password, and returns the exit status. */
export function reportError(thrown: unknown, args: readonly string[]): number {
  const error = asSeedkeepError(thrown)
  const { code, message, problems, hazards, token } = error
  if (args.includes('--json')) printJson({ ok: false, error: { code, message, problems }, hazards, token })
  else if (token)
    printError(
      `Nothing was written. ${args.some((arg) => arg.startsWith('--confirm')) ? 'The token was for something else. ' : ''}This needs confirming:`,
      ...problems.map((problem) => indent(formatProblem(problem))),
      '',
      'To go ahead, run:',
      indent(confirmingCommand(token, args)),
    )
  else if (!(thrown instanceof CommanderError && thrown.code === 'commander.help')) printError(`error: ${message}`)
  return code === 'CONFIRMATION_REQUIRED' ? EXIT.needsConfirmation : EXIT.failed
}

function asSeedkeepError(error: unknown): SeedkeepError {
  if (error instanceof SeedkeepError) return error
  const message = withoutPassword(messageOf(error))
  if (!(error instanceof CommanderError)) return new SeedkeepError('INTERNAL_ERROR', message)
  return new SeedkeepError(
    'INVALID_REQUEST',
    error.code === 'commander.help' ? 'A command is missing.' : `${message.replace(/^error: /, '')}\nSee --help.`,
  )
}

/** The command as it was typed, but as the real thing and with the token. */
export function confirmingCommand(token: string, args: readonly string[] = process.argv.slice(2)): string {
  const kept = args.filter(
    (arg, at) => !/^--(confirm(=|$)|dry-run$|check$|full$|markdown$)/.test(arg) && args[at - 1] !== '--confirm',
  )
  const words = [
    'seedkeep',
    ...kept.map((arg, at) => (at === 0 && arg === 'plan' ? 'apply' : withoutPassword(arg))),
    '--confirm',
    token,
  ]
  return commandLine(words)
}
