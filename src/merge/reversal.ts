import {
  isExpression,
  isLink,
  type Shipped,
  type ShippedRecord,
  sameShipped,
  shippedOrDefault,
} from '../catalog/catalog.js'
import { groupBy } from '../collections.js'
import { MODES } from '../package/modes.js'
import { type Planned, tenantColumn } from '../table/table.js'
import type { RowChange, TenantChanges } from './changes.js'
import type { Base, Entry, Reversal } from './entry.js'
import { type RowFacts, rowAt, slotOf, type TenantFacts, withRows } from './facts.js'
import type { PastMerge } from './inside/unmerge.js'
import type { Loss } from './losses.js'
import { leavingPolicies } from './policies.js'
import { isUnowned, mergerOf } from './row-state.js'
import type { Task } from './tasks.js'
import { type Insertion, shippedIn } from './trail.js'
import { restoreRows } from './undo.js'

// A rollback is an upgrade to the earlier release. This file adds what that alone would miss: the cells that the mode or
// the earlier release leaves alone, the customer's values that the withdrawn releases took, and the rows that they inserted.

/** One item of a tenant's trail, read against today's tables. */
interface Step extends Loss {
  inserted?: Insertion['was']
  /** The row was the customer's own until then. */
  isMatch?: boolean
  /** The columns that an operator reverted. */
  reverted: readonly number[]
  merges: ReadonlyMap<number, PastMerge>
  /** The earlier release had dropped the record already, and yet the row was there. */
  wasDropped?: boolean
  /**
   * This step took the tenant from a release that is not withdrawn, so its bases are those from before the withdrawn
   * ones.
   */
  isFirst: boolean
}

/** What happened to one tenant while it was on the releases that are rolled back. */
export interface Past {
  /** The oldest first. */
  steps: readonly Step[]
  /** The tenant's first release of the package was one of the withdrawn ones. */
  isNewcomer: boolean
  /** The record is older than the withdrawn releases, and no upgrade was to look at it again. */
  wasSettled(slot: number): boolean
  /** The record in each withdrawn release that ships it. Undefined where its package is not being rolled back. */
  versionsOf(task: Task): readonly ShippedRecord[] | undefined
  /** The record's package goes to the very release that was restored, and not on to a later one. */
  isRestoring(task: Task): boolean
  /** The slots from here on were new in the withdrawn releases. */
  newSince: number
}

export interface TakenBack {
  /** By slot, what the withdrawn releases had of each record that goes back to the restored release and no further. */
  takenBack: ReadonlyMap<number, Withdrawn>
}

interface Withdrawn {
  versions: readonly ShippedRecord[]
  isNew: boolean
  /** The columns whose flag the row was shipped with before those releases, and went without since another row had it. */
  withheld: number[]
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
      takenBack.set(slotOf(one), { versions, isNew: slotOf(one) >= past.newSince, withheld: withheldIn(one, steps) })
    const result = reverseRow(one, steps, versions, past)
    losses.push(...result.losses)
    return result.one
  })
  return { ...facts, rows, losses, takenBack }
}

/** The row of a package that is not rolled back goes if it came only with a row that the withdrawn releases brought. */
function takenAlong(one: RowFacts, steps: readonly Step[], past: Past): RowFacts {
  const { record, previous = record } = one.task
  if (!steps.some(({ inserted }) => inserted)) return one
  const { task } = reverseRow(one, steps, [previous], past).one
  return task.withdraws ? { ...one, task } : one
}

function withheldIn({ task: { record } }: RowFacts, steps: readonly Step[]): number[] {
  return record.dataset.choices.flatMap(({ column, on }) => {
    const base = steps.find(({ entry }) => entry?.bases?.has(column))?.entry?.bases?.get(column)
    const isEdited = steps.some(({ values, reverted }) => values[column] === on || reverted.includes(column))
    return record.cells[column] === on && base?.conflict && base.shipped !== on && !isEdited ? [column] : []
  })
}

function reverseRow(
  one: RowFacts,
  all: readonly Step[],
  versions: readonly ShippedRecord[],
  { isNewcomer, wasSettled }: Past,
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
  const last = steps.at(-1)
  if (last?.isRow && entry?.status === 'removed' && entry.run === last.run) {
    const isEdited = last.entry?.status !== 'seeded' || editsIn(last).some(([column]) => last.entry?.bases?.has(column))
    if (isUnwanted && !isEdited) return { one: { ...one, task: { ...task, goal: 'hold' } }, losses: [] }
    if (task.goal === 'follow') return withCells(one, last.entry, steps, versions, isNew)
    return { one, losses: isEdited || last.wasDropped || task.record.dataset.onRemove !== 'delete' ? [last] : [] }
  }
  if (presence !== 'present' && presence !== 'softDeleted') return { one, losses: [] }
  const withdraws = !isUnwanted || entry?.status !== 'seeded' ? undefined : (was ?? 'removed')
  // The earlier release had left the row there, as after an undo, so deleting it is no part of going back.
  const wasLeft = steps[0]?.wasDropped || (task.previous?.dataset.dropped && wasSettled(slotOf(one)))
  const stays = task.goal === 'drop' && task.record.dataset.onRemove === 'delete' && wasLeft
  const next: Task = withdraws ? { ...task, goal: 'drop', withdraws } : stays ? { ...task, goal: 'hold' } : task
  return withCells({ ...one, task: next }, entry, steps, versions, isNew)
}

