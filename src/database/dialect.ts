import type { ColumnTypes, DeclaredIndex } from '../catalog/declared-table.js'
import type { Conversion, TypeOfStorage } from '../package/column-changes.js'
import type { Column, Row, Table, TableFacts, TableName, UniqueKey, Value } from '../table/table.js'
import type { LedgerDialect, LedgerPlace, OtherLedger } from './ledger-dialect.js'
import type { Query, ResultRow } from './query.js'
import type { Delete, Insert, Tuple, Update } from './writes.js'

export type { Query, ResultRow } from './query.js'

/** An open transaction, as a driver gives it. */
export interface Connection {
  query: Query
  /**
   * In a caller's transaction: `query` for SQL that the app supplies. Any session setting that it changes is put back
   * afterwards.
   */
  appQuery?: Query
  /** It is a caller's transaction that sees the database as it was when it began, whatever locks it takes. */
  hasSnapshot?: boolean
  /**
   * Only in a read that blocks the event loop, as on SQLite. If the read has run for long, this ends its snapshot, lets
   * the app run, and begins another. Says whether it did. Throws `SnapshotLost` if a table has been altered meanwhile.
   */
  pause?(): Promise<boolean>
  /**
   * `query` for a write to one table whose result is not needed. It may be held back and sent just before the next
   * statement, which then gets its error.
   */
  later?(table: string): Query
}

export interface Session extends Connection {
  dialect: Dialect
}

/** `update` holds rows against other writers. `delete` also holds off new rows that would refer to them. */
export type RowLock = 'update' | 'delete'

/** Where sessions come from: a pool, a SQLite file, or the caller's own transaction. */
export interface Database {
  dialect: Dialect
  /** A snapshot that cannot write, and creates no file. */
  read<T>(work: (session: Session) => Promise<T>): Promise<T>
  /** For a few reads that need not share a snapshot, and so need no transaction. */
  glance<T>(work: (session: Session) => Promise<T>): Promise<T>
  /** Commits when `work` resolves. `work` must wait on nothing but its session. */
  write<T>(work: (session: Session) => Promise<T>): Promise<T>
  close(): Promise<void>
}

/** Whose rows a probe searches: one tenant's, the global ones (null), or everyone's (undefined). */
export type Among = string | null | undefined

/** Asks for the rows that have `values` in some columns. Null matches null. */
export interface Probe {
  among: Among
  values: readonly Value[]
}

/** A foreign key as seen from the table that it points at. */
export interface Referrer {
  table: string
  columns: string[]
  targetColumns: string[]
  /** What is sure to happen to a referring row when the value changes, other than a cascade: its columns are reset, or the change is refused. */
  onUpdate?: 'reset' | 'refuse' | null
}

export interface FlaggedRow {
  row: Row
  flagged: boolean
}

/** How an app keeps times in a database that has no type for them. */
export type TimeFormat = 'text' | 'iso' | 'iso-offset' | 'seconds' | 'milliseconds'

/** One change to a declared table. None drops a column or a table. */
export type SchemaStep =
  | { step: 'createTable'; columns: Column[] }
  | { step: 'addColumn'; column: Column }
  | { step: 'renameColumn'; from: string; to: string }
  | { step: 'convertColumn'; column: Column; backup: Column; conversion: Conversion }
  | { step: 'setDefault'; column: Column }
  /** Where the column is null, it gets the value of `from`. */
  | { step: 'fillColumn'; name: string; from: string }
  /** It replaces any index of the same name. */
  | { step: 'createIndex'; index: DeclaredIndex }
  | { step: 'dropIndex'; name: string }

/** The operations that `shared/` implements in standard SQL. A dialect may override any of them. */
export interface SharedOperations {
  /** The rows for each probe, by the probe's position; no item where it finds none. */
  findRows(
    query: Query,
    table: Table,
    columns: readonly number[],
    probes: readonly Probe[],
    lock?: RowLock,
  ): Promise<Map<number, Row[]>>
  countRows(query: Query, table: Table, columns: readonly number[], probes: readonly Probe[]): Promise<number[]>
  /** How many JSON lists in `column` hold each of `elements`. */
  countInLists(query: Query, table: TableFacts, column: number, elements: readonly string[]): Promise<number[]>
  /** Which of many tenants have a row in one table, for a batch. `nonEmpty` asks the other way round. */
  tenantsWithRows(query: Query, table: Table, tenants: readonly Among[]): Promise<Set<Among>>

  /** For each row, its entry in a unique key that has a `definition`: equal where they clash, null where it has none. */
  indexEntries(query: Query, table: TableFacts, key: UniqueKey, rows: readonly Tuple[]): Promise<(Value[] | null)[]>
  /** For each row that has an entry in such a key, by its position, the stored rows that have the same. */
  findClashes(query: Query, table: TableFacts, key: UniqueKey, rows: readonly Tuple[]): Promise<Map<number, Row[]>>

