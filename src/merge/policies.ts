import type { BoundDataset } from '../catalog/catalog.js'
import { MODES, type Mode } from '../package/modes.js'
import type { Policy } from './cell.js'

/** By column, what a run does with a cell of a row that is there. */
export function policiesFor({ table, key, applyOn }: BoundDataset, mode: Mode): Policy[] {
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

const leaving = new WeakMap<BoundDataset, Policy[]>()

/** Policies that deliver nothing. Links still follow their targets under them. */
export function leavingPolicies(dataset: BoundDataset): Policy[] {
  if (!leaving.has(dataset)) leaving.set(dataset, policiesFor(dataset, 'insert'))
  return leaving.get(dataset) as Policy[]
}

/**
 * The policies with `columns` set to overwrite. A column that is named is overwritten even under `applyOn: 'create'`,
 * but a secret never is.
 */
export function overwriting(
  { table, applyOn }: BoundDataset,
  policies: readonly Policy[],
  columns: readonly number[] | 'all',
): Policy[] {
  return policies.map((policy, column) => {
    if (columns === 'all') return policy === 'fixed' ? policy : 'overwrite'
    const isAllowed = policy !== 'fixed' || (applyOn.has(column) && !table.secrets.includes(column))
    return isAllowed && columns.includes(column) ? 'overwrite' : policy
  })
}

/** The policies with no edit overwritten in `columns`. */
export function sparing(policies: readonly Policy[], columns: readonly number[] | 'all'): Policy[] {
  return policies.map((policy, column) =>
    policy === 'overwrite' && (columns === 'all' || columns.includes(column)) ? 'merge' : policy,
  )
}
