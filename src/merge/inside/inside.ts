import { LIMITS } from '../../package/limits.js'
import type { StrategyName } from '../../package/modes.js'
import { encodeStored, encodeText, isRefusal, tryJson } from '../../table/encode.js'
import { canonicalJson, type Json, parseJson } from '../../table/json.js'
import type { Planned, ValueType } from '../../table/table.js'
import { byKeys } from './json.js'
import { byLines } from './lines.js'
import { byElements } from './set.js'
import type { InsideMerge, Sides, Strategy } from './three-way.js'

const STRATEGIES: Record<StrategyName, Strategy> = { lines: byLines, json: byKeys, set: byElements }

/** How one column's cells are merged. */
export interface Merger {
  strategy: StrategyName
  type: ValueType
  /**
   * How the database may rewrite a list's element as it stores it. `case`: a trigger may change its case and blanks.
   * `spelling`: the column's type may change it in any way.
   */
  rewrites?: 'case' | 'spelling'
}

export type CellSides = { [Side in keyof Sides]: Planned | undefined }

/** The replacement character may stand for stored bytes that are no UTF-8, and writing it back would lose them. */
function isMergeable(value: Planned | undefined): value is string {
  return typeof value === 'string' && value.length <= LIMITS.mergedCharacters && !value.includes('\ufffd')
}

/** Undefined where a value does not suit the strategy, or the result not the column. The cell is then one value. */
export function mergeInside({ strategy, type, rewrites }: Merger, sides: CellSides): InsideMerge | undefined {
  const { ancestor, current, shipped } = sides
  if (!isMergeable(ancestor) || !isMergeable(current) || !isMergeable(shipped)) return undefined
  // An array's rows must all have one length.
  if (type.kind === 'array' && [current, shipped].some((list) => list.startsWith('[['))) return undefined
  const merged = STRATEGIES[strategy].merge({ ancestor, current, shipped })
  if (!merged || (strategy === 'set' && rewrites && mayHideRevoked({ ancestor, current, shipped }, rewrites)))
    return undefined
  const value = type.kind === 'array' ? merged.value : encodeText(type, merged.value)
  const next = merged.overlaps.length > 0 ? encodeStored(type, merged.ancestor) : shipped
  return isRefusal(value) ? undefined : { value, overlaps: merged.overlaps, ancestor: next }
}

/**
 * The author has removed an element that the customer's list lacks, but the list has another that may be the same one
 * as the database rewrote it. Merging would then leave the removed element in.
 */
function mayHideRevoked(sides: Sides, rewrites: Merger['rewrites']): boolean {
  const [ancestor, current, shipped] = [sides.ancestor, sides.current, sides.shipped].map(
    (list) => new Set((parseJson(list) as Json[]).map((element) => canonicalJson(element))),
  ) as [Set<string>, Set<string>, Set<string>]
  const lookOf = (element: string): string => (rewrites === 'case' ? element.toLowerCase().replace(/\s/g, '') : '')
  const strangers = new Set([...current].filter((element) => !ancestor.has(element)).map(lookOf))
  return [...ancestor].some(
    (element) => !shipped.has(element) && !current.has(element) && strangers.has(lookOf(element)),
  )
}

/** The cell holds `value`, and differs from it only in its line ends or in the layout of its JSON. */
export function isRespelling({ strategy, type }: Merger, value: Planned, current: Planned): boolean {
  const mayBe = type.kind === 'text' && value !== current && isMergeable(value) && isMergeable(current)
  return mayBe && STRATEGIES[strategy].isSame(value, current)
}

/** The strategy that a shipped value's looks call for, if any. */
export function strategyFor({ kind }: ValueType, shipped: Planned | undefined): StrategyName | undefined {
  if (typeof shipped !== 'string' || !['text', 'json', 'array'].includes(kind)) return undefined
  const isJson = /^\s*[[{]/.test(shipped) && tryJson(shipped) !== undefined
  if (isJson) return shipped.trimStart().startsWith('[') ? 'set' : 'json'
  return kind === 'text' && shipped.trim().includes('\n') ? 'lines' : undefined
}