  /** Every row of a table, and whether it meets `condition`, which is SQL from the settings. */
  flaggedRows(
    query: Query,
    table: TableFacts,
    columns: readonly Column[],
    condition: string | undefined,
  ): Promise<FlaggedRow[]>
  /** The same as a query that the ledger can join: its first column is `c0`, and all compare as exact text. */
  flaggedRowsQuery(
    table: TableFacts,
    columns: readonly Column[],
    condition: string | undefined,
  ): { sql: string; others: string[]; decode(result: ResultRow): FlaggedRow }
  /** The rows of a declared table with a value in `column` and none in `empty`, a page at a time, as [id, tenant, value]. */
  scanColumn(query: Query, table: TableFacts, column: Column, empty?: Column): AsyncGenerator<[string, Value, string][]>
  /** Counts a declared table's rows: only those with a value in `column`, and only those of `tenants`, if given. */
  countDeclared(
    query: Query,
    table: Table,
    column: string | undefined,
    tenants: readonly string[] | undefined,
  ): Promise<number>
  /** For each group of a declared table's rows that are equal in `columns`, its tenant and two of its ids. */
  duplicates(query: Query, table: TableFacts, columns: readonly string[]): Promise<{ tenant: Value; ids: string[] }[]>
  /**
   * The positions of those of many tables that hold a row or, with `tenant`, a row of that one tenant. It asks about
   * all the tables in one statement, where `tenantsWithRows` would take one for each.
   */
  nonEmpty(query: Query, tables: readonly (Table | TableFacts)[], tenant?: string): Promise<Set<number>>
  /** 0 for an empty table. */
  highestInteger(query: Query, table: TableFacts, column: Column): Promise<bigint>

  /** `isCycle`: the rows may refer to each other, so foreign keys must be checked only after the last. */
  insert(query: Query, inserts: readonly Insert[], isCycle?: boolean): Promise<void>
  /** Both give the number of rows that they are known to have touched, which is 0 where the database cannot say. */
  delete(query: Query, deletes: readonly Delete[], isCycle?: boolean): Promise<number>
  update(query: Query, update: Update): Promise<number>
  /** Each tuple is a whole row, and replaces any row that has its primary key. */
  upsert(query: Query, table: TableFacts, tuples: readonly Tuple[]): Promise<void>
}

/** What Seedkeep asks of one kind of database, whichever driver reaches it: whole operations, never fragments of SQL. */
export interface Dialect extends SharedOperations {
  columnTypes: ColumnTypes
  withTimeFormat(column: Column, format: TimeFormat): Column
  /** `table` describes the table as it is after all its steps. */
  applyStep(query: Query, table: Table, step: SchemaStep): Promise<unknown>
  /** False where the database cannot change a default in place. */
  changesDefaults: boolean
  /** Foreign keys are checked as each row is written, so a row must follow those that it refers to. */
  checksEachRow?: boolean
  /**
   * Present where each schema step commits by itself, as on MySQL. `applyStep` may then be run again for the last step
   * that was begun.
   */
  stagedSchema?: {
    /** Tries steps on an empty copy of the table, and throws what the real ones would for any reason but their rows. */
    rehearse(query: Query, table: Table, steps: readonly SchemaStep[]): Promise<void>
    /** Commits what the transaction has written so far. The site stays locked. */
    commit(query: Query): Promise<void>
  }

  /** For each pair of texts, whether the column's type holds them to be one value. False where one is no such value. */
  areEqual(
    query: Query,
    column: Column,
    pairs: readonly (readonly [stored: string, other: string])[],
  ): Promise<boolean[]>

  /** For `ledger/`, which builds its own queries. */
  ledger: LedgerDialect
  /** Seedkeep's tables that all the ledgers of a database share. */
  sharedTables?: readonly string[]
  /** The real name of a ledger table, such as `seedkeep_entry` for `entry`. */
  ledgerTable(name: string): TableName
  place: LedgerPlace
  hasLedger(query: Query): Promise<boolean>
  /** The other ledgers that this role can read. `isLocal` leaves out those inside other schemas. */
  otherLedgers(query: Query, isLocal: boolean): Promise<OtherLedger[]>

  /** The tables that these names could mean, and those that their foreign keys lead to. */
  describe(query: Query, names: readonly string[]): Promise<TableFacts[]>
  /** The app's tables, without the ledger's. */
  tableNames(query: Query): Promise<string[]>
  /** What could be taken for tables: views, and foreign or virtual tables. */
  viewNames(query: Query): Promise<string[]>
  referrers(query: Query, table: TableFacts): Promise<Referrer[]>

  /** Locks last until the transaction ends. A `tenant` is locked after the site. */
  lockSite(query: Query, mode: 'shared' | 'exclusive', tenant?: string): Promise<void>
  lockTenants(query: Query, tenants: readonly string[]): Promise<void>
  /** For choosing ids by looking at a table's rows, which two transactions must not do at once. */
  lockIds(query: Query, table: TableFacts): Promise<void>
  /** For taking tables into this ledger, so that no other ledger takes them at the same time. */
  lockClaims(query: Query, tables: readonly TableFacts[]): Promise<void>
  /** Until the transaction ends, waits no longer than this for a row or a tenant. */
  limitLockWait(query: Query, milliseconds: number): Promise<void>
  /** Throws what the commit would throw for a deferred constraint, where the database can tell sooner. Only for work that is then rolled back. */
  checkDeferred(query: Query): Promise<void>
  /** Which of some rows, by their ids, this transaction has written. */
  areOwnRows(query: Query, table: Table, ids: readonly Tuple[]): Promise<boolean[]>
  /** The role whose rights and policies apply. */
  currentRole(query: Query): Promise<string>
  /** A text that tells which database this is: equal for all connections to it, and different for any other. */
  identity(query: Query): Promise<string>

  /**
   * Values that the column's default would give to `count` new rows. Those from a counter are all above `floor`.
   * Undefined where the counter gives them only as the rows are inserted: see `Insert.onCounted`.
   */
  nextValues(
    query: Query,
    table: TableFacts,
    column: Column,
    count: number,
    floor: bigint | undefined,
  ): Promise<Value[] | undefined>
  /** Moves the column's counter past `value`, and never back. */
  advanceSequence(query: Query, column: Column, value: bigint): Promise<void>
}

export function typesIn({ columnTypes }: Pick<Dialect, 'columnTypes'>): TypeOfStorage {
  return (storage) => columnTypes(storage).type
}
