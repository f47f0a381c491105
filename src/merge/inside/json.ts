import { filterMap } from '../../collections.js'
import { type Container, canonical, isSameJson, type JsonText, type Member, readJson, rebuilt } from './json-text.js'
import type { InsideMerge, Sides, Strategy } from './three-way.js'

/** Merges objects key by key, at any depth. A list is one value. */
export const byKeys: Strategy = { merge: mergeJson, isSame: isSameJson }

/** Undefined where a side has no such key. */
type Values = { [Side in keyof Sides]: JsonText | undefined }
type Merged = Record<'value' | 'ancestor', JsonText | undefined>

interface Keyed extends Container {
  byKey: Map<string, Member>
}

const NO_KEYS: Keyed = { start: '{', end: '}', members: [], byKey: new Map() }

function mergeJson(sides: Sides): InsideMerge | undefined {
  const values = {
    ancestor: readJson(sides.ancestor),
    current: readJson(sides.current),
    shipped: readJson(sides.shipped),
  }
  if (Object.values(values).includes(undefined)) return undefined
  const overlaps: string[] = []
  const { value, ancestor } = mergeValue(values, undefined, overlaps)
  return value && ancestor && { value: value.text, ancestor: ancestor.text, overlaps }
}

/** Adds the path of each key that is in conflict to `overlaps`. */
function mergeValue({ ancestor, current, shipped }: Values, path: string | undefined, overlaps: string[]): Merged {
  const kept = { value: current, ancestor: shipped }
  if (ancestor?.text === shipped?.text || current?.text === shipped?.text) return kept
  // Where both sides have added an object under one key, each of its keys is new.
  const objects = [ancestor ? keyed(ancestor) : NO_KEYS, keyed(current), keyed(shipped)] as const
  if (objects[0] && objects[1] && objects[2]) return mergeObjects([objects[0], objects[1], objects[2]], path, overlaps)
  const [before, own, next] = [ancestor, current, shipped].map((value) => value && canonical(value))
  if (before === next || own === next) return kept
  if (before === own) return { value: shipped, ancestor: shipped }
  overlaps.push(path ?? 'the whole value')
  return { value: current, ancestor }
}

/** An object that has a key twice is merged as one value. */
function keyed(value: JsonText | undefined): Keyed | undefined {
  if (!value?.object) return undefined
  const { start, end, members } = value.object
  const byKey = new Map(members.map((member) => [member.key, member]))
  return byKey.size === members.length ? { start, end, members, byKey } : undefined
}

function mergeObjects(objects: [Keyed, Keyed, Keyed], path: string | undefined, overlaps: string[]): Merged {
  const [ancestor, current, shipped] = objects
  const merges = new Map<string, Merged>()
  for (const { key } of [...current.members, ...shipped.members, ...ancestor.members]) {
    if (merges.has(key)) continue
    const [before, own, next] = objects.map(({ byKey }) => byKey.get(key)?.value)
    const place = path === undefined ? key : `${path}.${key}`
    merges.set(key, mergeValue({ ancestor: before, current: own, shipped: next }, place, overlaps))
  }
  const write = (part: keyof Merged, object: Keyed, source: Keyed): JsonText => {
    const withValue = ({ key, lead, trail }: Member): Member | undefined => {
      const value = merges.get(key)?.[part]
      return value && { key, lead, value, trail }
    }
    const others = source.members.filter(({ key }) => !object.byKey.has(key))
    return { text: rebuilt(object, filterMap(object.members, withValue), filterMap(others, withValue)) }
  }
  return { value: write('value', current, shipped), ancestor: write('ancestor', shipped, ancestor) }
}
