import { concat, filterMap, getOrAdd, groupBy } from '../collections.js'
import { columnsRead, pick, type Reference, textIn, tupleText, type UniqueKey, type Values } from '../table/table.js'
import { type FindTable, referenced } from './cascade.js'
import {
  changesOf,
  type Deletion,
  type Insert,
  rowAfter,
  type TenantChanges,
  type Update,
  type Write,
} from './changes.js'
import { type Transfer, uniqueKeysOf } from './uniques.js'

/** An update or the part of it that is in `values`, or a deletion. */
export interface RowWrite {
  change: Update | Deletion
  values: Values
}

/** `park` moves a row to a spare value in one of `columns`, so that another row can take its unique value. */
export type WriteStep =
  | { step: 'insert'; inserts: Insert[] }
  | { step: 'update' | 'delete'; writes: RowWrite[] }
  | { step: 'park'; change: Update | Deletion; columns: number[] }

/**
 * Orders a batch's writes to suit every unique key and foreign key. What gives values up comes first, then the new
 * rows, then the updates that link to those, and last the deletions that had to wait for those updates.
 */
export function orderWrites(
  tenants: readonly TenantChanges[],
  transfers: readonly Transfer[],
  find: FindTable,
): WriteStep[] {
  const [early, late] = [new Map<Write, RowWrite>(), new Map<Write, RowWrite>()]
  const cleared = new Map<Write, RowWrite>()
  const trading = tradingKeys(transfers)
  for (const changes of tenants) {
    const awaitedIn = awaitedLinks(changes, find)
    for (const change of changes.facts.cohort.choices.length > 0 ? changesOf([changes], 'update', 'delete') : []) {
      const values = flagsGivenUp(changes, change)
      if (values) cleared.set(change, { change, values })
    }
    for (const change of changesOf([changes], 'update')) {
      const flags = cleared.get(change)
      const isAll =
        flags && change.values.every((value, at) => value === flags.values[at] || at === change.table.updatedAt)
      if (isAll) cleared.set(change, { change, values: change.values })
      const lent = flagsLent(changes, change, trading.get(change) ?? [])
      if (lent)
        cleared.set(change, {
          change,
          values: lent.off.map((value, at) => (value === undefined ? flags?.values[at] : value)),
        })
      const [first, second] = isAll
        ? []
        : splitUpdate(lent ? { ...change, values: lent.on } : change, awaitedIn(change))
      if (first) early.set(change, { change, values: first })
      if (second) late.set(change, { change, values: second })
    }
  }
  const deletes = (isLate: boolean): RowWrite[] =>
    filterMap(changesOf(tenants, 'delete'), (change) =>
      Boolean(change.isLate) === isLate ? { change, values: [] } : undefined,
    )
  const steps: WriteStep[] = [{ step: 'delete', writes: deletes(false) }]
  if (cleared.size > 0) steps.push({ step: 'update', writes: [...cleared.values()] })
  const [waitsFor, parkings] = [new Map<RowWrite, RowWrite[]>(), new Map<RowWrite, WriteStep[]>()]
  // A row is parked no sooner than it must be, since a cascade may move it out of the way.
  const lateParkings: WriteStep[] = []
  const failed = new Set(tenants.filter(({ facts }) => facts.failure).map(({ facts }) => facts.tenant))
  for (const { taker, giver, key } of transfers.filter(({ giver }) => !failed.has(giver.tenant))) {
    if (columnsRead(key).some((column) => cleared.get(giver)?.values[column] !== undefined)) continue
    const [waiting, awaited] = [early.get(taker), early.get(giver)]
    const parking: WriteStep = { step: 'park', change: giver, columns: key.columns }
    if (!awaited && (giver.kind === 'update' || giver.isLate)) (waiting ? steps : lateParkings).push(parking)
    if (!waiting || !awaited) continue
    getOrAdd(waitsFor, waiting, () => []).push(awaited)
    getOrAdd(parkings, awaited, () => []).push(parking)
  }
  for (const { parked, moved } of layersOfMoves([...early.values()], waitsFor, ({ change }) => change.tenant))
    steps.push(...parked.flatMap((write) => parkings.get(write) ?? []), { step: 'update', writes: moved })
  steps.push(...lateParkings)
  steps.push({ step: 'insert', inserts: changesOf(tenants, 'insert') }, { step: 'update', writes: [...late.values()] })
  return [...steps, { step: 'delete', writes: deletes(true) }]
}

