import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { Worker } from 'node:worker_threads'
import { invalidPackage, messageOf } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { FOLDER, isModule, readSourceFile, type Source } from './source-file.js'

export interface LoadRequest {
  file: string
  /** How far ahead the module's clock is set. */
  clockShiftMs: number
}

export interface LoadResult {
  value?: object
  folder?: string
  advice?: Problem[]
  problems: Problem[]
  imports: string[]
}

const loadedHere = new Set<string>()

/** What a package's file holds now. A module's first load is in this thread, which is quicker. */
export function loadCurrent(file: string): Promise<Source> {
  const path = resolve(file)
  if (loadedHere.has(path) && hasWorker()) return loadAfresh(file)
  if (isModule(file)) loadedHere.add(path)
  return readSourceFile(file, 'INVALID_PACKAGE')
}

function workerUrl(): URL {
  return new URL('./load-worker.js', import.meta.url)
}

/** An app's bundle leaves the worker's file out. */
function hasWorker(): boolean {
  return URL.canParse(import.meta.url) && existsSync(workerUrl())
}

/** Loads a package's module in a thread of its own, since Node never evaluates a module twice in one. */
export async function loadAfresh(
  file: string,
  { clockShiftMs = 0, onImport = (_: string): void => undefined } = {},
): Promise<Source> {
  if (!isModule(file)) return readSourceFile(file, 'INVALID_PACKAGE')
  // A worker that is started from a file fails where Node itself was started with --input-type.
  const worker = new Worker(`import(${JSON.stringify(workerUrl())})`, {
    eval: true,
    argv: process.argv.slice(2),
    workerData: { file, clockShiftMs } satisfies LoadRequest,
    stdout: true,
  })
  // What the module prints must not get into a command's JSON.
  worker.stdout.pipe(process.stderr, { end: false })
  const { value, folder, advice, problems, imports } = await new Promise<LoadResult>((settle) => {
    const fail = (reason: string): void =>
      settle({ problems: [{ code: 'UNREADABLE_FILE', file, message: `it fails to load: ${reason}` }], imports: [] })
    worker
      .once('message', settle)
      .once('error', (error) => fail(messageOf(error)))
      .once('exit', () => fail('it ends before it exports anything'))
  }).finally(() => worker.terminate())
  imports.forEach(onImport)
  if (problems.length > 0) throw invalidPackage(problems)
  return { file, advice, value: value && Object.assign(value, { [FOLDER]: folder }) }
}
