import { diff3MergeRegions } from 'node-diff3'
import { getOrAdd } from '../../collections.js'
import { LIMITS } from '../../package/limits.js'
import type { InsideMerge, Sides, Strategy } from './three-way.js'

const LINE_END = /\r?\n/g

/** Merges as git does. Where changes overlap or touch, the customer's text stays whole. */
export const byLines: Strategy = { merge: mergeLines, isSame: (one, other) => bare(one) === bare(other) }

function mergeLines(sides: Sides): InsideMerge | undefined {
  const [ancestor, current, shipped] = [linesOf(sides.ancestor), linesOf(sides.current), linesOf(sides.shipped)]
  if ([ancestor, current, shipped].some(({ length }) => length > LIMITS.mergedLines)) return undefined
  const [lines, overlaps]: [string[][], string[]] = [[], []]
  for (const region of diff3MergeRegions(current, ancestor, shipped)) {
    if (region.stable) lines.push(region.bufferContent)
    else if (areEqual(region.aContent, region.bContent)) lines.push(region.aContent)
    else overlaps.push(linesInWords(region.aStart, region.aLength))
  }
  return overlaps.length > 0
    ? { value: sides.current, overlaps, ancestor: sides.ancestor }
    : { value: withLineEnds(([] as string[]).concat(...lines), current, sides), overlaps, ancestor: sides.shipped }
}

/** The text with plain line ends, and none after its last line. */
function bare(text: string): string {
  const plain = text.includes('\r') ? text.replaceAll('\r\n', '\n') : text
  return plain.endsWith('\n') ? plain.slice(0, -1) : plain
}

function linesOf(text: string): string[] {
  return text === '' ? [] : bare(text).split('\n')
}

function areEqual(one: readonly string[], other: readonly string[]): boolean {
  return one.length === other.length && one.every((line, at) => line === other[at])
}

/** Lines count from 1, in the customer's text. Where the customer deleted them, it is the line that follows. */
function linesInWords(start: number, length: number): string {
  return length > 1 ? `lines ${start + 1}-${start + length}` : `line ${start + 1}`
}

/** Each of the customer's lines keeps its end, and a new line ends as their first does. */
function withLineEnds(lines: readonly string[], own: readonly string[], { ancestor, current, shipped }: Sides): string {
  const isEnded = (text: string): boolean => text.endsWith('\n')
  const endsLast = lines.length > 0 && isEnded(isEnded(current) === isEnded(ancestor) ? shipped : current)
  const model = current.includes('\n') ? current : shipped
  if (!model.includes('\r')) return lines.join('\n') + (endsLast ? '\n' : '')
  const [usual = '\n'] = model.match(LINE_END) ?? []
  const ends = new Map<string, string[]>()
  for (const [at, end] of (current.match(LINE_END) ?? []).entries()) getOrAdd(ends, own[at] ?? '', () => []).push(end)
  const endOf = (line: string, at: number): string =>
    at === lines.length - 1 && !endsLast ? '' : (ends.get(line)?.shift() ?? usual)
  return lines.map((line, at) => line + endOf(line, at)).join('')
}
