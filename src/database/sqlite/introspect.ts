import { groupBy } from '../../collections.js'
import { encodeText, isRefusal } from '../../table/encode.js'
import { looseName } from '../../table/names.js'
import type { Column, ForeignKey, TableFacts, ValueType } from '../../table/table.js'
import type { Query, Referrer } from '../dialect.js'
import { quote } from '../shared/quote.js'
import { keywordsOf, type RawIndex, readIndex } from './indexes.js'
import { textLiteral } from './values.js'

/**
 * The ON CONFLICT clauses of a table that Seedkeep overrides with OR ABORT. That also overrides the clauses inside the
 * table's triggers. So where there are triggers, whose writes are read back anyway, only REPLACE is overridden, since
 * it deletes rows.
 */
const CLAUSES_TO_OVERRIDE = { plain: /\bon\s+conflict\b/i, withTriggers: /\bon\s+conflict\s+replace\b/i }

/** Leaves out virtual tables, SQLite's own, and the ledger's, which are `ours`. */
const appTable = (ours: readonly string[]): string =>
  `m.type = 'table' and m.rootpage > 0 and m.name not glob 'sqlite_*' and m.name not in (${ours.map(textLiteral).join(', ')})`

/** Here and below, `json` marks a subquery's result as JSON. SQLite 3.54 would otherwise nest it as a string. */
const FOREIGN_KEYS = `json((select json_group_array(json_object('id', f.id, 'from', f."from", 'onUpdate', f.on_update,
    'table', (select name from sqlite_schema where type = 'table' and name = f."table" collate nocase),
    'to', (select name from pragma_table_xinfo(f."table") where name = f."to" collate nocase or (f."to" is null and pk = f.seq + 1))))
  from pragma_foreign_key_list(m.name) f))`

const describeSql = (ours: readonly string[]): string => `
with recursive wanted(name) as (
  select m.name from sqlite_schema m where ${appTable(ours)}
    and (lower(replace(replace(replace(m.name, '_', ''), '-', ''), ' ', '')) in (select value from temp.json_each(?)) or m.name in (select value from temp.json_each(?)))
  union
  select m.name from wanted, pragma_foreign_key_list(wanted.name) f join sqlite_schema m on m.name = f."table" collate nocase where ${appTable(ours)})
select json_object('name', m.name, 'sql', m.sql, 'enforcesKeys', (select foreign_keys from pragma_foreign_keys),
  'triggers', json((select json_group_array(sql) from sqlite_schema where type = 'trigger' and tbl_name = m.name collate nocase)),
  'columns', json((select json_group_array(json_object('name', name, 'type', type, 'notNull', "notnull", 'default', dflt_value, 'pk', pk, 'hidden', hidden))
    from pragma_table_xinfo(m.name))),
  'uniques', json((select json_group_array(json_object('name', i.name, 'origin', i.origin,
    'sql', (select sql from sqlite_schema where type = 'index' and name = i.name),
    'parts', json((select json_group_array(json_object('column', cid, 'collation', coll)) from pragma_index_xinfo(i.name) where "key")))) from pragma_index_list(m.name) i where i."unique")),
  'foreignKeys', ${FOREIGN_KEYS}) as facts
from sqlite_schema m where m.type = 'table' and m.name in wanted`

interface RawColumn {
  name: string
  type: string
  notNull: number
  default: string | null
  pk: number
  hidden: number
}

interface RawForeignKey {
  id: number
  from: string
  table: string | null
  to: string | null
  onUpdate: string
}

interface RawTable {
  name: string
  sql: string
  triggers: string[]
  enforcesKeys: number
  columns: RawColumn[]
  uniques: RawIndex[]
  foreignKeys: RawForeignKey[]
}

export async function describe(
  query: Query,
  wanted: readonly string[],
  ours: readonly string[],
): Promise<TableFacts[]> {
  if (wanted.length === 0) return []
  const tables: TableFacts[] = []
  const names = [JSON.stringify(wanted.map(looseName)), JSON.stringify(wanted)]
  for (const { facts } of await query(describeSql(ours), names)) {
    const raw = JSON.parse(String(facts)) as RawTable
    tables.push(toFacts(raw, await caselessColumns(query, raw)))
  }
  return tables
}

/** No pragma gives a column's collation. A union takes it from its first select, so this tests 'A' = 'a' under it. */
async function caselessColumns(query: Query, { name, sql, columns }: RawTable): Promise<boolean[]> {
  if (!/nocase/i.test(sql)) return []
  const tests = columns.map(
    (column, at) =>
      `(select c = 'a' from (select ${quote(column.name)} as c from ${quote(name)} where 0 union select 'A')) as c${at}`,
  )
  const [result = {}] = await query(`select ${tests.join(', ')}`)
  return columns.map((_, at) => Number(result[`c${at}`]) === 1)
}

