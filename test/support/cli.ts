import { spawn } from 'node:child_process'
import { join, resolve } from 'node:path'
import { vi } from 'vitest'
import { runCommand } from '../../dist/cli/run.js'

export const ROOT = resolve(import.meta.dirname, '../..')
export const CLI = join(ROOT, 'dist/cli/main.js')

// Node takes longer to read extra certificates than to start, and no test needs them.
export const CHILD_ENV = { ...process.env, DATABASE_URL: '', NODE_EXTRA_CA_CERTS: undefined }

const result = (output, status) => ({ ...output, status, json: () => JSON.parse(output.stdout) })

/** Runs Node with no terminal and no input. `started` gets the process. */
export function node(args: string[], { started, ...options } = {}) {
  return new Promise((done) => {
    const child = spawn(process.execPath, args, {
      stdio: ['ignore', 'pipe', 'pipe'],
      ...options,
      env: { ...CHILD_ENV, ...options.env },
    })
    const output = { stdout: '', stderr: '' }
    for (const stream of ['stdout', 'stderr']) {
      child[stream].setEncoding('utf8').on('data', (text) => {
        output[stream] += text
      })
    }
    child.on('close', (status) => done(result(output, status)))
    started?.(child)
  })
}

let last: Promise<unknown> = Promise.resolve()

/** Runs a command in this process, which spares it a second of starting up. Commands take turns. */
export function command(args: string[], { cwd, env }) {
  const run = last.then(async () => {
    const output = { stdout: '', stderr: '' }
    const write = (stream) => (text) => {
      output[stream] += text
      return true
    }
    const spies = [
      vi.spyOn(process.stdout, 'write').mockImplementation(write('stdout')),
      vi.spyOn(process.stderr, 'write').mockImplementation(write('stderr')),
      vi.spyOn(console, 'warn').mockImplementation((text) => write('stderr')(`${text}\n`)),
    ]
    const [argv, folder] = [process.argv, process.cwd()]
    const before = process.env
    process.env = { ...before, ...env }
    process.argv = [process.execPath, CLI, ...args]
    process.chdir(cwd)
    try {
      await runCommand()
      return result(output, process.exitCode)
    } finally {
      for (const spy of spies) spy.mockRestore()
      Object.assign(process, { argv, env: before, exitCode: undefined }).chdir(folder)
    }
  })
  last = run.catch(() => undefined)
  return run
}