/**
 * The step is about the record's present row, and not about that of an earlier tenant with the same id, which was
 * forgotten. Only a generated id can tell, so under any other the step is taken to be.
 */
function isSameRow({ task, entry }: RowFacts, { table, id, entry: then }: Step): boolean {
  const isMade = table.id.length === 1 && task.record.cells[table.id[0] as number] === undefined
  return !isMade || table.firstId !== undefined || Boolean(then?.former) || String(entry?.row) === id
}

/** A step's values that are the customer's. Of a deleted row, those are all but the ones that equal their base. */
function editsIn({ isRow, values, entry, table }: Step): [number, Planned][] {
  return [...values.entries()].flatMap(([column, value]): [number, Planned][] => {
    const base = isRow ? entry?.bases?.get(column) : undefined
    const isClaimed = base && column === table.owner && isUnowned(base.stored)
    return value === undefined || (base && base.stored === value) || isClaimed ? [] : [[column, value]]
  })
}

/**
 * Gives the record's facts a `Reversal` for each cell that the withdrawn releases touched. `entry` is the row's own or,
 * where the row comes back, the one that it had. `isNew`: a withdrawn release inserted the row.
 */
function withCells(
  one: RowFacts,
  entry: Entry | undefined,
  steps: readonly Step[],
  versions: readonly ShippedRecord[],
  isNew: boolean,
): { one: RowFacts; losses: Loss[] } {
  const { record, previous = record } = one.task
  const { table } = record.dataset
  const deletion = one.row ? undefined : steps.at(-1)
  const edits = new Map<number, { value: Planned; step: Step }>()
  for (const step of steps) {
    for (const column of step.reverted) edits.delete(column)
    for (const [column, value] of editsIn(step)) edits.set(column, { value, step })
  }
  // A row that goes back into the app's trash gets nothing that it had missed there.
  const isTrashed = !deletion && edits.has(table.softDelete ?? -1) && record.cells[table.softDelete ?? -1] === undefined
  const policies = one.task.policies && (isTrashed ? leavingPolicies(record.dataset) : one.task.policies)
  const reversals = new Map<number, Reversal>()
  for (const [column, { nullable, generated }] of table.columns.entries()) {
    const isBareId = table.id.includes(column) && !record.dataset.key.includes(column) && !isLink(record.cells[column])
    if (generated || isBareId || column === tenantColumn(table)) continue
    const base = entry?.bases?.get(column)
    // A row that comes back gets its times, its owner and its secrets as they were.
    if (deletion && (!base || column === table.owner)) {
      const value = deletion.values[column]
      if (value !== undefined) reversals.set(column, { shipped: shippedOrDefault(record, column), edit: value })
      continue
    }
    const [earlier, edit] = [shippedOrDefault(record, column), edits.get(column)?.value]
    if (table.secrets.includes(column)) {
      // A secret has no base. It is the release's if that wrote the cell, and the cell still holds what it shipped.
      const isShipped = versions.some(({ cells }) => cells[column] === one.row?.[column])
      if (one.row && isShipped && (isNew || edit !== undefined)) reversals.set(column, { shipped: earlier, edit })
      continue
    }
    if (column === table.updatedAt) continue
    // Only a withdrawn release tied the customer's row to the record, so it gets nothing that only the earlier one ships.
    const isNeverShipped = previous.cells[column] === undefined && base?.shipped === undefined
    if (isNeverShipped && record.cells[column] !== undefined && steps.some(({ isMatch }) => isMatch)) {
      reversals.set(column, { shipped: earlier, edit: edit ?? one.row?.[column] })
      continue
    }
    const first = steps.find((step) => step.entry?.bases?.has(column))
    // A row that kept its flag because no other row could take it gets the flag back, whatever its record ships.
    const hadKeptFlag = record.dataset.choices.some(
      (choice) => choice.column === column && first?.entry?.bases?.get(column)?.shipped === choice.on,
    )
    const reversal = reverseCell({
      earlier,
      isShipped: record.cells[column] !== undefined,
      isDropped: record.dataset.dropped,
      delivers:
        !hadKeptFlag &&
        record.cells[column] !== undefined &&
        policies?.[column] === 'merge' &&
        one.presence !== 'softDeleted',
      last: shippedIn(base, previous, column),
      withdrawn:
        table.declared || [record, ...versions].some(({ cells }) => cells[column] !== undefined)
          ? versions.map((version) => shippedOrDefault(version, column))
          : [],
      noted: first && { ...first.entry?.bases?.get(column), isFirst: first.isFirst },
      edit,
    })
    const inside = insideOf([previous, ...versions.toReversed(), record], column, steps, edits.get(column)?.step)
    if (inside && (reversal || inside.merges.length > 0)) {
      const isReverted = steps.some(({ reverted }) => reverted.includes(column))
      const known = reversal ?? { shipped: shippedIn(base, previous, column) }
      reversals.set(column, { ...known, inside, conflict: isReverted ? undefined : known.conflict })
      continue
    }
    const isEmpty = reversal?.shipped === null && (reversal.stored ?? reversal.edit ?? null) === null
    if (reversal && (nullable || !isEmpty)) reversals.set(column, reversal)
  }
  // The references among the edits have yet to be checked, each against what its step noted.
  const losses = [...groupBy(edits, ([, { step }]) => step)].map(([step, own]) => ({
    ...step,
    isRow: false,
    parents: step.parents.filter(({ reference }) => own.some(([column]) => reference.columns.includes(column))),
  }))
  const returnsAs = deletion?.entry?.status
  return {
    one: { ...one, task: { ...one.task, policies }, reversals, returnsAs },
    losses: losses.filter(({ parents }) => parents.length > 0),
  }
}

