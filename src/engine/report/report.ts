import type { Key } from '../../catalog/keys.js'
import type { PackageComparison } from '../../compare/compare.js'
import type { Hazard } from '../../errors/hazard.js'
import type { Problem } from '../../errors/problem.js'
import { type Counts, type Outcome, zeroCounts } from '../../merge/counts.js'
import type { Mode } from '../../package/modes.js'
import type { Readings } from '../../schema/declared/readings.js'

/** What an operation did or, in a dry run, would do. It holds keys and counts, and never a customer's values. */
export interface Report {
  ok: boolean
  dryRun: boolean
  /** Whether anything was written, or would be. */
  changed: boolean
  /** From `boot`, past its budget: the run goes on, and `settled()` gives its real report. */
  inProgress?: true
  /** The run was stopped by its `signal`: how many tenants it did not get to. */
  remaining?: number
  /** The run's id in the history, if it changed anything. */
  run?: string
  /** Where the run is about one package: that package, and what differs from its installed version. */
  package?: PackageVersion
  plan?: PackageComparison
  /** The same for every package that the run is about. */
  packages: (PackageVersion & { plan?: PackageComparison })[]
  /** What this database holds where the schema changes. */
  environment?: Readings
  /** How many tenants the run covered, failed ones included. */
  tenants: number
  hazards: Hazard[]
  /** The value of `confirm` that accepts exactly these hazards. */
  token?: string
  warnings: Problem[]
  totals: Counts
  datasets: DatasetReport[]
  failures: { tenant: string; error: Problem }[]
  /** From `addTenant`, on request: the ids of the tenant's rows, by object and key. A composite one is a JSON list. */
  ids?: Record<string, Record<string, string>>
}

export interface PackageVersion {
  id: string
  version: string
  installedVersion: string | null
}

export interface DatasetReport extends Counts {
  package: string
  object: string
  mode: Mode
  locales: string[]
  /** Up to 20 different keys for each count. */
  keys: Record<Outcome, Key[]>
  /** Up to 20 rows for each thing that can become of an edit. */
  edits: EditReport[]
  /** On request: the ids of the rows that the records have, tenant by tenant in record order. */
  landedIds?: string[]
  /** From `adopt`: what it found. */
  adopted?: { unedited: number; edited: number; missing: number }
}

export interface EditReport {
  /** Only in a fleet's report. */
  site?: string
  /** Null for a global row. */
  tenant: string | null
  key: Key
  columns: string[]
  outcome: 'kept' | 'merged' | 'conflict' | 'overwritten'
}

/** The report of an operation that touches no row. */
export function emptyReport(more: Partial<Report>): Report {
  return {
    ok: true,
    dryRun: false,
    changed: false,
    packages: [],
    tenants: 0,
    hazards: [],
    warnings: [],
    totals: zeroCounts(),
    datasets: [],
    failures: [],
    ...more,
  }
}
