import { diffArrays } from 'diff/lib/diff/array.js'

// Marks where one text differs from another, so that no difference can be missed.

/** A diff takes time by the square of its edits. Beyond this many, all between the first and the last is marked. */
const MAX_EDITS = 1000
/** Letters that take each other's place and may look alike are spelled out, up to this many. */
const LOOK_ALIKES = 3

const WORDS = /[\p{L}\p{N}\p{M}]+|./gsu

export interface Stretch {
  text: string
  isChanged: boolean
  /** The code points of the letters that differ, where the eye may not tell. */
  codes?: string
}

/** Each of the two texts, whole and in stretches. */
export function marked(one: string, other: string): [Stretch[], Stretch[]] {
  const sides: [Stretch[], Stretch[]] = [[], []]
  const runs = differences(one.match(WORDS) ?? [], other.match(WORDS) ?? [])
  for (const [at, { kind, text }] of runs.entries()) {
    const counterpart = runs[kind === 'removed' ? at + 1 : at - 1]
    const isReplaced = kind !== 'same' && counterpart !== undefined && counterpart.kind !== 'same'
    const codes = isReplaced ? lookAlikes(text, counterpart.text) : undefined
    const stretch = { text, isChanged: kind !== 'same', ...(codes && { codes }) }
    if (kind !== 'added') sides[0].push(stretch)
    if (kind !== 'removed') sides[1].push(stretch)
  }
  return sides
}

interface Run {
  kind: 'same' | 'removed' | 'added'
  text: string
}

function differences(one: string[], other: string[]): Run[] {
  const [head, tail] = sharedEnds(one, other)
  const [old, now] = [one.slice(head, one.length - tail), other.slice(head, other.length - tail)]
  const middle = diffArrays(old, now, { maxEditLength: MAX_EDITS }) ?? [
    { removed: true, added: false, value: old },
    { removed: false, added: true, value: now },
  ]
  const runs: Run[] = [
    { kind: 'same', text: one.slice(0, head).join('') },
    ...middle.map(({ added, removed, value }): Run => {
      return { kind: added ? 'added' : removed ? 'removed' : 'same', text: value.join('') }
    }),
    { kind: 'same', text: one.slice(one.length - tail).join('') },
  ]
  return runs.filter(({ text }) => text !== '')
}

/** How many items two lists share at their start, and how many of the rest at their end. */
function sharedEnds(one: readonly string[], other: readonly string[]): [head: number, tail: number] {
  const shortest = Math.min(one.length, other.length)
  let [head, tail] = [0, 0]
  while (head < shortest && one[head] === other[head]) head++
  while (head + tail < shortest && one.at(-1 - tail) === other.at(-1 - tail)) tail++
  return [head, tail]
}

/** Such as an é that is one character or two, or a Cyrillic а among Latin letters. */
function lookAlikes(text: string, counterpart: string): string | undefined {
  const [own, theirs] = [[...text], [...counterpart]]
  const [head, tail] = sharedEnds(own, theirs)
  const [mine = [], other = []] = [own, theirs].map((letters) => letters.slice(head, letters.length - tail))
  const isShort = [mine, other].every(({ length }) => length > 0 && length <= LOOK_ALIKES)
  const isLatin = (letters: string[]): boolean => /^\p{Script=Latin}+$/u.test(letters.join(''))
  const areLetters = /^[\p{L}\p{M}]+$/u.test([...mine, ...other].join(''))
  const isSameText = text.normalize('NFKC') === counterpart.normalize('NFKC')
  const mayLookAlike = areLetters && (isSameText || isLatin(mine) !== isLatin(other))
  return isShort && mayLookAlike ? mine.map(codeOf).join(' ') : undefined
}

function codeOf(character: string): string {
  return `U+${(character.codePointAt(0) as number).toString(16).toUpperCase().padStart(4, '0')}`
}

const SIGNS: Record<string, string> = { ' ': '·', '\t': '→', '\n': '↵', '\r': 'CR', '\u00a0': 'NBSP' }
/** What has no shape of its own, or would steer the text around it. */
const UNSEEN = /([\p{Cc}\p{Z}\p{Default_Ignorable_Code_Point}\p{Cf}])/u
/** What is common and harmless where both texts have it. The last three join and style emoji and Persian letters. */
const ORDINARY = [' ', '\t', '\n', '\r', '\u200c', '\u200d', '\ufe0f']

/** A text in pieces, with a sign for each character that could not be seen. A space between two words needs none. */
export function spelledOut({ text, isChanged }: Stretch): { text: string; sign?: string }[] {
  const parts = text.split(UNSEEN)
  const pieces: { text: string; sign?: string }[] = []
  for (const [at, part] of parts.entries()) {
    const isPlain = isChanged ? part === ' ' && parts[at - 1] && parts[at + 1] : ORDINARY.includes(part)
    const last = pieces.at(-1)
    if (at % 2 === 1 && !isPlain) pieces.push({ text: part, sign: SIGNS[part] ?? codeOf(part) })
    else if (last && !last.sign) last.text += part
    else if (part) pieces.push({ text: part })
  }
  return pieces
}
