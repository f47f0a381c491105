import { createProgram } from '../../dist/cli/program.js'

/** Every command and group of commands, by its words. */
export function commands(command = createProgram(), words = []) {
  return [{ words, command }, ...command.commands.flatMap((child) => commands(child, [...words, child.name()]))]
}
