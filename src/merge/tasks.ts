import { type Feed, isLink, type ShippedRecord, sameShipped } from '../catalog/catalog.js'
import { getOrAdd } from '../collections.js'
import { MODES, type Mode } from '../package/modes.js'
import { columnIndex } from '../table/table.js'
import type { Policy } from './cell.js'
import type { View } from './view.js'

/**
 * - `follow`: bring the row in line with the record, as far as the policies allow
 * - `hold`: the env or locale leaves the record out, so only its base is looked after
 * - `drop`: the author dropped the record
 * - `purge`: delete the row
 * - `look`: only find the row, for the sake of another record
 */
export type Goal = 'follow' | 'hold' | 'drop' | 'purge' | 'look'

/** What a run is to do about one record, in each tenant of a batch. */
export interface Task {
  record: ShippedRecord
  /** The record as the tenant last got it. */
  previous: ShippedRecord | undefined
  goal: Goal
  mode: Mode
  /** By column. */
  policies: readonly Policy[]
  /** A deleted row comes back. */
  restore: boolean
}

/** What an operation asks for, over and above the differences between two views. */
export interface Demand {
  /** Look at every record that may overwrite an edit. */
  enforce?: boolean
  /** Look at these records again, or at all. */
  pending?: readonly number[] | 'all' | null
  restore?(record: ShippedRecord): boolean
  /** The columns in which to take the shipped value over an edit. */
  revert?(record: ShippedRecord): readonly number[] | 'all' | undefined
}

/** The tasks that take the global rows, or a tenant's, from one view to another. Unchanged records get none. */
export function tasksBetween(from: View | undefined, to: View, global: boolean, demand: Demand): Task[] {
  const tasks: Task[] = []
  const pending = new Set(demand.pending === 'all' ? to.records.keys() : demand.pending)
  const policies = new Map<Feed, Policy[]>()
  const policiesOf = (feed: Feed): Policy[] => getOrAdd(policies, feed, () => policiesFor(feed, to.modeOf(feed)))
  const isChanged = from ? changeTest(from, to) : () => true
  const replaced = new Set(
    [...to.active]
      .filter((feed) => feed.global === global && MODES[to.modeOf(feed)].exclusive)
      .map((feed) => feed.table),
  )

  for (const record of to.records.values()) {
    const { feed } = record
    const { slot } = record.identity
    const previous = from?.records.get(slot)
    const isActive = to.active.has(feed)
    if (feed.global !== global || (!isActive && !previous)) continue
    const enforced =
      demand.enforce && (isActive ? policiesOf(feed).includes('overwrite') : feed.dropped && replaced.has(feed.table))
    const due = enforced || !previous || pending.has(slot) || isChanged(previous, record)
    const restore = isActive && (demand.restore?.(record) ?? false)
    const reverted = isActive ? demand.revert?.(record) : undefined
    if (!due && !restore && !reverted) continue
    const mode = to.modeOf(feed)
    const own = due && isActive ? policiesOf(feed) : leaving(feed)
    const goal = isActive ? 'follow' : feed.dropped ? 'drop' : 'hold'
    tasks.push({
      record,
      previous,
      goal,
      mode,
      policies: reverted ? reverting(feed, own, reverted) : own,
      restore: restore || (due && isActive && MODES[mode].exclusive),
    })
  }
  if (from) addFollowers(tasks, from, to, global, demand)
  return tasks
}

/** A task for each of a view's records that `wanted` picks, which changes nothing by itself. */
export function tasksAmong(view: View, goal: Goal, wanted: (record: ShippedRecord) => boolean): Task[] {
  return [...view.records.values()].filter(wanted).map((record) => passiveTask(record, record, goal, view))
}

export function passiveTask(record: ShippedRecord, previous: ShippedRecord | undefined, goal: Goal, view: View): Task {
  return { record, previous, goal, mode: view.modeOf(record.feed), policies: leaving(record.feed), restore: false }
}

