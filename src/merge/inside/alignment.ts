import { getOrAdd } from '../../collections.js'

// Where lines repeat, a diff can be aligned in several ways. The library takes one of them, and git may take another.

type Lines = readonly string[]

/** The ancestor's lines from `start` up to `end`, and what a side has in their place. */
interface Span {
  start: number
  end: number
  lines: Lines
}

export function areEqual(one: Lines, other: Lines): boolean {
  return one.length === other.length && one.every((line, at) => line === other[at])
}

/**
 * The lines of `current` where it is a guess how the two sides' changes fit together. If the customer has deleted one of
 * three blank lines and the author has put a line among them, nothing tells whether it was one above that line or below.
 */
export function doubtsOf(ancestor: Lines, current: Lines, shipped: Lines): { start: number; length: number }[] {
  const others = spansOf(ancestor, shipped)
  let shift = 0
  return spansOf(ancestor, current).flatMap((own) => {
    const start = own.start + shift
    shift += own.lines.length - (own.end - own.start)
    const isAlike = (other: Span): boolean =>
      other.start === own.start && other.end === own.end && areEqual(other.lines, own.lines)
    const isInDoubt = others.some((other) => other.start < own.end && own.start < other.end && !isAlike(other))
    return isInDoubt ? [{ start, length: own.lines.length }] : []
  })
}

/** A side's changes, each widened to the nearest lines that all shortest diffs pair alike. */
function spansOf(ancestor: Lines, side: Lines): Span[] {
  const numbers = new Map<string, number>()
  const numbered = (lines: Lines): number[] => lines.map((line) => getOrAdd(numbers, line, () => numbers.size))
  const [before, after] = [numbered(ancestor), numbered(side)]
  // Every other shortest diff lies between these two.
  const [deletingFirst, insertingFirst] = [pairsOf(before, after), pairsOf(after, before)]
  const pairs = [...deletingFirst].filter(([line, own]) => insertingFirst.get(own) === line)
  const spans: Span[] = []
  let [start, from] = [0, 0]
  for (const [end, to] of [...pairs, [ancestor.length, side.length] as const]) {
    if (end > start || to > from) spans.push({ start, end, lines: side.slice(from, to) })
    ;[start, from] = [end + 1, to + 1]
  }
  return spans
}

/** The positions that are paired by the shortest diff that skips the lines of `one` as early as it can. */
function pairsOf(one: readonly number[], other: readonly number[]): Map<number, number> {
  const width = other.length + 1
  const table = new Uint16Array((one.length + 1) * width)
  /** How many lines the two have in common from these positions on. */
  const common = (at: number, to: number): number => table[at * width + to] ?? 0
  for (let at = one.length - 1; at >= 0; at--)
    for (let to = other.length - 1; to >= 0; to--)
      table[at * width + to] =
        one[at] === other[to] ? common(at + 1, to + 1) + 1 : Math.max(common(at + 1, to), common(at, to + 1))
  const pairs = new Map<number, number>()
  for (let at = 0, to = 0; common(at, to) > 0; ) {
    if (common(at + 1, to) === common(at, to)) at++
    else if (one[at] === other[to]) pairs.set(at++, to++)
    else to++
  }
  return pairs
}
