import { messageOf } from '../../errors/error.js'
import { DatabaseFailure } from '../failure.js'

export interface PrismaTransaction {
  $queryRawUnsafe(sql: string, ...params: unknown[]): PromiseLike<unknown>
}

interface PrismaError {
  code?: string
  meta?: { driverAdapterError?: { cause?: { kind?: string; originalCode?: string; originalMessage?: string } } }
}

const TRANSACTION_ERROR = 'P2028'

/** Fails with the database's own code and words, which Prisma wraps in its own. */
export async function queryPrisma(
  transaction: PrismaTransaction,
  sql: string,
  params: readonly unknown[],
): Promise<unknown> {
  try {
    return await transaction.$queryRawUnsafe(sql, ...params)
  } catch (error) {
    throw unwrapped(error)
  }
}

/**
 * The database's own error, where Prisma's holds one. Any other counts as `unavailable`, so that no row or tenant is
 * blamed for it.
 */
function unwrapped(error: unknown): Error {
  const { code, meta } = (error ?? {}) as PrismaError
  const { originalCode, originalMessage } = meta?.driverAdapterError?.cause ?? {}
  if (originalCode !== undefined) return Object.assign(new Error(originalMessage), { code: originalCode })
  // The lines above the last one show the call.
  const reason = messageOf(error).trim().split('\n').at(-1) ?? ''
  const hint =
    code === TRANSACTION_ERROR
      ? 'Await the call inside the callback of prisma.$transaction(), and give that a timeout that is long enough.'
      : undefined
  return new DatabaseFailure('unavailable', reason, { hint })
}
