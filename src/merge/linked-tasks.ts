import {
  type BoundDataset,
  type Cells,
  isLink,
  type ShippedRecord,
  sameShipped,
  simpleLinks,
} from '../catalog/catalog.js'
import { getOrAdd } from '../collections.js'
import { MODES } from '../package/modes.js'
import { columnIndex } from '../table/table.js'
import { leavingPolicies } from './policies.js'
import { type Revisit, type Task, taskFor } from './tasks.js'
import type { PackageViews, View } from './view.js'

// A record that has work to do brings other records into the run: those that link to it, and those that it links to.

/** The views of one package that a run takes one tenant from and to. */
export interface Move extends PackageViews {
  /** The installed view if the tenant is upgraded, and else its own. */
  to: View
  /** Absent where the tenant stays on its release. */
  revisit?: Revisit
  /** Its rows are left alone, as after a purge, even where their links' targets change. */
  isFrozen: boolean
}

/** Tasks for the records, of any package, that link to a row which may come back or take another id in this run. */
export function followers(tasks: readonly Task[], moves: readonly Move[], global: boolean): Task[] {
  const tests = moves.flatMap(({ from, to, revisit }) => (from && revisit ? [targetTest(from, to, revisit)] : []))
  if (tests.length === 0) return []
  const taken = new Set(tasks.map(({ record }) => record.identity.slot))
  const linkingTo = new Map<number, [ShippedRecord, Move][]>()
  const queue: [ShippedRecord, Move][] = []
  for (const move of moves.filter(({ from, isFrozen }) => from && !isFrozen)) {
    for (const [slot, record] of move.to.records) {
      if (record.dataset.global !== global || taken.has(slot)) continue
      for (const link of record.cells.filter(isLink).flatMap(simpleLinks)) {
        for (const { identity } of link.targets) {
          if (!identity) continue
          getOrAdd(linkingTo, identity.slot, () => []).push([record, move])
          if (tests.some((mayChange) => mayChange(identity.slot, link.column))) queue.push([record, move])
        }
      }
    }
  }
  const added: Task[] = []
  for (const [record, { from, to }] of queue) {
    const { slot } = record.identity
    if (taken.has(slot)) continue
    taken.add(slot)
    const task = taskFor(record, from?.records.get(slot), 'hold', to)
    added.push(task.isActive ? { ...task, goal: 'follow', policies: leavingPolicies(record.dataset) } : task)
    for (const follower of linkingTo.get(slot) ?? []) queue.push(follower)
  }
  return added
}

/** Whether an upgrade may give a record a row, or change the column that links to it hold. */
function targetTest(from: View, to: View, revisit: Revisit): (slot: number, column: string) => boolean {
  const pending = new Set(revisit.pending === 'all' ? to.records.keys() : revisit.pending)
  return (slot, name) => {
    const [previous, record] = [from.records.get(slot), to.records.get(slot)]
    if (!previous || !record) return record !== undefined
    const column = previous === record ? undefined : columnIndex(record.dataset.table, name)
    if (column !== undefined && !sameShipped(previous.cells[column], record.cells[column])) return true
    if (!to.active.has(record.dataset))
      return Boolean(record.dataset.isUnmet) && (from.active.has(previous.dataset) || pending.has(slot))
    const { exclusive, inserts } = MODES[to.modeOf(record.dataset)]
    return (
      !from.active.has(previous.dataset) ||
      pending.has(slot) ||
      Boolean(revisit.restore?.(record) || (revisit.enforce && (exclusive || !inserts)))
    )
  }
}

/**
 * A `lookup` for each other record whose row the tasks need, global ones included: the targets of their links, and the
 * records of the datasets that `wanted` picks. Where a table reuses ids, its seeded rows vouch for each other, so all
 * are looked up.
 */
export function lookups(
  tasks: readonly Task[],
  moves: readonly Move[],
  global: boolean,
  wanted: (dataset: BoundDataset) => boolean,
): Task[] {
  if (
    tasks.length === moves.reduce((sum, { installed }) => sum + installed.records.size, 0) &&
    moves.every((move) => move.to === move.installed)
  )
    return []
  const seen = new Set(tasks.map(({ record }) => record.identity.slot))
  const added: Task[] = []
  const lookUp = (slot: number): void => {
    const task = seen.has(slot) ? undefined : lookupOf(slot, moves, global)
    seen.add(slot)
    if (task) added.push(task)
  }
  const lookUpEvery = (picks: (dataset: BoundDataset) => boolean): void => {
    for (const { to, installed } of moves)
      for (const view of new Set([to, installed]))
        for (const [slot, { dataset }] of view.records) if (picks(dataset)) lookUp(slot)
  }
  const reusing = new Set<BoundDataset>()
  const lookAround = ({ dataset }: ShippedRecord, ...linking: (Cells | undefined)[]): void => {
    if (dataset.table.reusesIds && !reusing.has(dataset)) {
      reusing.add(dataset)
      lookUpEvery(({ table, global }) => table === dataset.table && global === dataset.global)
    }
    for (const cells of linking)
      for (const link of cells ?? [])
        if (isLink(link)) for (const { identity } of link.targets) if (identity) lookUp(identity.slot)
  }

  if (moves.some(({ installed }) => [...installed.active].some(wanted))) lookUpEvery(wanted)
  for (const { record, previous } of tasks) {
    const { onRemove, dropped } = record.dataset
    lookAround(
      record,
      record.cells,
      previous?.cells,
      dropped && typeof onRemove === 'object' ? onRemove.set : undefined,
    )
  }
  // Of a row that is only looked up, only the links that identify it matter. This loop also visits what it adds.
  for (const { record, previous = record } of added) {
    const columns = [...record.dataset.key, ...record.dataset.table.id]
    lookAround(record, ...[record, previous].map(({ cells }) => columns.map((column) => cells[column])))
  }
  return added
}

function lookupOf(slot: number, moves: readonly Move[], global: boolean): Task | undefined {
  for (const { from, to, installed } of moves) {
    // The global rows are always on the installed release, whichever one the tenant has.
    const view = to.records.get(slot)?.dataset.global === global ? to : installed
    const record = view.records.get(slot)
    if (record && (record.dataset.global || !global)) return taskFor(record, from?.records.get(slot), 'lookup', view)
  }
  return undefined
}
