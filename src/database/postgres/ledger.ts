import type { TableName } from '../../table/table.js'
import type { Query } from '../dialect.js'
import type { LedgerPlace, OtherLedger } from '../ledger-dialect.js'
import { quoteTable } from '../shared/quote.js'
import { textLiteral } from './values.js'

/** A statement that gives each role the rights on `added` that it has on `old`. */
export function shareGrants(old: TableName, added: TableName): string {
  const body = `declare a record; begin
    for a in select grantee, privilege_type from pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
      where oid = ${textLiteral(quoteTable(old))}::regclass loop
      execute format('grant %s on %s to %s', a.privilege_type, ${textLiteral(quoteTable(added))},
        case a.grantee when 0 then 'public' else a.grantee::regrole::text end);
    end loop; end`
  return `do ${textLiteral(body)}`
}

/** The ledgers in this database, apart from `own`, that the role may read. */
export async function otherLedgers(query: Query, own: LedgerPlace, isLocal: boolean): Promise<OtherLedger[]> {
  const prefixed = isLocal ? `and n.nspname = ${textLiteral(own.schema ?? '')}` : ''
  const tables = await query(
    `select n.nspname::text as schema, c.relname::text as name from pg_class c join pg_namespace n on n.oid = c.relnamespace
     where c.relkind = 'r' and (c.relname = 'site' or c.relname = 'seedkeep_site' ${prefixed})
       and has_schema_privilege(n.oid, 'usage') and has_table_privilege(c.oid, 'select')
       and array(select attname::text from pg_attribute where attrelid = c.oid and attnum > 0 order by attnum) = '{format,revision,state}'`,
  )
  const ledgers: OtherLedger[] = []
  for (const table of tables.map(({ schema, name }) => ({ schema: String(schema), name: String(name) }))) {
    const place = table.name === 'site' ? { name: table.schema } : { name: 'seedkeep', schema: table.schema }
    if (place.name === own.name && place.schema === own.schema) continue
    for (const { state } of await query(`select state from ${quoteTable(table)}`))
      ledgers.push({ place, state: String(state) })
  }
  return ledgers
}
