import { isExpression, isLink, shippedOrDefault } from '../catalog/catalog.js'
import { keyOf, quotedKey } from '../catalog/keys.js'
import { columnAt, type Value } from '../table/table.js'
import { baseOf } from './base.js'
import type { RowChange } from './changes.js'
import { type FlagTurn, hasRow } from './entry.js'
import {
  type ChoiceIn,
  type RowFacts,
  rowAt,
  slotOf,
  type TenantFacts,
  tableOf,
  willHaveRow,
  withRows,
} from './facts.js'
import { factsOf, groupsOf, isInTheWay, type Member, movesIn } from './flag-groups.js'
import { resolverFor, stateOf } from './links.js'
import type { TakenBack } from './reversal.js'

// `merge: { one }` is about several rows at once. So each cell is first decided alone, and this file then finds the rows
// whose flag must be decided otherwise, for there to be neither two nor none.

/**
 * The facts with a `FlagTurn` for each row whose flag must be overruled. `changes` are those decided without any turns.
 * Returns the same object if no row needs one.
 */
export function withFlagTurns<F extends TenantFacts>(facts: F, changes: readonly RowChange[]): F {
  let turned = facts
  for (const choice of facts.cohort.choices) {
    const rows = new Map<number, RowFacts>()
    for (const [{ change }, turn, column = choice.column] of turnsFor(facts, choice, changes)) {
      const one = change?.facts && (rows.get(slotOf(change.facts)) ?? rowAt(turned, slotOf(change.facts)))
      if (!one) continue
      const task = one.task.goal === 'lookup' ? ({ ...one.task, goal: 'hold' } as const) : one.task
      rows.set(slotOf(one), { ...one, task, flags: new Map(one.flags).set(column, turn) })
    }
    turned = withRows(turned, [...rows.values()])
  }
  return turned
}

/** The column is the flag's, unless one is given. */
type Turn = [Member, FlagTurn, column?: number]

/**
 * A row that the customer chose stays under its parent if it would lose the flag under the new one. That changes both
 * groups, so they are then worked out again.
 */
function turnsFor(facts: TenantFacts, choice: ChoiceIn, changes: readonly RowChange[]): Turn[] {
  const turns = groupsOf(facts, choice, changes).flatMap((group) => turnsIn(facts, choice, group))
  const stays = turns.flatMap(([member, { value }]) => (value === choice.on ? [] : heldMoves(choice, member)))
  if (stays.length === 0) return turns
  const unmoved = changes.map((change) => {
    const columns = stays.flatMap(([member, , column]) => (member.change === change ? [column] : []))
    if (columns.length === 0 || change.kind !== 'update') return change
    return { ...change, values: change.values.map((value, column) => (columns.includes(column) ? undefined : value)) }
  })
  return [...stays, ...turnsFor(facts, choice, unmoved)]
}

/** The turns that keep a row's parents as they are. None unless the customer gave it the flag, and the author moves it. */
function heldMoves({ column, dataset: { table } }: ChoiceIn, member: Member): Turn[] {
  const { change, movedIn = [] } = member
  const isAskedFor = [column, ...movedIn].some((at) => change?.facts?.task.policies?.[at] === 'overwrite')
  if (change?.kind !== 'update' || isAskedFor) return []
  const flag = columnAt(table, column).name
  return movedIn.map((parent): Turn => {
    const warning = `it keeps its ${columnAt(table, parent).name}, since it would lose the ${flag} that the customer gave it`
    return [member, { value: change.row[parent] as Value, decision: 'leave', waits: { warning } }, parent]
  })
}

