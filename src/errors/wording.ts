import { distance } from 'fastest-levenshtein'

const QUOTED_LENGTH = 80
const CANDIDATES_COMPARED = 50_000

export function figure(amount: number): string {
  // Not toLocaleString, whose first call takes longer than a whole boot.
  return String(Math.round(amount)).replace(/\B(?=(\d{3})+(?!\d))/g, ',')
}

export function count(amount: number, noun: string): string {
  return `${figure(amount)} ${noun}${amount === 1 ? '' : 's'}`
}

/** A key or a row's id, as text. One of several parts is a JSON list, and has its quotes already. */
export function quotedLabel(label: string): string {
  return /^\[("|null).*,.*("|null)\]$/.test(label) ? label : quoted(label)
}

export function quoted(text: string): string {
  return JSON.stringify(text.length > QUOTED_LENGTH ? `${text.slice(0, QUOTED_LENGTH)}…` : text)
}

/** From 0 (nothing alike) to 1 (the same, but for case). */
export function likeness(one: string, other: string): number {
  const [a, b] = [one, other].map((text) => text.slice(0, QUOTED_LENGTH).toLowerCase()) as [string, string]
  const byEdits = 1 - distance(a, b) / Math.max(a.length, b.length, 1)
  const contained = Math.min(a.length, b.length) > 2 && (a.includes(b) || b.includes(a))
  return contained ? Math.max(byEdits, 0.6) : byEdits
}

export function didYouMean(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined
  let bestLikeness = word.length > 4 ? 0.55 : 0.49
  let compared = 0
  for (const candidate of candidates) {
    if (++compared > CANDIDATES_COMPARED) break
    const score = candidate === word ? 0 : likeness(word, candidate)
    if (score > bestLikeness) [best, bestLikeness] = [candidate, score]
  }
  return best === undefined ? undefined : `Did you mean ${quotedLabel(best)}?`
}

/** A suggestion where one is close, else the choices. */
export function suggestOrList(word: string, choices: readonly string[]): string {
  const shown = choices.slice(0, 20).join(', ')
  return didYouMean(word, choices) ?? `Use one of: ${shown}${choices.length > 20 ? ', …' : '.'}`
}

/** A command that a POSIX shell splits into these words. */
export function commandLine(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ')
}

/** Text that cannot steer a terminal: control characters and direction marks are spelled out. Line breaks stay. */
export function printable(text: string): string {
  return text.replace(
    /[^\P{Cc}\n]|[\u202a-\u202e\u2066-\u2069]/gu,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

export function withoutPassword(text: string): string {
  return text.replace(/(\/\/[^:/\s]*:)\S*@/g, '$1***@').replace(/(password=)[^&\s]*/gi, '$1***')
}
