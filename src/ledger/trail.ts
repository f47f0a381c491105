import { NO_SLOT } from '../catalog/catalog.js'
import { unique } from '../collections.js'
import type { Session } from '../database/dialect.js'
import { runBuilt } from '../database/run-built.js'
import type { PastMerge } from '../merge/inside/unmerge.js'
import type { Insertion } from '../merge/trail.js'
import type { Value } from '../table/table.js'
import { itemName, type JournalChange, type JournalItem, readJournal } from './journal.js'
import { timePart } from './runs.js'
import { randomId } from './site.js'
import { ledger, parseSaved, putRows, readLedger } from './tables.js'

// What upgrades changed that the earlier release can't tell, by the release that they went to. A rollback reads it.

/**
 * Like the journal's, `before` has the customer's values that the upgrade took: a deleted row, overwritten edits, and
 * also edits that stopped being ones because the author shipped the same. `entry` has the bases that it replaced.
 */
export interface TrailChange extends JournalChange {
  /** The release that the tenant was on. Absent in the one item that says that the tenant had none. */
  from?: string
  /** The record had been dropped already, and its row had stayed. */
  wasDropped?: true
  /** The row was inserted, and this is what its entry said until then. */
  inserted?: Insertion['was']
  /** The same, where the record took a row of the customer's own by its key. */
  matched?: Insertion['was']
  /** The entry that such a record had until then. */
  formerEntry?: JournalChange['entry']
  /** The columns that an operator reverted. */
  reverted?: string[]
  /** By column, what was merged into the customer's value. */
  merges?: Record<string, Record<keyof PastMerge, Value>>
  /** The journal has an item for the same change. */
  isJournaled?: true
}

export interface TrailItem extends JournalItem {
  release: string
  run: string
  change: TrailChange
}

export function addToTrail(session: Session, items: readonly TrailItem[]): Promise<void> {
  const part = randomId()
  const rows = items.map(({ tenant, release, run, object, row, change }, at) => [
    tenant,
    release,
    `${run} ${part} ${at}`,
    String(change.slot ?? NO_SLOT),
    object,
    row,
    JSON.stringify(change),
  ])
  return putRows(session, 'trail', rows)
}

/** Which records and tables the trail of some releases is about. */
export async function trailOutline(
  session: Session,
  releases: readonly string[],
): Promise<{ slots: number[]; objects: string[] }> {
  const query = ledger(session).selectFrom('trail').select(['slot', 'object']).distinct()
  const rows = await readLedger(session, query.where(session.dialect.ledger.oneOf('release', releases)))
  return { slots: rows.map(({ slot }) => Number(slot)), objects: unique(rows.map(({ object }) => object)) }
}

/**
 * The oldest first, and without what an undo has put back already. Seedkeep 1.0 forgets a tenant's journal but not its
 * trail, so what a run deleted or overwrote counts only while the journal has it too.
 */
export async function readTrail(
  session: Session,
  releases: readonly string[],
  tenants: readonly string[],
): Promise<TrailItem[]> {
  const { oneOf } = session.dialect.ledger
  const query = ledger(session).selectFrom('trail').selectAll().where(oneOf('tenant', tenants))
  const rows = await readLedger(session, query.where(oneOf('release', releases)).orderBy('id'))
  const items = rows.map(({ id, slot: _, change, ...item }) => ({
    ...item,
    run: id.split(' ')[0] as string,
    change: parseSaved<TrailChange>(change, 'the trail'),
  }))
  const runs = unique(items.flatMap(({ run, change }) => (change.isJournaled ? [run] : [])))
  if (runs.length === 0) return items
  const journal = new Map((await readJournal(session, runs, tenants)).map((item) => [itemName(item), item.change]))
  return items.flatMap((item) => {
    const { change } = item
    const twin = journal.get(itemName(item))
    if (!change.isJournaled || (twin && !twin.isPutBack)) return [item]
    if (!twin || change.slot === undefined) return []
    const before = Object.fromEntries(Object.entries(change.before).filter(([name]) => !(name in twin.before)))
    const merges = Object.entries(change.merges ?? {}).filter(([name]) => !(name in twin.before))
    return [{ ...item, change: { ...change, before, merges: Object.fromEntries(merges) } }]
  })
}

export async function expireTrail(session: Session, time: number): Promise<void> {
  await runBuilt(session, ledger(session).deleteFrom('trail').where('id', '<', timePart(time)))
}
