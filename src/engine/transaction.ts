import { setTimeout as sleep } from 'node:timers/promises'
import type { Session } from '../database/dialect.js'
import { DatabaseFailure, isFailure } from '../database/failure.js'
import type { Problem } from '../errors/problem.js'
import { TenantFailure } from '../merge/facts.js'
import type { Context } from './context.js'

const DEADLOCK_TRIES = 8

/** A write transaction that runs again if it loses a deadlock. The caller's own is the caller's to retry. */
export async function transaction<T>(
  { database, borrowed }: Context,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await database.write(work)
    } catch (error) {
      if (borrowed || attempt === DEADLOCK_TRIES || !isFailure(error, 'deadlock')) throw error
      await sleep(Math.random() * 10 * 2 ** attempt)
    }
  }
}

/** What an error means for the one tenant that it arose in. Undefined where it is no fault of that tenant's. */
export function tenantProblem(error: unknown, tenant: string): Problem | undefined {
  if (error instanceof TenantFailure) return error.problem
  if (!(error instanceof DatabaseFailure) || error.kind === 'unavailable' || error.kind === 'denied') return undefined
  return {
    code: error.kind === 'rejected' ? 'ROW_REJECTED' : error.code,
    ...(tenant && { tenant }),
    message: error.message,
  }
}

/** How long to wait for a tenant's locks while there are other tenants to get on with. */
export function briefWaitMs({ settings }: Context): number {
  return Math.min(100, settings.lockTimeoutMs / 10)
}
