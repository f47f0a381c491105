import { countingFrom } from '../../database/counting.js'
import type { Session } from '../../database/dialect.js'
import { addToJournal, markPutBack } from '../../ledger/journal.js'
import { putStandings, putTenants } from '../../ledger/tenants.js'
import { addToTrail } from '../../ledger/trail.js'
import { orderWrites } from '../../merge/order.js'
import { idMaker } from '../../schema/existing/describe.js'
import { encodeStored, encodeText } from '../../table/encode.js'
import {
  type Column,
  columnAt,
  isComputedOnInsert,
  newIdMaker,
  plainKeys,
  type Table,
  tenantColumn,
  type Value,
} from '../../table/table.js'
import type { Target } from '../plan/target.js'
import { ledgerEntries, writeEntries } from './entries.js'
import { itemsPutBack, journalItems } from './journal.js'
import { withCustomersLayout } from './json-layout.js'
import { readBack } from './read-back.js'
import { databaseRows } from './rows.js'
import type { Store } from './store.js'
import { trailItems } from './trail.js'
import { RowWriter } from './write.js'

/** A real run's store. With `blames`, a statement that is rejected is traced to one row, which is slow. */
export function liveStore(session: Session, target: Target, blames: boolean): Store {
  const { find } = target.tables
  const newIds = newIdMaker()
  const store: Store = {
    ...databaseRows(session),
    ...ledgerEntries(session, target),
    session,
    hasLedger: true,
    lock: (tenants) => session.dialect.lockTenants(session.query, tenants),
    lockIds: (table) => session.dialect.lockIds(session.query, table),
    newValues: async (table, column, count, floor) =>
      (await newValues(session, table, column, count, floor)) ?? newIds(count),
    async blankFor(tenant, tables) {
      const indexed = tables.filter((table) => isIndexedByTenant(table) && fitsTenantColumn(table, tenant))
      const inhabited = await session.dialect.nonEmpty(session.query, indexed, tenant)
      return indexed.filter((_, at) => !inhabited.has(at))
    },
    enrol: (scopes) => putTenants(session, scopes),
    async write(changeset) {
      const { run, tenants, transfers, standings } = changeset
      const journal = await journalItems(store, target, tenants)
      const trail = await trailItems(store, target, changeset)
      const writer = new RowWriter(store, find, changeset, blames)
      await writer.begin()
      for (const step of await withCustomersLayout(store, orderWrites(tenants, transfers, find))) await writer.do(step)
      const written = await writer.finish()
      await writeEntries(session, target, await readBack(store, written))
      await putStandings(session, standings)
      await addToJournal(session, run, journal(writer.revisions))
      await markPutBack(session, itemsPutBack(tenants))
      await addToTrail(session, trail(writer.revisions))
      return written
    },
  }
  return store
}

/**
 * Whether an index starts with the tenant column. Without one, finding that a tenant has no rows reads the whole table.
 */
function isIndexedByTenant(table: Table): boolean {
  return (
    table.tenancy.by === 'column' &&
    (table.declared || plainKeys(table).some(([first]) => first === tenantColumn(table)))
  )
}

function fitsTenantColumn(table: Table, tenant: string): boolean {
  return encodeText(columnAt(table, tenantColumn(table) as number).type, tenant) === tenant
}

async function newValues(
  { dialect, query }: Session,
  table: Table,
  column: Column,
  count: number,
  floor: bigint | undefined,
): Promise<Value[] | undefined> {
  if (floor !== undefined && column.sequence !== undefined) await dialect.advanceSequence(query, column, floor)
  if (count === 0) return []
  if (isComputedOnInsert(column)) return dialect.nextValues(query, table, column, count, floor)
  if (table.makeId || column.type.kind !== 'integer')
    return Array.from({ length: count }, () => encodeStored(column.type, idMaker(table, column)()))
  await dialect.lockIds(query, table)
  const highest = await dialect.highestInteger(query, table, column)
  return countingFrom(floor !== undefined && floor > highest ? floor : highest, count)
}
