import { z } from 'zod'
import type { Context } from '../engine/context.js'
import type { Report } from '../engine/report/report.js'
import type { Incoming } from '../engine/request.js'
import { runOperation } from '../engine/run.js'
import { invalidPackage, SeedkeepError } from '../errors/error.js'
import { type WriteOptions, writeOptions } from './options.js'

export interface AdoptOptions extends Omit<WriteOptions, 'landedIds'> {
  /** What a missing row counts as, if not every version shipped it. Default: `insert`. */
  missing?: 'insert' | 'deleted'
}

export const adoptOptions = writeOptions
  .omit({ landedIds: true })
  .extend({ missing: z.enum(['insert', 'deleted']).default('insert') })

/** The newest of `versions` is installed only if the package is not yet, so that adopting never undoes an upgrade. */
export async function adopt(
  context: Context,
  versions: Incoming[],
  { missing, ...options }: z.output<typeof adoptOptions>,
): Promise<Report> {
  const newest = versions.at(-1)
  if (!newest || versions.some(({ definition }) => definition.id !== newest.definition.id)) {
    throw new SeedkeepError('INVALID_REQUEST', 'adopt takes one or more versions of one package, the oldest first.')
  }
  const problems = versions.flatMap((version) => version.problems)
  if (problems.length > 0) throw invalidPackage(problems)
  return runOperation(context, {
    intent: { kind: 'adopt', versions, missing },
    incoming: [newest],
    ...options,
  })
}
