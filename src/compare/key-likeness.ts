import { distance } from 'fastest-levenshtein'

/**
 * How much one key looks like a new name for another.
 * `close`: it is spelt out, shortened or punctuated anew (Admin, Administrator; `in_progress`, In Progress).
 * `loose`: a word is respelt, added or dropped (Cancelled, Canceled; Admin, Site Admin).
 */
export type KeyLikeness = 'close' | 'loose' | undefined

const SHORTEST_STEM = 3
const LONGEST_KEY = 200

/** A key's words, in lower case and without accents: `canExport2` has can, export and 2. */
export function wordsOf(key: string): string[] {
  const spaced = key
    .slice(0, LONGEST_KEY)
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
  return spaced.toLowerCase().match(/[\p{L}\p{M}]+|\p{N}+|[+#\p{Sc}\p{So}]/gu) ?? []
}

export function keyLikeness(one: readonly string[], other: readonly string[]): KeyLikeness {
  // Keys with other numbers in them are members of a series, such as "Tier 1" and "Tier 2".
  if (one.length === 0 || other.length === 0 || numbersIn(one) !== numbersIn(other)) return undefined
  if (one.join('') === other.join('')) return 'close'
  if (one.length !== other.length) {
    const [few, many] = one.length < other.length ? [one, other] : [other, one]
    const addsOneWord = many.length === few.length + 1 && few.every((word) => many.includes(word))
    return addsOneWord && few.join('').length >= SHORTEST_STEM ? 'loose' : undefined
  }
  const pairs = one.map((word, at) => [word, other[at] as string] as const).filter(([a, b]) => a !== b)
  if (pairs.every(([a, b]) => isStem(a, b) || isStem(b, a))) return 'close'
  return pairs.every(([a, b]) => isRespelt(a, b)) ? 'loose' : undefined
}

function numbersIn(words: readonly string[]): string {
  return words.filter((word) => /^\p{N}/u.test(word)).join(' ')
}

function isStem(stem: string, word: string): boolean {
  return stem.length >= SHORTEST_STEM && word.startsWith(stem)
}

/** One letter differs, or two have changed places. In short words that makes another word, as in Iran and Iraq. */
function isRespelt(one: string, other: string): boolean {
  if (one[0] !== other[0] || Math.min(one.length, other.length) < 5) return false
  const edits = distance(one, other)
  return edits === 1 || (edits === 2 && [...one].sort().join('') === [...other].sort().join(''))
}
