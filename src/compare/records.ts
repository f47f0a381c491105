import { type Key, keyLabel } from '../catalog/keys.js'
import { groupBy, unique } from '../collections.js'
import { CONDITION, FORMER_KEYS } from '../package/definition.js'
import { canonicalJson, type Json } from '../table/json.js'
import { asKey, isSameValue, type Outline } from './outline.js'

/** What became of a dataset's records, by their positions. */
export interface Pairing {
  added: number[]
  removed: number[]
  /** In the incoming version and, in the same order, in the installed one. */
  changed: number[]
  changedFrom: number[]
}

/** In `insert` mode a record is known by its content, and not by its key. */
export function goByContent(before: Outline, after: Outline): boolean {
  return before.dataset.mode === 'insert' || after.dataset.mode === 'insert'
}

export function pairRecords(before: Outline | undefined, after: Outline | undefined): Pairing {
  const all = (one: Outline | undefined): number[] => one?.keys.map((_, at) => at) ?? []
  if (!before || !after) return { added: all(after), removed: all(before), changed: [], changedFrom: [] }
  const identity = goByContent(before, after) ? content : ({ keys }: Outline, at: number) => keyLabel(keys[at] as Key)
  const left = groupBy(before.keys.keys(), (at) => identity(before, at))
  const fields = unique([...after.fields, ...before.fields])
  const [changed, changedFrom]: [number[], number[]] = [[], []]
  const noteChange = (twin: number, at: number): void => {
    changedFrom.push(twin)
    changed.push(at)
  }
  const unmatched = all(after).filter((at) => {
    // Records may share a key under different conditions.
    const twins = left.get(identity(after, at)) ?? []
    const alike = twins.findIndex((other) => isSameValue(before.value(other, CONDITION), after.value(at, CONDITION)))
    const [twin] = twins.splice(Math.max(alike, 0), 1)
    if (twin === undefined) return true
    if (fields.some((field) => !isSameValue(before.value(twin, field), after.value(at, field)))) noteChange(twin, at)
    return false
  })
  const added = unmatched.filter((at) => {
    const twin = formerKeys(after.dataset.records[at]?.[FORMER_KEYS])
      .map((former) => left.get(keyLabel(former)))
      .find((twins) => twins?.length)
      ?.shift()
    if (twin !== undefined) noteChange(twin, at)
    return twin === undefined
  })
  return { added, removed: [...left.values()].flat(), changed, changedFrom }
}

function content({ fields, value }: Outline, at: number): string {
  return canonicalJson(Object.fromEntries(fields.map((field) => [field, value(at, field)])))
}

function formerKeys(was: Json | undefined): Key[] {
  const candidates = was === undefined ? [] : [was, ...(Array.isArray(was) ? was : [])]
  return candidates.map(asKey).filter((key) => key !== undefined)
}
