import type { Key } from '../catalog/keys.js'
import { asList, getOrAdd, groupBy, unique } from '../collections.js'
import { keyLikeness, wordsOf } from './key-likeness.js'
import { isSameValue, type Outline } from './outline.js'
import { goByContent, type Pairing } from './records.js'

/** The position of a dropped record, and that of the added one which may be the same. */
export type RenamePair = [removed: number, added: number]

/** The work has a ceiling: so many records of the shorter list are looked for, in so many comparisons of keys. */
const RECORDS_SOUGHT = 10_000
const COMPARISONS = 50_000

/**
 * A text that only one record has identifies it, if it is `TELLING_LENGTH` long or the dataset has `TELLING_CROWD`
 * records.
 */
const TELLING_LENGTH = 10
const TELLING_CROWD = 10

/** Pairs dropped records with added ones that have a like key, or else the same values. Each is in one pair at most. */
export function likelyRenames(before: Outline, after: Outline, { removed, added }: Pairing): RenamePair[] {
  if (removed.length === 0 || added.length === 0 || goByContent(before, after)) return []
  const fields = unique([...after.fields, ...before.fields]).filter((field) => !after.key.includes(field))
  const agreement = ([old, at]: RenamePair): { same: number; different: number } => {
    const given = fields
      .map((field) => [before.value(old, field), after.value(at, field)])
      .filter((values) => !values.includes(undefined))
    const same = given.filter(([from, to]) => isSameValue(from, to) || areAlike(from, to)).length
    return { same, different: given.length - same }
  }
  const likenessOf = keyComparer()
  const byKey = keyCandidates(before, after, removed, added).flatMap((pair) => {
    const likeness = likenessOf(before.keys[pair[0]] as Key, after.keys[pair[1]] as Key)
    if (!likeness) return []
    const { same, different } = agreement(pair)
    const isLikely = likeness === 'close' ? same > 0 || different < 3 : same >= different
    return isLikely ? [{ pair, score: same - different + (likeness === 'close' ? 0.5 : 0) }] : []
  })
  const byValues = sharingATellingText(before, after, fields, removed, added).filter(
    (pair) => agreement(pair).different === 0,
  )
  return oneToOne([...byKey.sort((one, other) => other.score - one.score).map(({ pair }) => pair), ...byValues])
}

/** Like texts count as the same value, since a label is often respelt together with its record's key. */
function areAlike(one: unknown, other: unknown): boolean {
  return typeof one === 'string' && typeof other === 'string' && keyLikeness(wordsOf(one), wordsOf(other)) !== undefined
}

/** Composite keys are alike where they differ in one part only, and that is alike. */
function keyComparer(): (one: Key, other: Key) => ReturnType<typeof keyLikeness> {
  const known = new Map<string, string[]>()
  const words = (text: string): string[] => getOrAdd(known, text, () => wordsOf(text))
  return (one, other) => {
    const [from, to] = differingPart(one, other) ?? []
    return from === undefined || to === undefined ? undefined : keyLikeness(words(from), words(to))
  }
}

/** The part in which two keys differ, if there is just one. */
export function differingPart(one: Key, other: Key): [string, string] | undefined {
  const others = asList(other)
  const [first, second] = asList(one).flatMap((part, at) => (part === others[at] ? [] : [[part, others[at]]]))
  const [from, to] = first ?? []
  return !second && typeof from === 'string' && typeof to === 'string' ? [from, to] : undefined
}

/** Every pair where there are few. Otherwise those whose keys start alike and have the same digits. */
function keyCandidates(before: Outline, after: Outline, removed: number[], added: number[]): RenamePair[] {
  if (removed.length * added.length <= COMPARISONS)
    return removed.flatMap((old) => added.map((at): RenamePair => [old, at]))
  const stem = ({ keys }: Outline, at: number): string =>
    asList(keys[at])
      .map((part) => part && part.slice(0, 3).toLowerCase() + part.replace(/\D+/g, ''))
      .join()
  const seeksRemoved = removed.length <= added.length
  const [few, many] = seeksRemoved ? [removed, added] : [added, removed]
  const sought = groupBy(few.slice(0, RECORDS_SOUGHT), (at) => stem(seeksRemoved ? before : after, at))
  const pairs: RenamePair[] = []
  for (const at of many) {
    for (const twin of sought.get(stem(seeksRemoved ? after : before, at)) ?? [])
      pairs.push(seeksRemoved ? [twin, at] : [at, twin])
    if (pairs.length >= COMPARISONS) break
  }
  return pairs
}

/** The pairs with a text, such as a description or a code, that no other record of either version has in that field. */
function sharingATellingText(
  before: Outline,
  after: Outline,
  fields: string[],
  removed: number[],
  added: number[],
): RenamePair[] {
  const shortest = before.keys.length >= TELLING_CROWD ? 1 : TELLING_LENGTH
  const pairs = fields.flatMap((field) => {
    const texts = new Set(
      removed
        .slice(0, RECORDS_SOUGHT)
        .map((at) => before.value(at, field))
        .filter((value): value is string => typeof value === 'string' && value.length >= shortest),
    )
    if (texts.size === 0) return []
    const heirs = soleHolders(after, field, texts)
    return [...soleHolders(before, field, new Set(heirs.keys()))].map(
      ([text, old]): RenamePair => [old, heirs.get(text) as number],
    )
  })
  const wanted = new Set(pairs.map(([, at]) => at))
  const fresh = new Set(added.filter((at) => wanted.has(at)))
  return pairs.filter(([, at]) => fresh.has(at))
}

/** For each of the texts that exactly one record has in the field, that record's position. */
function soleHolders({ keys, value }: Outline, field: string, texts: ReadonlySet<string>): Map<string, number> {
  const [open, holders] = [new Set(texts), new Map<string, number>()]
  for (let at = 0; at < keys.length && open.size > 0; at++) {
    const text = value(at, field)
    if (typeof text !== 'string' || !open.has(text)) continue
    if (holders.delete(text)) open.delete(text)
    else holders.set(text, at)
  }
  return holders
}

/** The likeliest pairs come first, and win. */
function oneToOne(pairs: readonly RenamePair[]): RenamePair[] {
  const [olds, news] = [new Set<number>(), new Set<number>()]
  const chosen: RenamePair[] = []
  for (const [old, at] of pairs) {
    if (olds.has(old) || news.has(at)) continue
    olds.add(old)
    news.add(at)
    chosen.push([old, at])
  }
  return chosen.sort((one, other) => one[1] - other[1])
}
