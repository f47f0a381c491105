import { groupBy } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import { type MergeSetting, parentsOf, type StrategyName } from '../package/modes.js'
import { encodeText } from '../table/encode.js'
import {
  type Column,
  columnAt,
  constantDefault,
  tenantColumn,
  UNKNOWN_STORAGE,
  type ValueType,
} from '../table/table.js'
import {
  type BoundDataset,
  type Catalog,
  type Choice,
  isLink,
  placeOf,
  type ShippedRecord,
  shippedOrDefault,
} from './catalog.js'
import { areAlternatives } from './conditions.js'
import { meet, overlap } from './identities.js'
import { keyOf, quotedKey } from './keys.js'

/** The kinds of column that each `merge` setting is for. */
const SUITS: Record<StrategyName | 'one', { kinds: ValueType['kind'][]; inWords: string }> = {
  lines: { kinds: ['text'], inWords: 'text' },
  json: { kinds: ['json', 'text'], inWords: 'JSON' },
  set: { kinds: ['json', 'array', 'text'], inWords: 'a list' },
  one: { kinds: ['boolean', 'integer'], inWords: 'true or false' },
}

/** Gives a dataset its `strategies` and `choices`, and returns what is wrong with them. `columnOf` reports unknown names. */
export function bindMerges(dataset: BoundDataset, columnOf: (name: string) => number | undefined): Problem[] {
  const { authored, table } = dataset
  return [...authored.merges].flatMap(([field, merge]): Problem[] => {
    const column = columnOf(field)
    const parents = parentsOf(merge).flatMap((name) => columnOf(name) ?? [])
    if (column === undefined) return []
    const misfit = whyUnsuited(dataset, column, merge, parents)
    const path = `${authored.place.path}.columns.${field}.merge`
    if (misfit) return [{ code: 'INVALID_SHAPE', ...authored.place, path, field, ...misfit }]
    if (typeof merge === 'string') {
      dataset.strategies.set(column, merge)
      return []
    }
    const choice = {
      column,
      parents: parents.filter((at) => at !== tenantColumn(table)),
      ...flagValues(columnAt(table, column)),
    }
    dataset.choices.push(choice)
    return []
  })
}

function whyUnsuited(
  { authored, table, key, applyOn }: BoundDataset,
  column: number,
  merge: MergeSetting,
  parents: readonly number[],
): Pick<Problem, 'message' | 'hint'> | undefined {
  const name = typeof merge === 'string' ? merge : 'one'
  if (authored.mode !== 'merge')
    return {
      message: `a column is merged only in merge mode, and this is ${authored.mode}`,
      hint: "Set mode: 'merge'.",
    }
  if (applyOn.has(column))
    return { message: 'a column with applyOn is never merged', hint: 'Leave one of the two out.' }
  if (table.secrets.includes(column)) return { message: 'a secret is never compared, so it cannot be merged' }
  if ([...key, ...table.id, tenantColumn(table)].includes(column))
    return { message: 'a column that tells rows apart is one value, and cannot be merged inside' }
  if (parents.includes(column) || parents.some((parent) => parent >= table.columns.length))
    return { message: 'one takes the other columns that hold the parent, such as board_id' }
  const { type, storage } = columnAt(table, column)
  const reference = table.references.find(({ columns }) => columns.includes(column))
  if (reference && !(reference.many && name === 'set'))
    return reference.many
      ? { message: `${quoted(name)} is not for a list of references`, hint: "Use merge: 'set'." }
      : { message: 'a reference is one value, and cannot be merged inside' }
  const { kinds, inWords } = SUITS[name]
  return kinds.includes(type.kind) || storage === UNKNOWN_STORAGE
    ? undefined
    : { message: `${quoted(name)} is for a column that holds ${inWords}, and this one's type is ${type.kind}` }
}

/** Where the column's default is null, as under a plain unique index, that is what the other rows hold. */
function flagValues(column: Column): Pick<Choice, 'on' | 'off'> {
  const [on, off] = ['true', 'false'].map((word) =>
    column.type.kind === 'integer' ? String(Number(word === 'true')) : word,
  )
  return { on: on as string, off: column.nullable && constantDefault(column) === null ? null : (off as string) }
}

