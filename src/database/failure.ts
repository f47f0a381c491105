import { messageOf, SeedkeepError } from '../errors/error.js'

/**
 * - `rejected`: the database refused a statement, and is otherwise well
 * - `deadlock`: the same transaction may well succeed if it runs again
 */
export type FailureKind = 'rejected' | 'deadlock' | 'timeout' | 'unavailable'

const CODES = {
  rejected: 'DATABASE_ERROR',
  deadlock: 'DATABASE_ERROR',
  timeout: 'LOCK_TIMEOUT',
  unavailable: 'DATABASE_UNAVAILABLE',
} as const

const OPENINGS: Record<FailureKind, string> = {
  rejected: 'The database refused a statement',
  deadlock: 'The transaction lost a race with another',
  timeout: 'Waited longer than lockTimeoutMs for a lock',
  unavailable: 'The database cannot be used',
}

/** A driver's error. The driver's own is not kept as the cause, since it may hold a row's values or a password. */
export class DatabaseFailure extends SeedkeepError {
  constructor(
    readonly kind: FailureKind,
    readonly reason: string,
  ) {
    super(CODES[kind], `${OPENINGS[kind]}: ${reason}`)
  }
}

export function toFailure(error: unknown, kindOf: (code: string) => FailureKind): SeedkeepError {
  if (error instanceof SeedkeepError) return error
  // An ORM wraps the driver's error in one that lists the statement's parameters.
  let inner = error
  while (inner instanceof Error && !('code' in inner) && inner.cause instanceof Error) inner = inner.cause
  const code = inner instanceof Error && 'code' in inner ? String(inner.code) : ''
  return new DatabaseFailure(kindOf(code), messageOf(inner))
}

export function isFailure(error: unknown, kind: FailureKind): error is DatabaseFailure {
  return error instanceof DatabaseFailure && error.kind === kind
}
