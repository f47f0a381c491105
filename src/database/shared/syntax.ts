import type { ColumnTypes } from '../../catalog/declared-table.js'
import { type Column, constantDefault, type TableFacts, type TableName, type Value } from '../../table/table.js'
import type { Query, ResultRow, RowLock } from '../dialect.js'
import type { Tuple } from '../writes.js'

/** Adds a parameter to a statement, and returns its placeholder. */
export type Bind = (value: unknown) => string

/** Builds a statement's text, and passes its parameters to `bind`. */
export type Sql = (bind: Bind) => string

/** The parts that a database supplies to the SQL in this folder. Nothing outside `database/` sees them. */
export interface Syntax {
  columnTypes: ColumnTypes
  quote(name: string): string
  quoteTable(table: TableName): string
  placeholder(position: number): string
  literal(column: Column, value: Value): string
  /** A query that yields `tuples`, typed as `columns`. In the `alike` columns they all have one value, which it may send once. */
  relation(columns: readonly Column[], tuples: readonly Tuple[], bind: Bind, alike?: readonly number[]): string
  /** `byPrimaryKey`: the tuples' columns, given only if the tuples are joined to a table by its primary key. */
  tuplesPerStatement(columnCount: number, byPrimaryKey?: readonly Column[]): number
  /** How many characters of values one statement may carry, unless they are a single tuple's. */
  longestValues(): number
  /** The join between the tuples and a table that makes the planner read the tuples first, where it has to be told. */
  joinInOrder: string
  /** Follows a table's alias in a search by these columns. */
  indexClause(table: TableFacts, columns: readonly number[]): string
  asText(expression: string): string
  /** A text column's `expression` in a form that can be joined to `other`, whatever their collations. */
  collatedAs(expression: string, column: Column, other: Column): string
  /** A result of `readable` in a form that equals only the very same text, as the ledger's keys do. */
  exactly(expression: string): string
  /** What to group by, so that long values are compared in full. */
  groupKey(expression: string): string
  /** `expression` in a form that compares with the values of `relation`. */
  comparable(expression: string, column: Column): string
  /** `expression` in a form that `decoder` reads, whatever the driver's type parsers and the connection's settings. */
  readable(expression: string, column: Column): string
  decoder(column: Column): (raw: unknown) => Value
  /** A table `e` with a `value` for each element of the JSON list in `expression`. */
  listElements(expression: string): string
  /** Ends a select that must lock the rows of the table `t`. */
  lockClause: Record<RowLock, string>
  /** Follows `insert` or `update`, so that a conflict is an error whatever the table says. */
  strictClause(table: TableFacts): string
  /** Ends an update or a delete, so that it gives a row for each that it touches, if it can. */
  countingClause(table: TableFacts): string
  /** Lets an insert give its own values to identity columns. */
  insertClause: string
  currentTimeDefault: string
  /** Runs writes whose rows refer to each other, so that foreign keys are checked after the last. */
  writeTogether(query: Query, writes: readonly Sql[]): Promise<void>
}

export function execute(syntax: Syntax, query: Query, sql: Sql): Promise<ResultRow[]> {
  return query(...bound(syntax, sql))
}

/** Each statement is built while the database works on the one before it. Returns how many rows they gave. */
export async function executeAll(syntax: Syntax, query: Query, statements: Iterable<Sql>): Promise<number> {
  const queue = statements[Symbol.iterator]()
  const build = async (): Promise<ReturnType<typeof bound> | undefined> => {
    const { done, value } = queue.next()
    return done ? undefined : bound(syntax, value)
  }
  let count = 0
  for (let next = await build(); next; ) {
    const [rows, following] = await Promise.all([query(...next), build()])
    count += rows.length
    next = following
  }
  return count
}

/** The parts that standard SQL settles. */
export const STANDARD_SYNTAX = {
  // Far below the longest string that Node can make.
  longestValues: () => 16_000_000,
  joinInOrder: 'cross join',
  indexClause: () => '',
  asText: (expression) => `cast(${expression} as text)`,
  collatedAs: (expression) => expression,
  groupKey: (expression) => expression,
} satisfies Partial<Syntax>

/** Groups of at most `size` items, and fewer where their values are long. */
export function* statementsOf<T>(
  syntax: Pick<Syntax, 'longestValues'>,
  items: Iterable<T>,
  size: number,
  tupleOf: (item: T) => Tuple,
): Generator<T[]> {
  const longest = syntax.longestValues()
  let [group, length] = [[] as T[], 0]
  for (const item of items) {
    let own = 0
    for (const value of tupleOf(item)) own += (value?.length ?? 0) + 1
    if (group.length === size || (group.length > 0 && length + own > longest)) {
      yield group
      group = []
      length = 0
    }
    group.push(item)
    length += own
  }
  if (group.length > 0) yield group
}

function bound(syntax: Syntax, sql: Sql): [text: string, params: unknown[]] {
  const params: unknown[] = []
  return [sql((value) => syntax.placeholder(params.push(value))), params]
}

export function defaultSql(syntax: Syntax, column: Column): string {
  if (!column.default) return 'null'
  return 'sql' in column.default ? `(${column.default.sql})` : syntax.literal(column, constantDefault(column))
}

export function columnSql(syntax: Syntax, column: Column): string {
  const fallback = defaultSql(syntax, column)
  const type = column.storage.split(':')[0]
  return `${syntax.quote(column.name)} ${type}${column.nullable ? '' : ' not null'}${fallback === 'null' ? '' : ` default ${fallback}`}`
}
