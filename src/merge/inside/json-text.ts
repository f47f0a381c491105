import { createScanner } from 'jsonc-parser/lib/umd/impl/scanner.js'
import { encodeText, isRefusal } from '../../table/encode.js'

// Parsing JSON would lose the order of its keys, its layout and the spelling of its numbers. So it is merged as text.

/** An object's member or a list's element, as it was written. */
export interface Member {
  /** In a list it is empty. */
  key: string
  /** All between the comma and the value: blanks, and the key with its colon. */
  lead: string
  value: string
  /** The blanks between the value and the next comma. */
  trail: string
}

/** An object or a list, cut into its members. */
export interface Container {
  /** Up to and with the opening bracket, and from the blanks before the closing one. */
  start: string
  end: string
  members: Member[]
}

/** Equal for texts that are the same JSON value. Undefined where it is no JSON. */
export function canonical(text: string): string | undefined {
  const encoded = encodeText({ kind: 'json' }, text)
  return isRefusal(encoded) ? undefined : encoded
}

export function isSameJson(one: string | undefined, other: string | undefined): boolean {
  if (one === undefined || other === undefined || one === other) return one === other
  const text = canonical(one)
  return text !== undefined && text === canonical(other)
}

/** Undefined where the value, which must be valid JSON, does not open with `bracket`. */
export function containerOf(text: string, bracket: '{' | '['): Container | undefined {
  const opening = text.search(/\S/)
  if (text[opening] !== bracket) return undefined
  const scanner = createScanner(text, true)
  const members: Member[] = []
  let [depth, from, valueFrom, valueTo, key] = [0, opening + 1, -1, opening + 1, '']
  const endMember = (trail: string): number =>
    members.push({ key, lead: text.slice(from, valueFrom), value: text.slice(valueFrom, valueTo), trail })
  for (;;) {
    scanner.scan()
    const at = scanner.getTokenOffset()
    const mark = text[at]
    if (mark === '}' || mark === ']') depth--
    if (depth === 0 && at > opening) break
    if (depth === 1 && mark === ',') {
      endMember(text.slice(valueTo, at))
      ;[from, valueFrom] = [at + 1, -1]
    } else if (depth === 1 && mark === ':') [key, valueFrom] = [JSON.parse(text.slice(valueFrom, valueTo)), -1]
    else if (depth > 0) [valueFrom, valueTo] = [valueFrom < 0 ? at : valueFrom, at + scanner.getTokenLength()]
    if (mark === '{' || mark === '[') depth++
  }
  if (valueFrom >= 0) endMember('')
  return { start: text.slice(0, opening + 1), end: text.slice(valueTo), members }
}

/** The container with some of its own members, and then new ones, which are indented as its last is. */
export function rebuilt({ start, end, members }: Container, kept: readonly Member[], added: readonly Member[]): string {
  const blanksOf = (member: Member | undefined): string => /^\s*/.exec(member?.lead ?? '')?.[0] ?? ''
  const texts = [...kept, ...added].map((member, at) => {
    const like = at === 0 ? members[0] : at < kept.length ? member : members.at(-1)
    return `${blanksOf(like)}${member.lead.trimStart()}${member.value}${at < kept.length ? member.trail : ''}`
  })
  return start + texts.join(',') + end
}
