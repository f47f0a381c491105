import { requiredLinks, type ShippedRecord } from '../catalog/catalog.js'
import { groupBy } from '../collections.js'
import { MODES } from '../package/modes.js'
import { overwritten, type Planned } from '../table/table.js'
import { withCells } from './cell-history.js'
import type { RowChange, TenantChanges } from './changes.js'
import { existingRow } from './decide.js'
import { dependentsOf } from './dependents.js'
import { type FormerTie, hasRow, withoutRow } from './entry.js'
import { type RowFacts, rowAt, slotOf, type TenantFacts, withRows } from './facts.js'
import { resolverFor } from './links.js'
import type { Loss } from './losses.js'
import { editsIn, type Past, type Step } from './past.js'
import { leavingPolicies } from './policies.js'
import { unretired } from './presence.js'
import type { Task } from './tasks.js'
import { restoreRows } from './undo.js'

// A rollback is an upgrade to the earlier release. This file adds what that alone would miss of whole rows: those that the
// withdrawn releases inserted, deleted or took from the customer. `cell-history.ts` does the same for cells.

export interface TakenBack {
  /** By slot, what the withdrawn releases had of each record that goes back to the restored release and no further. */
  takenBack: ReadonlyMap<number, Withdrawn>
}

interface Withdrawn {
  versions: readonly ShippedRecord[]
  isNew: boolean
  /** Its row was there in the time of those releases, even if it has been deleted since. */
  hadRow: boolean
  /** The columns whose flag the row was shipped with before those releases, and went without since another row had it. */
  withheld: number[]
  /** The columns whose flag the customer had given the row, until those releases overwrote it. */
  chosen: number[]
}

/** Gives each record's facts what the rollback makes of its row, and lists the losses that are to be put back. */
export function withReversals(facts: TenantFacts, past: Past): TenantFacts & TakenBack & { losses: Loss[] } {
  const bySlot = groupBy(past.steps, ({ one }) => one && slotOf(one))
  const losses: Loss[] = (bySlot.get(undefined) ?? []).filter(({ isRow, key }) => isRow && key === undefined)
  const takenBack = new Map<number, Withdrawn>()
  const rows = facts.rows.map((one) => {
    if (one.task.goal === 'lookup') return one
    const [versions, steps] = [past.versionsOf(one.task), bySlot.get(slotOf(one)) ?? []]
    if (!versions) return takenAlong(one, steps, past)
    if (past.isRestoring(one.task))
      takenBack.set(slotOf(one), {
        versions,
        isNew: slotOf(one) >= past.newSince,
        hadRow: hasRow(one.entry) || past.isSince(one.entry?.run ?? ''),
        ...flagsIn(one, steps),
      })
    const result = reverseRow(one, steps, versions, past)
    losses.push(...result.losses)
    return result.one
  })
  const insertionOf = (one: RowFacts): Step['inserted'] =>
    bySlot.get(slotOf(one))?.findLast(({ inserted }) => inserted)?.inserted
  return withoutDependents({ ...facts, rows, losses, takenBack }, insertionOf)
}

/** A row that the withdrawn releases inserted goes with one that it cannot do without, and so on down. */
function withoutDependents<F extends TenantFacts>(facts: F, insertionOf: (one: RowFacts) => Step['inserted']): F {
  const isTakenBack = ({ task: { withdraws, formerTie } }: RowFacts): boolean => Boolean(withdraws ?? formerTie)
  const canGo = (one: RowFacts): boolean =>
    one.entry?.status === 'seeded' && one.task.goal !== 'lookup' && !isTakenBack(one) && insertionOf(one) !== undefined
  const reached = dependentsOf(facts, { linksOf: requiredLinks, startsAt: isTakenBack, passesOn: canGo })
  const dependents = facts.rows.filter((one) => reached.has(slotOf(one)) && canGo(one))
  return withRows(
    facts,
    dependents.map((one) => ({ ...one, task: { ...one.task, goal: 'drop', withdraws: insertionOf(one) } })),
  )
}

