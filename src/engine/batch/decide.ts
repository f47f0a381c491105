import { filterMap } from '../../collections.js'
import { changesOf, decideOrFail, type RowChange, rowAfter, type TenantChanges } from '../../merge/changes.js'
import { decideRows } from '../../merge/decide.js'
import { slotOf, type TenantFacts } from '../../merge/facts.js'
import type { Loss } from '../../merge/losses.js'
import { withFlagTurns } from '../../merge/one.js'
import { spareReferenced, withRemovals } from '../../merge/removals.js'
import { withoutSecondFlags } from '../../merge/restored-flags.js'
import { decideReversal } from '../../merge/reversal.js'
import { rowId, type Values } from '../../table/table.js'
import type { Work } from '../operation.js'
import type { Batch } from './batch.js'
import { withFlagged } from './flags.js'
import { assignIds } from './ids.js'
import { matchByKey, matchOrphans, withStrays } from './match.js'
import { withPast } from './past.js'
import { referencesToDeleted } from './referrers.js'
import { respell } from './respell.js'
import { withRowsTakenOver } from './taken-over.js'
import { withoutTwins } from './twins.js'

/** The `load` and `decide` of every operation that brings rows in line with their records. */
export const merging = {
  async load(batch: Batch, found: TenantFacts[]): Promise<TenantFacts[]> {
    const matched = await matchByKey(batch, await withPast(batch, found))
    const spelled = await respell(batch, matched, ({ task, isMatch }) => (isMatch ? [task.record] : []))
    return withFlagged(batch, await matchOrphans(batch, await assignIds(batch, await withStrays(batch, spelled))))
  },
  decide(facts: TenantFacts & { losses?: readonly Loss[] }): TenantChanges {
    const { losses } = facts
    return losses?.length
      ? withoutSecondFlags(decideReversal({ ...facts, losses }, rowsOf))
      : { facts, rows: rowsOf(facts) }
  },
}

/** `restored` has the rows that a rollback puts back whole, one of which may have a flag. */
function rowsOf(facts: TenantFacts, restored: readonly RowChange[] = []): RowChange[] {
  const rows = withRemovals(facts, decideRows(facts))
  const turned = withFlagTurns(facts, restored.length > 0 ? [...rows, ...restored] : rows)
  return turned === facts ? rows : withRemovals(turned, decideRows(turned))
}

/** The operation's changes, less the deletions of rows that others refer to. With `defers`, the sweep gets those. */
export async function decideBatch(
  batch: Batch,
  work: Work,
  found: TenantFacts[],
  defers: boolean,
): Promise<TenantChanges[]> {
  const decide = async (known: TenantFacts[]): Promise<TenantChanges[]> => {
    const loaded = await withoutTwins(batch, await withRowsTakenOver(batch, (await work.load?.(batch, known)) ?? known))
    const proposed = loaded.map((facts) => decideOrFail(facts, work.decide))
    const references = await referencesToDeleted(batch, proposed)
    return proposed.map((changes) => spareReferenced(changes, references, defers))
  }
  const decided = await decide(found)
  // A row may have been left out for a key that only now turns out to be free, since the run deletes or changes its holder.
  const freed = new Map(decided.map((changes) => [changes.facts.tenant, yieldingBlockers(changes)]))
  if ([...freed.values()].every(({ size }) => size === 0)) return decided
  return decide(found.map((facts) => ({ ...facts, yielding: freed.get(facts.tenant) })))
}

function yieldingBlockers(changes: TenantChanges): Map<number, Values | null> {
  const { rows, losses = [] }: TenantFacts & { losses?: readonly Loss[] } = changes.facts
  const ofLosses = new Set(losses.flatMap((loss) => loss.blockers ?? []))
  const blockers = new Set([
    ...filterMap(rows, ({ placement }) => (placement?.kind === 'skip' ? placement.blocker : undefined)),
    ...ofLosses,
  ])
  const deleted = changesOf([changes], 'delete').filter(({ table, row }) => blockers.has(rowId(table, row)))
  const updated = ofLosses.size > 0 ? changesOf([changes], 'update') : []
  const yielding = new Map<number, Values | null>()
  for (const { facts } of deleted) if (facts) yielding.set(slotOf(facts), null)
  for (const update of updated)
    if (ofLosses.has(rowId(update.table, update.row))) yielding.set(slotOf(update.facts), rowAfter(update))
  return yielding
}
