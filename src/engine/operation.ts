import type { Session } from '../database/dialect.js'
import type { Hazard } from '../errors/hazard.js'
import type { Problem } from '../errors/problem.js'
import type { TenantChanges } from '../merge/changes.js'
import type { TenantFacts } from '../merge/facts.js'
import type { Breach } from '../schema/declared/unique-indexes.js'
import type { Batch, Carry, RunClock } from './batch/batch.js'
import type { Context } from './context.js'
import type { CohortWork } from './plan/cohorts.js'
import type { Target } from './plan/target.js'
import type { Scope, TenantSet } from './plan/tenants.js'
import type { Request } from './request.js'

/** All that the engine knows of an operation. Each file of operations/ makes one. */
export interface Operation {
  /** Its name in the history. */
  name: string
  /** Its own arguments, which a confirmation's token covers. */
  terms?: object
  /** For the history: whom it signs up, and the runs that it takes back. */
  tenant?: string
  undoes?: string[]
  /** Which ids join Seedkeep's own list of tenants. Default: none, and an unknown id is an error. */
  newcomers?(planning: Planning): Promise<string[]>
  /** The owner and the locale that it gives a scope. */
  enrol?(scope: Scope): Partial<Pick<Scope, 'owner' | 'locale'>>
  /** A dataset's table or column may be missing: `pending` says that a migration is due. Default: it is an error. */
  missingColumns?: 'tolerated' | 'pending'
  plan(planning: Planning): Work | Promise<Work>

  /** It goes straight to its transaction, and has a preview only if it finds there that it needs one. */
  skipsPreview?: boolean
  /** `plan` reads no tenant's owner, and can tell from one tenant of each kind that there is nothing to do. */
  goesByKind?: boolean
  /** It writes nothing at all, and installs nothing, unless it changes a tenant or the global rows. */
  needsChanges?: boolean
  /** It may delete customers' rows in any mode, so a dry run must find them first. */
  deletesEdits?: boolean
  /** Overwriting edits is its purpose, so the report does not warn of that. */
  overwritesEdits?: boolean
  /** Even with nothing else to do, it has the ledger note where the tables are. */
  notesHomes?: boolean
  /** A tenant that fails shows as failed in the status. */
  recordsFailures?: boolean
}

/** What an operation is planned from. The tenants are those that the request names, or all. */
export interface Planning extends TenantSet {
  session: Session
  target: Target
  request: Request
}

/** What an operation does on one site. */
export interface Work<Facts extends TenantFacts = TenantFacts> extends CohortWork {
  /** Reads what `decide` needs beyond each record's entry and row. */
  load?(batch: Batch, tenants: TenantFacts[]): Promise<Facts[]>
  /** Pure. Rows that others refer to are spared afterwards, and unique keys checked. */
  decide(facts: Facts): TenantChanges

  /** Default: all that it was planned from. */
  tenants?: Scope[]
  /** Default: unless tenants are named. */
  coversGlobal?: boolean
  takesGlobalRowsLast?: boolean
  /** What an earlier run has left for this one's passes. */
  carry?: Carry
  /** The packages that it seeds afresh. */
  healing?: readonly string[]
  /** The rows that break a new unique index, where it looks after those. */
  breaches?: Breach[]
  hazards?: Hazard[]
  warnings?: Problem[]
}

/** One operation under way. */
export interface Run extends RunClock {
  context: Context
  operation: Operation
  request: Request
}

/** The scope with the owner and the locale that the operation gives it. An owner that it has already is kept. */
export function enrolled({ enrol }: Operation, scope: Scope): Scope {
  const given = enrol?.(scope)
  if (!given) return scope
  const [owner, locale] = [scope.owner ?? given.owner ?? null, given.locale ?? scope.locale]
  return owner === scope.owner && locale === scope.locale ? scope : { ...scope, owner, locale, isEnrolling: true }
}
