import type { ContentfulStatusCode } from 'hono/utils/http-status'
import { SeedkeepError } from '../errors/error.js'
import type { ErrorCode } from '../errors/problem.js'

export const STATUS: Record<ErrorCode, ContentfulStatusCode> = {
  INVALID_PACKAGE: 400,
  INVALID_REQUEST: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  NOT_INSTALLED: 404,
  UNKNOWN_TENANT: 404,
  CELL_CHANGED: 409,
  CONFIRMATION_REQUIRED: 409,
  ROW_TAKEN: 409,
  GLOBAL_ROWS_FAILED: 409,
  PACKAGE_NEEDED: 409,
  RELEASE_GONE: 409,
  ROLLOUT_ENDED: 409,
  SCHEMA_CONFLICT: 409,
  SCHEMA_UNFINISHED: 409,
  TENANT_FAILED: 409,
  PAYLOAD_TOO_LARGE: 413,
  RATE_LIMITED: 429,
  DATABASE_ERROR: 500,
  INTERNAL_ERROR: 500,
  INVALID_SETTINGS: 500,
  LEDGER_UNREADABLE: 500,
  ROW_SECURITY: 500,
  DATABASE_UNAVAILABLE: 503,
  LOCK_TIMEOUT: 503,
  SERVER_UNAVAILABLE: 503,
  SITE_CLOSED: 503,
}

/** What a caller may be told of an error. One that Seedkeep did not foresee could say anything, so only the log has it. */
export function forCaller(error: unknown): SeedkeepError {
  return error instanceof SeedkeepError
    ? error
    : new SeedkeepError('INTERNAL_ERROR', "Something went wrong in the server. The server's log has the cause.")
}
