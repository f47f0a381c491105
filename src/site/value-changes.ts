import { diffArrays } from 'diff/lib/diff/array.js'
import { structuredPatch } from 'diff/lib/patch/create.js'
import { unique } from '../collections.js'
import type { ShippedValue } from '../compare/values.js'
import { count } from '../errors/wording.js'
import { expressionSource } from '../package/expression.js'
import { isRef } from '../package/refs.js'
import { tryJson } from '../table/encode.js'
import { canonicalJson, isExactNumber, isJsonObject, type Json, type JsonObject } from '../table/json.js'

// Puts a value's change into words: "from → to" where that is short, else a diff of its lines or of its keys.

/** A line under a difference. One with a blank sign is context, or a remark. */
export interface DetailLine {
  sign: '+' | '-' | '~' | ' '
  text: string
}

export interface ValueChange {
  /** Fits on the line that names the value. */
  summary?: string
  lines: DetailLine[]
}

type Maybe = Json | undefined

const VALUE_SHOWN = 60
const LINE_SHOWN = 160
const LINES_SHOWN = 30
/** Characters kept before the spot where two long lines part. */
const LEAD = 30
/** A diff takes time by the square of its edits. Beyond this many, all of the old is shown as replaced. */
const MAX_EDITS = 1000

export function valueChange(from: ShippedValue | undefined, to: ShippedValue | undefined, full: boolean): ValueChange {
  const lines = isShort(from) && isShort(to) && !bothHaveKeys(from, to) ? [] : longChange(from, to, full)
  if (lines.length === 0) return { summary: fromTo(from, to, full), lines }
  const rest = full ? [] : lines.splice(LINES_SHOWN)
  return { lines: rest.length > 0 ? [...lines, { sign: ' ', text: `…and ${count(rest.length, 'more line')}` }] : lines }
}

export function valueText(value: Maybe, full: boolean): string {
  const text = spelled(value)
  return full ? text : excerpt(text, '', VALUE_SHOWN)
}

/** As JSON, so that null, "null" and stray spaces can be told apart. */
function spelled(value: Maybe): string {
  if (value === undefined) return '(not set)'
  const source = expressionSource(value)
  if (source !== undefined) return `cel\`${source}\``
  return isRef(value) ? `ref(${canonicalJson(value.object)}, ${canonicalJson(value.key)})` : canonicalJson(value)
}

function fromTo(from: Maybe, to: Maybe, full: boolean): string {
  const [old, now] = [spelled(from), spelled(to)]
  return full ? `${old} → ${now}` : `${excerpt(old, now, VALUE_SHOWN)} → ${excerpt(now, old, VALUE_SHOWN)}`
}

function isShort(value: Maybe): boolean {
  return spelled(value).length <= VALUE_SHOWN && !(typeof value === 'string' && value.includes('\n'))
}

function hasKeys(value: Maybe): value is JsonObject {
  return isJsonObject(value) && expressionSource(value) === undefined && !isRef(value)
}

function bothHaveKeys(from: Maybe, to: Maybe): boolean {
  return hasKeys(asJson(from)) && hasKeys(asJson(to))
}

