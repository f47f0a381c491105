import { isLink } from '../../catalog/catalog.js'
import { getOrAdd } from '../../collections.js'
import { hasRow } from '../../merge/entry.js'
import { columnAt } from '../../table/table.js'
import { type Batch, hasRowAfter, type Landing, tableOf } from './batch.js'
import { forEachSurviving } from './failure.js'
import { outsideName } from './outside.js'
import { targetLanding, wasRevived } from './surroundings.js'

/** A record whose key or NOT NULL column links to a row that is not there is left out, and so on down. */
export function withdrawOrphans(batch: Batch, landings: readonly Landing[]): void {
  const dependents = new Map<Landing, Landing[]>()
  const withdrawn: Landing[] = []
  forEachSurviving(landings, (landing) => {
    for (const target of landing.action === 'insert' ? requiredTargets(batch, landing) : []) {
      if (target === 'hidden' || !hasRowAfter(target)) withdrawn.push(landing)
      else if (target.action === 'insert') getOrAdd(dependents, target, () => []).push(landing)
    }
  })
  for (const landing of withdrawn) {
    if (landing.action === 'skip') continue
    landing.action = 'skip'
    for (const dependent of dependents.get(landing) ?? []) withdrawn.push(dependent)
  }
}

/** The row is gone, and so is one that its foreign key needs: the deletion was of that one, and cascaded. */
export function wentWithTarget(batch: Batch, landing: Landing): boolean {
  if (landing.entry?.status === 'withdrawn') return true
  if (landing.presence !== 'gone' || !hasRow(landing.entry) || tableOf(landing).declared) return false
  return requiredTargets(batch, landing).some(
    (target) =>
      target !== 'hidden' &&
      ((target.presence === 'gone' && target.entry?.status !== 'removed') || wasRevived(batch, target)),
  )
}

/** It went with a row that this very run brings back. Nothing else makes a deleted row return unasked. */
export function returnsWithTarget(batch: Batch, landing: Landing): boolean {
  const comesBack = (target: Landing | 'hidden'): boolean =>
    target !== 'hidden' &&
    target !== landing &&
    (wasRevived(batch, target) || (target.presence === 'gone' && (target.task.restore || target.action === 'insert')))
  return wentWithTarget(batch, landing) && requiredTargets(batch, landing).some(comesBack)
}

/** It links to a soft-deleted row, which the app may yet take out of its trash. */
export function linksToHidden(batch: Batch, { task, share }: Landing): boolean {
  return task.record.cells.some(
    (link) =>
      isLink(link) && link.targets.some((target) => targetLanding(batch, share, link, target)?.presence === 'hidden'),
  )
}

/** A target that the env or locale leaves out is not among them: that is an error, which the insert reports. */
function requiredTargets(batch: Batch, { task: { record }, share }: Landing): (Landing | 'hidden')[] {
  const { table, key } = record.feed
  const targets: (Landing | 'hidden')[] = []
  for (const { columns, many } of table.references) {
    for (const column of columns) {
      const link = record.cells[column]
      if (many || !isLink(link) || (columnAt(table, column).nullable && !key.includes(column))) continue
      for (const target of link.targets) {
        const landing = targetLanding(batch, share, link, target)
        if (landing && (landing.presence !== 'none' || batch.assignment.isActive(landing.task.record.feed)))
          targets.push(landing)
        else if (share.outside.get(outsideName({ link, key: target.key })) === 'hidden') targets.push('hidden')
      }
    }
  }
  return targets
}
