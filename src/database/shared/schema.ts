import { convert } from '../../package/column-changes.js'
import { type Column, columnAt, type Table, type TableFacts } from '../../table/table.js'
import { type Dialect, type Query, type SchemaStep, type Session, typesIn } from '../dialect.js'
import { columnSql, defaultSql, type Syntax } from './syntax.js'

/** Gives the column a new type and no values, keeps the old values under `backup`, and lets `fill` write it. */
export type ReplaceColumn = (
  query: Query,
  table: TableFacts,
  column: Column,
  backup: Column,
  fill: () => Promise<void>,
) => Promise<void>

/** For a database whose DDL is standard, and part of the transaction. */
export async function applyStep(
  syntax: Syntax,
  replaceColumn: ReplaceColumn,
  dialect: Dialect,
  query: Query,
  table: Table,
  step: SchemaStep,
): Promise<unknown> {
  const { quote, quoteTable } = syntax
  const alter = `alter table ${quoteTable(table)}`
  switch (step.step) {
    case 'createTable': {
      const stamped = step.columns.map((column, at) =>
        at === table.createdAt || at === table.updatedAt
          ? { ...column, default: { sql: syntax.currentTimeDefault } }
          : column,
      )
      return query(
        `create table ${quoteTable(table)} (${stamped.map((column) => columnSql(syntax, column)).join(', ')}, primary key (id))`,
      )
    }
    case 'addColumn':
      return query(`${alter} add column ${columnSql(syntax, step.column)}`)
    case 'renameColumn':
      return query(`${alter} rename column ${quote(step.from)} to ${quote(step.to)}`)
    case 'convertColumn':
      return replaceColumn(query, table, step.column, step.backup, () => fillConverted({ dialect, query }, table, step))
    case 'setDefault':
      return query(`${alter} alter column ${quote(step.column.name)} set default ${defaultSql(syntax, step.column)}`)
    case 'fillColumn':
      return query(
        `update ${quoteTable(table)} set ${quote(step.name)} = ${quote(step.from)} where ${quote(step.name)} is null`,
      )
    case 'createIndex': {
      const { name, unique, columns, exempt = [] } = step.index
      const tenants = exempt.map((tenant) => syntax.literal(columnAt(table, 1), tenant))
      const where = tenants.length > 0 ? ` where organization_id not in (${tenants.join(', ')})` : ''
      await applyStep(syntax, replaceColumn, dialect, query, table, { step: 'dropIndex', name })
      return query(
        `create ${unique ? 'unique ' : ''}index ${quote(name)} on ${quoteTable(table)} (${columns.map(quote).join(', ')})${where}`,
      )
    }
    case 'dropIndex':
      return query(`drop index if exists ${quoteTable({ schema: table.schema, name: step.name })}`)
  }
}

/** Goes through the dialect, which may have overridden the scan or the update. */
export async function fillConverted(
  { dialect, query }: Session,
  table: Table,
  { column, backup, conversion }: SchemaStep & { step: 'convertColumn' },
): Promise<void> {
  const target = { ...table, columns: [columnAt(table, 0), column], id: [0] }
  for await (const page of dialect.scanColumn(query, table, backup, column)) {
    const rows = page.map(([id, , value]) => ({
      id: [id],
      values: [convert(value, [conversion], typesIn(dialect))],
    }))
    await dialect.update(query, { table: target, columns: [1], rows })
  }
}
