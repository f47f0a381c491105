import type { BoundDataset, ShippedRecord } from '../../catalog/catalog.js'
import { concat, filterMap, getOrAdd, groupBy, unique } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import {
  addEntries,
  detailOf,
  entriesOnRows,
  putEntries,
  readEntries,
  type StoredEntry,
  type TableHistory,
  toEntry,
} from '../../ledger/entries.js'
import { GLOBAL } from '../../ledger/tables.js'
import { changesOf, type Insert, type TenantChanges } from '../../merge/changes.js'
import type { Entry } from '../../merge/entry.js'
import { type RowFacts, slotOf } from '../../merge/facts.js'
import { columnAt, type Table, type Value } from '../../table/table.js'
import type { Target } from '../plan/target.js'
import type { Store } from './store.js'

/** Reads entries as they are in the ledger. */
export function ledgerEntries(session: Session, target: Target): Pick<Store, 'entries' | 'claims'> {
  const histories = new Map<Table, TableHistory>()
  return {
    async entries(tenants, { tasks, positions }) {
      const entries = new Map<string, (Entry | undefined)[]>()
      const slots = tenants.length > 0 ? tasks.map(({ record }) => record.identity.slot) : []
      for (const stored of await readEntries(session, tenants, slots)) {
        const at = positions.get(Number(stored.slot)) as number
        const { table } = (tasks[at] as (typeof tasks)[number]).record.dataset
        const history = getOrAdd(histories, table, () => target.tables.history(table))
        getOrAdd(entries, stored.tenant, () => new Array(tasks.length))[at] = toEntry(stored, history)
      }
      return entries
    },
    async claims(table, tenants, rows) {
      const isInstalled = (id: string): boolean =>
        target.state.packages.some((known) => known.id === id && !known.uninstalled)
      const ids = rows.filter((row) => typeof row === 'string')
      const entries = await entriesOnRows(session, tenants, objectsOf(target, table, isInstalled), ids)
      return entries.map(({ tenant, slot, row }) => ({ tenant, slot: Number(slot), row: row as string }))
    },
  }
}

/** The numbers by which entries name a table: one for each package that has seeded it. */
function objectsOf({ state, tables }: Target, table: Table, isWanted = (_id: string) => true): number[] {
  return state.objects.flatMap(({ name, package: id }, at) => (tables.find(name) === table && isWanted(id) ? [at] : []))
}

export type EntrySaver = (tenant: string | null, record: ShippedRecord, entry: Entry) => StoredEntry

export function entrySaver(target: Target): EntrySaver {
  const known = new Map<BoundDataset, { object: number; history: TableHistory }>()
  return (tenant, { dataset, identity: { slot } }, entry) => {
    const { object, history } = getOrAdd(known, dataset, () => ({
      object: objectsOf(target, dataset.table, (id) => id === dataset.package)[0] ?? -1,
      history: target.tables.history(dataset.table),
    }))
    const { status, run } = entry
    const row = entry.former?.row ?? entry.row
    return { tenant: tenant ?? GLOBAL, slot, object, row: row as Value, status, run, detail: detailOf(entry, history) }
  }
}

/** An entry that says the same as before is not written, unless its record has moved to another package. */
export async function writeEntries(session: Session, target: Target, tenants: readonly TenantChanges[]): Promise<void> {
  const save = entrySaver(target)
  const changes = concat(tenants.map(({ rows }) => rows))
  const changed = filterMap(changes, ({ tenant, facts, entry }) => {
    if (!facts?.entry) return undefined
    const { record, previous = record } = facts.task
    if (previous.dataset.package !== record.dataset.package) return save(tenant, record, entry ?? facts.entry)
    const [before, after] = entry ? [save(tenant, record, facts.entry), save(tenant, record, entry)] : []
    return (['row', 'status', 'run', 'detail'] as const).some((field) => before?.[field] !== after?.[field])
      ? after
      : undefined
  })
  const supplanted = await supplantedEntries(session, target, tenants)
  const fresh = changes.filter(({ facts, entry }) => entry && facts && !facts.entry)
  await addEntries(session, fresh, ({ tenant, facts, entry }) =>
    save(tenant, (facts as RowFacts).task.record, entry as Entry),
  )
  await putEntries(session, [...changed, ...supplanted])
}

/**
 * The entries that name an id which a new row now takes, marked as deleted. Their own row was deleted unnoticed, and
 * they must not claim the new one.
 */
async function supplantedEntries(
  session: Session,
  target: Target,
  tenants: readonly TenantChanges[],
): Promise<StoredEntry[]> {
  const mayReuseId = ({ table, facts }: Insert): boolean =>
    table.id.some(
      (at) =>
        facts?.task.record.cells[at] !== undefined ||
        (columnAt(table, at).type.kind === 'integer' && !columnAt(table, at).sequence),
    )
  // Where a cascade changes ids, an entry with the new row's id may only be out of date: its row has moved, and is not
  // deleted.
  const isKeyedByCascade = ({ table, facts }: Insert): boolean =>
    table.references.some(
      ({ cascades, columns }) =>
        cascades && columns.some((at) => table.id.includes(at) && facts?.task.record.dataset.key.includes(at)),
    )
  const seeded = tenants.filter(({ facts }) => [...facts.cohort.history.values()].some((past) => past !== 'new'))
  const inserts = changesOf(seeded, 'insert').filter(
    (change) => change.entry && mayReuseId(change) && !isKeyedByCascade(change),
  )
  if (inserts.length === 0) return []
  const nameOf = (tenant: string | null, part: unknown): string => `${part} ${tenant ?? GLOBAL}`
  const rewritten = new Set(
    concat(
      seeded.map(({ rows }) =>
        filterMap(rows, ({ tenant, facts, entry }) => entry && facts && nameOf(tenant, slotOf(facts))),
      ),
    ),
  )
  const stale: StoredEntry[][] = []
  for (const [table, own] of groupBy(inserts, (change) => change.table)) {
    const taken = new Set(own.map(({ tenant, entry }) => nameOf(tenant, JSON.stringify(entry?.row))))
    const [owners, ids] = [own.map(({ tenant }) => tenant ?? GLOBAL), own.map(({ entry }) => String(entry?.row))]
    const entries = await entriesOnRows(session, unique(owners), objectsOf(target, table), unique(ids))
    stale.push(
      entries.filter(
        ({ tenant, slot, row }) =>
          taken.has(nameOf(tenant, JSON.stringify(row))) && !rewritten.has(nameOf(tenant, slot)),
      ),
    )
  }
  return concat(stale).map((entry) => ({ ...entry, status: 'deleted', detail: null }))
}
