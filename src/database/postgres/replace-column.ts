import type { Column, TableFacts } from '../../table/table.js'
import type { Query } from '../dialect.js'
import { quote, quoteTable } from '../shared/quote.js'
import { defaultSql } from '../shared/syntax.js'
import { syntax } from './syntax.js'

/** The column is retyped in place, so that indexes and triggers stay with it and not with the backup. */
export async function replaceColumn(
  query: Query,
  table: TableFacts,
  column: Column,
  backup: Column,
  fill: () => Promise<void>,
): Promise<void> {
  const alter = (change: string): Promise<unknown> => query(`alter table ${quoteTable(table)} ${change}`)
  const triggers = await query(
    `select tgname::text as name from pg_trigger where tgrelid = to_regclass($1) and not tgisinternal and tgenabled = 'O'`,
    [quoteTable(table)],
  )
  const name = quote(column.name)
  for (const trigger of triggers) await alter(`disable trigger ${quote(String(trigger.name))}`)
  await alter(`add column ${quote(backup.name)} ${backup.storage}`)
  await query(`update ${quoteTable(table)} set ${quote(backup.name)} = ${name} where ${name} is not null`)
  await alter(`alter column ${name} drop default, alter column ${name} type ${column.storage} using null`)
  await alter(`alter column ${name} set default ${defaultSql(syntax, column)}`)
  await fill()
  for (const trigger of triggers) await alter(`enable trigger ${quote(String(trigger.name))}`)
}
