import { CommanderError } from 'commander'
import { createProgram } from './program.js'

/** Runs the command that the process was given, and sets its exit status. */
export async function runCommand(): Promise<void> {
  try {
    await createProgram().parseAsync()
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) process.exitCode = 0
    else {
      const { reportError } = await import('./output/errors.js')
      process.exitCode = reportError(error, process.argv.slice(2))
    }
  }
}
