import { isLink } from '../catalog/catalog.js'
import { getOrAdd } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import {
  columnAt,
  isSoftDeleted,
  overwritten,
  type Planned,
  pick,
  type Reference,
  type RowId,
  rowId,
  type Table,
  textIn,
  tupleText,
  type Values,
} from '../table/table.js'
import { asShipped, baseOf } from './base.js'
import type { RowChange, TenantChanges } from './changes.js'
import { birthOf } from './decide.js'
import { type Base, type Entry, hasRow, type ParentIdentity } from './entry.js'
import { type RowFacts, rowAt, type TenantFacts } from './facts.js'
import { type CellSides, type Merger, mergeInside } from './inside/inside.js'
import { resolverFor, stateOf, valueAfter } from './links.js'
import { policiesFor } from './policies.js'
import { decideRow } from './row.js'
import { isUntracked, mergerOf } from './row-state.js'

/** How a warning names a journal item. */
interface Named {
  object: string
  id: string
  key: string | undefined
}

/** A row that a run deleted, or the edits that it overwrote in one. */
export interface Loss extends Named {
  /** The run that took it. */
  run: string
  table: Table
  isRow: boolean
  values: Values
  /** By column, the shipped value that an overwritten edit was based on. Undefined for a conflict without an ancestor. */
  origins?: ReadonlyMap<number, Planned | undefined>
  /** Its record as things stand now, and the entry that a deleted row had. */
  one: RowFacts | undefined
  entry: Entry | undefined
  /** Why a deleted row cannot come back, and the rows that are in its way. */
  obstacle?: string
  blockers?: RowId[]
  parents: ParentLink[]
}

/** A reference among the lost values, or one element of a list of them. */
interface ParentLink {
  reference: Reference
  values: Planned[]
  target: { table: Table; columns: number[] }
  /** Null where it pointed at no row, and undefined where that wasn't noted. */
  before: ParentIdentity | null | undefined
  /** The witness in `before` is still there, so the id has not been reused. */
  isWitnessed: boolean
  now: { row: readonly Planned[]; identity: ParentIdentity } | null
}

export interface UndoFacts extends TenantFacts {
  losses: Loss[]
  /** The items whose table is gone. */
  tableless: Named[]
  exclusiveTables: Table[]
}

const ORPHANED = 'a row that it refers to is gone, or is another row now'

type WithLosses = TenantFacts & { losses: readonly Loss[] }

/** Why each loss cannot be put back, if it can't, and what its references must hold if it is. */
function assess(facts: WithLosses): { reasons: Map<Loss, string | undefined>; relink(loss: Loss): Relinked } {
  const reasons = new Map(facts.losses.map((loss) => [loss, whyNot(loss)]))
  const deleted = new Map<string, Map<string, Loss>>()
  const deletedParent = ({ values, target }: ParentLink): Loss | undefined => {
    const rows = (): [string, Loss][] =>
      facts.losses.flatMap((other) =>
        other.table === target.table && comesBackWhole(other)
          ? [[textIn(target.table, target.columns, other.values), other]]
          : [],
      )
    return getOrAdd(deleted, `${target.table.label} ${target.columns}`, () => new Map(rows())).get(
      tupleText(target.table, target.columns, values),
    )
  }
  const relink = (loss: Loss, path: readonly Loss[] = []): Relinked => {
    const [values, orphaned, shortened] = [[...loss.values], [] as number[], new Set<number>()]
    for (const link of loss.parents) {
      const { columns, many } = link.reference
      const parent = deletedParent(link)
      const current = parent ? returningAs(parent, link, [...path, loss]) : sameParent(facts, loss, link)
      for (const [at, column] of columns.entries()) {
        values[column] = many ? withElement(values[column], link.values[0], current?.[0]) : current?.[at]
        if (!current) many ? shortened.add(column) : orphaned.push(column)
      }
    }
    return { values, orphaned, shortened: [...shortened] }
  }
  /** What a reference to a deleted row must hold. That row's key may itself hold a reference. */
  const returningAs = (parent: Loss, { target, values }: ParentLink, path: readonly Loss[]): Planned[] | undefined => {
    if (reasons.get(parent)) return undefined
    const isLinked = parent.parents.some(({ reference }) => reference.columns.some((at) => target.columns.includes(at)))
    return isLinked && !path.includes(parent) ? pick(relink(parent, path).values, target.columns) : values
  }
  const needs = ({ table, one }: Loss, column: number): boolean =>
    !columnAt(table, column).nullable || Boolean(one?.task.record.dataset.key.includes(column))
  // A row that cannot come back may keep others away.
  for (let more = true; more; ) {
    const orphans = facts.losses.filter(
      (loss) =>
        comesBackWhole(loss) && !reasons.get(loss) && relink(loss).orphaned.some((column) => needs(loss, column)),
    )
    for (const loss of orphans) reasons.set(loss, ORPHANED)
    more = orphans.length > 0
  }

  return { reasons, relink }
}

/** For a rollback: puts whole rows back, and gives the relinked values of the other losses. */
export function restoreRows(
  facts: WithLosses,
): Required<Omit<TenantChanges, 'facts'>> & { relinked: Map<Loss, Relinked> } {
  const { reasons, relink } = assess(facts)
  const relinked = new Map(facts.losses.filter(({ isRow }) => !isRow).map((loss) => [loss, relink(loss)]))
  const results = facts.losses.map((loss): Result => {
    const [reason, { values, orphaned }] = [loss.isRow && reasons.get(loss), relink(loss)]
    if (reason) return { warnings: [skipped(facts, loss, reason)] }
    if (loss.isRow) return restoreRow({ ...facts, exclusiveTables: [] }, loss, values, orphaned)
    return { warnings: orphaned.map((column) => skipped(facts, loss, ORPHANED, columnAt(loss.table, column).name)) }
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
    const partly = shortened.map((column) => skipped(facts, loss, ORPHANED, columnAt(loss.table, column).name, true))
    return { change, warnings: [...warnings, ...partly] }
  })
  const warnings = [
    ...facts.tableless.map((item) => skipped(facts, item, 'its table is gone')),
    ...results.flatMap((result) => result.warnings),
  ]
  return { facts, rows: results.flatMap(({ change }) => change ?? []), warnings }
}

