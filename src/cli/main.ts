#!/usr/bin/env node
import { runCommand } from './run.js'

// A reader such as `head` may close the pipe before the output ends.
process.stdout.on('error', () => undefined)

await runCommand()
