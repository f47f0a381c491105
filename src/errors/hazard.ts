export const HAZARD_KINDS = [
  'downgrade',
  'suspected_rename',
  'type_change',
  'destructive_type_change',
  'delete_rows',
  'many_tenants',
  'rollback',
  'journal_expired',
] as const

/** A step that needs confirming. */
export interface Hazard {
  kind: (typeof HAZARD_KINDS)[number]
  message: string
  object?: string
  field?: string
  /** How many rows are at stake, where that is the hazard. */
  rows?: number
  /** For `delete_rows`: up to 20 of them. The tenant is null for a global row, and a row that no record has has no key. */
  sample?: { tenant: string | null; key?: string | (string | null)[]; id: string }[]
  /** The way to make the step safe, where there is one. */
  hint?: string
  /** In a fleet: the sites that have it. */
  sites?: string[]
}
