import { createScanner } from 'jsonc-parser/lib/umd/impl/scanner.js'
import { LIMITS } from '../../package/limits.js'
import { canonicalNumber } from '../../table/numbers.js'

// Parsing JSON would lose the order of its keys, its layout and the spelling of its numbers. So it is merged as text.

/** A JSON value, as it was written. */
export interface JsonText {
  text: string
  object?: Container
  list?: Container
}

/** An object or a list, cut into its members. */
export interface Container {
  /** Up to and with the opening bracket, and from the blanks before the closing one. */
  start: string
  end: string
  members: Member[]
}

/** An object's member or a list's element. */
export interface Member {
  /** In a list it is empty. */
  key: string
  /** All between the comma and the value: blanks, and the key with its colon. */
  lead: string
  value: JsonText
  /** The blanks between the value and the next comma. */
  trail: string
}

/** Undefined where it is no JSON, or is nested too deeply. */
export function readJson(text: string): JsonText | undefined {
  if (!isJson(text)) return undefined
  const scanner = createScanner(text, true)
  const mark = (): string | undefined => text[scanner.getTokenOffset()]
  const readMember = (from: number, hasKey: boolean, depth: number): Member | undefined => {
    const key = hasKey ? scanner.getTokenValue() : ''
    if (hasKey) {
      scanner.scan()
      scanner.scan()
    }
    const lead = text.slice(from, scanner.getTokenOffset())
    const value = readValue(depth)
    const to = scanner.getPosition()
    scanner.scan()
    return value && { key, lead, value, trail: mark() === ',' ? text.slice(to, scanner.getTokenOffset()) : '' }
  }
  const readValue = (depth: number): JsonText | undefined => {
    // The blanks around the outermost value belong to it.
    const from = depth === 0 ? 0 : scanner.getTokenOffset()
    const upToHere = (at: number): string => text.slice(at, depth === 0 ? text.length : scanner.getPosition())
    const isObject = mark() === '{'
    if (!isObject && mark() !== '[') return { text: upToHere(from) }
    if (depth >= LIMITS.nesting) return undefined
    let at = scanner.getPosition()
    const [start, members]: [string, Member[]] = [text.slice(from, at), []]
    for (scanner.scan(); mark() !== '}' && mark() !== ']'; ) {
      if (mark() === ',') {
        at = scanner.getPosition()
        scanner.scan()
      }
      const member = readMember(at, isObject, depth + 1)
      if (!member) return undefined
      members.push(member)
      at += member.lead.length + member.value.text.length
    }
    const container = { start, end: upToHere(at), members }
    return isObject ? { text: upToHere(from), object: container } : { text: upToHere(from), list: container }
  }
  scanner.scan()
  return readValue(0)
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text)
    return true
  } catch {
    return false
  }
}

/** Equal for the same value, however it is written. Of a key that is there twice, the last counts. */
export function canonical({ text, object, list }: JsonText): string {
  if (list) return `[${list.members.map(({ value }) => canonical(value))}]`
  if (object) {
    const values = new Map(object.members.map(({ key, value }) => [key, value]))
    return `{${Array.from(values, ([key, value]) => `${JSON.stringify(key)}:${canonical(value)}`).sort()}}`
  }
  return text.includes('\\') ? JSON.stringify(JSON.parse(text)) : (canonicalNumber(text) ?? text.trim())
}

export function isSameJson(one: string | undefined, other: string | undefined): boolean {
  if (one === undefined || other === undefined || one === other) return one === other
  const [first, second] = [readJson(one), readJson(other)]
  return first !== undefined && second !== undefined && canonical(first) === canonical(second)
}

/** The container with some of its own members, and then new ones, which are indented as its last is. */
export function rebuilt({ start, end, members }: Container, kept: readonly Member[], added: readonly Member[]): string {
  const blanksOf = (member: Member | undefined): string => /^\s*/.exec(member?.lead ?? '')?.[0] ?? ''
  const [first, last] = [blanksOf(members[0]), blanksOf(members.at(-1))]
  const texts = [...kept, ...added].map(({ lead, value, trail }, at) => {
    const isKept = at < kept.length
    const indented = at === 0 ? first + lead.trimStart() : isKept ? lead : last + lead.trimStart()
    return indented + value.text + (isKept ? trail : '')
  })
  return start + texts.join(',') + end
}
