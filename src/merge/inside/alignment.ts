import { LCS } from 'node-diff3'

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

/** A side's changes, each widened to the nearest lines that are paired alike from the top and from the bottom. */
function spansOf(ancestor: Lines, side: Lines): Span[] {
  const fromTop = new Map(pairsOf(ancestor, side))
  const pairs = pairsOf(side.toReversed(), ancestor.toReversed())
    .map(([own, line]) => [ancestor.length - 1 - line, side.length - 1 - own] as const)
    .filter(([line, own]) => fromTop.get(line) === own)
  const spans: Span[] = []
  let [start, from] = [0, 0]
  for (const [end, to] of [...pairs, [ancestor.length, side.length] as const]) {
    if (end > start || to > from) spans.push({ start, end, lines: side.slice(from, to) })
    ;[start, from] = [end + 1, to + 1]
  }
  return spans
}

/** The positions of the lines that both have in common, the last first. */
function pairsOf(one: Lines, other: Lines): [number, number][] {
  const pairs: [number, number][] = []
  for (let link = LCS(one, other); link.chain; link = link.chain) pairs.push([link.buffer1index, link.buffer2index])
  return pairs
}