/** The lost values with their references as they must be now. */
interface Relinked {
  values: Values
  /** The columns whose reference leads nowhere. */
  orphaned: number[]
  /** The lists that have lost such references. */
  shortened: number[]
}

/** A JSON list with one element replaced, or taken out. */
function withElement(
  list: Planned | undefined,
  old: Planned | undefined,
  next: Planned | undefined,
): Planned | undefined {
  if (old === next) return list
  const elements = JSON.parse(String(list)) as unknown[]
  return JSON.stringify(elements.flatMap((element) => (String(element) === old ? (next ?? []) : [element])))
}

interface Result {
  change?: RowChange
  warnings: Problem[]
}

function comesBackWhole({ isRow, one }: Loss): boolean {
  return isRow && one?.presence !== 'present'
}

function whyNot({ one, isRow, obstacle, run }: Loss): string | undefined {
  if (one?.presence === 'present') return undefined
  const wasLastToTouch = !one || (!hasRow(one.entry) && one.entry?.run === run)
  if (isRow && wasLastToTouch) return obstacle
  return one ? 'the row has been deleted since' : 'its package is no longer installed'
}

/** What the reference must hold to point at the row that it pointed at before. Undefined where that row is gone. */
function sameParent(facts: TenantFacts, loss: Loss, link: ParentLink): Planned[] | undefined {
  const { values: own, target, now } = link
  if (link.before === null) return link.reference.enforced ? undefined : own
  const before = link.before ?? assumedParent(loss, link)
  const seeded = before.slot === undefined ? undefined : rowAt(facts, before.slot)
  // A rollback may bring the parent back, or rename it, in the same run.
  if (seeded && seeded.task.goal !== 'lookup' && !seeded.task.record.dataset.global === (facts.tenant !== null)) {
    const after = target.columns.map((column) => valueAfter(facts, seeded, column))
    return seeded.hasNewRow || after.includes(undefined) ? undefined : (after as Planned[])
  }
  const isThere = seeded?.presence === 'present' && !seeded.hasNewRow
  // The author may have renamed a natural key since.
  if (
    seeded?.presence === 'present' &&
    !target.table.reusesIds &&
    target.columns.every((column) => seeded.task.record.cells[column] !== undefined)
  )
    return pick(seeded.row ?? [], target.columns)
  if (!now || isSoftDeleted(target.table, now.row) || now.identity.isOthers !== before.isOthers) return undefined
  const { slot, mark } = now.identity
  const isSame = link.isWitnessed || mark === before.mark || (isThere && slot === before.slot)
  if (target.table.reusesIds) return isSame ? own : undefined
  return slot === undefined || before.slot === undefined || slot === before.slot ? own : undefined
}

/** For an item that notes no parents: the target of the shipped link, if the cell held that, and else the row that is there. */
function assumedParent({ entry, values }: Loss, { reference, now }: ParentLink): ParentIdentity {
  const [column = 0] = reference.columns
  const { shipped, stored } = entry?.bases?.get(column) ?? {}
  const slot =
    isLink(shipped) && !reference.many && stored === values[column] ? shipped.targets[0]?.identity?.slot : undefined
  return slot === undefined ? { mark: now?.identity.mark } : { slot }
}

/** Of a row that was deleted and has been reseeded, the cells that the customer had edited come back. */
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

/** An edit that comes back meets what has been shipped since it was made, as it would have in an upgrade. */
function rebased(sides: CellSides & { current: Planned }, merger: Merger | undefined): Base & { value: Planned } {
  const { ancestor, current: value, shipped } = sides
  if (ancestor === shipped) return { value }
  const merged = merger && mergeInside(merger, sides)
  if (merged?.overlaps.length === 0) return { value: merged.value }
  return { value: merged?.value ?? value, conflict: true, ancestor: merged?.ancestor ?? ancestor }
}

/** A reference that the row can do without comes back empty where its target is gone. */
function restoreRow(
  facts: TenantFacts & Pick<UndoFacts, 'exclusiveTables'>,
  loss: Loss,
  lost: Values,
  orphaned: readonly number[],
): Result {
  const { table, one, entry } = loss
  const values = lost.map((value, column) => (orphaned.includes(column) ? null : value))
  const warnings = orphaned.map((column) => skipped(facts, loss, ORPHANED, columnAt(table, column).name))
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
  return { object, key, ...(tenant && { tenant }), ...problem, message: `${quoted(key ?? id)} ${problem.message}` }
}

function skipped(facts: TenantFacts, item: Named, reason: string, field?: string, isPartly = false): Problem {
  const message = `is ${isPartly ? 'only partly' : 'not'} put back: ${reason}`
  return warning(facts, item, { code: 'UNDO_SKIPPED', field, message })
}

function willRepeat(facts: TenantFacts, item: Named, what: string): Problem {
  const hint = "To keep it, change the dataset's mode to merge (for upsert and update: apply --mode merge)."
  return warning(facts, item, {
    code: 'WILL_OVERWRITE',
    message: `is put back, but the next apply will ${what} again`,
    hint,
  })
}
