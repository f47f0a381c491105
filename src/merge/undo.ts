import type { Problem } from '../errors/problem.js'
import { quotedLabel } from '../errors/wording.js'
import { columnAt, overwritten, type Planned, rowId, type Table, type Values } from '../table/table.js'
import { asShipped, baseOf } from './base.js'
import type { RowChange, TenantChanges } from './changes.js'
import { birthOf } from './decide.js'
import type { Base } from './entry.js'
import type { RowFacts, TenantFacts } from './facts.js'
import { type CellSides, type Merger, mergeInside } from './inside/inside.js'
import { resolverFor, stateOf } from './links.js'
import { assess, type Loss, type Named, ORPHANED, type Relinked, type WithLosses } from './losses.js'
import { policiesFor } from './policies.js'
import { decideRow } from './row.js'
import { isUntracked, mergerOf } from './row-state.js'

export interface UndoFacts extends TenantFacts {
  losses: Loss[]
  /** The items whose table is gone. */
  tableless: Named[]
  exclusiveTables: Table[]
}

/** For a rollback: puts whole rows back, and gives the relinked values of the other losses. */
export function restoreRows(
  facts: WithLosses,
): Required<Omit<TenantChanges, 'facts'>> & { relinked: Map<Loss, Relinked> } {
  const { reasons, relink } = assess(facts)
  const relinked = new Map(facts.losses.filter(({ isRow }) => !isRow).map((loss) => [loss, relink(loss)]))
  const results = facts.losses.map((loss): Result => {
    const reason = loss.isRow && reasons.get(loss)
    if (reason) return { warnings: [skipped(facts, loss, reason)] }
    const { values, orphaned, shortened } = relink(loss)
    const { change, warnings } = loss.isRow
      ? restoreRow({ ...facts, exclusiveTables: [] }, loss, values, orphaned)
      : { change: undefined, warnings: orphanWarnings(facts, loss, orphaned) }
    return { change, warnings: [...warnings, ...orphanWarnings(facts, loss, shortened, true)] }
  })
  return {
    rows: results.flatMap(({ change }) => change ?? []),
    warnings: results.flatMap((one) => one.warnings),
    relinked,
  }
}

export function undoLosses(facts: UndoFacts): TenantChanges {
  const { reasons, relink } = assess(facts)
  const results = facts.losses.map((loss): Result => {
    const reason = reasons.get(loss)
    if (reason) return { warnings: [skipped(facts, loss, reason)] }
    const { values, orphaned, shortened } = relink(loss)
    const { change, warnings } =
      loss.one?.presence === 'present'
        ? restoreCells(facts, loss, loss.one, values, orphaned)
        : restoreRow(facts, loss, values, orphaned)
    return { change, warnings: [...warnings, ...orphanWarnings(facts, loss, shortened, true)] }
  })
  const warnings = [
    ...facts.tableless.map((item) => skipped(facts, item, 'its table is gone')),
    ...results.flatMap((result) => result.warnings),
  ]
  return { facts, rows: results.flatMap(({ change }) => change ?? []), warnings }
}

interface Result {
  change?: RowChange
  warnings: Problem[]
}

/**
 * Puts the customer's values back into a row that is there, in the cells that nobody has edited since. If the loss is a
 * deleted row that has been seeded again, those are the values that the customer had edited.
 */