function toFacts(raw: RawTable, caseless: boolean[]): TableFacts {
  const primaryKey = [...raw.columns.entries()]
    .filter(([, { pk }]) => pk > 0)
    .sort(([, a], [, b]) => a.pk - b.pk)
    .map(([at]) => at)
  // Any primary key but the rowid has an index of its own.
  const rowid =
    primaryKey.length === 1 && !raw.uniques.some(({ origin }) => origin === 'pk') ? primaryKey[0] : undefined
  const remembersIds = /\bautoincrement\b/i.test(keywordsOf(raw.sql))
  const columns = raw.columns.map((column, at) => ({
    ...toColumn(column, caseless[at] === true),
    ...(at === rowid && { sequence: remembersIds ? 'sqlite_sequence' : 'rowid' }),
  }))
  const position = (name: string): number =>
    columns.findIndex((column) => column.name.toLowerCase() === name.toLowerCase())
  return {
    name: raw.name,
    label: raw.name,
    columns,
    primaryKey,
    uniqueKeys: raw.uniques.flatMap((index) => {
      const key = readIndex(index, columns, raw.sql)
      return index.origin === 'pk' && !key.definition ? [] : key
    }),
    foreignKeys: wholeKeys(raw.foreignKeys).map(
      ({ table, columns, targetColumns, action }): ForeignKey => ({
        columns: columns.map(position),
        target: { name: table },
        targetColumns,
        cascades: action === 'CASCADE' && raw.enforcesKeys === 1,
      }),
    ),
    hasTriggers: raw.triggers.length > 0,
    hasInsertTriggers: raw.triggers.some((sql) => /\binsert\s+on\b/i.test(keywordsOf(sql))),
    rewritesWrites: CLAUSES_TO_OVERRIDE[raw.triggers.length > 0 ? 'withTriggers' : 'plain'].test(keywordsOf(raw.sql)),
    reusesIds: rowid !== undefined && !remembersIds,
    hidesRows: false,
  }
}

/**
 * Joins SQLite's row per column into keys, with `table` as the target. SQLite lists the last key first, and allows a
 * key whose target is missing, which is left out.
 */
function wholeKeys(parts: RawForeignKey[]): (Referrer & { action: string })[] {
  return [...groupBy(parts, ({ id }) => id).values()]
    .filter((key) => key.every(({ table, to }) => table !== null && to !== null))
    .map((key) => ({
      table: key[0]?.table as string,
      columns: key.map(({ from }) => from),
      targetColumns: key.map(({ to }) => to as string),
      action: key[0]?.onUpdate as string,
    }))
    .reverse()
}

function toColumn(raw: RawColumn, caseless: boolean): Column {
  const { type, lossy } = toType(raw, caseless)
  return {
    name: raw.name,
    type,
    storage: type.kind === 'timestamp' ? 'datetime:text' : raw.type,
    nullable: raw.notNull === 0 && raw.pk === 0,
    default: raw.default === null || /^null$/i.test(raw.default) ? undefined : toDefault(raw.default, type),
    generated: raw.hidden > 1,
    lossy,
  }
}

/** Reads conventional type names such as BOOLEAN and DATETIME first, then follows SQLite's rules of affinity. */
function toType(
  { type: declared, default: fallback }: RawColumn,
  caseless: boolean,
): { type: ValueType; lossy?: boolean } {
  const is = (pattern: RegExp): boolean => pattern.test(declared.toUpperCase())
  if (is(/^BOOL/)) return { type: { kind: 'boolean' } }
  if (is(/^DATETIME|^TIMESTAMP/)) return { type: { kind: 'timestamp' }, lossy: true }
  if (is(/^DATE$/)) return { type: { kind: 'date' } }
  if (is(/^TIME\b/)) return { type: { kind: 'time' } }
  if (is(/^JSON/)) return { type: { kind: 'json' }, lossy: true }
  if (is(/INT/))
    return {
      type: { kind: 'integer', bits: 64, epoch: /1000|86400000/.test(fallback ?? '') ? 'milliseconds' : 'seconds' },
    }
  if (is(/BLOB/)) return { type: { kind: 'bytes' } }
  if (is(/REAL|FLOA|DOUB/)) return { type: { kind: 'float' } }
  if (is(/^NUM|^DEC|^MONEY/)) return { type: { kind: 'decimal', inexact: true } }
  if (is(/^(ANY)?$/)) return { type: { kind: 'other' }, lossy: true }
  return {
    type: { kind: 'text', holdsJson: true, caseless: caseless ? 'ascii' : undefined },
    lossy: !is(/CHAR|CLOB|TEXT/),
  }
}

function toDefault(sql: string, type: ValueType): Column['default'] {
  const [, inQuotes, bare] = /^(?:'((?:[^']|'')*)'|([+-]?[\d.]+|true|false))$/i.exec(sql) ?? []
  const text = inQuotes?.replaceAll("''", "'") ?? bare?.replace(/true/i, '1').replace(/false/i, '0')
  const value = text === undefined ? undefined : encodeText(type, text)
  return value === undefined || isRefusal(value) ? { sql } : { value }
}

export async function tableNames(query: Query, ours: readonly string[]): Promise<string[]> {
  return (await query(`select m.name from sqlite_schema m where ${appTable(ours)}`)).map(({ name }) => String(name))
}

export async function viewNames(query: Query): Promise<string[]> {
  const results = await query("select name from sqlite_schema where type = 'view' or type = 'table' and rootpage = 0")
  return results.map(({ name }) => String(name))
}

export async function referrers(query: Query, target: TableFacts, ours: readonly string[]): Promise<Referrer[]> {
  // No pragma says which keys are deferred, so any key of a table that has the word may be.
  const results = await query(`select m.name, ${FOREIGN_KEYS} as keys, foreign_keys as enforced,
    defer_foreign_keys or m.sql like '%deferred%' as deferred
    from sqlite_schema m, pragma_foreign_keys, pragma_defer_foreign_keys where ${appTable(ours)}`)
  return results.flatMap(({ name, keys, enforced, deferred }) =>
    wholeKeys(JSON.parse(String(keys)) as RawForeignKey[])
      .filter(({ table }) => table === target.name)
      .map(({ columns, targetColumns, action }): Referrer => {
        const key = { table: String(name), columns, targetColumns }
        if (!Number(enforced) || action === 'CASCADE') return key
        return { ...key, onUpdate: action.startsWith('SET') ? 'reset' : Number(deferred) ? undefined : 'refuse' }
      }),
  )
}
