import { sql } from 'kysely'
import type { Session } from '../database/dialect.js'
import type { Column, TableFacts, Value } from '../table/table.js'
import type { StoredEntry } from './entries.js'
import { GLOBAL, ledger, readLedger } from './tables.js'

export interface Glance {
  slot: number
  isGlobal: boolean
  /** Undefined: the only one in the ledger's own list. */
  tenant: string | undefined
  /** Where the tenants' ids are. Default: in the ledger's own list. */
  source?: { table: TableFacts; column: Column }
  /** The tables whose alteration is to show in the stamp. */
  tables: readonly TableFacts[]
}

export interface Seen extends Pick<StoredEntry, 'row' | 'run' | 'detail'> {
  /** Changes with each install, and with each migration of the tables. */
  stamp: string
  /** The tenant's id as it is stored. Null if there is no such tenant. */
  tenant: Value
  /** Null if there is no entry. */
  status: Value
}

/** Reads one entry, in one statement with the stamp that tells whether the site or its tables have changed. */
export async function glanceAt(
  session: Session,
  { slot, isGlobal, tenant, source, tables }: Glance,
): Promise<Seen | undefined> {
  const { schemaStamp, storedValue } = session.dialect.ledger
  const listed = ledger(session).selectFrom('tenant')
  const only = listed.select(sql`case when min(id) = max(id) then min(id) end`.as('id')).where('id', '<>', GLOBAL)
  const known =
    tenant === undefined
      ? isGlobal
        ? sql`null`
        : only
      : source
        ? storedValue(source.table, source.column, tenant)
        : listed.select('id').where('id', '=', tenant)
  const owner = isGlobal ? sql.val(GLOBAL) : tenant === undefined ? only : sql.val(tenant)
  const query = sql<Seen & { revision: string }>`select s.revision, ${schemaStamp(tables)} as stamp, ${known} as tenant,
    e.${sql.id('row')}, e.status, e.run, e.detail
    from ${sql.table('site')} s left join ${sql.table('entry')} e on e.tenant = ${owner} and e.slot = ${sql.lit(slot)}`
  const [seen] = await readLedger<Seen & { revision: string }>(session, {
    compile: () => query.compile(ledger(session)),
  })
  return seen && { ...seen, stamp: `${seen.revision} ${seen.stamp}` }
}
