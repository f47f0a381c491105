import { quotedLabel } from '../errors/wording.js'
import { folded, type Table, tupleText, type Value } from '../table/table.js'
import {
  isLink,
  type Link,
  type LinkTarget,
  labelColumn,
  NO_SLOT,
  type Shipped,
  type ShippedRecord,
} from './catalog.js'

/** A record's key as reports show it: a list for a composite key. */
export type Key = string | (string | null)[]

type KeyPart = string | number | bigint | boolean
/** A key as a program may give it. */
export type KeyInput = KeyPart | readonly (KeyPart | null)[]

export type TargetText = (target: LinkTarget, link: Link) => string

const asWritten: TargetText = (target) => target.key

/** A reference in a key counts as its target, so it survives the target's rename. */
export const bySlot: TargetText = ({ identity, key }) =>
  identity && identity.slot !== NO_SLOT ? `\0${identity.slot}` : key

export function shippedText(shipped: Shipped, targetText: TargetText = asWritten): Value {
  if (typeof shipped !== 'object' || shipped === null) return shipped
  if (!isLink(shipped)) return `cel(${shipped.source})`
  if (shipped.template)
    return shipped.template + JSON.stringify(shipped.targets.map((target) => targetText(target, shipped)))
  return shipped.targets.length === 1
    ? targetText(shipped.targets[0] as LinkTarget, shipped)
    : JSON.stringify(shipped.targets.map((target) => targetText(target, shipped)))
}

/** One string for a key's values, equal where the table's columns find them equal. */
export function keyText(table: Table, columns: readonly number[], values: readonly Value[]): string {
  const only = values.length === 1 ? values[0] : undefined
  if (typeof only === 'string') return folded(table.columns[columns[0] as number]?.type, only)
  return tupleText(table, columns, values)
}

/** Undefined where the record leaves one of the columns out. */
export function keyValues(
  { cells }: ShippedRecord,
  columns: readonly number[],
  targetText?: TargetText,
): Value[] | undefined {
  if (columns.some((column) => cells[column] === undefined)) return undefined
  return columns.map((column) => shippedText(cells[column] as Shipped, targetText))
}

/** What identifies a record by `columns` or, where there are none, by its content. */
export function identityText(
  record: ShippedRecord,
  columns: readonly number[],
  targetText?: TargetText,
): string | undefined {
  const { table } = record.dataset
  if (columns.length > 0) {
    const values = keyValues(record, columns, targetText)
    return values && keyText(table, columns, values)
  }
  const isContent = (column: number): boolean => column !== labelColumn(table) && !table.secrets.includes(column)
  return JSON.stringify(
    record.cells.flatMap((shipped, column) =>
      shipped !== undefined && isContent(column) ? [column, shippedText(shipped, targetText)] : [],
    ),
  )
}

/** A record that has no key goes by its position. */
export function keyOf(record: ShippedRecord): Key {
  const values = keyValues(record, record.dataset.nameColumns)
  if (!values || values.every((value) => value === null)) return `#${record.index + 1}`
  return values.length === 1 ? (values[0] as string) : values
}

export function quotedKey(key: Key): string {
  return typeof key === 'string' ? quotedLabel(key) : keyLabel(key)
}

export function keyLabel(key: Key): string {
  return typeof key === 'string' ? key : JSON.stringify(key)
}

export function someKeys(keys: readonly Key[], shown = 5): string {
  return `${keys.slice(0, shown).map(keyLabel).join(', ')}${keys.length > shown ? ', …' : ''}`
}
