import { type SavedShipped, savedColumn, savedName, saveShipped } from '../catalog/saved-cells.js'
import { chunks, concat, unique } from '../collections.js'
import type { Session } from '../database/dialect.js'
import { inserting } from '../database/writes.js'
import { type Base, ENTRY_STATUSES, type Entry, type EntryStatus } from '../merge/entry.js'
import type { ColumnChange, TypeOfStorage } from '../package/column-changes.js'
import { formerId, type IdShape, idShapeOf } from '../table/id-shape.js'
import type { Planned, Table, Value } from '../table/table.js'
import {
  bulkTable,
  type LedgerTables,
  ledger,
  parseSaved,
  putRows,
  readLedger,
  unreadableLedger,
  writing,
} from './tables.js'

export type StoredEntry = LedgerTables['entry']

/** A table, and what it takes to read values that were saved before its columns changed. */
export interface TableHistory {
  table: Table
  changes: readonly ColumnChange[]
  typeOf: TypeOfStorage
}

interface Detail<V = Value> {
  /** How many column changes the table had been through when this was saved. */
  changes?: number
  bases?: Record<string, { shipped?: SavedShipped; stored?: V; conflict?: true; ancestor?: V }>
  retired?: Record<string, [before: V, set: V]>
  birth?: [run: string, at: V]
  purged?: true
  /** The shape of the row's id, where that is not the table's first. */
  id?: IdShape
}

export async function readEntries(
  session: Session,
  tenants: readonly string[],
  slots: readonly number[],
): Promise<StoredEntry[]> {
  if (tenants.length === 0 || slots.length === 0) return []
  const { oneOf } = session.dialect.ledger
  return readLedger(
    session,
    ledger(session).selectFrom('entry').selectAll().where(oneOf('tenant', tenants)).where(oneOf('slot', slots)),
  )
}

/** The entries of the records that were seeded as, or matched to, any of these rows. */
export async function entriesOnRows(
  session: Session,
  tenants: readonly string[],
  objects: readonly number[],
  rows: readonly string[],
): Promise<StoredEntry[]> {
  if (tenants.length === 0 || objects.length === 0 || rows.length === 0) return []
  const { oneOf, longestList } = session.dialect.ledger
  const query = ledger(session)
    .selectFrom('entry')
    .selectAll()
    .where(oneOf('tenant', tenants))
    .where(oneOf('object', objects))
    .where('status', 'in', ['seeded', 'matched'])
  const found: StoredEntry[][] = []
  for (const some of chunks(unique(rows), longestList))
    found.push(await readLedger(session, query.where(oneOf('row', some))))
  return concat(found)
}

/** The tenants that have an entry for one of these slots, written while its record was in one of these objects. */
export async function tenantsWithEntries(
  session: Session,
  objects: readonly number[],
  slots: readonly number[],
): Promise<string[]> {
  const { oneOf } = session.dialect.ledger
  const query = ledger(session).selectFrom('entry').select('tenant').distinct().where(oneOf('object', objects))
  return (await readLedger(session, query.where(oneOf('slot', slots)))).map(({ tenant }) => tenant)
}

function tupleOf({ tenant, slot, object, row, status, run, detail }: StoredEntry): Value[] {
  return [tenant, String(slot), String(object), row, status, run, detail]
}

/** For entries that are known to be new, which is faster. Each is made only as it is sent, since there may be millions. */
export async function addEntries<T>(
  session: Session,
  items: readonly T[],
  entryOf: (item: T) => StoredEntry,
): Promise<void> {
  if (items.length === 0) return
  const table = bulkTable(session, 'entry')
  await session.dialect.insert(writing(session, 'entry').query, [
    inserting(table, [...table.columns.keys()], items, (item) => tupleOf(entryOf(item))),
  ])
}

export function putEntries(session: Session, entries: readonly StoredEntry[]): Promise<void> {
  return putRows(session, 'entry', entries.map(tupleOf))
}

export function toEntry(
  { row, status, run, detail }: Pick<StoredEntry, 'row' | 'status' | 'run' | 'detail'>,
  { table, changes, typeOf }: TableHistory,
): Entry {
  if (!ENTRY_STATUSES.includes(status as EntryStatus)) throw unreadableLedger(`an entry for ${table.label} is damaged.`)
  const saved = detail === null ? undefined : parseSaved<Detail>(detail, `an entry for ${table.label}`)
  const former = row === null ? undefined : formerId(table, row, saved?.id ?? table.firstId)
  const entry: Entry = { row: former ? null : row, status: status as EntryStatus, run }
  if (former) entry.former = former
  if (!saved) return entry
  const bases = new Map<number, Base>()
  const since = changes.slice(saved.changes ?? 0)
  for (const [name, { shipped, stored, conflict, ancestor }] of Object.entries(saved.bases ?? {})) {
    const found = savedColumn(name, table, since, typeOf)
    if (!found) continue
    bases.set(found.column, {
      shipped: shipped === undefined ? undefined : found.shipped(shipped),
      stored: stored === undefined ? undefined : found.value(stored),
      conflict,
      ancestor: ancestor === undefined ? undefined : found.value(ancestor),
    })
  }
  if (bases.size > 0) entry.bases = bases
  for (const [name, [before, set]] of Object.entries(saved.retired ?? {})) {
    const found = savedColumn(name, table, since, typeOf)
    if (found)
      entry.retired = new Map(entry.retired).set(found.column, {
        before: found.value(before),
        set: found.value(set),
      })
  }
  if (saved.birth) entry.birth = { run: saved.birth[0], at: saved.birth[1] }
  if (saved.purged) entry.isPurged = true
  return entry
}

export function detailOf({ bases, retired, birth, isPurged, former }: Entry, { table, changes }: TableHistory): Value {
  const id = former ? former.shape : table.firstId && idShapeOf(table)
  if (!bases?.size && !retired?.size && !birth && !isPurged && !id) return null
  const byName = <T, Saved>(
    map: ReadonlyMap<number, T> | undefined,
    save: (item: T) => Saved,
  ): Record<string, Saved> | undefined => {
    return map?.size
      ? Object.fromEntries(
          [...map].sort(([a], [b]) => a - b).map(([column, item]) => [savedName(table, column), save(item)]),
        )
      : undefined
  }
  const detail: Detail<Planned> = {
    changes: changes.length || undefined,
    bases: byName(bases, ({ shipped, stored, conflict, ancestor }) => ({
      shipped: shipped === undefined ? undefined : saveShipped(shipped),
      stored,
      conflict,
      ancestor,
    })),
    retired: byName(retired, ({ before, set }): [Planned, Planned] => [before, set]),
    birth: birth && [birth.run, birth.at],
    purged: isPurged,
    id,
  }
  return JSON.stringify(detail)
}
