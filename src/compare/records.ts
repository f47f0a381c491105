import { type Key, keyLabel } from '../catalog/keys.js'
import { getOrAdd, groupBy, unique } from '../collections.js'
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
  const unmatched = all(after).filter((at) => {
    // Records may share a key under different conditions.
    const twins = left.get(identity(after, at)) ?? []
    const alike = twins.findIndex((other) => isSameValue(before.value(other, CONDITION), after.value(at, CONDITION)))
    const [twin] = twins.splice(Math.max(alike, 0), 1)
    if (twin === undefined) return true
    if (fields.some((field) => !isSameValue(before.value(twin, field), after.value(at, field)))) {
      changedFrom.push(twin)
      changed.push(at)
    }
    return false
  })
  const byKey = { added: unmatched, removed: [...left.values()].flat(), changed, changedFrom }
  if (goByContent(before, after)) return byKey
  const renamed = pairLeftOvers(byKey, keyIn(before), formerKeysIn(after))
  // A record that goes back to a key that it had, as in a rollback, needs no `$was`.
  return pairLeftOvers(renamed, formerKeysIn(before), keyIn(after))
}

/** The keys that the record at a position may go by. */
type KeysAt = (at: number) => Key[]

/** Makes a changed record of each removed and added one that have a key in common. */
export function pairLeftOvers(pairing: Pairing, ofRemoved: KeysAt, ofAdded: KeysAt): Pairing {
  if (pairing.added.length === 0 || pairing.removed.length === 0) return pairing
  const holders = new Map<string, number[]>()
  for (const old of pairing.removed)
    for (const key of ofRemoved(old)) getOrAdd(holders, keyLabel(key), (): number[] => []).push(old)
  const twins = new Map<number, number>()
  const added = pairing.added.filter((at) => {
    const twin = ofAdded(at)
      .flatMap((key) => holders.get(keyLabel(key)) ?? [])
      .find((old) => !twins.has(old))
    if (twin !== undefined) twins.set(twin, at)
    return twin === undefined
  })
  return {
    added,
    removed: pairing.removed.filter((old) => !twins.has(old)),
    changed: [...pairing.changed, ...twins.values()],
    changedFrom: [...pairing.changedFrom, ...twins.keys()],
  }
}

function keyIn({ keys }: Outline): KeysAt {
  return (at) => [keys[at] as Key]
}

function formerKeysIn({ dataset }: Outline): KeysAt {
  return (at) => formerKeys(dataset.records[at]?.[FORMER_KEYS])
}

function content({ fields, value }: Outline, at: number): string {
  return canonicalJson(Object.fromEntries(fields.map((field) => [field, value(at, field)])))
}

function formerKeys(was: Json | undefined): Key[] {
  const candidates = was === undefined ? [] : [was, ...(Array.isArray(was) ? was : [])]
  return candidates.map(asKey).filter((key) => key !== undefined)
}