export function policiesFor({ table, key, applyOn }: Feed, mode: Mode): Policy[] {
  return table.columns.map((_, column) => {
    const isBareId =
      table.id.includes(column) &&
      !key.includes(column) &&
      !table.references.some(({ columns }) => columns.includes(column))
    if (isBareId || column === table.updatedAt || table.secrets.includes(column) || applyOn.get(column) === 'create')
      return 'fixed'
    return applyOn.get(column) === 'always' && mode !== 'insert' ? 'overwrite' : MODES[mode].cells
  })
}

const leavingPolicies = new WeakMap<Feed, Policy[]>()

function leaving(feed: Feed): Policy[] {
  if (!leavingPolicies.has(feed)) leavingPolicies.set(feed, policiesFor(feed, 'insert'))
  return leavingPolicies.get(feed) as Policy[]
}

/** Naming a column reverts it even if it is written only on insert, though never a secret. */
function reverting(
  { table, applyOn }: Feed,
  policies: readonly Policy[],
  columns: readonly number[] | 'all',
): Policy[] {
  return policies.map((policy, column) => {
    if (columns === 'all') return policy === 'fixed' ? policy : 'overwrite'
    const isAllowed = policy !== 'fixed' || (applyOn.has(column) && !table.secrets.includes(column))
    return isAllowed && columns.includes(column) ? 'overwrite' : policy
  })
}

function changeTest(from: View, to: View): (previous: ShippedRecord, record: ShippedRecord) => boolean {
  const verdicts = new Map<Feed, Map<Feed, boolean>>()
  const termsDiffer = (before: Feed, after: Feed): boolean =>
    before.dropped !== after.dropped ||
    from.active.has(before) !== to.active.has(after) ||
    (to.active.has(after) &&
      (from.modeOf(before) !== to.modeOf(after) ||
        String(policiesFor(before, 'merge')) !== String(policiesFor(after, 'merge')))) ||
    after.defaults.some((shipped, column) => !sameShipped(shipped, before.defaults[column]))
  return (previous, { feed, cells }) =>
    getOrAdd(
      getOrAdd(verdicts, feed, () => new Map()),
      previous.feed,
      () => termsDiffer(previous.feed, feed),
    ) ||
    (previous.cells !== cells &&
      cells.some(
        (shipped, column) => !sameShipped(shipped, previous.cells[column]) && !feed.table.secrets.includes(column),
      ))
}

/** Where a row may come back or take another id, the records that link to it follow, and so on from those. */
function addFollowers(tasks: Task[], from: View, to: View, global: boolean, demand: Demand): void {
  const taken = new Set(tasks.map(({ record }) => record.identity.slot))
  const pending = new Set(demand.pending === 'all' ? [] : demand.pending)
  const arrives = (slot: number): boolean => {
    const [previous, record] = [from.records.get(slot), to.records.get(slot)]
    if (!previous || !record || !to.active.has(record.feed)) return false
    const { exclusive, inserts } = MODES[to.modeOf(record.feed)]
    return (
      !from.active.has(previous.feed) ||
      pending.has(slot) ||
      Boolean(demand.restore?.(record) || (demand.enforce && (exclusive || !inserts)))
    )
  }
  const moves = (slot: number, name: string): boolean => {
    const [previous, record] = [from.records.get(slot), to.records.get(slot)]
    const column = record && previous !== record ? columnIndex(record.feed.table, name) : undefined
    return column !== undefined && previous !== undefined && !sameShipped(previous.cells[column], record?.cells[column])
  }
  const followers = new Map<number, ShippedRecord[]>()
  const queue: ShippedRecord[] = []
  for (const record of to.records.values()) {
    if (record.feed.global !== global || !to.active.has(record.feed) || taken.has(record.identity.slot)) continue
    for (const link of record.cells) {
      if (!isLink(link)) continue
      for (const { identity } of link.targets) {
        if (!identity) continue
        getOrAdd(followers, identity.slot, () => []).push(record)
        if (arrives(identity.slot) || moves(identity.slot, link.column)) queue.push(record)
      }
    }
  }
  for (const record of queue) {
    const { slot } = record.identity
    if (taken.has(slot)) continue
    taken.add(slot)
    tasks.push(passiveTask(record, from.records.get(slot), 'follow', to))
    for (const follower of followers.get(slot) ?? []) queue.push(follower)
  }
}
