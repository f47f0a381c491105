import { quotedLabel } from './wording.js'

/** Why a call failed. docs/reference/errors.md gives each code's cause. */
export type ErrorCode =
  | 'INVALID_PACKAGE'
  | 'INVALID_SETTINGS'
  | 'INVALID_REQUEST'
  | 'UNKNOWN_TENANT'
  | 'NOT_INSTALLED'
  | 'NOT_FOUND'
  | 'CELL_CHANGED'
  | 'ROW_TAKEN'
  | 'PACKAGE_NEEDED'
  | 'RELEASE_GONE'
  | 'ROLLOUT_ENDED'
  | 'CONFIRMATION_REQUIRED'
  | 'TENANT_FAILED'
  | 'GLOBAL_ROWS_FAILED'
  | 'SCHEMA_CONFLICT'
  | 'SCHEMA_UNFINISHED'
  | 'ROW_SECURITY'
  | 'LEDGER_UNREADABLE'
  | 'LOCK_TIMEOUT'
  | 'DATABASE_UNAVAILABLE'
  | 'DATABASE_ERROR'
  | 'SITE_CLOSED'
  | 'UNAUTHENTICATED'
  | 'FORBIDDEN'
  | 'PAYLOAD_TOO_LARGE'
  | 'RATE_LIMITED'
  | 'SERVER_UNAVAILABLE'
  | 'INTERNAL_ERROR'

/** What one problem or warning is about. docs/reference/errors.md gives each code's cause. */
export type ProblemCode =
  | ErrorCode
  | 'UNREADABLE_FILE'
  | 'INVALID_SHAPE'
  | 'UNKNOWN_OBJECT'
  | 'UNKNOWN_COLUMN'
  | 'MISSING_KEY'
  | 'DUPLICATE_KEY'
  | 'INVALID_VALUE'
  | 'INVALID_RENAME'
  | 'UNRESOLVED_REFERENCE'
  | 'AMBIGUOUS_MATCH'
  | 'OWNED_ELSEWHERE'
  | 'UNMET_DEPENDENCY'
  | 'NOT_REPEATABLE'
  | 'UNIQUE_VIOLATION'
  | 'ROW_REJECTED'
  | 'MISSING_REQUIRED'
  | 'UNKNOWN_OPTION'
  | 'OBJECT_SKIPPED'
  | 'PENDING_MIGRATION'
  | 'READING_FAILED'
  | 'STALE_DEFAULT'
  | 'UNUSED_SETTING'
  | 'NOT_NEWER'
  | 'NO_TENANTS'
  | 'ROLLOUT_UNFINISHED'
  | 'TENANTS_FORGOTTEN'
  | 'LIKELY_TYPO'
  | 'ROWS_MATCHED'
  | 'EDITS_OVERWRITTEN'
  | 'ROW_SPARED'
  | 'KEY_TAKEN'
  | 'ROW_UNCERTAIN'
  | 'TABLES_EMPTY'
  | 'UNDO_SKIPPED'
  | 'WILL_OVERWRITE'
  | 'ROW_HIDDEN'
  | 'NOT_PREVIEWED'
  | 'PAST_NOT_KEPT'
  | 'SUSPECT_VALUE'
  | 'ENCODING_ASSUMED'
  | 'SETTING_IGNORED'
  | 'SIMILAR_KEYS'
  | 'SUSPECTED_RENAME'
  | 'UNDECLARED_REFERENCE'
  | 'SIGN_UP_WILL_FAIL'
  | 'RELEASE_LOST'
  | 'LEDGER_FORMAT'
  | 'FLAG_KEPT'
  | 'MERGE_SUGGESTED'
  | 'CHANGES_HELD_BACK'
  | 'NOT_INHERITED'
  | 'CONDITION_FAILED'
  | 'MOVE_INCOMPLETE'

/** Findings about a package that installs all the same. They stay warnings under `strict`. */
const ADVICE: ProblemCode[] = [
  'SUSPECT_VALUE',
  'ENCODING_ASSUMED',
  'SETTING_IGNORED',
  'SIMILAR_KEYS',
  'SUSPECTED_RENAME',
  'UNDECLARED_REFERENCE',
  'SIGN_UP_WILL_FAIL',
  'CHANGES_HELD_BACK',
  'NOT_INHERITED',
  'MOVE_INCOMPLETE',
]

export function isAdvice({ code }: Problem): boolean {
  return ADVICE.includes(code)
}

export interface Place {
  file?: string
  line?: number
  /** The way to the spot inside the artifact or the settings, such as `data[2].records[14]`. */
  path?: string
  /** The record's position in its dataset, from 0. */
  record?: number
  object?: string
  field?: string
  key?: string
  tenant?: string
}

export interface Problem extends Place {
  code: ProblemCode
  message: string
  /** The way out. */
  hint?: string
}

export function formatProblem(problem: Problem): string {
  const { file, line, path, object, field, key, message, hint } = problem
  const source = line === undefined ? [file, path].filter(Boolean).join(' ') : `${file}:${line}`
  const named = key === undefined || message.includes(quotedLabel(key)) ? '' : quotedLabel(key)
  const subject = `${[object, field].filter(Boolean).join('.')} ${named}`.trim()
  const head = [source, subject ? `${subject}: ${message}` : message].filter(Boolean).join('  ')
  return hint ? `${head}\n  ${hint}` : head
}