/** The row of a package that is not rolled back goes if only the withdrawn releases let it in. */
function takenAlong(one: RowFacts, steps: readonly Step[], past: Past): RowFacts {
  const { record, previous = record } = one.task
  if (!steps.some(({ inserted }) => inserted)) return one
  const { task } = reverseRow(one, steps, [previous], past).one
  return task.withdraws ? { ...one, task } : one
}

function flagsIn({ task: { record } }: RowFacts, steps: readonly Step[]): Pick<Withdrawn, 'withheld' | 'chosen'> {
  const { choices } = record.dataset
  const chosen = choices.filter(({ column, on }) => steps.some(({ values }) => values[column] === on))
  const withheld = choices.filter((choice) => {
    const { column, on } = choice
    const base = steps.find(({ entry }) => entry?.bases?.has(column))?.entry?.bases?.get(column)
    const isEdited = chosen.includes(choice) || steps.some(({ reverted }) => reverted.includes(column))
    return record.cells[column] === on && base?.conflict && base.shipped !== on && !isEdited
  })
  return { withheld: withheld.map(({ column }) => column), chosen: chosen.map(({ column }) => column) }
}

function reverseRow(
  one: RowFacts,
  all: readonly Step[],
  versions: readonly ShippedRecord[],
  { isNewcomer, wasSettled, restoredOf }: Past,
): { one: RowFacts; losses: Loss[] } {
  const { task, entry, presence } = one
  // Steps from before the row was last inserted are about an earlier row, and are ignored. A row that a step deleted
  // and the next one inserted again counts as the same row.
  const birth = all.findLastIndex((step, at) => step.inserted && !all[at - 1]?.isRow)
  const steps = all.slice(birth + 1).filter((step) => isSameRow(one, step))
  const was = all[birth]?.inserted
  const isNew = isNewcomer || was !== undefined
  const wasForcedBack = was !== undefined && was !== 'removed'
  const isUnwanted = task.isActive
    ? wasForcedBack || (isNew && !MODES[task.mode].inserts)
    : isNew && versions.some(({ dataset }) => !dataset.isUnmet)
  const known = { versions, isNew, restored: restoredOf(slotOf(one)) }
  const last = steps.at(-1)
  const deletion = last?.isRow && entry?.status === 'removed' && entry.run === last.run ? last : undefined
  const own = deletion ? deletion.entry : entry
  const formerTie = own?.status === 'matched' ? tieBefore(task, steps) : undefined
  // The earlier release had left the row there, as after an undo, so deleting it is no part of going back.
  const wasLeft = steps[0]?.wasDropped || (!deletion && task.previous?.dataset.dropped && wasSettled(slotOf(one)))
  const withdraws = isUnwanted && own?.status === 'seeded' ? (was ?? 'removed') : undefined
  const wasShippedAgain = versions.some(({ dataset }) => !dataset.dropped)
  const next = taskBack(task, { formerTie, withdraws, wasLeft, wasShippedAgain })
  if (!deletion)
    return presence === 'present' || presence === 'softDeleted'
      ? withCells({ ...one, task: next }, entry, steps, known)
      : { one, losses: [] }

  const isEdited =
    own?.status !== 'seeded' ||
    [...editsIn(steps)].some(([column, { step }]) => !step.isRow || step.entry?.bases?.has(column))
  if (isUnwanted && !isEdited) {
    const absent = wasForcedBack && entry ? { entry: withoutRow(entry, was) } : undefined
    return { one: { ...one, task: { ...task, goal: 'hold', formerTie: absent } }, losses: [] }
  }
  if (task.goal === 'follow' && !formerTie) {
    // The row comes back as shipped, so without what `onRemove` had set.
    const values = unretired({ row: deletion.values as Planned[], entry: own })
    return withCells(one, own, steps.with(-1, { ...deletion, values }), known)
  }
  if (!isEdited && !wasLeft && task.record.dataset.onRemove === 'delete') return { one, losses: [] }
  // The row comes back as it was deleted, and `decideReversal` then takes the earlier steps back in it.
  const row = deletion.values as Planned[]
  const there: RowFacts = { ...one, task: { ...next, policies: undefined }, row, presence: 'present' }
  const back = withCells(there, own, steps.slice(0, -1), known)
  return { one: { ...back.one, row: undefined, presence }, losses: [deletion, ...back.losses] }
}

