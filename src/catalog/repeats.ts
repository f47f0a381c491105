/**
 * The items whose text may be another's too, in their order: all whose text is, and a few more. It goes by hashes,
 * since a map of a million keys that all differ takes far more time and memory.
 */
export function possibleRepeats<T>(items: readonly T[], textOf: (item: T) => string): T[] {
  const hashes = new Int32Array(items.length)
  for (let at = 0; at < items.length; at++) hashes[at] = hashOf(textOf(items[at] as T))
  const repeated = new Set(hashes.toSorted().filter((hash, at, sorted) => at > 0 && hash === sorted[at - 1]))
  return repeated.size === 0 ? [] : items.filter((_, at) => repeated.has(hashes[at] as number))
}

/** FNV-1a. */
function hashOf(text: string): number {
  let hash = 0x811c9dc5 | 0
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193)
  return hash
}
