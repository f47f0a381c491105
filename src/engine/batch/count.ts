import type { Feed } from '../../catalog/catalog.js'
import { type Key, keyOf } from '../../catalog/keys.js'
import { getOrAdd, groupBy } from '../../collections.js'
import type { Outcome } from '../../merge/counts.js'
import { columnAt, type Table } from '../../table/table.js'
import type { Assignment } from '../plan/cohorts.js'
import type { DatasetReport, EditReport } from '../report/report.js'
import { countRow, type Heading, noteEdit, type Tally } from '../report/tally.js'
import { type Batch, hasRowAfter, type Landing, liveShares, tableOf } from './batch.js'

const recordCounts = new WeakMap<Assignment, Map<Feed, number>>()

/** Counts every shipped record as unchanged. The batch's outcomes are then taken out of that. */
export function countUnchanged(tally: Tally, assignment: Assignment, tenants: number): void {
  if (!recordCounts.has(assignment)) {
    const shipped = assignment.courses
      .filter(({ covers }) => covers)
      .flatMap(({ to }) =>
        [...to.records.values()].filter(({ feed }) => to.active.has(feed) && feed.global === assignment.global),
      )
    recordCounts.set(
      assignment,
      new Map([...groupBy(shipped, ({ feed }) => feed)].map(([feed, records]) => [feed, records.length])),
    )
  }
  for (const [feed, records] of recordCounts.get(assignment) ?? [])
    tally.dataset(assignment.headingOf(feed) as Heading).unchanged += records * tenants
}

export function countOutcomes(tally: Tally, batch: Batch, listsIds: boolean): void {
  const { assignment } = batch
  const datasets = new Map<Feed, DatasetReport | undefined>()
  const datasetOf = (feed: Feed): DatasetReport | undefined => {
    const heading = datasets.has(feed) ? undefined : assignment.headingOf(feed)
    if (!datasets.has(feed)) datasets.set(feed, heading && tally.dataset(heading))
    return datasets.get(feed)
  }
  const counted = new Set(assignment.courses.filter(({ covers }) => covers).flatMap(({ to }) => [...to.active]))
  const isCounted = (feed: Feed): boolean => counted.has(feed)
  const shares = liveShares(batch)
  countUnchanged(tally, assignment, shares.length)
  for (const share of shares) {
    const changed = (object: string): unknown =>
      getOrAdd(tally.changedObjects, share.member.id, () => new Set()).add(object)
    for (const landing of share.landings.values()) {
      const { feed } = landing.task.record
      if (landing.writes) changed(feed.table.label)
      const dataset = landing.task.goal === 'look' && !landing.writes ? undefined : datasetOf(feed)
      if (dataset) countLanding(dataset, landing, isCounted(feed))
      if (
        landing.isMatch &&
        landing.task.goal === 'follow' &&
        !assignment.courseOf(feed)?.from &&
        landing.task.mode !== 'update'
      )
        tally.matched++
    }
    // The key of a row that no record has is a customer's value, so it is only counted.
    const countStray = (table: Table, outcome: Outcome): void => {
      const feeds = assignment.courses.flatMap(({ exclusive, release }) => [...exclusive, ...release.catalog.feeds])
      const feed = feeds.find((feed) => feed.table === table && feed.global === assignment.global)
      if (feed) countRow(datasetOf(feed) as DatasetReport, outcome)
    }
    for (const { table } of [...share.removals, ...share.returning]) changed(table.label)
    for (const { table, landing } of share.removals) if (!landing) countStray(table, 'removed')
    for (const { table } of share.returning) countStray(table, 'inserted')
    for (const warning of share.warnings) tally.warn(warning)
    if (listsIds)
      listLandedIds(
        [...share.landings.values()].filter(
          (landing) => assignment.isActive(landing.task.record.feed) && hasRowAfter(landing),
        ),
        datasetOf,
      )
  }
}

function listLandedIds(landings: Landing[], datasetOf: (feed: Feed) => DatasetReport | undefined): void {
  for (const { task, next, entry, action } of landings.sort(
    (one, other) => one.task.record.index - other.task.record.index,
  )) {
    const [dataset, id] = [datasetOf(task.record.feed), (next ?? entry)?.row]
    if (!dataset || !id || action === 'delete') continue
    dataset.landedIds ??= []
    dataset.landedIds.push(id)
  }
}

function countLanding(dataset: DatasetReport, landing: Landing, isCounted: boolean): void {
  const { task, cells = [] } = landing
  const key = (): Key => keyOf(task.record)
  const outcome = outcomeOf(landing)
  if (outcome) countRow(dataset, outcome, key)
  if (outcome && isCounted) dataset.unchanged--
  if (cells.length === 0 && landing.action !== 'spare') return

  const edit = (outcome: EditReport['outcome'], decision: string): boolean => {
    const columns = cells
      .filter((cell) => cell.decision === decision)
      .map(({ column }) => columnAt(tableOf(landing), column).name)
    if (columns.length > 0) noteEdit(dataset, { tenant: landing.share.among ?? null, key: key(), columns, outcome })
    return columns.length > 0
  }
  const [kept, conflict, overwritten] = [
    edit('kept', 'keep'),
    edit('conflict', 'conflict'),
    edit('overwritten', 'overwrite'),
  ]
  if (kept || conflict || landing.action === 'spare') countRow(dataset, 'kept', key)
  if (conflict) countRow(dataset, 'conflicts', key)
  if (overwritten) countRow(dataset, 'overwritten', key)
}

function outcomeOf({ action, writes, task }: Landing): Outcome | undefined {
  if (action === 'insert' || action === 'restore') return 'inserted'
  if (action === 'skip') return 'skipped'
  if (action === 'delete' || (writes && task.goal === 'drop')) return 'removed'
  return writes ? 'updated' : undefined
}
