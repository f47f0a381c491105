import { diff3MergeRegions } from 'node-diff3'
import { getOrAdd } from '../../collections.js'
import { LIMITS } from '../../package/limits.js'
import { areEqual, doubtsOf } from './alignment.js'
import { mergePieces } from './pieces.js'
import type { InsideMerge, Sides, Strategy } from './three-way.js'

const LINE_END = /\r?\n/g

/** Merges as git does. Where changes overlap or touch, or could do, the customer's text stays whole. */
export const byLines: Strategy = { merge: mergeLines, isSame: (one, other) => bare(one) === bare(other) }

function mergeLines(sides: Sides): InsideMerge | undefined {
  if (Object.values(sides).some(hasTooManyLines)) return undefined
  const pieces = mergePieces({
    ancestor: bare(sides.ancestor),
    current: bare(sides.current),
    shipped: bare(sides.shipped),
  })
  const { lines, overlaps } = pieces ? { lines: pieces, overlaps: [] } : lineByLine(sides)
  return overlaps.length > 0
    ? { value: sides.current, overlaps, ancestor: sides.ancestor }
    : { value: lines.length > 0 ? withLineEnds(lines.join('\n'), sides) : '', overlaps, ancestor: sides.shipped }
}

function lineByLine(sides: Sides): { lines: string[]; overlaps: string[] } {
  const [ancestor, current, shipped] = [linesOf(sides.ancestor), linesOf(sides.current), linesOf(sides.shipped)]
  const [lines, overlaps]: [string[], string[]] = [[], []]
  for (const region of diff3MergeRegions(current, ancestor, shipped)) {
    if (region.stable) lines.push(...region.bufferContent)
    else if (areEqual(region.aContent, region.bContent)) lines.push(...region.aContent)
    else overlaps.push(linesInWords(region.aStart, region.aLength))
  }
  if (overlaps.length > 0) return { lines, overlaps }
  return {
    lines,
    overlaps: doubtsOf(ancestor, current, shipped).map(({ start, length }) => linesInWords(start, length)),
  }
}

function hasTooManyLines(text: string): boolean {
  let lines = 0
  for (let at = 0; at < text.length && lines <= LIMITS.mergedLines; lines++)
    at = text.indexOf('\n', at) + 1 || text.length
  return lines > LIMITS.mergedLines
}

/** The text with plain line ends, and none after its last line. */
function bare(text: string): string {
  const plain = text.includes('\r') ? text.replaceAll('\r\n', '\n') : text
  return plain.endsWith('\n') ? plain.slice(0, -1) : plain
}

function linesOf(text: string): string[] {
  return text === '' ? [] : bare(text).split('\n')
}

/** Lines count from 1, in the customer's text. Where the customer deleted them, it is the line that follows. */
function linesInWords(start: number, length: number): string {
  return length > 1 ? `lines ${start + 1}-${start + length}` : `line ${start + 1}`
}

/** Each of the customer's lines keeps its end, and a new line ends as their first does. */
function withLineEnds(text: string, { ancestor, current, shipped }: Sides): string {
  const isEnded = (side: string): boolean => side.endsWith('\n')
  // A blank last line is no line without its end.
  const endsLast = text === '' || isEnded(text) || isEnded(isEnded(current) === isEnded(ancestor) ? shipped : current)
  const model = current.includes('\n') ? current : shipped
  if (!model.includes('\r')) return endsLast ? `${text}\n` : text
  const [lines, own] = [text.split('\n'), linesOf(current)]
  const [usual = '\n'] = model.match(LINE_END) ?? []
  const ends = new Map<string, string[]>()
  for (const [at, end] of (current.match(LINE_END) ?? []).entries()) getOrAdd(ends, own[at] ?? '', () => []).push(end)
  const endOf = (line: string, at: number): string =>
    at === lines.length - 1 && !endsLast ? '' : (ends.get(line)?.shift() ?? usual)
  return lines.map((line, at) => line + endOf(line, at)).join('')
}