/** What the record goes back to where the earlier release would not have taken the customer's row. Tenants' links keep a global one. */
function tieBefore({ isActive, record: { dataset } }: Task, steps: readonly Step[]): FormerTie | undefined {
  const matched = steps.findLast((step) => step.matched)?.matched
  return matched && !dataset.global && (isActive ? matched.was !== 'removed' : dataset.isUnmet) ? matched : undefined
}

/** The upgrade's task for a row, as a rollback changes it. */
function taskBack(
  task: Task,
  {
    formerTie,
    withdraws,
    wasLeft,
    wasShippedAgain,
  }: Pick<Task, 'formerTie' | 'withdraws'> & { wasLeft?: boolean; wasShippedAgain?: boolean },
): Task {
  const { dataset } = task.record
  if (formerTie) return { ...task, goal: 'hold', policies: leavingPolicies(dataset), formerTie }
  if (withdraws) return { ...task, goal: 'drop', withdraws }
  if (task.goal !== 'drop' || !wasLeft) return task
  return dataset.onRemove === 'delete' ? { ...task, goal: 'hold' } : { ...task, retiresAgain: wasShippedAgain }
}

/**
 * The step is about the record's present row, and not about that of an earlier tenant with the same id, which was
 * forgotten. Only a generated id can tell, so under any other the step is taken to be.
 */
function isSameRow({ task, entry }: RowFacts, { table, id, entry: then }: Step): boolean {
  const isMade = table.id.length === 1 && task.record.cells[table.id[0] as number] === undefined
  return !isMade || table.firstId !== undefined || Boolean(then?.former) || String(entry?.row) === id
}

/**
 * Decides a tenant's rows once its records have their places. An edit that refers to a row is put back only if that
 * is still the same row. Rows that no shipped record has come back as `undo` would put them.
 */
export function decideReversal(
  facts: TenantFacts & { losses: readonly Loss[] },
  decide: (facts: TenantFacts, restored: readonly RowChange[]) => RowChange[],
): TenantChanges {
  const current = (loss: Loss): Loss => ({ ...loss, one: loss.one && rowAt(facts, slotOf(loss.one)) })
  const { rows: restored, warnings, relinked } = restoreRows({ ...facts, losses: facts.losses.map(current) })
  const rows = new Map<number, RowFacts>()
  for (const [{ one, parents }, { values }] of relinked) {
    if (!one) continue
    const reversals = new Map((rows.get(slotOf(one)) ?? one).reversals)
    for (const column of parents.flatMap(({ reference }) => reference.columns)) {
      const reversal = reversals.get(column)
      if (reversal) reversals.set(column, { ...reversal, edit: values[column] })
    }
    rows.set(slotOf(one), { ...one, reversals })
  }
  const settled = withRows(facts, [...rows.values()])
  const returning = new Map(restored.map((change) => [change.facts && slotOf(change.facts), change]))
  const changes = decide(settled, restored).map((change): RowChange => {
    const back = change.facts && returning.get(slotOf(change.facts))
    // If its record says that it is to go, the next upgrade sees to that.
    return back && change.facts ? { ...asBefore(settled, change.facts, back), isPending: true } : change
  })
  return { facts: settled, rows: [...changes, ...restored.filter(({ facts: one }) => !one)], warnings }
}

/** A row that comes back as it was deleted, without what the withdrawn releases had done to it until then. */
function asBefore(facts: TenantFacts, one: RowFacts, back: RowChange): RowChange {
  const { task, reversals } = one
  if (back.kind !== 'insert' || !(reversals?.size || task.formerTie || task.retiresAgain)) return back
  const row = overwritten(back.values, [])
  const there: RowFacts = {
    ...one,
    task: { ...task, previous: task.record },
    entry: back.entry,
    row,
    presence: 'present',
  }
  const change = existingRow(facts, there, resolverFor(facts))
  const values = back.values.map((value, column) => {
    const written = change.kind === 'update' ? change.values[column] : undefined
    return written === undefined ? value : written
  })
  return { ...back, values, entry: change.entry ?? back.entry }
}
