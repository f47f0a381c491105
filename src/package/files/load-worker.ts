import { parentPort, workerData } from 'node:worker_threads'
import { SeedkeepError } from '../../errors/error.js'
import { toJson } from '../to-json.js'
import type { LoadRequest, LoadResult } from './isolated.js'
import { FOLDER, readSourceFile } from './source-file.js'

const { file, clockShiftMs } = workerData as LoadRequest

if (clockShiftMs !== 0) {
  const realNow = Date.now
  const now = (): number => realNow() + clockShiftMs
  globalThis.Date = new Proxy(Date, {
    construct: (real, args, target) => Reflect.construct(real, args.length === 0 ? [now()] : args, target),
    get: (real, name) => (name === 'now' ? now : Reflect.get(real, name)),
  })
}

const result: LoadResult = { problems: [], imports: [] }
try {
  const { value, advice } = await readSourceFile(file, 'INVALID_PACKAGE', (imported) => result.imports.push(imported))
  const artifact = toJson(value, { file }, result.problems)
  if (typeof artifact === 'object' && artifact !== null)
    Object.assign(result, { value: artifact, advice, folder: (value as { [FOLDER]?: string })[FOLDER] })
} catch (error) {
  if (!(error instanceof SeedkeepError)) throw error
  result.problems = error.problems
}
parentPort?.postMessage(result)
