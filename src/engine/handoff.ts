import type { Key } from '../catalog/keys.js'
import type { Session } from '../database/dialect.js'
import type { RowId } from '../table/table.js'

/** A row that a customer made or edited, and that a run deletes. */
export type CustomersRow = [object: string, tenant: string, id: RowId]

/** The same, with what a report calls it. That is no part of a token, and is never stored. */
export type NamedRow = [...row: CustomersRow, name?: { key?: Key; hasSecretId: boolean }]

/** All that another process needs to know of a run to go on with it. The ledger stores it as JSON. */
export interface Handoff {
  run: string
  /** Default: `apply`. */
  operation?: string
  at: string
  actor?: string
  packages: { id: string; version: string; release: string }[]
  confirmsAll: boolean
  /** The slots of the global rows that the run has brought back and, in the same order, the ids that they had. */
  revived: number[]
  revivedFrom?: (RowId | null)[]
  /** The packages that are seeded afresh. */
  healing: readonly string[]
}

export interface QueuedBatch {
  tenants: string[]
  /** The deletions that were confirmed. */
  deletions: CustomersRow[]
}

/** Takes a run's batches of tenants, which other processes then do. */
export interface Queue {
  /** How many tenants go first, in batches of their own, or which. */
  canary: number | readonly string[]
  /** Called once the run is confirmed, before any transaction. */
  open(): Promise<void>
  /** Called in the transaction that installs the version. */
  add(session: Session, handoff: Handoff, batches: QueuedBatch[]): Promise<void>
}
