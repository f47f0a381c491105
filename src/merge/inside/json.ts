import { LIMITS } from '../../package/limits.js'
import { type Container, canonical, containerOf, isSameJson, type Member, rebuilt } from './json-text.js'
import type { InsideMerge, Sides, Strategy } from './three-way.js'

/** Merges objects key by key, at any depth. A list is one value. */
export const byKeys: Strategy = { merge: mergeJson, isSame: isSameJson }

/** Undefined where a side has no such key. */
type Values = { [Side in keyof Sides]: string | undefined }
type Merged = Pick<Values, 'ancestor'> & { value: string | undefined; overlaps: string[] }

function mergeJson(sides: Sides): InsideMerge | undefined {
  const suits = Object.values(sides).every((text) => canonical(text) !== undefined)
  return suits ? (mergeValue(sides, []) as InsideMerge) : undefined
}

function mergeValue({ ancestor, current, shipped }: Values, path: readonly string[]): Merged {
  if (isSameJson(ancestor, shipped) || isSameJson(current, shipped))
    return { value: current, ancestor: shipped, overlaps: [] }
  // Where both sides have added an object under one key, each of its keys is new.
  const [before, own, next] = [ancestor ?? '{}', current, shipped].map((text) =>
    text === undefined || path.length >= LIMITS.nesting ? undefined : objectOf(text),
  )
  if (before && own && next) return mergeObjects(before, own, next, path)
  return isSameJson(ancestor, current)
    ? { value: shipped, ancestor: shipped, overlaps: [] }
    : { value: current, ancestor, overlaps: [path.length > 0 ? path.join('.') : 'the whole value'] }
}

interface JsonObjectText extends Container {
  byKey: Map<string, Member>
}

/** An object that has a key twice is merged as one value. */
function objectOf(text: string): JsonObjectText | undefined {
  const object = containerOf(text, '{')
  const byKey = new Map(object?.members.map((member) => [member.key, member]))
  return object && byKey.size === object.members.length ? { ...object, byKey } : undefined
}

function mergeObjects(
  ancestor: JsonObjectText,
  current: JsonObjectText,
  shipped: JsonObjectText,
  path: readonly string[],
): Merged {
  const members = new Map([...current.byKey, ...shipped.byKey, ...ancestor.byKey])
  const merges = [...members.keys()].map((key) => {
    const [before, own, next] = [ancestor, current, shipped].map(({ byKey }) => byKey.get(key)?.value)
    return { key, ...mergeValue({ ancestor: before, current: own, shipped: next }, [...path, key]) }
  })
  const write = (object: JsonObjectText, part: 'value' | 'ancestor'): string => {
    const values = new Map(merges.map((merge) => [merge.key, merge[part]]))
    const withValue = (member: Member): Member[] => {
      const value = values.get(member.key)
      return value === undefined ? [] : [{ ...member, value }]
    }
    const others = [...members.values()].filter(({ key }) => !object.byKey.has(key))
    return rebuilt(object, object.members.flatMap(withValue), others.flatMap(withValue))
  }
  return {
    value: write(current, 'value'),
    ancestor: write(shipped, 'ancestor'),
    overlaps: merges.flatMap(({ overlaps }) => overlaps),
  }
}
