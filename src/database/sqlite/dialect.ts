import { SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler, sql } from 'kysely'
import type { Column, TableFacts, TableName, Value } from '../../table/table.js'
import { countingFrom } from '../counting.js'
import type { Dialect, FlaggedRow, Query, ResultRow } from '../dialect.js'
import type { LedgerPlace, OtherLedger, Places } from '../ledger-dialect.js'
import { buildDialect } from '../shared/dialect.js'
import { ledgerBuilder, prefixedLedgers, STANDARD_LEDGER, STANDARD_SETUP, storedValue } from '../shared/ledger.js'
import { quote, quoteTable } from '../shared/quote.js'
import { flaggedRowsQuery, highestInteger } from '../shared/scans.js'
import { applyStep } from '../shared/schema.js'
import { columnSql, defaultSql, executeAll, type Sql, STANDARD_SYNTAX, type Syntax } from '../shared/syntax.js'
import { describe, referrers, tableNames, viewNames } from './introspect.js'
import {
  columnTypes,
  decoder,
  literal,
  readable,
  relation,
  textLiteral,
  tuplesPerStatement,
  withTimeFormat,
} from './values.js'

/** `begin immediate` has locked the whole database already. */
const locked = async (): Promise<void> => undefined

const syntax: Syntax = {
  ...STANDARD_SYNTAX,
  columnTypes,
  quote,
  quoteTable,
  placeholder: () => '?',
  literal,
  relation,
  tuplesPerStatement,
  comparable: (expression, { type }) =>
    type.kind === 'text' && type.caseless ? `${expression} collate nocase` : expression,
  readable,
  exactly: (expression) => expression,
  decoder,
  // Here and elsewhere, `temp.` keeps a table of the app's from hiding the function.
  listElements: (list) => `temp.json_each(case when json_valid(${list}) then ${list} else '[]' end) as e`,
  lockClause: { update: '', delete: '' },
  // Only where it is needed, since it also overrides the OR IGNORE in a trigger's statements.
  strictClause: ({ rewritesWrites }) => (rewritesWrites ? ' or abort' : ''),
  countingClause: () => ' returning 1',
  insertClause: '',
  currentTimeDefault: "strftime('%Y-%m-%dT%H:%M:%fZ', 'now')",
  writeTogether,
}

/** Foreign keys are checked as each statement ends, so for more than one the checks are put off. */
async function writeTogether(query: Query, writes: readonly Sql[]): Promise<void> {
  const [pragma = {}] = writes.length > 1 ? await query('pragma defer_foreign_keys') : []
  const defers = Number(Object.values(pragma)[0]) === 0
  if (defers) await query('pragma defer_foreign_keys = on')
  try {
    await executeAll(syntax, query, writes)
  } finally {
    // Switching the pragma off makes SQLite forget the deferred violations, the app's too, and the commit would then
    // pass. Rolling back to a savepoint brings them back, and leaves the pragma off.
    const steps = [
      'savepoint deferring',
      'pragma defer_foreign_keys = off',
      'rollback to deferring',
      'release deferring',
    ]
    for (const step of defers ? steps : []) await query(step)
  }
}

/** A transaction that writes has the whole database, so there is no `for update`. */
class LocklessCompiler extends SqliteQueryCompiler {
  protected override visitSelectModifier(node: Parameters<SqliteQueryCompiler['visitSelectModifier']>[0]): void {
    if (node.modifier !== 'ForUpdate') super.visitSelectModifier(node)
  }
}

