import { isLink, type ShippedRecord } from '../../catalog/catalog.js'
import { type Key, keyLabel } from '../../catalog/keys.js'
import { getOrAdd } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { isFailure } from '../../database/failure.js'
import type { Context } from '../../engine/context.js'
import { resolveTarget, type Target } from '../../engine/plan/target.js'
import { sourceOf } from '../../engine/plan/tenant-source.js'
import { SeedkeepError } from '../../errors/error.js'
import { toEntry } from '../../ledger/entries.js'
import { type Glance, glanceAt } from '../../ledger/glance.js'
import { hasRow } from '../../merge/entry.js'
import { presenceOf } from '../../merge/presence.js'
import { encodeStored, encodeText, isRefusal } from '../../table/encode.js'
import { columnAt, idValues, isLimited, rowId, type Table, type Value } from '../../table/table.js'
import { selectIfShipped } from '../selection.js'

// An app may ask for an id at each request. So once `idOf` has looked an object up, it remembers its table and its records,
// and later reads only an entry and a row. Whatever is less plain than that is left to the full inspection.

interface Known {
  target: Target
  /** What the site and the object's tables looked like. */
  stamp: string
  /** By key. */
  records: Map<string, ShippedRecord | undefined>
}

export interface IdQuery {
  object: string
  key: Key
  tenant: string | undefined
}

const bySite = new WeakMap<Context['memory'], Map<string, Known>>()

/** The row's id from just two statements, or null if there is no row. Undefined where a full inspection is needed. */
export async function knownId(context: Context, query: IdQuery): Promise<Value | undefined> {
  // A statement that fails on an altered table would take the caller's transaction with it.
  const objects = context.borrowed ? undefined : bySite.get(context.memory)
  const known = objects?.get(query.object)
  const record = known && plainRecord(known, query)
  const glance = known && record && glanceFor(known.target, record, query.tenant)
  if (!known || !record || !glance) return undefined
  const forget = (): undefined => void objects?.delete(query.object)
  const { table } = record.dataset
  const lookUp = async (session: Session): Promise<Value | undefined> => {
    const seen = await glanceAt(session, glance)
    if (seen?.stamp !== known.stamp) return forget()
    if (seen.status === null || (glance.tenant !== undefined && seen.tenant !== glance.tenant)) return undefined
    const entry = toEntry({ ...seen, status: seen.status }, known.target.tables.history(table))
    if (entry.former) return undefined
    if (!hasRow(entry)) return null
    const probe = { among: glance.isGlobal ? null : seen.tenant, values: idValues(table, entry.row) as Value[] }
    const [row] = (await session.dialect.findRows(session.query, table, table.id, [probe])).get(0) ?? []
    return row && presenceOf(table, entry, row) === 'present' ? String(rowId(table, row)) : null
  }
  return context.database
    .glance(lookUp)
    .catch((error: unknown) => (isRefused(error) ? forget() : Promise.reject(error)))
}

/** The database has rejected a statement, as it does once a migration has taken a column away. */
function isRefused(error: unknown): boolean {
  return isFailure(error, 'rejected') || (error instanceof SeedkeepError && error.code === 'LEDGER_UNREADABLE')
}

/**
 * Keeps the `target` that a full inspection has found, so that `knownId` can answer the next query about this object.
 */
export async function remember(session: Session, context: Context, target: Target, query: IdQuery): Promise<void> {
  const objects = getOrAdd(bySite, context.memory, () => new Map<string, Known>())
  // The caller's transaction may have installed or altered what it will yet roll back.
  if (context.borrowed || objects.has(query.object)) return
  const known: Known = { target, stamp: '', records: new Map() }
  const record = plainRecord(known, query)
  const glance = record && glanceFor(target, record, query.tenant)
  const seen =
    glance &&
    (await glanceAt(session, glance).catch((error: unknown) => (isRefused(error) ? undefined : Promise.reject(error))))
  // No snapshot covers DDL on every database, so the stamp counts only if the tables are the same after it too.
  if (seen && (await resolveTarget(session, context, { incoming: [] }, target)) === target)
    objects.set(query.object, { ...known, stamp: seen.stamp })
}

/** The one record with the key, if its entry names its row beyond doubt. */
function plainRecord({ target, records }: Known, { object, key }: IdQuery): ShippedRecord | undefined {
  const name = `${typeof key} ${keyLabel(key)}`
  if (records.has(name)) return records.get(name)
  const selected = selectIfShipped(target, { object, key })
  if (!selected) return undefined
  const datasets = target.packages.flatMap(({ release }) => release.catalog.datasets)
  const versions = datasets.flatMap((dataset) => dataset.records.filter(selected.includes))
  const [record] = versions as [ShippedRecord]
  const { table, global } = record.dataset
  const isPlain =
    table.primaryKey.length > 0 &&
    !table.reusesIds &&
    !isLimited(table) &&
    !table.references.some(({ cascades, columns }) => cascades && columns.some((at) => table.id.includes(at))) &&
    versions.every(
      ({ identity, dataset, cells }) =>
        identity.slot === record.identity.slot &&
        dataset.global === global &&
        !table.id.some((at) => isLink(cells[at])),
    )
  return records.set(name, isPlain ? record : undefined).get(name)
}

function glanceFor(
  { tables }: Target,
  { identity, dataset }: ShippedRecord,
  tenant: string | undefined,
): Glance | undefined {
  const from = sourceOf(tables, [])
  const glance = { slot: identity.slot, isGlobal: dataset.global, tenant, tables: withParents(dataset.table) }
  if (tables.context.settings.rowSecurity) return undefined
  if (!from) return glance
  const source = { table: from.table, column: columnAt(from.table, from.id) }
  const all = { ...glance, source, tables: [...glance.tables, from.table] }
  if (tenant === undefined) return dataset.global ? all : undefined
  const id = encodeStored(source.column.type, tenant)
  return isRefusal(encodeText(source.column.type, id)) ? undefined : { ...all, tenant: id }
}

function withParents(table: Table): Table[] {
  return table.tenancy.by === 'parent' ? [table, ...withParents(table.tenancy.parent)] : [table]
}
