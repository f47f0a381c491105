import { canonical, isSameJson, type Member, readJson, rebuilt } from './json-text.js'
import type { InsideMerge, Sides, Strategy } from './three-way.js'

/** Merges JSON lists. Each side's additions and removals count, and the author's additions come last. */
export const byElements: Strategy = { merge: mergeSet, isSame: isSameJson }

function mergeSet(sides: Sides): InsideMerge | undefined {
  const [ancestor, current, shipped] = [sides.ancestor, sides.current, sides.shipped].map(
    (text) => readJson(text)?.list,
  )
  if (!ancestor || !current || !shipped) return undefined
  const elements = current.members.map(({ value }) => canonical(value))
  const [before, own, next] = [elementsOf(ancestor.members), new Set(elements), elementsOf(shipped.members)]
  const isRevoked = elements.map((element) => before.has(element) && !next.has(element))
  const kept = current.members.filter((_, at) => !isRevoked[at])
  const added = [...next].flatMap(([element, member]) => (before.has(element) || own.has(element) ? [] : [member]))
  return { value: rebuilt(current, kept, added), overlaps: [], ancestor: sides.shipped }
}

function elementsOf(members: readonly Member[]): Map<string, Member> {
  return new Map(members.map((member) => [canonical(member.value), member]))
}