/**
 * The `merge: { one }` flags that a row loses. They are written first, so that no index, constraint or trigger meets
 * two rows with one flag.
 */
function flagsGivenUp({ facts }: TenantChanges, change: Update | Deletion): Values | undefined {
  const { table, row } = change
  const values = row.map((): Values[number] => undefined)
  for (const { column, on, dataset } of facts.cohort.choices) {
    const next =
      change.kind === 'update'
        ? change.values[column]
        : change.isLate
          ? change.facts?.flags?.get(column)?.value
          : undefined
    if (dataset.table === table && row[column] === on && next !== on) values[column] = next
  }
  return values.some((value) => value !== undefined) ? values : undefined
}

/** For each write, the unique keys in which it both takes another row's place and gives up its own. */
function tradingKeys(transfers: readonly Transfer[]): Map<Write, UniqueKey[]> {
  const taken = groupBy(transfers, ({ taker }): Write => taker)
  const trading = new Map<Write, UniqueKey[]>()
  for (const { giver, key } of transfers)
    if (taken.get(giver)?.some((other) => other.key === key)) getOrAdd(trading, giver, () => []).push(key)
  return trading
}

/**
 * Where two parents trade their flagged rows, neither can move first. So such a row is written `off`, without its flag,
 * and then `on`, with its move and the flag again.
 */
function flagsLent(
  { facts }: TenantChanges,
  change: Update,
  keys: readonly UniqueKey[],
): Record<'off' | 'on', Values> | undefined {
  if (keys.length === 0) return undefined
  const { table, row, values } = change
  const held = facts.cohort.choices.filter(
    ({ dataset, column, on }) =>
      dataset.table === table &&
      row[column] === on &&
      rowAfter(change)[column] === on &&
      keys.some((key) => columnsRead(key).includes(column)),
  )
  if (held.length === 0) return undefined
  const choiceAt = (at: number) => held.find(({ column }) => column === at)
  return { off: row.map((_, at) => choiceAt(at)?.off), on: row.map((_, at) => choiceAt(at)?.on ?? values[at]) }
}

/** For an update, the columns in which it links to a value that another of the tenant's writes is yet to make. */
function awaitedLinks(changes: TenantChanges, find: FindTable): (update: Update) => number[] {
  const arriving = new Map<Reference, Set<string>>()
  const isAwaited = (update: Update, reference: Reference): boolean => {
    const isWritten = !update.table.declared && reference.columns.some((column) => update.values[column] !== undefined)
    const parent = isWritten ? referenced(reference, find) : undefined
    if (!parent) return false
    const { table, columns } = parent
    const makesValue = (change: Insert | Update): boolean =>
      change.table === table && columns.some((column) => change.values[column] !== undefined)
    const made = (): string[] =>
      changesOf([changes], 'insert', 'update')
        .filter(makesValue)
        .map((change) => textIn(table, columns, rowAfter(change)))
    return getOrAdd(arriving, reference, () => new Set(made())).has(
      tupleText(table, columns, pick(rowAfter(update), reference.columns)),
    )
  }
  return (update) =>
    concat(update.table.references.filter((reference) => isAwaited(update, reference)).map(({ columns }) => columns))
}

/** What is written before the inserts, and what after. Only a row whose unique values others may need is written twice. */
function splitUpdate({ table, values }: Update, awaited: readonly number[]): [Values | undefined, Values | undefined] {
  if (awaited.length === 0) return [values, undefined]
  const unique = uniqueKeysOf(table).flatMap((key) => columnsRead(key).filter((column) => values[column] !== undefined))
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
