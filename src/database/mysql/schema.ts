import { createHash } from 'node:crypto'
import type { DeclaredIndex } from '../../catalog/declared-table.js'
import { type Column, columnAt, columnIndex, constantDefault, type Table, type TableName } from '../../table/table.js'
import type { Dialect, Query, SchemaStep } from '../dialect.js'
import { DatabaseFailure } from '../failure.js'
import { scanColumn } from '../shared/scans.js'
import { fillConverted } from '../shared/schema.js'
import type { Syntax } from '../shared/syntax.js'
import { HELPER_PREFIX } from './introspect.js'
import { linkOf, type Server } from './link.js'
import { assertNoObstacles } from './obstacles.js'
import { ending } from './reads.js'
import { exactCollation } from './session-settings.js'
import { literal, quote, quoteTable, textLiteral } from './values.js'

// Each step is one statement that commits by itself, or ends in the transaction that notes it as done. A run may die
// before that note, so a step first looks whether it has been done already.

export const REHEARSAL_TABLE = `${HELPER_PREFIX}rehearsal`
/** Text that an index holds whole. */
export const KEY_TYPE = 'varchar(255)'
const KEY_COLUMNS = ['id', 'organization_id', 'owner_id']
/** An index holds 3072 bytes: the tenant, and this many characters of each of five more columns. */
const [PREFIX_LENGTH, INDEXED_COLUMNS] = [100, 5]

/** Runs DDL. Other runs then wait until this one's transaction has ended. */
export async function define(query: Query, sql: string): Promise<void> {
  await linkOf(query).holdSchemaLock()
  await linkOf(query).commitWith(sql)
}

export function tableOptions(server: Server): string {
  return ` engine = InnoDB row_format = dynamic default charset = utf8mb4 collate = ${exactCollation(server)}`
}

export function schemaSteps(
  syntax: Syntax,
  server: Server,
  dialect: () => Dialect,
): Pick<Dialect, 'applyStep' | 'stagedSchema'> {
  const applyStep = async (query: Query, table: Table, step: SchemaStep): Promise<void> => {
    if (step.step === 'createTable') return define(query, createTableSql(server, table, step.columns))
    if (step.step === 'fillColumn') {
      const name = quote(step.name)
      return void (await query(`update ${quoteTable(table)} set ${name} = ${quote(step.from)} where ${name} is null`))
    }
    const changes = alterations(table, step, await partsOf(query, table))
    for (const change of changes.filter((clauses) => clauses.length > 0))
      await define(query, `alter table ${quoteTable(table)} ${change.join(', ')}`)
    if (step.step !== 'convertColumn' || table.name === REHEARSAL_TABLE) return
    // The app goes on writing meanwhile, and what it has put in the new column stays.
    const scan: Dialect['scanColumn'] = (own, ...rest) => scanColumn(syntax, ending(own, ' for update'), ...rest)
    await fillConverted({ dialect: { ...dialect(), scanColumn: scan }, query }, table, step)
  }
  return {
    applyStep,
    stagedSchema: {
      async rehearse(query, table, steps) {
        await assertNoObstacles(query, table, steps)
        const copy = { ...table, name: REHEARSAL_TABLE }
        const drop = (): Promise<void> => define(query, `drop table if exists ${quoteTable(copy)}`)
        await drop()
        if (!steps.some(({ step }) => step === 'createTable'))
          await define(query, `create table ${quoteTable(copy)} like ${quoteTable(table)}`)
        try {
          for (const step of steps) await applyStep(query, copy, step)
        } finally {
          await drop()
        }
      },
      commit: (query) => linkOf(query).commitWith('do 0'),
    },
  }
}

interface Parts {
  columns: Set<string>
  indexes: Set<string>
}

async function partsOf(query: Query, { name }: TableName): Promise<Parts> {
  const of = `where table_schema = database() and table_name = ${textLiteral(name)}`
  const namesIn = async (sql: string): Promise<Set<string>> =>
    new Set((await query(sql)).map(({ name }) => String(name)))
  return {
    columns: await namesIn(`select column_name as name from information_schema.columns ${of}`),
    indexes: await namesIn(`select index_name as name from information_schema.statistics ${of}`),
  }
}

