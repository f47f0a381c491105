import { getOrAdd, groupBy } from '../collections.js'
import { pick, type Reference, type Table, textIn, tupleText, type Values } from '../table/table.js'
import { referenced } from './cascade.js'
import { type Deletion, type Insert, rowAfter, type TenantChanges, type Update, type Write } from './changes.js'
import type { TenantFacts } from './facts.js'
import { type Transfer, uniqueKeysOf } from './uniques.js'

/** A change, or the part of it that is in `values`. */
export interface RowWrite<W extends Write = Write> {
  facts: TenantFacts
  change: W
  values: Values
}

/** `park` moves a row to a spare value in one of `columns`, so that another row can take its unique value. */
export type WriteStep =
  | { step: 'insert'; writes: RowWrite<Insert>[] }
  | { step: 'update'; writes: RowWrite<Update>[] }
  | { step: 'delete'; writes: RowWrite<Deletion>[] }
  | { step: 'park'; write: RowWrite<Update | Deletion>; columns: number[] }

/**
 * Orders a batch's writes to suit every unique key and foreign key. What gives values up comes first, then the new
 * rows, then the updates that link to those, and last the deletions that had to wait for those updates.
 */
export function orderWrites(
  tenants: readonly TenantChanges[],
  transfers: readonly Transfer[],
  find: (name: string) => Table | undefined,
): WriteStep[] {
  const [inserts, deletes, early, late]: [
    RowWrite<Insert>[],
    RowWrite<Deletion>[],
    RowWrite<Update>[],
    RowWrite<Update>[],
  ] = [[], [], [], []]
  for (const { facts, rows } of tenants) {
    const awaitedIn = awaitedLinks(rows, find)
    for (const change of rows) {
      if (change.kind === 'insert') inserts.push({ facts, change, values: change.values })
      if (change.kind === 'delete') deletes.push({ facts, change, values: [] })
      if (change.kind !== 'update') continue
      const [first, second] = splitUpdate(change, awaitedIn(change))
      if (first) early.push({ facts, change, values: first })
      if (second) late.push({ facts, change, values: second })
    }
  }
  const lateDeletes = deletes.filter(({ change }) => change.isLate)
  const [earlyOf, lateOf] = [byChange(early), byChange([...late, ...lateDeletes])]
  const waitsFor = new Map<RowWrite<Update>, RowWrite<Update>[]>()
  const parkings = new Map<RowWrite, WriteStep[]>()
  const steps: WriteStep[] = [{ step: 'delete', writes: deletes.filter(({ change }) => !change.isLate) }]
  for (const {
    taker,
    giver,
    key: { columns },
  } of transfers) {
    const [waiting, awaited, lateGiver] = [earlyOf.get(taker), earlyOf.get(giver), lateOf.get(giver)]
    if (!awaited && lateGiver) steps.push({ step: 'park', write: lateGiver, columns })
    if (!waiting || !awaited) continue
    getOrAdd(waitsFor, waiting, () => []).push(awaited)
    getOrAdd(parkings, awaited, () => []).push({ step: 'park', write: awaited, columns })
  }
  for (const { parked, moved } of layersOfMoves(early, waitsFor, ({ facts }) => facts))
    steps.push(...parked.flatMap((write) => parkings.get(write) ?? []), { step: 'update', writes: moved })
  steps.push(
    { step: 'insert', writes: inserts },
    { step: 'update', writes: late },
    { step: 'delete', writes: lateDeletes },
  )
  return steps
}

function byChange<T extends RowWrite>(writes: readonly T[]): Map<Write, T> {
  return new Map(writes.map((write) => [write.change, write]))
}

/** For an update, the columns in which it links to a value that another of the tenant's writes is yet to make. */
function awaitedLinks(
  changes: TenantChanges['rows'],
  find: (name: string) => Table | undefined,
): (update: Update) => number[] {
  const arriving = new Map<Reference, Set<string>>()
  const isAwaited = (update: Update, reference: Reference): boolean => {
    const isWritten = reference.enforced && reference.columns.some((column) => update.values[column] !== undefined)
    const parent = isWritten ? referenced(reference, find) : undefined
    if (!parent) return false
    const makesValue = (change: (typeof changes)[number]): change is Insert | Update =>
      change.table === parent.table &&
      (change.kind === 'insert' || change.kind === 'update') &&
      parent.columns.some((column) => change.values[column] !== undefined)
    const made = getOrAdd(
      arriving,
      reference,
      () => new Set(changes.filter(makesValue).map((change) => textIn(parent.table, parent.columns, rowAfter(change)))),
    )
    return made.has(tupleText(parent.table, parent.columns, pick(rowAfter(update), reference.columns)))
  }
  return (update) =>
    update.table.references.flatMap((reference) => (isAwaited(update, reference) ? reference.columns : []))
}

/** What is written before the inserts, and what after. Only a row whose unique values others may need is written twice. */
function splitUpdate({ table, values }: Update, awaited: readonly number[]): [Values | undefined, Values | undefined] {
  if (awaited.length === 0) return [values, undefined]
  const unique = uniqueKeysOf(table).flatMap(({ columns }) => columns.filter((column) => values[column] !== undefined))
  if (unique.length === 0 || unique.some((column) => awaited.includes(column))) return [undefined, values]
  const part = (isLate: boolean): Values =>
    values.map((value, column) => (awaited.includes(column) === isLate ? value : undefined))
  return [part(false), part(true)]
}

/**
 * Orders moves that each wait for others to make room. The moves of one layer can be made together, once its `parked`
 * ones have stepped aside to break a cycle. A group breaks one cycle at a time, so one spare value is enough for it.
 */
export function layersOfMoves<T>(
  moves: readonly T[],
  waitsFor: ReadonlyMap<T, readonly T[]>,
  groupOf: (move: T) => unknown,
): { parked: T[]; moved: T[] }[] {
  const blockers = new Map([...waitsFor].map(([move, others]) => [move, new Set(others)]))
  const waiters = groupBy(
    [...waitsFor].flatMap(([move, others]) => others.map((other) => ({ move, other }))),
    ({ other }) => other,
  )
  const release = (gone: readonly T[]): T[] =>
    gone.flatMap((other) =>
      (waiters.get(other) ?? []).flatMap(({ move }) =>
        blockers.get(move)?.delete(other) && blockers.get(move)?.size === 0 ? [move] : [],
      ),
    )
  const stuck = [...groupBy(blockers.keys(), groupOf).values()]
  const onCycle = (group: T[]): T[] => {
    while (group.length > 0 && blockers.get(group.at(-1) as T)?.size === 0) group.pop()
    const seen = new Set<T>()
    let move = group.at(-1)
    for (; move !== undefined && !seen.has(move); move = blockers.get(move)?.values().next().value) seen.add(move)
    return move === undefined ? [] : [move]
  }
  const layers: { parked: T[]; moved: T[] }[] = []
  for (let ready = moves.filter((move) => !blockers.has(move)); ; ) {
    const parked = ready.length > 0 ? [] : [...new Set(stuck.flatMap(onCycle))]
    const moved = [...ready, ...release(parked)]
    if (parked.length + moved.length === 0) return layers
    layers.push({ parked, moved })
    ready = release(moved)
  }
}
