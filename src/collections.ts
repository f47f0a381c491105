export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>()
  for (const item of items) {
    const key = keyOf(item)
    const group = groups.get(key)
    if (group) group.push(item)
    else groups.set(key, [item])
  }
  return groups
}

/** The results that are not undefined. For rows, where `flatMap` would be several times slower. */
export function filterMap<T, R>(items: Iterable<T>, map: (item: T) => R | undefined): R[] {
  const results: R[] = []
  for (const item of items) {
    const result = map(item)
    if (result !== undefined) results.push(result)
  }
  return results
}

/** `flat` for a few long lists, which it joins much faster. */
export function concat<T>(lists: readonly (readonly T[])[]): T[] {
  return ([] as T[]).concat(...lists)
}

export function getOrAdd<K, V>(
  map: { get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  make: (key: K) => V,
): V {
  let value = map.get(key)
  if (value === undefined) {
    value = make(key)
    map.set(key, value)
  }
  return value
}

export function* chunks<T>(items: readonly T[], size: number): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size)
}

export function unique<T>(items: Iterable<T>): T[] {
  return [...new Set(items)]
}

export function asList<T>(value: T | readonly T[] | undefined): T[] {
  if (value === undefined) return []
  return Array.isArray(value) ? [...value] : [value as T]
}

/**
 * Groups of items, each after the groups that it needs. The items of a group need each other, directly or not.
 * It recurses once per item, so it is for tables and not for rows.
 */
export function inDependencyOrder<T>(items: readonly T[], needs: (item: T) => Iterable<T>): T[][] {
  const groups: T[][] = []
  const stack: T[] = []
  const reach = new Map<T, number>()
  const visit = (item: T): number => {
    const known = reach.get(item)
    if (known !== undefined) return known
    const position = stack.push(item) - 1
    reach.set(item, position)
    const lowest = Math.min(position, ...[...needs(item)].filter((other) => items.includes(other)).map(visit))
    reach.set(item, lowest)
    if (lowest === position) {
      const group = stack.splice(position)
      for (const member of group) reach.set(member, Number.POSITIVE_INFINITY)
      groups.push(group)
    }
    return lowest
  }
  for (const item of items) visit(item)
  return groups
}
