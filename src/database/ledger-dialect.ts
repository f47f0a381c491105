import type { Compilable, Expression, InsertQueryBuilder, Kysely, RawBuilder, SqlBool } from 'kysely'
import type { Column, TableFacts } from '../table/table.js'
import type { Query } from './query.js'

/** Where a ledger's tables are. Its locks and its queue are named after it too. */
export interface LedgerPlace {
  /** The ledger's own schema on PostgreSQL. Elsewhere its tables are named `<name>_*`. */
  name: string
  /** PostgreSQL only: the ledger has no schema of its own, and is the tables `<name>_*` in this one. */
  schema?: string
}

/** Another site's ledger in the same database. */
export interface OtherLedger {
  place: LedgerPlace
  /** Its site's state, as JSON. */
  state: string
}

/** Where a site's tables are. */
export interface Places {
  ledger: LedgerPlace
  /** The names of the ledger's tables, without their prefix. */
  ledgerTables: readonly string[]
  /** PostgreSQL only: where the app's unqualified tables are. Default: wherever the search path finds them. */
  schema?: string
  /** A table that `schema` lacks is looked for in the search path, where Seedkeep 1.0 would have put it. */
  fallsBack?: boolean
}

/** What differs between databases in the queries that `ledger/` builds with Kysely. */
export interface LedgerDialect {
  /** Compiles queries and runs none. It gives each table that a query names its real name. */
  builder: Kysely<unknown>
  setup: {
    /** Statements to run before the first table is made. */
    before: string[]
    /** The type of a text key, and the options for a table of many small rows. */
    keyType: string
    compactTable: string
    /** Statements that give each role, on a new table of the ledger, the rights that it has on an old one. */
    shareGrants(old: string, added: string): string[]
    /** What differs from standard SQL in the statement that makes a table. */
    adapt(name: string, columns: string): { verb?: string; columns?: string; options?: string }
    /** Runs statements that make tables. If one fails, the transaction can go on. */
    define(query: Query, statements: readonly string[]): Promise<void>
  }
  /** The schema of the rollouts' job queue. Absent where the database cannot hold one. */
  queueSchema?: string
  /** What one of the app's columns holds, as text, in a row in which it equals `value`. Null if there is none. */
  storedValue(table: TableFacts, column: Column, value: string): Expression<string | null>
  /** A value that changes when the columns or the keys of one of the app's tables do. */
  schemaStamp(tables: readonly TableFacts[]): Expression<unknown>
  /** The database's clock, in seconds. */
  epochNow: RawBuilder<number>
  /** How many of a list that grows with a package's rows to give `oneOf` at once. */
  longestList: number
  /** `column` is among `values`. */
  oneOf(column: string, values: readonly string[] | readonly number[]): Expression<SqlBool>
  /** Aggregates a group's values into the text of a JSON list. */
  jsonList(column: string): RawBuilder<string>
  /** What to group by for the rows that are equal in `columns`. For a `jsonList` of `listed`, a group may come in parts. */
  groupKeys(columns: readonly Expression<unknown>[], listed?: string): Expression<unknown>[]
  /** Where a row has the same `id` already, `insert` makes `changes` to it instead. `inserted` names a value of the new row. */
  upsert<Tables, Name extends keyof Tables, Result>(
    insert: InsertQueryBuilder<Tables, Name, Result>,
    changes: (inserted: (column: string) => Expression<unknown>) => Record<string, unknown>,
  ): Compilable
}
