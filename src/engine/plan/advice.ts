import { type BoundDataset, placeOf, type ShippedRecord, sameShipped, shippedOrDefault } from '../../catalog/catalog.js'
import { externalReferences } from '../../catalog/external.js'
import { keyOf, quotedKey } from '../../catalog/keys.js'
import { similarKeys } from '../../catalog/similar-keys.js'
import { undeclaredReferences } from '../../catalog/undeclared-references.js'
import { getOrAdd, groupBy } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { count, quoted, quotedLabel } from '../../errors/wording.js'
import { policiesFor } from '../../merge/policies.js'
import { DEFAULT_MODE, type Env, MODES } from '../../package/modes.js'
import { columnAt, requiredColumns, tenantColumn } from '../../table/table.js'
import type { CoveredPackage } from './packages.js'
import type { Target } from './target.js'

const known = new WeakMap<Target, Problem[]>()

/** Advice on the versions that a run installs, as far as it needs their tables and the versions before them. */
export function adviceOn(target: Target): Problem[] {
  return getOrAdd(known, target, () => {
    const { packages, related, tables } = target
    const arriving = packages.filter(({ arrival }) => arrival).map(({ release }) => release.catalog)
    const all = [...packages, ...related].flatMap(({ release }) => release.catalog.datasets)
    const own = arriving.flatMap(({ datasets }) => datasets)
    return arriving.length === 0
      ? []
      : [
          ...arriving.flatMap(similarKeys),
          ...packages.flatMap(({ renameWarnings = [] }) => renameWarnings),
          ...undeclaredReferences(own, all),
          ...own.flatMap((dataset) => incompleteRecords(dataset, tables.context.settings.env)),
          ...linksToDropped(target),
          ...packages.flatMap(heldBackChanges),
        ]
  })
}

/**
 * Warns of records that leave out a required column. Existing tenants may have the row already, but a sign-up would
 * fail.
 */
function incompleteRecords({ table, records, global, authored }: BoundDataset, env: Env): Problem[] {
  if (global || table.declared || !authored.env.includes(env) || !MODES[authored.mode].inserts) return []
  const filledIn = [...table.id, tenantColumn(table), table.createdAt, table.updatedAt, table.owner]
  return requiredColumns(table).flatMap((column): Problem[] => {
    const record = filledIn.includes(column) ? undefined : records.find(({ cells }) => cells[column] === undefined)
    if (!record) return []
    const message = 'a new tenant cannot get this record: it leaves out a NOT NULL column that has no default'
    return [{ code: 'SIGN_UP_WILL_FAIL', ...placeOf(record), field: columnAt(table, column).name, message }]
  })
}

/** Changes to the records of a dataset that has no `mode`, whose author may not know that they reach only new tenants. */
function heldBackChanges({ release, predecessor, incoming }: CoveredPackage): Problem[] {
  const datasets = release.catalog.datasets.filter(({ authored, dropped }) => authored.hasDefaultMode && !dropped)
  if (!predecessor || incoming?.restores || datasets.length === 0) return []
  const earlier = groupBy(
    predecessor.catalog.datasets.flatMap(({ records }) => records),
    ({ identity }) => identity.slot,
  )
  return datasets.flatMap((dataset): Problem[] => {
    const policies = policiesFor(dataset, DEFAULT_MODE)
    const isLike = ({ cells }: ShippedRecord, other: ShippedRecord): boolean =>
      policies.every(
        (policy, at) =>
          policy !== 'leave' || cells[at] === undefined || sameShipped(cells[at], shippedOrDefault(other, at)),
      )
    const changed = dataset.records.filter((record) =>
      earlier.get(record.identity.slot)?.every((other) => !isLike(record, other)),
    )
    const [first] = changed
    if (!first) return []
    const what =
      changed.length === 1
        ? quotedKey(keyOf(first))
        : `${quotedKey(keyOf(first))} and ${count(changed.length - 1, 'other record')}`
    const who = dataset.global ? 'the rows that are there' : 'existing tenants'
    const message = `${who} won't get the change to ${what}: the dataset has no mode, and the default is ${DEFAULT_MODE}`
    const hint =
      "Set mode: 'merge' to deliver it wherever the customer has not edited the cell, or mode: 'ignore' if that is meant."
    return [{ code: 'CHANGES_HELD_BACK', ...placeOf(first), message, hint }]
  })
}

/** Links of the packages that stay as they are, to records that the run drops. */
function linksToDropped({ packages, related, index }: Target): Problem[] {
  const staying = [...packages.filter(({ arrival }) => !arrival), ...related]
  return staying.flatMap(({ release: { catalog } }) =>
    externalReferences(catalog)
      .filter(
        ({ record, link, key }) =>
          !record.dataset.global && index.byKeyAsOf(link.object, key, catalog.order)?.dataset.dropped,
      )
      .slice(0, 1)
      .map(
        ({ link, key }): Problem => ({
          code: 'SIGN_UP_WILL_FAIL',
          object: link.object,
          message: `${quotedLabel(key)} is dropped, and the package ${quoted(catalog.package)} links to it, so seeding a new tenant will fail`,
          hint: 'Ship it, or release that package without the link in the same run.',
        }),
      ),
  )
}