function restoreCells(facts: UndoFacts, loss: Loss, one: RowFacts, lost: Values, orphaned: readonly number[]): Result {
  const { table, entry: old } = loss
  const { row = [], entry, task } = one
  const warnings: Problem[] = []
  const values = loss.values.map((value, column) => {
    const wasCustomers = old?.bases
      ? old.bases.has(column) && old.bases.get(column)?.stored !== value && column !== table.owner
      : !isUntracked(table, column, true)
    if (value === undefined || !wasCustomers || lost[column] === row[column]) return undefined
    const isUnedited = row[column] === baseOf(stateOf(one), column, resolverFor(facts)).seen
    if (isUnedited && !orphaned.includes(column)) return lost[column]
    warnings.push(
      skipped(facts, loss, isUnedited ? ORPHANED : 'someone has changed it since', columnAt(table, column).name),
    )
    return undefined
  })
  if (!entry || values.every((value) => value === undefined)) return { warnings }
  const policies = policiesFor(task.record.dataset, task.mode)
  if (
    values.some(
      (value, column) =>
        value !== undefined && policies[column] === 'overwrite' && task.record.cells[column] !== undefined,
    )
  )
    warnings.push(willRepeat(facts, loss, 'overwrite it'))
  if (table.updatedAt !== undefined) values[table.updatedAt] = facts.run.timeFor(table, table.updatedAt)
  const bases = new Map(entry.bases)
  for (const [column, origin] of loss.origins ?? []) {
    const edit = values[column]
    if (edit === undefined) continue
    const shipped = asShipped(baseOf(stateOf(one), column, resolverFor(facts)))
    const { value, ...conflict } = rebased({ ancestor: origin, current: edit, shipped }, mergerOf(task, column))
    values[column] = value
    if (conflict.conflict) bases.set(column, { ...bases.get(column), ...conflict })
  }
  const next = { ...entry, run: facts.run.id, row: rowId(table, overwritten(row, values)), bases }
  return {
    change: {
      kind: 'update',
      tenant: facts.tenant,
      table,
      facts: one,
      row,
      values,
      counts: 'updated',
      isCustomerData: true,
      putsBack: loss,
      entry: next,
    },
    warnings,
  }
}

/** Merges an edit that is put back with what has been shipped since it was made, as an upgrade would have. */
function rebased(sides: CellSides & { current: Planned }, merger: Merger | undefined): Base & { value: Planned } {
  const { ancestor, current: value, shipped } = sides
  if (ancestor === shipped) return { value }
  const merged = merger && mergeInside(merger, sides)
  if (merged?.overlaps.length === 0) return { value: merged.value }
  return { value: merged?.value ?? value, conflict: true, ancestor: merged?.ancestor ?? ancestor }
}

/** Inserts a deleted row again. An optional reference whose target is gone comes back empty. */
function restoreRow(
  facts: TenantFacts & Pick<UndoFacts, 'exclusiveTables'>,
  loss: Loss,
  lost: Values,
  orphaned: readonly number[],
): Result {
  const { table, one, entry } = loss
  const values = lost.map((value, column) => (orphaned.includes(column) ? null : value))
  const warnings = orphanWarnings(facts, loss, orphaned)
  if (facts.exclusiveTables.includes(table) && (!one || one.task.record.dataset.dropped))
    warnings.push(willRepeat(facts, loss, 'delete it'))
  const change = { kind: 'insert', tenant: facts.tenant, table, values, isCustomerData: true, putsBack: loss } as const
  if (!one || !entry) return { change, warnings }
  const { record } = one.task
  const row = overwritten(values, [])
  // An unedited link that follows a renamed key, or comes back empty, is still unedited.
  const relinked = [...(entry.bases ?? [])].map(
    ([column, base]) =>
      [column, base.stored === loss.values[column] ? { ...base, stored: row[column] } : base] as const,
  )
  const { bases } = decideRow(
    { record, previous: record, bases: new Map(relinked), row },
    undefined,
    resolverFor(facts),
  )
  const next = { ...entry, row: rowId(table, row), run: facts.run.id, bases, birth: birthOf(facts, table, row) }
  return { change: { ...change, facts: one, entry: next }, warnings }
}

function warning({ tenant }: TenantFacts, { object, id, key }: Named, problem: Problem): Problem {
  return { object, key, ...(tenant && { tenant }), ...problem, message: `${quotedLabel(key ?? id)} ${problem.message}` }
}

function skipped(facts: TenantFacts, item: Named, reason: string, field?: string, isPartly = false): Problem {
  const message = `is ${isPartly ? 'only partly' : 'not'} put back: ${reason}`
  return warning(facts, item, { code: 'UNDO_SKIPPED', field, message })
}

/** A warning for each column whose reference leads to no row now. `isPartly`: it is a list, and the rest is put back. */
function orphanWarnings(facts: TenantFacts, loss: Loss, columns: readonly number[], isPartly = false): Problem[] {
  return columns.map((column) => skipped(facts, loss, ORPHANED, columnAt(loss.table, column).name, isPartly))
}

function willRepeat(facts: TenantFacts, item: Named, what: string): Problem {
  const hint = "To keep it, change the dataset's mode to merge (for upsert and update: apply --mode merge)."
  return warning(facts, item, {
    code: 'WILL_OVERWRITE',
    message: `is put back, but the next apply will ${what} again`,
    hint,
  })
}