/** Undefined where none of the versions merges inside the column, or where a release that doesn't has taken the whole value. */
function insideOf(
  versions: readonly ShippedRecord[],
  column: number,
  steps: readonly Step[],
  taker: Step | undefined,
): Reversal['inside'] {
  const merger = versions.map((record) => mergerOf({ record, previous: undefined }, column)).find(Boolean)
  if (!merger || (taker && !taker.merges.has(column))) return undefined
  const sinceRevert = steps.slice(steps.findLastIndex(({ reverted }) => reverted.includes(column)) + 1)
  return { merger, merges: sinceRevert.flatMap(({ merges }) => merges.get(column) ?? []) }
}

export interface CellHistory {
  /** What the earlier release gives the cell, whether its record has that or it is the default, and whether its mode delivers it. */
  earlier: Shipped
  isShipped: boolean
  delivers: boolean
  /** The earlier release has dropped the record, or keeps it from the tenant. */
  isDropped?: boolean
  /** What was last shipped to the cell, and what the withdrawn releases give it. */
  last: Shipped
  withdrawn: readonly Shipped[]
  /** The oldest base that the trail has, and the latest of the customer's values. */
  noted?: Base & { isFirst: boolean }
  edit?: Planned
}

/** Undefined where the withdrawn releases never touched the cell. */
export function reverseCell({
  earlier,
  isShipped,
  delivers,
  isDropped,
  last,
  withdrawn,
  noted,
  edit,
}: CellHistory): Reversal | undefined {
  const isWithdrawn = (shipped: Shipped | undefined): boolean =>
    !sameShipped(shipped, earlier) && withdrawn.some((other) => sameShipped(shipped, other))
  const holds = noted && (noted.isFirst || !isWithdrawn(noted.shipped))
  if (holds && (sameShipped(noted.shipped, earlier) || !delivers)) {
    const { shipped = earlier, stored, conflict, ancestor } = noted
    // A shipped text is written as it was shipped, and a trigger then does again what it did.
    const isMade = isExpression(shipped) || (!isShipped && !isLink(shipped))
    const wasLeftEmpty = isDropped && stored === null
    return { shipped, stored: isMade || wasLeftEmpty ? stored : undefined, conflict, ancestor, edit }
  }
  if (isWithdrawn(last) || (delivers && !sameShipped(last, earlier))) return { shipped: earlier, edit }
  return edit === undefined ? undefined : { shipped: last, edit }
}

/**
 * Decides a tenant's rows once its records have their places. An edit that refers to a row is put back only if that
 * is still the same row. Rows that no shipped record has come back as `undo` would put them.
 */
export function decideReversal(
  facts: TenantFacts & { losses: readonly Loss[] },
  decide: (facts: TenantFacts) => RowChange[],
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
  const changes = decide(settled).map((change): RowChange => {
    const back = change.facts && returning.get(slotOf(change.facts))
    // If its record says that it is to go, the next upgrade sees to that.
    return back ? { ...back, isPending: true } : change
  })
  return { facts: settled, rows: [...changes, ...restored.filter(({ facts: one }) => !one)], warnings }
}