function turnsIn(facts: TenantFacts & Partial<TakenBack>, choice: ChoiceIn, group: readonly Member[]): Turn[] {
  const { column, on, dataset } = choice
  const { arriving, staying, leaving } = movesIn(group)
  // Reverting one row's flag reverts the choice.
  const isReverted = [...arriving, ...leaving].some(
    (member) => factsOf(member)?.task.policies?.[column] === 'overwrite',
  )
  const authors = group.find((member) => isChosenByAuthor(choice, factsOf(member)) && member.isLive)
  const isPutBack = (member: Member): boolean =>
    member.change?.putsBack !== undefined || factsOf(member)?.reversals?.get(column)?.edit === on
  const customers = arriving.find(isPutBack) ?? arriving.find(({ movedIn }) => movedIn && leaving.length === 0)
  const winner =
    isReverted && authors && !authors.had
      ? authors
      : (customers ?? arriving.find((member) => member === authors) ?? arriving[0])

  /** The member's flag is Seedkeep's to take away. */
  const isOurs = (member: Member): boolean => {
    const one = factsOf(member)
    if (!one?.entry || one.isMatch) return false
    return isReverted || (!isPutBack(member) && baseOf(stateOf(one), column, resolverFor(facts)).seen === on)
  }
  const isLeftOver = (member: Member): boolean => isOurs(member) && !isChosenByAuthor(choice, factsOf(member))
  const yielding = staying.filter(
    (member) =>
      gotFlagFromWithdrawn(facts, choice, member) ||
      (member === authors && winner !== undefined && isPutBack(winner) && isOurs(member)),
  )
  const blockers = staying.filter(
    (member) => !isLeftOver(member) && !yielding.includes(member) && isInTheWay(choice, member),
  )
  const isTaken = winner !== undefined && blockers.length === 0
  const turns = arriving
    .filter((member) => !isTaken || member !== winner)
    .map((member) => withheld(choice, member, isReverted))
  if (isTaken)
    turns.push(
      ...yielding.map((member): Turn => [member, { ...offFor(choice, member), decision: 'conflict', waits: {} }]),
    )
  if (isTaken || staying.some(({ isLive }) => isLive)) {
    // A row that is to be deleted may yet be spared.
    const doomed = leaving.filter(({ change }) => change?.kind === 'delete')
    const displaced = [...(isTaken ? staying : []), ...doomed].filter(isLeftOver)
    const decision = isReverted ? 'overwrite' : 'deliver'
    turns.push(...displaced.map((member): Turn => [member, { ...offFor(choice, member), decision }]))
    return isTaken && isReverted ? [...turns, [winner, { value: on, base: on, decision }]] : turns
  }
  const [last] = leaving
  const one = last && factsOf(last)
  if (!last || !one) return [...turns, ...unfilled(facts, choice, group)]
  if (!keepsFlag(facts, choice, group, last, one)) return turns
  const warning = `it keeps its ${columnAt(dataset.table, column).name}, since no other row can take it`
  const isEdit = isReverted && baseOf(stateOf(one), column, resolverFor(facts)).seen !== on
  return [...turns, [last, { value: on, decision: isEdit ? 'keep' : 'leave', waits: { warning } }]]
}

function isChosenByAuthor({ column, on }: ChoiceIn, one: RowFacts | undefined): boolean {
  return one?.task.isActive === true && one.task.record.cells[column] === on
}

/** Whether a group's last flagged row keeps the flag that it was to lose. `one` is that member's record. */
function keepsFlag(
  facts: TenantFacts & Partial<TakenBack>,
  choice: ChoiceIn,
  group: readonly Member[],
  last: Member,
  one: RowFacts,
): boolean {
  const { column, on } = choice
  const isBeside = (other: RowFacts): boolean => isShippedBeside(facts, choice, other, last)
  const withdrawn = facts.takenBack?.get(slotOf(one))
  // The earlier release gives this row the flag too, and it is the tenant that has left the record's condition.
  const isEarlierChoice = one.task.record.dataset.isUnmet && one.task.record.cells[column] === on && !one.task.withdraws
  if (withdrawn?.isNew || (!isEarlierChoice && withdrawn?.versions.some(({ cells }) => cells[column] === on)))
    // A rollback takes away a flag that a withdrawn release gave, unless the row that is to have it again is gone since.
    return facts.rows.some((other) => {
      const { chosen = [], hadRow = hasRow(other.entry) } = facts.takenBack?.get(slotOf(other)) ?? {}
      const isToHaveIt = isChosenByAuthor(choice, other) || chosen.includes(column)
      return isToHaveIt && hadRow && !willHaveRow(other) && isBeside(other)
    })
  return (
    last.change?.kind !== 'delete' ||
    group.some((member) => factsOf(member)?.task.isActive) ||
    facts.rows.some((other) => other.presence === 'uncertain' && other.task.isActive && isBeside(other))
  )
}

