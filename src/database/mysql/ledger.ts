import { MysqlAdapter, MysqlIntrospector, MysqlQueryCompiler, type RawBuilder, sql } from 'kysely'
import type { TableName } from '../../table/table.js'
import type { Query } from '../dialect.js'
import type { LedgerDialect, LedgerPlace, OtherLedger } from '../ledger-dialect.js'
import { ledgerBuilder, prefixedLedgers, storedValue } from '../shared/ledger.js'
import type { Syntax } from '../shared/syntax.js'
import { errorNumber } from './channel.js'
import { NO_SUCH_TABLE } from './diagnose.js'
import type { Server } from './link.js'
import { FOR_SHARE } from './locks.js'
import { define, KEY_TYPE, tableOptions } from './schema.js'
import { quote, quoteTable, textLiteral } from './values.js'

/** A group's list must fit a packet, so each group is read in this many parts. */
const PARTS_PER_GROUP = 64
const LONGEST_LIST = 5000

/** Without these, a deletion would wait for each locked row of the table. */
const MORE_KEYS: Record<string, string> = {
  site: ', primary key (format)',
  journal: ', index (tenant)',
  trail: ', index (id)',
}

class InliningCompiler extends MysqlQueryCompiler {
  protected override appendValue(value: unknown): void {
    this.appendImmediateValue(value)
  }

  protected override appendImmediateValue(value: unknown): void {
    if (typeof value === 'string') this.append(textLiteral(value))
    else super.appendImmediateValue(value)
  }

  protected override visitSelectModifier(node: Parameters<MysqlQueryCompiler['visitSelectModifier']>[0]): void {
    if (node.modifier === 'ForShare') this.append(FOR_SHARE)
    else super.visitSelectModifier(node)
  }
}

export function ledgerDialect(syntax: Syntax, server: Server, ledgerTable: (name: string) => TableName): LedgerDialect {
  return {
    builder: ledgerBuilder(
      {
        createAdapter: () => new MysqlAdapter(),
        createIntrospector: (db) => new MysqlIntrospector(db),
        createQueryCompiler: () => new InliningCompiler(),
      },
      ledgerTable,
    ),
    setup: {
      before: [],
      keyType: KEY_TYPE,
      compactTable: '',
      shareGrants: () => [],
      adapt: (name, columns) => ({
        verb: 'create table if not exists',
        columns: `${columns.replace(/\btext(?= not null primary key)/g, KEY_TYPE).replace(/\btext\b/g, 'longtext')}${MORE_KEYS[name] ?? ''}`,
        options: tableOptions(server),
      }),
      async define(query, statements) {
        for (const statement of statements) await define(query, statement)
      },
    },
    storedValue: (...args) => storedValue(syntax, ...args),
    schemaStamp: (tables) => sql.raw(`concat_ws(' ', ${tables.flatMap(digestsOf).join(', ')})`),
    epochNow: sql`unix_timestamp()`,
    longestList: LONGEST_LIST,
    oneOf(column, values) {
      if (values.length === 0) return sql`false`
      if (typeof values[0] === 'string')
        return sql`${sql.ref(column)} in (${sql.raw((values as string[]).map(textLiteral).join())})`
      return sql`(${sql.join(amongNumbers(sql.ref(column), values as number[]), sql` or `)})`
    },
    jsonList: (column) => sql`concat('[', group_concat(json_quote(${sql.ref(column)})) collate utf8mb4_bin, ']')`,
    // The server compares only the start of a long text when it groups.
    groupKeys: (columns, listed) => [
      ...(columns.length > 0 ? [sql`sha2(json_array(${sql.join(columns)}), 256)`] : []),
      ...(listed ? [sql`crc32(${sql.ref(listed)}) % ${PARTS_PER_GROUP}`] : []),
    ],
    upsert: (insert, changes) =>
      insert.onDuplicateKeyUpdate(changes((column) => sql`values(${sql.id(column)})`) as never),
  }
}

/** Digests of a table's columns and of its keys. */
function digestsOf({ schema, name }: TableName): string[] {
  const database = schema === undefined ? 'database()' : textLiteral(schema)
  return Object.entries({
    columns: 'ordinal_position, column_name, column_type, collation_name',
    key_column_usage: 'constraint_name, ordinal_position, column_name, referenced_table_name, referenced_column_name',
  }).map(
    ([view, fields]) => `(select sha2(group_concat(concat_ws(' ', ${fields}) order by ${fields}), 256)
      from information_schema.${view} where table_schema = ${database} and table_name = ${textLiteral(name)})`,
  )
}

/** Slots mostly follow each other, so a million of them make a short condition. */
function amongNumbers(column: RawBuilder<unknown>, numbers: readonly number[]): RawBuilder<unknown>[] {
  const runs: [first: number, last: number][] = []
  for (const number of numbers.toSorted((one, other) => one - other)) {
    const run = runs.at(-1)
    if (run && number <= run[1] + 1) run[1] = number
    else runs.push([number, number])
  }
  const single = runs.filter(([first, last]) => first === last).map(([first]) => first)
  return [
    ...runs.filter(([first, last]) => first < last).map(([first, last]) => sql`${column} between ${first} and ${last}`),
    ...(single.length > 0 ? [sql`${column} in (${sql.raw(single.join())})`] : []),
  ]
}

/** The site's row is the last thing that a new ledger gets, so tables without it were left by a run that died. */
export async function hasLedger(query: Query, ledgerTable: (name: string) => TableName): Promise<boolean> {
  for (const name of ['site', 'entry']) {
    const rows = await query(`select 1 as found from ${quoteTable(ledgerTable(name))} limit 1`).catch(
      (error: unknown) => (errorNumber(error) === NO_SUCH_TABLE ? [] : Promise.reject(error)),
    )
    if (rows.length > 0) return true
  }
  return false
}

export async function otherLedgers(query: Query, own: LedgerPlace): Promise<OtherLedger[]> {
  const tables = await query(
    `select table_name as name from information_schema.columns where table_schema = database() and right(table_name, 5) = '_site'
     group by table_name having group_concat(column_name order by ordinal_position) = 'format,revision,state'`,
  )
  return prefixedLedgers(query, quote, tables, own)
}
