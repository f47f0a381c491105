import { getOrAdd } from '../collections.js'
import { type Identity, isLink, type ShippedRecord } from './catalog.js'

/**
 * Sorts records into waves, so that a record whose key holds a reference comes after its target.
 * Also returns a cycle of such keys, if there is one.
 */
export function keyWaves<T>(
  items: readonly T[],
  recordOf: (item: T) => ShippedRecord,
): { waves: (readonly T[])[]; cycle?: ShippedRecord[] } {
  if (!items.some((item) => keyTargets(recordOf(item)))) return { waves: [items] }
  const waves: T[][] = [[]]
  const waiting = new Map<number | Identity, [T, Identity[]][]>()
  const linked: [T, Identity[]][] = []
  for (const item of items) {
    const targets = keyTargets(recordOf(item))
    if (targets) linked.push([item, targets])
    else waves[0]?.push(item)
  }
  const name = (identity: Identity): number | Identity => (identity.slot < 0 ? identity : identity.slot)
  const pending = new Map(linked.map(([item]) => [name(recordOf(item).identity), recordOf(item)]))
  for (const link of linked)
    for (const target of link[1]) if (pending.has(name(target))) getOrAdd(waiting, name(target), () => []).push(link)

  const isReady = ([, targets]: [T, Identity[]]): boolean => targets.every((target) => !pending.has(name(target)))
  for (let ready = linked.filter(isReady); ready.length > 0; ) {
    waves.push(ready.map(([item]) => item))
    const done = ready.map(([item]) => name(recordOf(item).identity)).filter((identity) => pending.delete(identity))
    ready = [...new Set(done.flatMap((identity) => waiting.get(identity) ?? []))].filter(isReady)
  }
  if (pending.size === 0) return { waves }
  waves.push(linked.filter((link) => !isReady(link)).map(([item]) => item))
  const path: ShippedRecord[] = []
  let next = pending.values().next().value
  while (next && !path.includes(next)) {
    path.push(next)
    next = keyTargets(next)
      ?.map((target) => pending.get(name(target)))
      .find(Boolean)
  }
  return { waves, cycle: path.slice(next ? path.indexOf(next) : 0) }
}

function keyTargets({ cells, dataset }: ShippedRecord): Identity[] | undefined {
  let targets: Identity[] | undefined
  for (const column of dataset.key) {
    const shipped = cells[column]
    if (isLink(shipped)) targets = [...(targets ?? []), ...shipped.targets.flatMap((target) => target.identity ?? [])]
  }
  return targets
}