/** In a rollback: the row got its flag only because a withdrawn release took away the row that had it. */
function gotFlagFromWithdrawn(
  facts: TenantFacts & Partial<TakenBack>,
  { column, on }: ChoiceIn,
  member: Member,
): boolean {
  const one = factsOf(member)
  if (!one || !facts.takenBack?.get(slotOf(one))?.withheld.includes(column)) return false
  return baseOf(stateOf(one), column, resolverFor(facts)).seen === on
}

/** A warning where a group's rows all come back, as with their parent, and the row that is to have the flag stays deleted. */
function unfilled(facts: TenantFacts, choice: ChoiceIn, group: readonly Member[]): Turn[] {
  const { column, on, off, dataset } = choice
  const returning = group.find((member) => factsOf(member)?.entry)
  if (!returning || group.some(({ change, has }) => has || change?.kind !== 'insert')) return []
  const chosen = facts.rows.find(
    (one) =>
      one.task.isActive &&
      one.task.record.cells[column] === on &&
      one.entry?.status === 'deleted' &&
      isShippedBeside(facts, choice, one, returning),
  )
  if (!chosen) return []
  const [flag, key] = [columnAt(dataset.table, column).name, quotedKey(keyOf(chosen.task.record))]
  const warning = `no row beside it has ${flag}, since the customer deleted ${key}, which a reseed would bring back`
  return [[returning, { value: off, decision: 'leave', waits: { warning } }]]
}

/** The record is shipped into the member's group. A parent that an expression gives is taken to be that one. */
function isShippedBeside(facts: TenantFacts, { parents, dataset }: ChoiceIn, one: RowFacts, { row }: Member): boolean {
  const { record } = one.task
  const isSame = (parent: number): boolean => {
    const shipped = shippedOrDefault(record, parent)
    const value = isLink(shipped) ? resolverFor(facts).link(shipped, record, parent).after : shipped
    return isExpression(shipped) || value === (row[parent] ?? null)
  }
  return tableOf(one) === dataset.table && parents.every(isSame)
}

/** What a row holds without the flag: what its record ships, unless that is the flag. */
function offFor({ column, on, off }: ChoiceIn, { change }: Member): { value: Value; base: Value } {
  const shipped = change?.facts?.task.record.cells[column]
  const value = typeof shipped === 'string' && shipped !== on ? shipped : off
  return { value, base: value }
}

/** Keeps the flag from a row that was to get it, because another row has it. */
function withheld(choice: ChoiceIn, member: Member, isReverted: boolean): Turn {
  const { column, on, off, dataset } = choice
  const one = member.change?.facts
  const current = member.change?.kind === 'insert' ? undefined : one?.row?.[column]
  const value = current === undefined || current === on ? off : (current as Value)
  if (one?.reversals && !one.task.isActive && one.reversals.get(column)?.edit !== on)
    return [member, { value, decision: 'leave' }]
  if (one?.reversals)
    return [member, { value, base: one.task.record.cells[column] === on ? on : undefined, decision: 'keep' }]
  const warning = isReverted
    ? `it does not get its ${columnAt(dataset.table, column).name}, since a row of the customer's own has it`
    : undefined
  return [member, { value, base: value === current ? undefined : value, decision: 'conflict', waits: { warning } }]
}
