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
