import type { Expression, Kysely, RawBuilder, SqlBool } from 'kysely'
import type { ColumnTypes } from '../catalog/declared-table.js'
import type { Column, TableFacts, TableName, Value } from '../table/table.js'

export type ResultRow = Record<string, unknown>
export type Query = (sql: string, params?: readonly unknown[]) => Promise<ResultRow[]>

/** An open transaction. */
export interface Session {
  dialect: Dialect
  query: Query
}

/** Where sessions come from: a pool, a SQLite file, or the caller's own transaction. */
export interface Database {
  dialect: Dialect
  /** A snapshot that cannot write, and creates no file. */
  read<T>(work: (session: Session) => Promise<T>): Promise<T>
  /** Commits when `work` resolves. `work` must wait on nothing but its session. */
  write<T>(work: (session: Session) => Promise<T>): Promise<T>
  close(): Promise<void>
}

/** Adds a parameter to a statement, and returns its placeholder. */
export type Bind = (value: unknown) => string

/** A statement, once it is told how to bind its parameters. */
export type Sql = (bind: Bind) => string

/** A foreign key as seen from the table that it points at. */
export interface Referrer {
  table: string
  columns: string[]
  targetColumns: string[]
}

/** How an app keeps times in a database that has no type for them. */
export type TimeFormat = 'text' | 'iso' | 'seconds' | 'milliseconds'

/** Everything that differs between databases. The SQL that they share is in the files beside this one. */
export interface Dialect {
  columnTypes: ColumnTypes
  /** Builds queries on the ledger's tables, which it places where this database keeps them. */
  ledger: Kysely<unknown>
  ledgerTable(name: string): TableName
  /** The statements that come before the ledger's first table, and the clause that suits a table of many small rows. */
  ledgerSetup: { before: string[]; compactText: string; compactTable: string }
  hasLedger(query: Query): Promise<boolean>

  /** The tables that these names could mean, and those that their foreign keys lead to. */
  describe(query: Query, names: readonly string[]): Promise<TableFacts[]>
  tableNames(query: Query): Promise<string[]>
  referrers(query: Query, table: TableFacts): Promise<Referrer[]>
  withTimeFormat(column: Column, format: TimeFormat): Column

  /** Locks last until the transaction ends. */
  lockSite(query: Query, mode: 'shared' | 'exclusive'): Promise<void>
  lockTenants(query: Query, tenants: readonly string[]): Promise<void>
  /** What makes a select hold the rows of `t` against other writers. */
  lockClause: string

  /** A query that yields `tuples`, typed as `columns`. */
  relation(columns: readonly Column[], tuples: readonly (readonly Value[])[], bind: Bind): string
  /** `byPrimaryKey`: the tuples are joined to a table by its primary key, and have these columns. */
  tuplesPerStatement(columnCount: number, byPrimaryKey?: readonly Column[]): number
  oneOf(column: string, values: readonly string[] | readonly number[]): Expression<SqlBool>
  /** Gathers a group's values into the text of a JSON list. */
  jsonList(column: string): RawBuilder<string>
  /** `expression` in a form that compares with the values of `relation`. */
  comparable(expression: string, column: Column): string
  /** `expression` in a form that `decoder` reads, whatever the driver's type parsers and the connection's settings. */
  readable(expression: string, column: Column): string
  decoder(column: Column): (raw: unknown) => Value
  /** A table `e` with a `value` for each element of the JSON list in `expression`. */
  listElements(expression: string): string
  literal(column: Column, value: Value): string
  /** What lets an insert give its own values to identity columns. */
  insertClause: string
  /** Runs writes whose rows refer to each other, so that foreign keys are checked after the last. */
  writeTogether(session: Session, writes: readonly Sql[]): Promise<void>
  placeholder(position: number): string
  /** Values that the column's default would give to `count` new rows, all above `floor` if they are counted. */
  nextValues(
    query: Query,
    table: TableFacts,
    column: Column,
    count: number,
    floor: bigint | undefined,
  ): Promise<Value[]>
  /** Moves the column's counter past `value`, and never back. */
  advanceSequence(query: Query, column: Column, value: bigint): Promise<void>

  currentTimeDefault: string
  /** Gives the column a new type and no values, keeps the old values under `backup`, and lets `fill` write it. */
  replaceColumn(
    query: Query,
    table: TableFacts,
    column: Column,
    backup: Column,
    fill: () => Promise<void>,
  ): Promise<void>
  /** False where the database cannot change a default in place. */
  changesDefaults: boolean
}