/** The ALTER TABLE statements that a step still needs, each as its clauses. */
function alterations(table: Table, step: SchemaStep, parts: Parts): string[][] {
  const unless = (isDone: boolean, ...clauses: string[]): string[] => (isDone ? [] : clauses)
  // MySQL refuses `set default` on a long column.
  const setDefault = (column: Column): string => `modify column ${columnSql(column)}`
  switch (step.step) {
    case 'addColumn':
      return [unless(parts.columns.has(step.column.name), `add column ${columnSql(step.column)}`)]
    case 'renameColumn':
      return [unless(!parts.columns.has(step.from), `rename column ${quote(step.from)} to ${quote(step.to)}`)]
    case 'setDefault':
      return [[setDefault(step.column)]]
    case 'convertColumn': {
      const { column, backup } = step
      // The default comes second, since the rows that are there must not get it.
      const swap = unless(
        parts.columns.has(backup.name),
        `change column ${quote(column.name)} ${columnSql({ ...backup, default: undefined })}`,
        `add column ${columnSql({ ...column, default: undefined })}`,
      )
      return [swap, unless(constantDefault(column) === null, setDefault(column))]
    }
    case 'createIndex':
      return [[...droppingIndex(step.index.name, parts), ...addingIndex(table, step.index)]]
    case 'dropIndex':
      return [droppingIndex(step.name, parts)]
    default:
      return []
  }
}

function createTableSql(server: Server, table: Table, columns: readonly Column[]): string {
  const definitions = columns.map((column, at) => {
    if (at === table.createdAt || at === table.updatedAt) return `${columnSql(column)} default (utc_timestamp(6))`
    return columnSql(KEY_COLUMNS.includes(column.name) ? { ...column, storage: KEY_TYPE } : column)
  })
  // A server may keep a table's name in lower case.
  const comment = /\p{Lu}/u.test(table.name) ? ` comment ${textLiteral(table.name)}` : ''
  return `create table if not exists ${quoteTable(table)} (${definitions.join(', ')}, primary key (id))${tableOptions(server)}${comment}`
}

function columnSql(column: Column): string {
  // MySQL would put a question mark in its place.
  if (/[^\0-\uffff]/u.test(column.name))
    throw new DatabaseFailure(
      'rejected',
      `a column's name may not hold an emoji, as ${JSON.stringify(column.name)} does`,
    )
  const fallback = constantDefault(column) === null ? '' : ` default ${defaultSql(column)}`
  return `${quote(column.name)} ${column.storage}${column.nullable ? '' : ' not null'}${fallback}`
}

/** MySQL takes only an expression as the default of a long column. Both servers garble quotes in one that they store. */
function defaultSql(column: Column): string {
  const value = constantDefault(column)
  if (value === null || !['longtext', 'json'].includes(column.storage)) return literal(column, value)
  if (/^[\w .-]*$/.test(value)) return `(_utf8mb4'${value}')`
  return `(convert(unhex('${Buffer.from(value).toString('hex')}') using utf8mb4))`
}

/** The name of the hidden column behind a unique index, and of the plain index beside it. */
function helperOf(index: string): string {
  return `${HELPER_PREFIX}${createHash('sha256').update(index).digest('hex').slice(0, 16)}`
}

function droppingIndex(name: string, { columns, indexes }: Parts): string[] {
  const helper = helperOf(name)
  return [
    ...[name, helper].filter((index) => indexes.has(index)).map((index) => `drop index ${quote(index)}`),
    ...(columns.has(helper) ? [`drop column ${helper}`] : []),
  ]
}

/**
 * An index holds only the start of a long text, and has no condition. So a unique one is on a hidden column with a hash
 * of the values, which is null for an exempt tenant. A plain index beside it serves searches.
 */
function addingIndex(table: Table, { name, unique, columns, exempt = [] }: DeclaredIndex): string[] {
  const parts = columns
    .map((column) => columnAt(table, columnIndex(table, column) as number))
    .filter(({ storage }) => storage !== 'json')
    .slice(0, INDEXED_COLUMNS)
    .map(
      ({ name, storage }) =>
        `${quote(name)}${storage === 'longtext' && !KEY_COLUMNS.includes(name) ? `(${PREFIX_LENGTH})` : ''}`,
    )
  const plain = (index: string): string[] =>
    parts.length > 0 ? [`add index ${quote(index)} (${parts.join(', ')})`] : []
  if (!unique) return plain(name)
  const helper = helperOf(name)
  const hash = `unhex(sha2(concat(${columns.map((column) => `sha2(${quote(column)}, 256)`).join(', ')}), 256))`
  const tenants = exempt.map((tenant) => `'${createHash('sha256').update(tenant).digest('hex')}'`)
  const value = tenants.length > 0 ? `if(sha2(organization_id, 256) in (${tenants.join(', ')}), null, ${hash})` : hash
  return [
    `add column ${helper} varbinary(32) as (${value}) virtual invisible`,
    `add unique index ${quote(name)} (${helper})`,
    ...plain(helper),
  ]
}
