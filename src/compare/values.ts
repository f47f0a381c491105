import type { Key } from '../catalog/keys.js'
import { unique } from '../collections.js'
import { asWritten } from '../package/literal.js'
import { isExactNumber, isJsonObject, type Json } from '../table/json.js'
import { isSameValue, type Outline } from './outline.js'
import type { Pairing } from './records.js'

/** A value as its author wrote it, in plain JSON. A number that a double would round is text. */
export type ShippedValue = null | boolean | number | string | ShippedValue[] | { [key: string]: ShippedValue }

export interface CellChange {
  key: Key
  column: string
  /** Each is absent where that version's record leaves the column out. */
  from?: ShippedValue
  to?: ShippedValue
}

export interface NewRecord {
  key: Key
  /** All but its key. */
  values: Record<string, ShippedValue>
}

/** A limit on each list in a dataset's comparison, such as that of its changed cells. */
export interface Room {
  items: number
  /** Of their values, as JSON. */
  characters: number
}

export const USUAL_ROOM: Room = { items: 50, characters: 200_000 }
export const ALL_ROOM: Room = { items: Number.POSITIVE_INFINITY, characters: Number.POSITIVE_INFINITY }
export const NO_ROOM: Room = { items: 0, characters: 0 }

/**
 * Keeps the items that fit in a `Room`, and counts the rest. Past the limit on their number, items are not even made.
 */
export class Sample<T> {
  readonly items: T[] = []
  omitted = 0
  #characters = 0

  constructor(readonly room: Room) {}

  offer(make: () => T): void {
    const { items, characters } = this.room
    const item = this.items.length + this.omitted < items ? make() : undefined
    const size = item === undefined || characters === Number.POSITIVE_INFINITY ? 0 : JSON.stringify(item).length
    if (item === undefined || this.#characters + size > characters) this.omitted++
    else {
      this.items.push(item)
      this.#characters += size
    }
  }
}

export function changedCells(before: Outline, after: Outline, pairing: Pairing, room: Room): Sample<CellChange> {
  const sample = new Sample<CellChange>(room)
  const columns = unique([...after.fields, ...before.fields])
  for (const [pair, at] of pairing.changed.entries())
    for (const column of columns) {
      const from = before.value(pairing.changedFrom[pair] as number, column)
      const to = after.value(at, column)
      if (!isSameValue(from, to)) sample.offer(() => ({ key: after.keys[at] as Key, column, ...fromAndTo(from, to) }))
    }
  return sample
}

export function newRecords({ keys, key, fields, value }: Outline, added: number[], room: Room): Sample<NewRecord> {
  const sample = new Sample<NewRecord>(room)
  const columns = fields.filter((field) => !key.includes(field))
  for (const at of added)
    sample.offer(() => ({
      key: keys[at] as Key,
      values: Object.fromEntries(
        columns.flatMap((column) => {
          const written = value(at, column)
          return written === undefined ? [] : [[column, shippedValue(written)]]
        }),
      ),
    }))
  return sample
}

export function fromAndTo(from: Json | undefined, to: Json | undefined): Pick<CellChange, 'from' | 'to'> {
  return { ...(from !== undefined && { from: shippedValue(from) }), ...(to !== undefined && { to: shippedValue(to) }) }
}

function shippedValue(written: Json): ShippedValue {
  return plainJson(asWritten(written))
}

function plainJson(value: Json): ShippedValue {
  if (isExactNumber(value)) return value.value
  if (Array.isArray(value)) return value.map(plainJson)
  if (!isJsonObject(value)) return value
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, member]) => (member === undefined ? [] : [[name, plainJson(member)]])),
  )
}