export function sqliteDialect({ ledger: place, ledgerTables }: Places): Dialect {
  const prefix = `${place.name}_`
  const ledgerTable = (name: string): TableName => ({ name: prefix + name })
  const own = ledgerTables.map((name) => prefix + name)
  const dialect: Dialect = buildDialect(syntax, {
    columnTypes,
    applyStep: (...args) => applyStep(syntax, replaceColumn, dialect, ...args),
    // Every value that SQLite can hold has a codec.
    areEqual: async (_query, _column, pairs) => pairs.map(() => false),
    place,
    otherLedgers: (query) => otherLedgers(query, place),
    withTimeFormat,
    changesDefaults: false,
    ledger: {
      ...STANDARD_LEDGER,
      builder: ledgerBuilder(
        {
          createAdapter: () => new SqliteAdapter(),
          createIntrospector: (db) => new SqliteIntrospector(db),
          createQueryCompiler: () => new LocklessCompiler(),
        },
        ledgerTable,
      ),
      setup: { ...STANDARD_SETUP, before: [], keyType: 'text', compactTable: ' without rowid', shareGrants: () => [] },
      storedValue: (...args) => storedValue(syntax, ...args),
      schemaStamp: () => sql`(select schema_version from pragma_schema_version)`,
      epochNow: sql`unixepoch()`,
      oneOf: (column, values) =>
        sql`${sql.ref(column)} in (select value from temp.json_each(${JSON.stringify(values)}))`,
      jsonList: (column) => sql`json_group_array(${sql.ref(column)})`,
    },
    ledgerTable,
    async hasLedger(query) {
      const names = ['site', 'entry'].map((name) => textLiteral(prefix + name)).join(', ')
      return (await query(`select 1 from sqlite_schema where name in (${names})`)).length > 0
    },
    flaggedRows,
    describe: (query, names) => describe(query, names, own),
    tableNames: (query) => tableNames(query, own),
    viewNames,
    referrers: (query, table) => referrers(query, table, own),
    lockSite: locked,
    lockTenants: locked,
    lockIds: locked,
    lockClaims: locked,
    limitLockWait: locked,
    checkDeferred: async () => undefined,
    // No other transaction writes meanwhile.
    areOwnRows: async (_query, _table, ids) => ids.map(() => true),
    currentRole: async () => '',
    identity: async (query) =>
      String((await query("select file from pragma_database_list where name = 'main'"))[0]?.file),
    nextValues,
    // An insert moves sqlite_sequence by itself.
    advanceSequence: async () => undefined,
  })
  return dialect
}

/** One long text comes out of SQLite several times faster than many short rows. JSON would round a number, though. */
async function flaggedRows(
  query: Query,
  table: TableFacts,
  columns: readonly Column[],
  condition: string | undefined,
): Promise<FlaggedRow[]> {
  const { sql, others, decode } = flaggedRowsQuery(syntax, table, columns, condition)
  if (columns.some(({ type }) => ['float', 'decimal', 'other'].includes(type.kind)))
    return (await query(sql)).map(decode)
  const fields = ['c0', ...others].map((name) => `'${name}', ${name}`).join(', ')
  const [{ list } = {}] = await query(`select json_group_array(json_object(${fields})) as list from (${sql})`)
  return (JSON.parse(String(list)) as ResultRow[]).map(decode)
}

async function otherLedgers(query: Query, own: LedgerPlace): Promise<OtherLedger[]> {
  const tables =
    await query(`select m.name from sqlite_schema m where m.type = 'table' and m.rootpage > 0 and m.name glob '*_site'
    and (select group_concat(name) from pragma_table_info(m.name)) = 'format,revision,state'`)
  return prefixedLedgers(query, quote, tables, own)
}

async function nextValues(
  query: Query,
  table: TableFacts,
  column: Column,
  count: number,
  floor = 0n,
): Promise<Value[]> {
  if (column.sequence === undefined) {
    const series = `with recursive n(i) as (select 1 union all select i + 1 from n where i < ${count})`
    return (await query(`${series} select ${readable(defaultSql(syntax, column))} as v from n`)).map(({ v }) =>
      decoder(column)(v),
    )
  }
  const used =
    column.sequence === 'rowid'
      ? []
      : await query('select cast(seq as text) as seq from sqlite_sequence where name = ?', [table.name])
  const marks = [await highestInteger(syntax, query, table, column), BigInt(String(used[0]?.seq ?? 0)), floor]
  return countingFrom(
    marks.reduce((highest, mark) => (mark > highest ? mark : highest)),
    count,
  )
}

/**
 * Renames the old column and adds a new one, since rebuilding the table would fire its foreign keys' actions. The rename
 * points indexes, triggers and views at the backup, so those are dropped and made again as they were.
 */
async function replaceColumn(
  query: Query,
  table: TableFacts,
  column: Column,
  backup: Column,
  fill: () => Promise<void>,
): Promise<void> {
  const dependents = `select type, name, tbl_name as host, sql from sqlite_schema where type <> 'table' and sql is not null order by rowid`
  const before = await query(dependents)
  await query(`alter table ${quoteTable(table)} rename column ${quote(column.name)} to ${quote(backup.name)}`)
  const after = new Set((await query(dependents)).map((dependent) => dependent.sql))
  const views = before.filter(({ type, sql }) => type === 'view' && !after.has(sql)).map(({ name }) => name)
  const moved = before.filter(
    ({ type, host, sql }) => !after.has(sql) || (type === 'trigger' && (host === table.name || views.includes(host))),
  )
  for (const { type, name } of moved) await query(`drop ${type} if exists ${quote(String(name))}`)
  await query(`alter table ${quoteTable(table)} add column ${columnSql(syntax, column)}`)
  await query(`update ${quoteTable(table)} set ${quote(column.name)} = null`)
  await fill()
  for (const dependent of moved) await query(String(dependent.sql))
}
