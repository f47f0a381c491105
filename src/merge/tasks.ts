import { type BoundDataset, isLink, type Shipped, type ShippedRecord, sameShipped } from '../catalog/catalog.js'
import { keyValues } from '../catalog/keys.js'
import { RecordIndex } from '../catalog/record-index.js'
import { getOrAdd } from '../collections.js'
import { MODES, type Mode } from '../package/modes.js'
import { uniqueWithinTenant, type Value } from '../table/table.js'
import type { Policy } from './cell.js'
import type { EntryStatus, FormerTie } from './entry.js'
import { leavingPolicies, overwriting, policiesFor, sparing } from './policies.js'
import type { View } from './view.js'

/**
 * - `follow`: bring the row in line with the record, as far as the policies allow
 * - `hold`: leave the row as it is, and keep its bases right
 * - `drop`: the author dropped the record
 * - `lookup`: only find the row
 */
export type Goal = 'follow' | 'hold' | 'drop' | 'lookup'

/** What a run is to do about one record, in each tenant of a cohort. */
export interface Task {
  readonly record: ShippedRecord
  /** The record as the tenant last got it. */
  readonly previous: ShippedRecord | undefined
  readonly goal: Goal
  readonly mode: Mode
  /** The record is shipped, and the env and the locale let it through. */
  readonly isActive: boolean
  /** By column. Undefined where no cell is written. */
  readonly policies: readonly Policy[] | undefined
  /** A deleted row comes back. */
  readonly restore: boolean
  /** The columns in which a conflict ends with the customer's value. */
  readonly accepts?: readonly number[] | 'all'
  /** A rollback deletes the row whatever `onRemove` says, and its entry gets this status. */
  readonly withdraws?: EntryStatus
  /** In a rollback the record goes back to what it had before `replace` gave it a row. A matched row is the customer's again. */
  readonly formerTie?: FormerTie
  /** A rollback carries out `onRemove: { set }` again, since a withdrawn release had taken that back. */
  readonly retiresAgain?: boolean
}

/** The records that an upgrade looks at although the author has not changed them. */
export interface Revisit {
  /** Those that may overwrite an edit. */
  enforce?: boolean
  /** Those that an earlier run could not finish. */
  pending?: readonly number[] | 'all' | null
  /** The pending ones are looked at even where the tenant is up to date. */
  retries?: boolean
  /** The tenant's pending ones, even where this run does not retry them. One that is restored gets what it has missed. */
  unfinished?: readonly number[] | 'all' | null
  /** Whatever the modes say, no edit is overwritten and no deleted row comes back. */
  isGentle?: boolean
  /** Those whose deleted row comes back. */
  restore?(record: ShippedRecord): boolean
  /** Those with columns in which the shipped value replaces an edit. */
  overwrite?(record: ShippedRecord): readonly number[] | 'all' | undefined
  /** Those with columns in which the customer's value is accepted. */
  accept?(record: ShippedRecord): readonly number[] | 'all' | undefined
}

/** The datasets whose tables are to hold no other rows. */
export function exclusiveDatasets(view: View, global: boolean): BoundDataset[] {
  return [...view.active].filter((dataset) => dataset.global === global && MODES[view.modeOf(dataset)].exclusive)
}

/** The tasks that take the global rows, or a tenant's, from one view to another. Unchanged records get none. */
export function tasksBetween(from: View | undefined, to: View, global: boolean, revisit: Revisit): Task[] {
  const tasks: Task[] = []
  const pending = new Set(revisit.pending === 'all' ? to.records.keys() : revisit.pending)
  const unfinished = new Set(revisit.unfinished === 'all' ? [] : revisit.unfinished)
  const known = new Map<BoundDataset, Policy[]>()
  const policiesOf = (dataset: BoundDataset): Policy[] =>
    getOrAdd(known, dataset, () => sparing(policiesFor(dataset, to.modeOf(dataset)), revisit.isGentle ? 'all' : []))
  const isChanged = changeTest(from, to)
  const exclusive = new Set(exclusiveDatasets(to, global).map(({ table }) => table))
  const shipped = new RecordIndex([...to.active].filter((dataset) => dataset.global === global))

  for (const record of to.records.values()) {
    const { dataset, identity } = record
    const previous = from?.records.get(identity.slot)
    const isActive = to.active.has(dataset)
    if (dataset.global !== global || (!isActive && !previous)) continue
    const isEnforced =
      revisit.enforce &&
      (isActive
        ? policiesOf(dataset).includes('overwrite')
        : dataset.dropped && !dataset.isUnmet && exclusive.has(dataset.table))
    const isDue = isEnforced || pending.has(identity.slot) || isChanged(record)
    if (!isActive) {
      const policies = dataset.dropped && previous ? catchingUp(record, previous, to, shipped, isChanged) : undefined
      if (isDue || policies)
        tasks.push({ ...taskFor(record, previous, dataset.dropped ? 'drop' : 'hold', to), policies })
      continue
    }
    const [restore = false, columns] = [revisit.restore?.(record), revisit.overwrite?.(record)]
    const accepts = revisit.accept?.(record)
    if (!isDue && !restore && !columns && !accepts) continue
    const mode = to.modeOf(dataset)
    const hasMissed = restore && unfinished.has(identity.slot)
    const own = isDue ? policiesOf(dataset) : hasMissed ? sparing(policiesOf(dataset), 'all') : leavingPolicies(dataset)
    const policies = columns ? overwriting(dataset, own, columns) : accepts ? sparing(own, accepts) : own
    tasks.push({
      record,
      previous,
      goal: 'follow',
      mode,
      isActive,
      policies,
      accepts,
      restore: restore || (isDue && !revisit.isGentle && MODES[mode].exclusive),
    })
  }
  return tasks
}

