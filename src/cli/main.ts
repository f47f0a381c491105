#!/usr/bin/env node
import { CommanderError } from 'commander'
import { createProgram } from './program.js'

// A reader such as `head` may close the pipe before the output ends.
process.stdout.on('error', () => undefined)

try {
  await createProgram().parseAsync()
} catch (error) {
  if (error instanceof CommanderError && error.exitCode === 0) process.exitCode = 0
  else {
    const { reportError } = await import('./output/errors.js')
    process.exitCode = reportError(error, process.argv.slice(2))
  }
}
