import { type Feed, isLink } from '../catalog/catalog.js'
import { passiveTask } from '../merge/tasks.js'
import type { View } from '../merge/view.js'
import type { Assignment, Brief } from './plan/cohorts.js'

/**
 * Adds the rows that the tasks link to. Where a table reuses ids or may hold no other rows, every seeded row of it
 * has a bearing on the others, so all are added.
 */
export function addLooks(assignment: Assignment, views: readonly View[], { intent, lookAtAll }: Brief): void {
  const { tasks, globalLooks, courses, global } = assignment
  if (tasks.length === views.reduce((sum, { records }) => sum + records.size, 0)) return
  const seen = new Set(tasks.map(({ record }) => record.identity.slot))
  const queue = [...tasks]
  const look = (slot: number | undefined): void => {
    const view = slot === undefined || seen.has(slot) ? undefined : views.find(({ records }) => records.has(slot))
    const record = view?.records.get(slot as number)
    if (!view || !record || (global && !record.feed.global)) return
    seen.add(record.identity.slot)
    const from = record.feed.global === global ? assignment.courseOf(record.feed)?.from : undefined
    const task = passiveTask(record, from?.records.get(record.identity.slot) ?? record, 'look', view)
    const scope = record.feed.global === global ? tasks : globalLooks
    scope.push(task)
    queue.push(task)
  }
  const lookAtEvery = (wanted: (feed: Feed) => boolean): void => {
    for (const view of views) for (const [slot, { feed }] of view.records) if (wanted(feed)) look(slot)
  }
  const isClaiming = intent.kind === 'addTenant' && intent.owner !== undefined && !global
  const exclusive = courses.flatMap((course) => course.exclusive.map(({ table }) => table))
  if (lookAtAll || isClaiming || exclusive.length > 0) {
    const isCovered = (feed: Feed): boolean => feed.global === global && assignment.courseOf(feed) !== undefined
    lookAtEvery(
      (feed) =>
        isCovered(feed) &&
        (lookAtAll || exclusive.includes(feed.table) || (isClaiming && feed.table.owner !== undefined)),
    )
  }
  const reusing = new Set<Feed>()
  for (const { record, previous, goal } of queue) {
    const { feed } = record
    if (feed.table.reusesIds && !reusing.has(feed)) {
      reusing.add(feed)
      lookAtEvery((other) => other.table === feed.table && other.global === feed.global)
    }
    const needsAllLinks = goal !== 'look' || intent.kind === 'look' || intent.kind === 'undo'
    const cells = needsAllLinks
      ? [
          record.cells,
          previous === record ? undefined : previous?.cells,
          typeof feed.onRemove === 'object' && feed.dropped ? feed.onRemove.set : undefined,
        ]
      : [feed.key.map((column) => record.cells[column])]
    for (const some of cells)
      for (const link of some ?? [])
        if (isLink(link)) for (const target of link.targets) look(assignment.slotOf(link, target))
  }
}
