import { canonical, containerOf, isSameJson, type Member, rebuilt } from './json-text.js'
import type { InsideMerge, Sides, Strategy } from './three-way.js'

/** Merges JSON lists. Each side's additions and removals count, and the author's additions come last. */
export const byElements: Strategy = { merge: mergeSet, isSame: isSameJson }

function mergeSet(sides: Sides): InsideMerge | undefined {
  const [ancestor, current, shipped] = [sides.ancestor, sides.current, sides.shipped].map((text) =>
    canonical(text) === undefined ? undefined : containerOf(text, '['),
  )
  if (!ancestor || !current || !shipped) return undefined
  const [before, own, next] = [elementsOf(ancestor.members), elementsOf(current.members), elementsOf(shipped.members)]
  const isRevoked = (element: string | undefined): boolean => before.has(element) && !next.has(element)
  const kept = current.members.filter(({ value }) => !isRevoked(canonical(value)))
  const added = [...next].flatMap(([element, member]) => (before.has(element) || own.has(element) ? [] : [member]))
  return { value: rebuilt(current, kept, added), overlaps: [], ancestor: sides.shipped }
}

function elementsOf(members: readonly Member[]): Map<string | undefined, Member> {
  return new Map(members.map((member) => [canonical(member.value), member]))
}