/** A CSV file, or a text column, holds JSON as text. */
function asJson(value: Maybe): Maybe {
  const parsed = typeof value === 'string' && /^\s*[[{]/.test(value) ? tryJson(value) : undefined
  return parsed === undefined || isExactNumber(parsed) ? value : parsed
}

function longChange(from: Maybe, to: Maybe, full: boolean): DetailLine[] {
  const [old, now] = [asJson(from), asJson(to)]
  const isJson = bothHaveKeys(old, now) || (Array.isArray(old) && Array.isArray(now))
  const keys = isJson ? changedKeys('', old, now, full) : []
  if (keys.length > 0) return keys
  if (typeof from === 'string' && typeof to === 'string') return changedLines(from, to, full)
  const whole = (sign: '+' | '-', value: Maybe): DetailLine[] =>
    (typeof value === 'string' && !isShort(value) ? value.split('\n') : [spelled(value)]).map((text) => ({
      sign,
      text: full ? text : excerpt(text, '', LINE_SHOWN),
    }))
  return [...whole('-', from), ...whole('+', to)]
}

function changedKeys(path: string, from: Maybe, to: Maybe, full: boolean): DetailLine[] {
  const named = (text: string): string => (path ? `${path}: ${text}` : text)
  if (from === undefined) return to === undefined ? [] : [{ sign: '+', text: named(valueText(to, full)) }]
  if (to === undefined) return [{ sign: '-', text: named(valueText(from, full)) }]
  if (canonicalJson(from) === canonicalJson(to)) return []
  if (hasKeys(from) && hasKeys(to)) {
    const member = (holder: JsonObject, key: string): Maybe => (Object.hasOwn(holder, key) ? holder[key] : undefined)
    return unique([...Object.keys(from), ...Object.keys(to)]).flatMap((key) =>
      changedKeys(pathTo(path, key), member(from, key), member(to, key), full),
    )
  }
  if (Array.isArray(from) && Array.isArray(to)) return changedItems(path, from, to, full)
  return [{ sign: '~', text: named(fromTo(from, to, full)) }]
}

function pathTo(path: string, key: string): string {
  const name = /^[\w$-]{1,60}$/.test(key) ? key : excerpt(JSON.stringify(key), '', VALUE_SHOWN)
  return path ? `${path}.${name}` : name
}

/** An item that is put in or taken out doesn't make changes of those after it. */
function changedItems(path: string, from: Json[], to: Json[], full: boolean): DetailLine[] {
  const runs = diffArrays(from.map(canonicalJson), to.map(canonicalJson), { maxEditLength: MAX_EDITS }) ?? [
    { removed: true, added: false, count: from.length },
    { removed: false, added: true, count: to.length },
  ]
  const lines: DetailLine[][] = []
  let [old, now] = [0, 0]
  for (const [at, { added, removed, count: length }] of runs.entries()) {
    // A run of new items that follows a run of removed ones takes their places.
    if (added && runs[at - 1]?.removed) continue
    const next = runs[at + 1]
    const [gone, fresh] = [added ? 0 : length, removed ? (next?.added ? next.count : 0) : length]
    for (let step = 0; (added || removed) && step < Math.max(gone, fresh); step++) {
      const [before, after] = [step < gone ? from[old + step] : undefined, step < fresh ? to[now + step] : undefined]
      lines.push(changedKeys(`${path}[${(step < fresh ? now : old) + step}]`, before, after, full))
    }
    old += gone
    now += fresh
  }
  return lines.flat()
}

function changedLines(from: string, to: string, full: boolean): DetailLine[] {
  const options = { context: 2, maxEditLength: MAX_EDITS }
  const marked = (sign: string, text: string): string[] => text.split('\n').map((line) => sign + line)
  const hunks = structuredPatch('', '', `${from}\n`, `${to}\n`, '', '', options)?.hunks ?? [
    { newStart: 1, lines: [...marked('-', from), ...marked('+', to)] },
  ]
  return hunks.flatMap(({ newStart, lines }): DetailLine[] => {
    const sides = { '-': lines.filter((line) => line[0] === '-'), '+': lines.filter((line) => line[0] === '+') }
    const seen = { '-': 0, '+': 0 }
    const shown = lines.map((line): DetailLine => {
      const [sign, text] = [line[0] as '+' | '-' | ' ', line.slice(1)]
      const counterpart = sign === ' ' ? '' : (sides[sign === '+' ? '-' : '+'][seen[sign]++]?.slice(1) ?? '')
      return { sign, text: full ? text : excerpt(text, counterpart, LINE_SHOWN) }
    })
    return newStart > 1 ? [{ sign: ' ', text: `@@ line ${newStart}` }, ...shown] : shown
  })
}

/** A long text is cut around the spot where it parts from `other`, so that the cut never hides that they differ. */
function excerpt(text: string, other: string, length: number): string {
  if (text.length <= length) return text
  let shared = 0
  while (shared < text.length && text[shared] === other[shared]) shared++
  const start = shared > length - LEAD / 2 ? shared - LEAD : 0
  // A cut may fall inside a character that takes two code units.
  const kept = text.slice(start, start + length).replace(/^\p{Cs}|\p{Cs}$/gu, '')
  const end = start + length < text.length ? '…' : ''
  return `${start > 0 ? '…' : ''}${kept}${end} (${count(text.length, 'character')})`
}
