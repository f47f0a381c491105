/**
 * Groups of items, each after the groups that it needs. The items of a group need each other, directly or not.
 * It recurses once per item, so it is for tables and not for rows.
 */
export function inDependencyOrder<T>(items: readonly T[], needs: (item: T) => Iterable<T>): T[][] {
  const groups: T[][] = []
  const stack: T[] = []
  const reach = new Map<T, number>()
  const visit = (item: T): number => {
    const known = reach.get(item)
    if (known !== undefined) return known
    const position = stack.push(item) - 1
    reach.set(item, position)
    const lowest = Math.min(position, ...[...needs(item)].filter((other) => items.includes(other)).map(visit))
    reach.set(item, lowest)
    if (lowest === position) {
      const group = stack.splice(position)
      for (const member of group) reach.set(member, Number.POSITIVE_INFINITY)
      groups.push(group)
    }
    return lowest
  }
  for (const item of items) visit(item)
  return groups
}

/**
 * Orders moves that each wait for others to make room. A `parked` one steps aside at the start, which breaks a cycle;
 * the moves of one layer can then be made together.
 */
export function layersOfMoves<T>(
  moves: readonly T[],
  waitsFor: ReadonlyMap<T, readonly T[]>,
): { layers: T[][]; parked: Set<T> } {
  const layers: T[][] = []
  const parked = new Set<T>()
  const left = new Set(moves)
  const blocker = (move: T): T | undefined => waitsFor.get(move)?.find((other) => left.has(other) && !parked.has(other))
  while (left.size > 0) {
    const ready = [...left].filter((move) => blocker(move) === undefined)
    for (const move of ready) left.delete(move)
    if (ready.length > 0) layers.push(ready)
    else parkOnePerCycle(left, blocker, parked)
  }
  return { layers, parked }
}

function parkOnePerCycle<T>(moves: Iterable<T>, blocker: (move: T) => T | undefined, parked: Set<T>): void {
  const walks = new Map<T, T>()
  for (const start of moves) {
    let move: T | undefined = start
    for (; move !== undefined && !walks.has(move); move = blocker(move)) walks.set(move, start)
    if (move !== undefined && walks.get(move) === start) parked.add(move)
  }
}
