import { isLink } from '../catalog/catalog.js'
import { getOrAdd, groupBy } from '../collections.js'
import {
  columnAt,
  isSoftDeleted,
  type Planned,
  pick,
  type Reference,
  type RowId,
  type Table,
  textIn,
  tupleText,
  type Values,
} from '../table/table.js'
import { type Entry, hasRow, type ParentIdentity } from './entry.js'
import { type RowFacts, rowAt, slotOf, type TenantFacts, tableOf } from './facts.js'
import { valueAfter } from './links.js'
import { uniqueKeysOf } from './uniques.js'

// What a run took from a customer, and whether it can come back: its row, and the rows that it referred to, may have
// changed since. `undo.ts` turns the answers into changes.

/** How a warning names a journal item. */
export interface Named {
  object: string
  id: string
  key: string | undefined
}

/** What a run took from a customer: a whole row that it deleted (`isRow`), or the edits that it overwrote in one. */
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

/** The lost values with their references as they must be now. */
export interface Relinked {
  values: Values
  /** The columns whose reference leads nowhere. */
  orphaned: number[]
  /** The lists that have lost such references. */
  shortened: number[]
}

export const ORPHANED = 'a row that it refers to is gone, or is another row now'

export type WithLosses = TenantFacts & { losses: readonly Loss[] }

/** Why each loss cannot be put back, if it can't, and what its references must hold if it is. */
export function assess(facts: WithLosses): { reasons: Map<Loss, string | undefined>; relink(loss: Loss): Relinked } {
  const reasons = new Map(facts.losses.map((loss) => [loss, whyNot(loss)]))
  const whole = facts.losses.filter((loss) => comesBackWhole(loss) && !reasons.get(loss))
  for (const [loss, reason] of rivalsAmong(facts, whole)) reasons.set(loss, reason)
  /** The slots of the records whose rows come back, by their table, its id columns, and the id that they had. */
  const returning = new Map(
    facts.rows
      .filter(isReturning)
      .map((one) => [`${tableOf(one).label} ${tableOf(one).id} ${one.entry?.row}`, slotOf(one)]),
  )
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
      const before = link.before === undefined ? assumedParent(loss, link, returning) : link.before
      const current = parent ? returningAs(parent, link, [...path, loss]) : sameParent(facts, link, before)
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

/** A record whose deleted row a rollback brings back. */
function isReturning({ placement, returnsAs }: RowFacts): boolean {
  return placement?.kind === 'insert' && returnsAs !== undefined
}

/**
 * The deleted rows that cannot come back together with another, as when a customer made one twice, and why. A record's
 * row comes first, and then the one that was deleted last.
 */
function rivalsAmong(facts: TenantFacts, losses: readonly Loss[]): Map<Loss, string> {
  const rivals = new Map<Loss, string>()
  for (const [table, own] of groupBy(losses.toReversed(), ({ table }) => table)) {
    const records = facts.rows.filter((one) => isReturning(one) && tableOf(one) === table)
    for (const { name, columns } of uniqueKeysOf(table).filter(({ partial, definition }) => !partial && !definition)) {
      const valuesOf = (one: RowFacts): Planned[] => columns.map((column) => valueAfter(facts, one, column) ?? null)
      const taken = new Set(records.map((one) => tupleText(table, columns, valuesOf(one))))
      for (const loss of own.filter((loss) => !rivals.has(loss) && !pick(loss.values, columns).includes(null))) {
        const text = textIn(table, columns, loss.values)
        if (taken.has(text)) rivals.set(loss, `another row comes back with its values in ${name}`)
        taken.add(text)
      }
    }
  }
  return rivals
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
function sameParent(facts: TenantFacts, link: ParentLink, before: ParentIdentity | null): Planned[] | undefined {
  const { values: own, target, now } = link
  if (before === null) return link.reference.enforced ? undefined : own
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

/**
 * Guesses the row that a reference pointed at, where the journal item did not note it: the shipped link's target if the
 * cell held that, else a row that a rollback brings back and that had this id, and else the row that has the value now.
 */
function assumedParent(
  { entry, values }: Loss,
  link: ParentLink,
  returning: ReadonlyMap<string, number>,
): ParentIdentity {
  const { reference, target, now } = link
  const [column = 0] = reference.columns
  const { shipped, stored } = entry?.bases?.get(column) ?? {}
  const isShipped = isLink(shipped) && !reference.many && stored === values[column]
  const id = `${target.table.label} ${target.columns} ${link.values}`
  const slot = isShipped ? shipped.targets[0]?.identity?.slot : returning.get(id)
  return slot === undefined ? { mark: now?.identity.mark } : { slot }
}
