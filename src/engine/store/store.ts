import { getOrAdd, groupBy } from '../../collections.js'
import type { Among, RowLock, Session } from '../../database/dialect.js'
import type { StandingChange } from '../../ledger/tenants.js'
import type { TenantChanges } from '../../merge/changes.js'
import type { Entry } from '../../merge/entry.js'
import type { TenantFacts } from '../../merge/facts.js'
import type { Transfer } from '../../merge/uniques.js'
import type { Column, Planned, RowId, Table, UniqueKey, Value } from '../../table/table.js'
import type { Cohort } from '../plan/cohorts.js'
import type { Scope } from '../plan/tenants.js'

export interface Probe<V = Planned> {
  among: Among
  values: readonly V[]
}

/** Reads the app's rows. */
export interface RowReader<V = Planned> {
  /** By the probe's position. A run that writes holds the rows that it finds with `lock`. */
  find(
    table: Table,
    columns: readonly number[],
    probes: readonly Probe<V>[],
    lock?: RowLock,
  ): Promise<Map<number, (readonly V[])[]>>
  /** By position, the stored rows that have the same entry as each of `rows` in a unique key with a `definition`. */
  clashes(table: Table, key: UniqueKey, rows: readonly (readonly Value[])[]): Promise<Map<number, (readonly V[])[]>>
  /** Which of the tenants may have a row in the table. */
  inhabited(table: Table, tenants: readonly Among[]): Promise<Set<Among>>
  count(table: Table, columns: readonly number[], probes: readonly Probe<V>[]): Promise<number[]>
  /** How many JSON lists in `column` hold each of `elements`. */
  countInLists(table: Table, column: number, elements: readonly string[]): Promise<number[]>
}

/** All that one batch writes. */
export interface Changeset {
  run: string
  tenants: readonly TenantChanges[]
  /** What gave `tenants`, for where a new row turns out to get another id. */
  decide(facts: TenantFacts): TenantChanges
  transfers: readonly Transfer[]
  standings: readonly StandingChange[]
  /** A pass over the global rows is still to come, and will count what refers to them. */
  precedesGlobal: boolean
  /** For noting what a rollback will need, where the ledger keeps that. `isAskedFor`: see `noteOf`. */
  trail?: { cohort: Cohort; isAskedFor: boolean }
}

/** Where passes read and write. A real run and a dry one differ in their store, and in nothing else. */
export interface Store extends RowReader {
  /** For reading what no pass writes. */
  session: Session
  hasLedger: boolean
  lock(tenants: readonly string[]): Promise<void>
  /** Keeps other runs from choosing ids for the table until this one has committed. */
  lockIds(table: Table): Promise<void>
  /** Those of the tables in which a tenant is sure to have no row, as far as one statement can tell. */
  blankFor(tenant: string, tables: readonly Table[]): Promise<Table[]>
  /** By tenant, the entry for each of the cohort's tasks. */
  entries(
    tenants: readonly string[],
    cohort: Pick<Cohort, 'tasks' | 'positions'>,
  ): Promise<Map<string, (Entry | undefined)[]>>
  /** The entries of installed packages that name any of these rows. */
  claims(
    table: Table,
    tenants: readonly string[],
    rows: readonly RowId[],
  ): Promise<{ tenant: string; slot: number; row: RowId }[]>
  /** Values for `count` new rows. The column's counter, if it has one, first moves past `floor`. */
  newValues(table: Table, column: Column, count: number, floor: bigint | undefined): Promise<Planned[]>
  /** Returns the changes with the ids that their rows got. */
  write(changeset: Changeset): Promise<readonly TenantChanges[]>
  /** Writes the scopes' rows in Seedkeep's own list of tenants. */
  enrol(scopes: readonly Scope[]): Promise<void>
}

export interface Search extends Probe {
  table: Table
  columns: readonly number[]
}

export function byId(table: Table, values: readonly Planned[], among?: Among): Search {
  return { table, columns: table.id, among, values }
}

/** The rows of each search that finds any. Searches in the same columns of one table share their statements. */
export async function findAll<S extends Search>(
  reader: RowReader,
  searches: readonly S[],
  lock?: RowLock,
): Promise<Map<S, (readonly Planned[])[]>> {
  const found = new Map<S, (readonly Planned[])[]>()
  const names = new Map<readonly number[], string>()
  for (const [table, own] of groupBy(searches, ({ table }) => table)) {
    for (const alike of groupBy(own, ({ columns }) => getOrAdd(names, columns, () => columns.join())).values()) {
      const rows = await reader.find(table, (alike[0] as S).columns, alike, lock)
      for (const [at, search] of rows.size > 0 ? alike.entries() : [])
        if (rows.has(at)) found.set(search, rows.get(at) ?? [])
    }
  }
  return found
}
