import { SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler, sql } from 'kysely'
import type { Column, TableFacts, TableName, Value } from '../../table/table.js'
import type { Dialect, Query } from '../dialect.js'
import { ledgerBuilder } from '../ledger-builder.js'
import { countingFrom, highestInteger } from '../scans.js'
import { columnSql, defaultSql, executeAll, quote, quoteTable } from '../sql.js'
import { describe, referrers, tableNames } from './introspect.js'
import { columnTypes, decoder, literal, readable, relation, tuplesPerStatement, withTimeFormat } from './values.js'

const ledgerTable = (name: string): TableName => ({ name: `seedkeep_${name}` })

/** `begin immediate` has locked the whole database already. */
const locked = async (): Promise<void> => undefined

export const sqlite: Dialect = {
  columnTypes,
  ledger: ledgerBuilder(
    {
      createAdapter: () => new SqliteAdapter(),
      createIntrospector: (db) => new SqliteIntrospector(db),
      createQueryCompiler: () => new SqliteQueryCompiler(),
    },
    ledgerTable,
  ),
  ledgerTable,
  ledgerSetup: { before: [], compactText: 'text', compactTable: ' without rowid' },
  async hasLedger(query) {
    return (await query(`select 1 from sqlite_schema where name in ('seedkeep_site', 'seedkeep_entry')`)).length > 0
  },

  describe,
  tableNames,
  referrers,
  withTimeFormat,

  lockSite: locked,
  lockTenants: locked,
  lockClause: '',

  relation,
  tuplesPerStatement,
  oneOf: (column, values) => sql`${sql.ref(column)} in (select value from json_each(${JSON.stringify(values)}))`,
  jsonList: (column) => sql`json_group_array(${sql.ref(column)})`,
  comparable: (expression, { type }) =>
    type.kind === 'text' && type.caseless ? `${expression} collate nocase` : expression,
  readable,
  decoder,
  listElements: (list) => `json_each(case when json_valid(${list}) then ${list} else '[]' end) as e`,
  literal,
  insertClause: '',
  async writeTogether(session, writes) {
    // SQLite turns this off again when the transaction ends.
    await session.query('pragma defer_foreign_keys = on')
    await executeAll(session, writes)
  },
  placeholder: () => '?',
  nextValues,
  // An insert moves sqlite_sequence by itself.
  advanceSequence: async () => undefined,

  currentTimeDefault: "strftime('%Y-%m-%dT%H:%M:%fZ', 'now')",
  replaceColumn,
  changesDefaults: false,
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
    return (await query(`${series} select ${defaultSql(sqlite, column)} as v from n`)).map(({ v }) =>
      decoder(column)(v),
    )
  }
  const used =
    column.sequence === 'rowid'
      ? []
      : await query('select cast(seq as text) as seq from sqlite_sequence where name = ?', [table.name])
  const marks = [await highestInteger({ query }, table, column), BigInt(String(used[0]?.seq ?? 0)), floor]
  return countingFrom(
    marks.reduce((highest, mark) => (mark > highest ? mark : highest)),
    count,
  )
}

/**
 * The table is never rebuilt, so no foreign key fires. Renaming the old column takes its indexes, triggers and views
 * along, so those are made again as they were.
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
  await query(`alter table ${quoteTable(table)} add column ${columnSql(sqlite, column)}`)
  await query(`update ${quoteTable(table)} set ${quote(column.name)} = null`)
  await fill()
  for (const dependent of moved) await query(String(dependent.sql))
}
