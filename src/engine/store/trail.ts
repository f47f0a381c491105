import { filterMap } from '../../collections.js'
import type { JournalItem } from '../../ledger/journal.js'
import { GLOBAL } from '../../ledger/tables.js'
import type { TrailItem } from '../../ledger/trail.js'
import type { RowChange, TenantChanges } from '../../merge/changes.js'
import { slotOf, type TenantFacts } from '../../merge/facts.js'
import type { PastMerge } from '../../merge/inside/unmerge.js'
import { comingWith, noteOf, type TrailNote } from '../../merge/trail.js'
import { columnAt, type Value } from '../../table/table.js'
import type { PackageMove } from '../plan/moves.js'
import type { Target } from '../plan/target.js'
import { entrySaver } from './entries.js'
import { lossOf, saveTakings, type Taking, type Unsaved } from './journal.js'
import type { Changeset, Store } from './store.js'

/** What a rollback will need to know of a batch's changes. */
export async function trailItems(
  store: Store,
  target: Target,
  { run, tenants, trail }: Changeset,
): Promise<Unsaved<TrailItem>> {
  if (!trail) return () => []
  const { cohort, isAskedFor } = trail
  const save = entrySaver(target)
  const parts: Unsaved<TrailItem>[] = []
  for (const move of cohort.moves) {
    const { package: id, standing, current, revisit, withdrawn, to } = move
    const hasPast = target.state.packages.some((known) => known.id === id && known.superseded.length > 0)
    // The sweep has no `revisit`, and deletes for the release that the global rows are on.
    const isUpgrade = revisit || move.tasks.some(({ goal }) => goal === 'drop')
    if (!isUpgrade || withdrawn?.releases.length || !hasPast) continue
    const [release, from] = [current.release as string, standing.release ?? undefined]
    const changed = tenants.filter(({ facts }) => !facts.failure)
    if (from === undefined && !move.from) {
      const change = { changes: 0, before: {}, after: {} }
      parts.push(() =>
        changed.map(({ facts }) => ({ tenant: facts.tenant ?? GLOBAL, release, run, object: '', row: '', change })),
      )
      continue
    }
    const takings = changed.flatMap((changes) =>
      filterMap(causedBy(move, changes), (change) => takingOf(changes.facts, change, to.order, isAskedFor)),
    )
    const items = await saveTakings(store, target, takings)
    const noted = (item: JournalItem, at: number): TrailItem => {
      const { note, tenant, change, facts, table } = takings[at] as Noted
      const { record, previous } = change.facts?.task ?? {}
      const known = note?.bases.size && change.facts?.entry
      const entry = known && record ? save(tenant, record, { ...known, bases: note.bases }) : item.change.entry
      return {
        ...item,
        release,
        run,
        change: {
          ...item.change,
          entry,
          from: from ?? '',
          inserted: note?.inserted,
          matched: note?.matched,
          formerEntry: note?.matched && record && change.facts?.entry && save(tenant, record, change.facts.entry),
          reverted: note?.reverted?.map((column) => columnAt(table, column).name),
          merges:
            note?.merges &&
            Object.fromEntries(
              [...note.merges].map(([column, merge]) => [
                columnAt(table, column).name,
                merge as Record<keyof PastMerge, Value>,
              ]),
            ),
          isJournaled:
            ((change.kind === 'update' || change.kind === 'delete') && lossOf(facts, change) && true) || undefined,
          wasDropped: previous?.dataset.dropped || undefined,
        },
      }
    }
    parts.push((revisions) => items(revisions).map(noted))
  }
  return (revisions) => parts.flatMap((part) => part(revisions))
}

type Noted = Taking & { note?: TrailNote }

function isOwnedBy({ package: id, exclusive }: PackageMove, { facts, table }: RowChange): boolean {
  return facts ? facts.task.record.dataset.package === id : exclusive.some((dataset) => dataset.table === table)
}

/** The changes to the move's own rows, and the new rows of other packages that come only because of it. */
function causedBy(move: PackageMove, { facts, rows }: TenantChanges): RowChange[] {
  let coming: Set<number> | undefined
  return rows.filter((change) => {
    if (isOwnedBy(move, change)) return true
    if (change.kind !== 'insert' || !change.facts) return false
    coming ??= comingWith(facts, move.package)
    return coming.has(slotOf(change.facts))
  })
}

function takingOf(facts: TenantFacts, change: RowChange, order: number, isAskedFor: boolean): Noted | undefined {
  if (change.kind === 'delete') return lossOf(facts, change)
  const note = noteOf(facts, change, order, isAskedFor)
  if (!note) return undefined
  const values = change.table.columns.map((_, at) => (note.edits.includes(at) ? change.facts?.row?.[at] : undefined))
  return { facts, change, table: change.table, tenant: facts.tenant, values, note }
}
