import type { Context } from '../engine/context.js'
import { transaction } from '../engine/transaction.js'
import { SeedkeepError } from '../errors/error.js'
import { finishSteps } from '../schema/declared/unfinished.js'

/** Runs an operation that writes. If a run died among its schema steps, those are finished first. */
export function withTablesFinished<T>(
  context: Context,
  { dryRun }: { dryRun?: boolean },
  work: () => Promise<T>,
): Promise<T> {
  return work().catch(async (error: unknown) => {
    const isUnfinished = error instanceof SeedkeepError && error.code === 'SCHEMA_UNFINISHED'
    if (!isUnfinished || dryRun || context.borrowed) throw error
    await transaction(context, finishSteps)
    return work()
  })
}