/** Gives every record a value in each flag column, and returns what is wrong with the flags. */
export function readFlags(dataset: BoundDataset, all: readonly BoundDataset[]): Problem[] {
  const { choices, records, table } = dataset
  const problems = choices.flatMap((choice) =>
    records.flatMap((record) => readFlag(record, choice, columnAt(table, choice.column).name)),
  )
  return [...problems, ...rivalChoices(dataset, all.slice(0, all.indexOf(dataset)))]
}

/** A record that leaves the flag out does not have it, so that the flag moves with it. */
function readFlag(record: ShippedRecord, { column, on, off }: Choice, field: string): Problem[] {
  const shipped = record.cells[column]
  if (shipped === undefined) {
    const fallback = shippedOrDefault(record, column)
    record.cells[column] = fallback === null || fallback === on || typeof fallback !== 'string' ? off : fallback
    return []
  }
  const flag = typeof shipped === 'string' ? encodeText({ kind: 'boolean' }, shipped) : shipped
  if (flag === null || typeof flag === 'string') return []
  if (typeof shipped === 'string' && columnAt(record.dataset.table, column).storage === UNKNOWN_STORAGE) return []
  return [
    { code: 'INVALID_VALUE', ...placeOf(record), field, message: 'under merge: { one }, it must be true or false' },
  ]
}

/** The records that have a flag which an earlier one with the same parents has. */
function rivalChoices(dataset: BoundDataset, before: readonly BoundDataset[]): Problem[] {
  const { choices, table, global, authored } = dataset
  const others = before.filter((one) => one.table === table && one.global === global && overlap(one.authored, authored))
  return choices.flatMap(({ column, parents, on }) => {
    const holders = new Map<string, ShippedRecord>()
    return [...others, dataset]
      .flatMap(({ records }) => records)
      .flatMap((record): Problem[] => {
        if (record.cells[column] !== on) return []
        const group = groupOf(record, parents)
        const earlier = holders.get(group)
        const rival = earlier && record.dataset === dataset && !areAlternatives(record, earlier) ? earlier : undefined
        holders.set(group, earlier ?? record)
        const message = rival && `${quotedKey(keyOf(rival))} has it too, and merge: { one } allows only one`
        const hint = 'If there is one for each parent, name that column: { one: [COLUMN] }.'
        return message
          ? [{ code: 'INVALID_VALUE', ...placeOf(record), field: columnAt(table, column).name, message, hint }]
          : []
      })
  })
}

function groupOf(record: ShippedRecord, parents: readonly number[]): string {
  const cells = parents.map((parent) => shippedOrDefault(record, parent))
  return JSON.stringify(cells.map((cell) => (isLink(cell) ? cell.targets.map(({ key }) => key) : cell)))
}

/** A warning for each record with a flag that another package gives to a record with the same parents. */
export function contestedChoices({ datasets }: Catalog, other: Catalog): Problem[] {
  return datasets.flatMap((dataset) => {
    const { table, global, choices, dropped } = dataset
    const rivals = other.datasets.filter(
      (one) => one.table === table && one.global === global && !one.dropped && meet(one, dataset),
    )
    if (dropped || rivals.length === 0) return []
    const all = new Map([...rivals.flatMap((one) => one.choices), ...choices].map((one) => [one.column, one]))
    return [...all.values()].flatMap(({ column, parents, on }) => {
      const chosenIn = ({ records }: BoundDataset): ShippedRecord[] =>
        records.filter(({ cells }) => cells[column] === on)
      const theirs = groupBy(rivals.flatMap(chosenIn), (record) => groupOf(record, parents))
      return chosenIn(dataset).flatMap((record): Problem[] => {
        const rival = theirs.get(groupOf(record, parents))?.find((one) => !areAlternatives(record, one))
        if (!rival) return []
        const message = `the package ${quoted(other.package)} gives it to ${quotedKey(keyOf(rival))}, and the row that has it first keeps it`
        const hint = 'Choose it in only one of the packages.'
        return [{ code: 'FLAG_KEPT', ...placeOf(record), field: columnAt(table, column).name, message, hint }]
      })
    })
  })
}