/** A task that writes no cell. */
export function taskFor(record: ShippedRecord, previous: ShippedRecord | undefined, goal: Goal, view: View): Task {
  const { dataset } = record
  return {
    record,
    previous,
    goal,
    mode: view.modeOf(dataset),
    isActive: view.active.has(dataset),
    policies: undefined,
    restore: false,
  }
}

/** Such a task for each of a view's records in one scope that `wanted` picks. */
export function tasksAmong(view: View, global: boolean, goal: Goal, wanted = (_: ShippedRecord) => true): Task[] {
  return [...view.records.values()]
    .filter((record) => record.dataset.global === global && wanted(record))
    .map((record) => taskFor(record, record, goal, view))
}

function changeTest(from: View | undefined, to: View): (record: ShippedRecord) => boolean {
  if (!from) return () => true
  const verdicts = new Map<BoundDataset, Map<BoundDataset, boolean>>()
  const settingsDiffer = (before: BoundDataset, after: BoundDataset): boolean =>
    before.package !== after.package ||
    before.dropped !== after.dropped ||
    from.active.has(before) !== to.active.has(after) ||
    (to.active.has(after) &&
      (from.modeOf(before) !== to.modeOf(after) ||
        String(policiesFor(before, 'merge')) !== String(policiesFor(after, 'merge')) ||
        String([...before.strategies]) !== String([...after.strategies]))) ||
    after.defaults.some((shipped, column) => !sameShipped(shipped, before.defaults[column]))
  return ({ dataset, cells, identity }) => {
    const previous = from.records.get(identity.slot)
    if (!previous) return true
    const known = getOrAdd(verdicts, dataset, () => new Map())
    const differs = (column: number): boolean =>
      !isSameCell(cells[column], previous.cells[column]) && !dataset.table.secrets.includes(column)
    return (
      getOrAdd(known, previous.dataset, () => settingsDiffer(previous.dataset, dataset)) ||
      (previous.cells !== cells && cells.some((_, column) => differs(column)))
    )
  }
}

/**
 * `sameShipped`, except that a link to another package's record differs once it names that record by a new key. Such a
 * link's base is stored, and has to be written again.
 */
function isSameCell(one: Shipped | undefined, other: Shipped | undefined): boolean {
  const isRespelled =
    isLink(one) &&
    isLink(other) &&
    one.targets.some(({ key, foreign }, at) => foreign && key !== other.targets[at]?.key)
  return sameShipped(one, other) && !isRespelled
}

/**
 * A tenant that skipped versions may hold a dropped record's row under a key or a unique value that the record gave up
 * before it was dropped: v2 renames A to B and ships a new A, and v3 drops B. That row would be in the new record's
 * way, so it first gets the unique values that it was last shipped with. Returns the policies for that, if it is needed.
 */
function catchingUp(
  record: ShippedRecord,
  previous: ShippedRecord,
  view: View,
  shipped: RecordIndex,
  isChanged: (record: ShippedRecord) => boolean,
): Policy[] | undefined {
  const { dataset, cells, identity } = record
  const { table } = dataset
  // A record that a condition keeps away goes on changing, as one that is dropped does not.
  const isAtRest = previous.dataset.dropped && !previous.dataset.isUnmet && !identity.formerKeys
  if (isAtRest || MODES[view.modeOf(dataset)].cells === 'leave') return undefined
  const holder = (columns: number[], values: Value[] = []): ShippedRecord | undefined =>
    shipped
      .datasetsOf(table.label)
      .map((other) => shipped.find(other, columns, values))
      .find((found) => found && !view.records.get(found.identity.slot)?.keptAwayBy)
  const uniques = uniqueWithinTenant(table)
  const isInTheWay =
    uniques.flat().some((column) => !sameShipped(cells[column], previous.cells[column])) ||
    identity.formerKeys?.some(({ columns, values }) =>
      [holder(columns, values)].some((heir) => heir && isChanged(heir)),
    )
  if (!isInTheWay) return undefined
  const taken = uniques.filter((columns) => holder(columns, keyValues(record, columns))).flat()
  const mayBeMissing = (column: number): boolean => {
    const link = cells[column]
    return (
      isLink(link) &&
      link.targets.some(({ identity }) => view.records.get(identity?.slot ?? -1)?.dataset.dropped !== false)
    )
  }
  // Its other values may be for another locale, or for tenants that meet a condition.
  const isWithheld = (column: number): boolean => ![...dataset.key, ...uniques.flat()].includes(column)
  return policiesFor(dataset, 'merge').map((policy, column) =>
    isWithheld(column) || taken.includes(column) || mayBeMissing(column) ? 'leave' : policy,
  )
}
