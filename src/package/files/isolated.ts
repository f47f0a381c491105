import { Worker } from 'node:worker_threads'
import { invalidPackage, messageOf } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { FOLDER } from '../load.js'
import { isModule, readSourceFile, type Source } from './source-file.js'

export interface LoadRequest {
  file: string
  /** How far ahead the module's clock is set. */
  clockShiftMs: number
}

export interface LoadResult {
  value?: object
  folder?: string
  problems: Problem[]
  imports: string[]
}

/** Loads a package's module in a thread of its own, since Node never evaluates a module twice in one. */
export async function loadAfresh(
  file: string,
  { clockShiftMs = 0, onImport = (_: string): void => undefined } = {},
): Promise<Source> {
  if (!isModule(file)) return readSourceFile(file, 'INVALID_PACKAGE')
  const worker = new Worker(new URL('./load-worker.js', import.meta.url), {
    workerData: { file, clockShiftMs } satisfies LoadRequest,
    stdout: true,
  })
  // What the module prints must not get into a command's JSON.
  worker.stdout.pipe(process.stderr, { end: false })
  const { value, folder, problems, imports } = await new Promise<LoadResult>((resolve) => {
    const fail = (reason: string): void =>
      resolve({ problems: [{ code: 'UNREADABLE_FILE', file, message: `it fails to load: ${reason}` }], imports: [] })
    worker
      .once('message', resolve)
      .once('error', (error) => fail(messageOf(error)))
      .once('exit', () => fail('it ends before it exports anything'))
  }).finally(() => worker.terminate())
  imports.forEach(onImport)
  if (problems.length > 0) throw invalidPackage(problems)
  return { file, value: value && Object.assign(value, { [FOLDER]: folder }) }
}
