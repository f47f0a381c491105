import { isLink, requiredLinks } from '../catalog/catalog.js'
import { getOrAdd } from '../collections.js'
import { hasRow } from './entry.js'
import { externalName, placed, type RowFacts, type TenantFacts, tableOf, willHaveRow, withRows } from './facts.js'
import { isOutOfReach, targetRow } from './links.js'

// A link to a row that the customer deleted is withdrawn. A link that may be empty is then just left unwritten, since
// its `after` is undefined. This file decides about the records that cannot do without theirs.

/** A new record whose key or NOT NULL column links to a row that is not there is left out, and so on down. */
export function withdrawOrphans(facts: TenantFacts): TenantFacts {
  const isAnyMissing = [facts, facts.globals].some((scope) => scope && !scope.rows.every(willHaveRow))
  if (!isAnyMissing && facts.external.size === 0) return facts
  const dependents = new Map<RowFacts, RowFacts[]>()
  const withdrawn = new Set<RowFacts>()
  for (const one of facts.rows.filter(({ placement }) => placement?.kind === 'insert')) {
    for (const target of requiredTargets(facts, one)) {
      if (target === 'softDeleted' || !willHaveRow(target)) withdrawn.add(one)
      else if (target.placement?.kind === 'insert') getOrAdd(dependents, target, () => []).push(one)
    }
  }
  for (const one of withdrawn) for (const dependent of dependents.get(one) ?? []) withdrawn.add(dependent)
  return withRows(
    facts,
    [...withdrawn].map((one) => placed(one, { kind: 'skip' })),
  )
}

/** The row is gone, and so is one that its foreign key needs: the customer deleted that one, and it cascaded. */
export function wentWithTarget(facts: TenantFacts, one: RowFacts): boolean {
  if (one.entry?.status === 'withdrawn') return true
  if (one.presence !== 'gone' || !hasRow(one.entry) || tableOf(one).declared) return false
  // Seedkeep deletes no row that another refers to, so nothing goes with one that it has removed or purged.
  return requiredTargets(facts, one).some(
    (target) =>
      target !== 'softDeleted' &&
      !target.entry?.isPurged &&
      ((target.presence === 'gone' && target.entry?.status !== 'removed') || target.hasNewRow),
  )
}

/** It went with a row that this very run brings back. Nothing else makes a deleted row return unasked. */
export function returnsWithTarget(facts: TenantFacts, one: RowFacts): boolean {
  const comesBack = (target: RowFacts | 'softDeleted'): boolean =>
    target !== 'softDeleted' &&
    target !== one &&
    (target.hasNewRow || (target.presence === 'gone' && (target.task.restore || target.placement?.kind === 'insert')))
  return wentWithTarget(facts, one) && requiredTargets(facts, one).some(comesBack)
}

/** The row is soft-deleted or hidden by a policy, and so may be seen again later. */
export function mayReappear(one: RowFacts | undefined): boolean {
  return one?.presence === 'softDeleted' || one?.presence === 'hidden'
}

export function linksToUnseen(facts: TenantFacts, { task }: RowFacts): boolean {
  return task.record.cells.some(
    (link) => isLink(link) && link.targets.some((target) => mayReappear(targetRow(facts, target))),
  )
}

/**
 * The rows that a record's key and NOT NULL columns link to. A target that is out of reach is left out, since the
 * insert reports it as an error.
 */
function requiredTargets(facts: TenantFacts, { task: { record } }: RowFacts): (RowFacts | 'softDeleted')[] {
  const targets: (RowFacts | 'softDeleted')[] = []
  for (const link of record.cells.some(isLink) ? requiredLinks(record) : []) {
    for (const target of link.targets) {
      const row = targetRow(facts, target)
      if (row && !isOutOfReach(facts, row)) targets.push(row)
      else if (facts.external.get(externalName(link, target.key)) === 'softDeleted') targets.push('softDeleted')
    }
  }
  return targets
}
