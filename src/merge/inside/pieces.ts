import { diff3Merge } from 'node-diff3'
import type { Sides } from './three-way.js'

/** Each try searches all three texts. */
const TRIES = 3

/**
 * Usually one side's changes are all above some line that each text has once, and the other's all below it. Each text is
 * then three pieces: that line, all above and all below. They merge as the lines would, and many times faster.
 */
export function mergePieces(sides: Sides): string[] | undefined {
  const pieces = piecesOf(sides)
  if (!pieces) return undefined
  // The library would hash each long text, so it is given their numbers.
  const all = [...pieces.ancestor, ...pieces.current, ...pieces.shipped]
  const numbered = (side: string[]): number[] => side.map((piece) => all.indexOf(piece))
  const regions = diff3Merge(numbered(pieces.current), numbered(pieces.ancestor), numbered(pieces.shipped))
  return regions.length === 1 ? regions[0]?.ok?.map((number) => all[number] as string) : undefined
}

function piecesOf({ ancestor, current, shipped }: Sides): Record<keyof Sides, string[]> | undefined {
  const [own, next] = [commonStart(ancestor, current), commonStart(ancestor, shipped)]
  const upper = own < next ? current : shipped
  let end = ancestor.lastIndexOf('\n', Math.max(own, next) - 1)
  for (let tries = 0; tries < TRIES && end > 0; tries++) {
    const start = ancestor.lastIndexOf('\n', end - 1)
    if (start < 0 || upper.slice(start - ancestor.length) !== ancestor.slice(start)) return undefined
    const line = ancestor.slice(start, end + 1)
    const [one, two, three] = [ancestor, current, shipped].map((text) => cutAt(text, line))
    if (one && two && three) return { ancestor: one, current: two, shipped: three }
    end = start
  }
  return undefined
}

/** `line` has a line end before and after it. Undefined unless the text has it just once. */
function cutAt(text: string, line: string): string[] | undefined {
  const at = text.indexOf(line)
  const isFirstOrLast = text.startsWith(line.slice(1)) || text.endsWith(line.slice(0, -1))
  if (at < 0 || isFirstOrLast || text.includes(line, at + 1)) return undefined
  return [text.slice(0, at), line.slice(1, -1), text.slice(at + line.length)]
}

/** How many characters both start with. Comparing slices is much faster than comparing each character. */
function commonStart(one: string, other: string): number {
  let [low, high] = [0, Math.min(one.length, other.length)]
  while (low < high) {
    const middle = Math.ceil((low + high) / 2)
    if (one.slice(low, middle) === other.slice(low, middle)) low = middle
    else high = middle - 1
  }
  return low
}
