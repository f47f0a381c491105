import { filterMap, getOrAdd } from '../collections.js'
import { tryJson } from '../table/encode.js'
import { type Planned, pick, type Table, textIn, tupleText, type Values } from '../table/table.js'
import {
  type Deletion,
  type Insert,
  problemAtRow,
  type RowChange,
  rowAfter,
  type TenantChanges,
  type Update,
} from './changes.js'
import { type EntryStatus, hasRow, withoutRow } from './entry.js'
import type { TenantFacts } from './facts.js'

/** Turns the rows of dropped records into deletions where `onRemove` or an exclusive mode says so, and adds the strays. */
export function withRemovals(facts: TenantFacts, changes: readonly RowChange[]): RowChange[] {
  const remove = (change: RowChange): RowChange => {
    const one = change.facts
    const deletion = one?.task.goal === 'drop' && deletionOf(facts, change, one.task.withdraws ?? 'removed')
    if (!one || !deletion) return change
    const isExclusive = facts.cohort.exclusive.some(({ table }) => table === change.table)
    if (isExclusive && !one.task.record.dataset.isUnmet) return deletion
    const isToGo = one.task.withdraws || one.task.record.dataset.onRemove === 'delete'
    if (one.entry?.status !== 'seeded' || !isToGo) return change
    if ([...(one.flags?.values() ?? [])].some(({ waits }) => waits)) return { ...change, spared: 'reported' }
    return deletion.isCustomerData ? spare(change, 'the customer has edited it') : deletion
  }
  const strays = (facts.strays ?? []).map(({ table, row }): Deletion => {
    const otherwise = { kind: 'unchanged', tenant: facts.tenant, table } as const
    return { ...otherwise, kind: 'delete', row, isCustomerData: true, otherwise }
  })
  const own = changes.map(remove)
  return strays.length > 0 ? own.concat(strays) : own
}

/** Deleting a record's row in place of `otherwise`. Undefined where it has no live row. */
export function deletionOf({ run }: TenantFacts, otherwise: RowChange, status: EntryStatus): Deletion | undefined {
  const { tenant, table, facts, cells = [] } = otherwise
  if (!facts?.row || facts.presence !== 'present' || !facts.entry || !hasRow(otherwise.entry)) return undefined
  const isCustomerData = facts.entry.status !== 'seeded' || cells.some(({ edited }) => edited)
  const entry = withoutRow({ ...otherwise.entry, run: run.id }, status)
  return { kind: 'delete', tenant, table, facts, row: facts.row, entry, isCustomerData, otherwise }
}

function spare(change: RowChange, reason: string): RowChange {
  const warning = problemAtRow(change, { code: 'ROW_SPARED', message: `the row stays, because ${reason}` })
  return { ...change, spared: 'reported', warning }
}

/** Columns of `table` that hold the values of `targetColumns` in rows that a run deletes or updates. */
export interface Inbound<C = Deletion> {
  table: Table
  columns: number[]
  target: Table
  targetColumns: number[]
  /** The one column is a JSON list. */
  many: boolean
  /** What the database does when such a value changes, where it doesn't cascade. */
  onUpdate?: 'reset' | 'refuse' | null
  /** How many rows refer to each of those rows, before the run. */
  counts: ReadonlyMap<C, number>
}

/**
 * Takes back the deletion of each row that a surviving row refers to, so that no delete sets off a cascade.
 * With `defers`, an unedited row of a dropped record waits for a later pass, and is not reported yet.
 */
export function spareReferenced(
  changes: TenantChanges,
  references: readonly Inbound[],
  defers: boolean,
): TenantChanges {
  if (!changes.rows.some(({ kind }) => kind === 'delete')) return changes
  const { spared, late } = referredTo(changes.rows, references)
  const rows = changes.rows.map((change): RowChange => {
    if (change.kind !== 'delete') return change
    const tables = spared.get(change)
    if (!tables) return late.has(change) ? { ...change, isLate: true } : change
    const task = change.facts?.task
    const kept = { ...change.otherwise, isPending: task?.goal === 'drop' }
    const waits = defers && kept.isPending && task?.record.dataset.onRemove === 'delete' && !change.isCustomerData
    return waits ? { ...kept, spared: 'deferred' } : spare(kept, `rows of ${[...tables].join(', ')} refer to it`)
  })
  return { ...changes, rows }
}

/** The deletions that rows refer to after the run, with those rows' tables, and those that rows refer to until an update. */
function referredTo(
  changes: readonly RowChange[],
  references: readonly Inbound[],
): { spared: Map<Deletion, Set<string>>; late: Set<Deletion> } {
  const spared = new Map<Deletion, Set<string>>()
  const late = new Set<Deletion>()
  const targetsOf = new Map<Deletion, Deletion[]>()
  const deletions = changes.filter((change) => change.kind === 'delete')
  for (const { table, columns, target, targetColumns, many, counts } of references) {
    const left = new Map(
      deletions.flatMap((deletion) => (counts.has(deletion) ? [[deletion, counts.get(deletion) ?? 0]] : [])),
    )
    const byValue = new Map([...left.keys()].map((deletion) => [textIn(target, targetColumns, deletion.row), deletion]))
    const add = (row: Values, amount: number): Deletion[] => {
      const tuples: Planned[][] = many
        ? [tryJson(String(row[columns[0] as number] ?? '[]'))].flat().map((element) => [String(element)])
        : [pick(row, columns)]
      const targets = tuples.flatMap((tuple) => byValue.get(tupleText(target, targetColumns, tuple)) ?? [])
      for (const deletion of targets) left.set(deletion, (left.get(deletion) ?? 0) + amount)
      return targets
    }
    // A link that is written with a value which another row takes over in this run refers to that row.
    const takenOver = new Set(
      filterMap(changes, (change) =>
        change.table === target &&
        'values' in change &&
        targetColumns.some((column) => change.values[column] !== undefined)
          ? textIn(target, targetColumns, rowAfter(change))
          : undefined,
      ),
    )
    const movesOn = (change: Insert | Update): boolean =>
      columns.some((column) => change.values[column] !== undefined) &&
      takenOver.has(tupleText(target, targetColumns, pick(rowAfter(change), columns)))
    for (const change of changes.filter((change) => change.table.label === table.label)) {
      if (change.kind === 'delete') getOrAdd(targetsOf, change, () => []).push(...add(change.row, -1))
      if (change.kind === 'update') for (const deletion of add(change.row, -1)) late.add(deletion)
      if ((change.kind === 'update' || change.kind === 'insert') && !movesOn(change)) add(rowAfter(change), 1)
    }
    for (const [deletion, referrers] of left)
      if (referrers > 0)
        getOrAdd(spared, deletion, () => new Set()).add(
          table.hidesRows ? `${table.label} that policies hide may` : table.label,
        )
  }
  // What a spared or late row refers to is spared or late too. Both loops also visit what they add.
  for (const referrer of spared.keys())
    for (const target of targetsOf.get(referrer) ?? [])
      getOrAdd(spared, target, () => new Set()).add(referrer.table.label)
  for (const referrer of late) for (const target of targetsOf.get(referrer) ?? []) late.add(target)
  return { spared, late }
}
