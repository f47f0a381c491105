import { messageOf, SeedkeepError } from '../errors/error.js'
import type { ErrorCode } from '../errors/problem.js'

/**
 * - `rejected`: the database refused a statement, and is otherwise well
 * - `deadlock`: the same transaction may well succeed if it runs again
 * - `cancelled`: a statement took longer than the connection allows, and a smaller one may not
 * - `denied`: the role lacks a right, whichever tenant it is
 */
export type FailureKind = 'rejected' | 'deadlock' | 'timeout' | 'cancelled' | 'denied' | 'unavailable'

export interface Diagnosis {
  kind: FailureKind
  /** The grant or the setting that mends it. */
  hint?: string
}

export const SEE_PERMISSIONS = 'The page on permissions in the manual lists what each kind of work needs.'

/** Tells what a driver's error is from its code, which is empty if it has none, and its message. */
export type Diagnose = (code: string, reason: string) => Diagnosis

const KINDS: Record<FailureKind, [code: ErrorCode, opening: string]> = {
  rejected: ['DATABASE_ERROR', 'The database refused a statement'],
  deadlock: ['DATABASE_ERROR', 'The transaction lost a race with another'],
  timeout: ['LOCK_TIMEOUT', 'Waited longer than lockTimeoutMs for a lock'],
  cancelled: ['DATABASE_ERROR', 'The database cancelled a statement'],
  denied: ['DATABASE_ERROR', 'The role lacks a permission'],
  unavailable: ['DATABASE_UNAVAILABLE', 'The database cannot be used'],
}

/** A driver's error. The driver's own is not kept as the cause, since it may hold a row's values or a password. */
export class DatabaseFailure extends SeedkeepError {
  constructor(
    readonly kind: FailureKind,
    readonly reason: string,
    { hint, cause }: { hint?: string; cause?: Error } = {},
  ) {
    super(KINDS[kind][0], `${KINDS[kind][1]}: ${reason}${hint ? `\n  ${hint}` : ''}`, { cause })
  }
}

export function toFailure(error: unknown, diagnose: Diagnose): SeedkeepError {
  if (error instanceof SeedkeepError) return error
  // An ORM wraps the driver's error in one that lists the statement's parameters.
  let inner = error
  while (inner instanceof Error && !('code' in inner) && inner.cause instanceof Error) inner = inner.cause
  const [code, reason] = [inner instanceof Error && 'code' in inner ? String(inner.code) : '', messageOf(inner)]
  const { kind, hint } = diagnose(code, reason)
  // An app that retries its own transactions knows them by the database's code.
  const cause = kind === 'deadlock' ? Object.assign(new Error(reason), { code }) : undefined
  return new DatabaseFailure(kind, reason, { hint, cause })
}

export function isFailure(error: unknown, kind: FailureKind): error is DatabaseFailure {
  return error instanceof DatabaseFailure && error.kind === kind
}

/** The site has changed while a read was paused, so what it has worked out no longer holds. */
export class SnapshotLost extends Error {}
