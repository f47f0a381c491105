import type { ShippedRecord } from '../../catalog/catalog.js'
import { type Key, quotedKey } from '../../catalog/keys.js'
import { asList } from '../../collections.js'
import type { Scope } from '../../engine/plan/tenants.js'
import { simulatedStore } from '../../engine/store/simulated.js'
import { encode, isRefusal, tryJson } from '../../table/encode.js'
import { columnAt, rowId, type Table, type Value } from '../../table/table.js'
import { notFound, select } from '../selection.js'
import { factsOf, type Inspection, idOfRow } from './inspect.js'
/** The record that a row is of. */
export interface RowRecord {
  /** Null for a global row. */
  tenant: string | null
  id: string
  record: ShippedRecord
}

/** A row's id as the ledger has it. A composite one is a JSON list. Undefined where no row of the table can have it. */
export function canonicalId(table: Table, given: Key): string | undefined {
  const parts = typeof given === 'string' && table.id.length > 1 ? tryJson(given) : asList(given)
  if (!Array.isArray(parts) || parts.length !== table.id.length) return undefined
  const row: Value[] = []
  for (const [at, column] of table.id.entries()) {
    const value = encode(columnAt(table, column).type, parts[at] ?? null)
    if (isRefusal(value)) return undefined
    row[column] = value
  }
  return rowId(table, row)
}

/** Undefined where it is no record's among the rows of `scopes`. */
export async function findRecordOfRow(
  inspection: Inspection,
  scopes: readonly Scope[],
  object: string,
  given: Key,
): Promise<RowRecord | undefined> {
  const { session, target } = inspection
  const table = select(target, { object }).table as Table
  const id = canonicalId(table, given)
  const tenants = scopes.map((scope) => scope.id)
  const claims = id === undefined ? [] : await simulatedStore(session, target).claims(table, tenants, [id])
  const owners = scopes.filter((scope) => claims.some(({ tenant }) => tenant === scope.id))
  // An entry may name an id that another row has taken since.
  for await (const { facts, rows } of factsOf(inspection, owners, ({ identity }) =>
    claims.some(({ slot }) => slot === identity.slot),
  )) {
    const one = rows.find((row) => row.presence === 'present' && idOfRow(row) === id)
    if (one) return { tenant: facts.tenant, id: id as string, record: one.task.record }
  }
  return undefined
}

/** The same, but it throws. */
export async function recordOfRow(
  inspection: Inspection,
  scopes: readonly Scope[],
  object: string,
  given: Key,
): Promise<RowRecord> {
  const found = await findRecordOfRow(inspection, scopes, object, given)
  if (found) return found
  throw notFound(
    `${object} has no row ${quotedKey(given)} that is a shipped record's.`,
    "It may be the customer's own, another tenant's, or deleted.",
  )
}
