import type { ShippedRecord } from '../../catalog/catalog.js'
import { groupBy } from '../../collections.js'
import { toEntry } from '../../ledger/entries.js'
import { itemName } from '../../ledger/journal.js'
import { GLOBAL } from '../../ledger/tables.js'
import { readTrail, type TrailChange, type TrailItem } from '../../ledger/trail.js'
import { hasRow, withoutRow } from '../../merge/entry.js'
import { advance, type TenantFacts } from '../../merge/facts.js'
import type { PastMerge } from '../../merge/inside/unmerge.js'
import type { Loss } from '../../merge/losses.js'
import type { Step } from '../../merge/past.js'
import { withReversals } from '../../merge/reversal.js'
import type { Task } from '../../merge/tasks.js'
import { idValues, isSoftDeleted, type Table } from '../../table/table.js'
import { findAll } from '../store/store.js'
import type { Batch } from './batch.js'
import { columnSince, readLosses } from './losses.js'

/** Where the batch's tenants are leaving withdrawn releases, adds what their trail says of those. */
export async function withPast(batch: Batch, tenants: TenantFacts[]): Promise<TenantFacts[]> {
  const { store, cohort, target } = batch
  const moves = cohort.moves.filter(({ revisit, withdrawn }) => revisit && withdrawn?.releases.length)
  if (moves.length === 0) return tenants
  const releases = moves.flatMap(({ withdrawn }) => withdrawn?.releases ?? [])
  const ids = tenants.map(({ tenant }) => tenant ?? GLOBAL)
  const items = withoutRepeats(await readTrail(store.session, releases, ids))
  const newSince = Math.min(...moves.map(({ withdrawn }) => withdrawn?.newSince ?? 0))
  const newcomers = new Set(items.flatMap(({ tenant, change }) => (change.from === undefined ? [tenant] : [])))
  const losses = await readLosses(batch, tenants, items)
  const [steps, ties] = [groupBy(losses, ({ item }) => item.tenant), await formerTies(batch, losses)]
  /** With `until`, it leaves out the later releases of the package that has that one. */
  const versionsOf = ({ record: { dataset, identity }, previous }: Task, until = ''): ShippedRecord[] | undefined => {
    if (!moves.some((move) => move.package === dataset.package)) return undefined
    const own = moves.flatMap(({ withdrawn }) => {
      const { releases: line = [], versions } = withdrawn ?? {}
      const later = line.includes(until) ? line.slice(line.indexOf(until) + 1) : []
      return (versions?.get(identity.slot) ?? []).flatMap(({ release, record }) =>
        later.includes(release) ? [] : record,
      )
    })
    // A withdrawn release may have left the record to another package, which has shipped it since.
    return previous && previous.dataset.package !== dataset.package ? [...own, previous] : own
  }
  const wasSettled = (slot: number): boolean =>
    slot < newSince && !moves.some(({ standing: { pending } }) => pending === 'all' || pending?.includes(slot))
  const isRestoring = ({ record: { dataset } }: Task): boolean => {
    const { rollbacks } = target.state.packages.find(({ id }) => id === dataset.package) ?? {}
    return moves.some(({ current }) => current.release === rollbacks?.at(-1)?.release)
  }
  // The ids of runs sort by their time.
  const isSince = (run: string): boolean => moves.some(({ withdrawn }) => withdrawn?.runs.some((first) => first <= run))
  return tenants.map((facts) => {
    const id = facts.tenant ?? GLOBAL
    const own = (steps.get(id) ?? []).map(({ item, item: { change }, ...loss }) => ({
      ...loss,
      inserted: change.inserted,
      matched: ties.get(item),
      reverted: (change.reverted ?? []).flatMap((name) => columnSince(batch, loss.table, change, name)?.column ?? []),
      merges: readMerges(batch, loss.table, change),
      wasDropped: change.wasDropped && (change.slot ?? 0) < newSince,
      versionsBefore:
        (releases.includes(change.from ?? '') && loss.one && versionsOf(loss.one.task, change.from)) || [],
    }))
    return advance(facts, () =>
      withReversals(facts, {
        steps: own,
        isNewcomer: newcomers.has(id),
        wasSettled,
        versionsOf,
        isRestoring,
        isSince,
        restoredOf: (slot) => moves.map(({ withdrawn }) => withdrawn?.restored?.get(slot)).find(Boolean),
        newSince,
      }),
    )
  })
}

/**
 * A customer's own row that was deleted is in the trail of each package that has its table in an exclusive mode. A new
 * row is also in the trail of each package that it came with.
 */
function withoutRepeats(items: readonly TrailItem[]): TrailItem[] {
  const seen = new Set<string>()
  return items.filter((item) => {
    if ((item.change.slot !== undefined && !item.change.inserted) || item.object === '') return true
    const name = itemName(item)
    return !seen.has(name) && seen.add(name)
  })
}

/** For each item in which a record took a row of the customer's own, what the record had until then. */
async function formerTies(
  { store, target }: Batch,
  losses: readonly (Loss & { item: TrailItem })[],
): Promise<Map<TrailItem, Step['matched']>> {
  const matches = losses.flatMap(({ item, table, run }) => {
    const { matched: was, formerEntry } = item.change
    if (!was) return []
    const entry = formerEntry ? toEntry(formerEntry, target.tables.history(table)) : { row: null, status: was, run }
    return [{ item, table, was, entry }]
  })
  const searches = matches.flatMap(({ item, table, entry }) =>
    hasRow(entry) && !entry.former && item.tenant !== GLOBAL
      ? [{ item, table, columns: table.id, values: idValues(table, entry.row), among: item.tenant }]
      : [],
  )
  const found = new Map([...(await findAll(store, searches))].map(([{ item }, [row]]) => [item, row]))
  return new Map(
    matches.map(({ item, table, was, entry }) => {
      const row = found.get(item)
      // The customer may have taken it out of the trash since. Where ids are reused, a live row may also be a stranger.
      const isThere = row && entry.row !== item.row && (!table.reusesIds || isSoftDeleted(table, row))
      return [item, isThere ? { was, entry, row } : { was, entry: withoutRow(entry, was) }]
    }),
  )
}

function readMerges(batch: Batch, table: Table, change: TrailChange): Map<number, PastMerge> {
  return new Map(
    Object.entries(change.merges ?? {}).flatMap(([name, { from, to, before, after }]): [number, PastMerge][] => {
      const { column, value } = columnSince(batch, table, change, name) ?? {}
      return column === undefined || !value
        ? []
        : [[column, { from: value(from), to: value(to), before: value(before), after: value(after) }]]
    }),
  )
}
