import type { DeclaredIndex } from '../catalog/declared-table.js'
import { type Conversion, convert, type TypeOfStorage } from '../package/column-changes.js'
import { type Column, columnAt, type Table } from '../table/table.js'
import type { Dialect, Session } from './dialect.js'
import { scanColumn } from './scans.js'
import { columnSql, defaultSql, executeAll, quote, quoteTable } from './sql.js'
import { updating } from './writes.js'

export function typesIn(dialect: Dialect): TypeOfStorage {
  return (storage) => dialect.columnTypes(storage).type
}

/** One change to a declared table. None drops a column or a table. */
export type SchemaStep =
  | { step: 'createTable'; columns: Column[] }
  | { step: 'addColumn'; column: Column }
  | { step: 'renameColumn'; from: string; to: string }
  | { step: 'convertColumn'; column: Column; backup: Column; conversion: Conversion }
  | { step: 'setDefault'; column: Column }
  | { step: 'createIndex'; index: DeclaredIndex }
  | { step: 'dropIndex'; name: string }

/** `table` describes the table as it is after all its steps. */
export async function applyStep(session: Session, table: Table, step: SchemaStep): Promise<unknown> {
  const { dialect, query } = session
  const alter = `alter table ${quoteTable(table)}`
  switch (step.step) {
    case 'createTable': {
      const stamped = step.columns.map((column, at) =>
        at === table.createdAt || at === table.updatedAt
          ? { ...column, default: { sql: dialect.currentTimeDefault } }
          : column,
      )
      return query(
        `create table ${quoteTable(table)} (${stamped.map((column) => columnSql(dialect, column)).join(', ')}, primary key (id))`,
      )
    }
    case 'addColumn':
      return query(`${alter} add column ${columnSql(dialect, step.column)}`)
    case 'renameColumn':
      return query(`${alter} rename column ${quote(step.from)} to ${quote(step.to)}`)
    case 'convertColumn':
      return dialect.replaceColumn(query, table, step.column, step.backup, () => fillConverted(session, table, step))
    case 'setDefault':
      return query(`${alter} alter column ${quote(step.column.name)} set default ${defaultSql(dialect, step.column)}`)
    case 'createIndex': {
      const { name, unique, columns, exempt = [] } = step.index
      const tenants = exempt.map((tenant) => dialect.literal(columnAt(table, 1), tenant))
      const where = tenants.length > 0 ? ` where organization_id not in (${tenants.join(', ')})` : ''
      return query(
        `create ${unique ? 'unique ' : ''}index ${quote(name)} on ${quoteTable(table)} (${columns.map(quote).join(', ')})${where}`,
      )
    }
    case 'dropIndex':
      return query(`drop index if exists ${quoteTable({ schema: table.schema, name: step.name })}`)
  }
}

async function fillConverted(
  session: Session,
  table: Table,
  { column, backup, conversion }: SchemaStep & { step: 'convertColumn' },
): Promise<void> {
  const { dialect } = session
  const target = { ...table, columns: [columnAt(table, 0), column], id: [0] }
  for await (const page of scanColumn(session, table, backup)) {
    const rows = page.map(([id, , value]) => ({
      id: [id],
      values: [convert(value, [conversion], typesIn(dialect))],
    }))
    await executeAll(session, updating(dialect, target, [1], rows))
  }
}
