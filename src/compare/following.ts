import { type Key, keyLabel } from '../catalog/keys.js'
import { asList } from '../collections.js'
import type { Definition } from '../package/definition.js'
import type { Outline } from './outline.js'
import { goByContent, type Pairing, pairLeftOvers } from './records.js'

// A key that holds a reference follows its target's rename. So where the role Admin becomes Owner, its hint
// ["Admin", "intro"] becomes ["Owner", "intro"], and is a changed record with no `$was` of its own.

/** A dataset of the incoming version, the one that it succeeds, and what became of their records. */
export interface Twins {
  before: Outline | undefined
  after: Outline
  pairing: Pairing
}

/** Whether a field of a dataset's key refers to an object. */
type RefersTo = (outline: Outline, field: string, object: string) => boolean

/** Only a database knows an existing table's references, so there any part of a composite key may be one. */
export function referencesIn({ objects }: Definition): RefersTo {
  return ({ dataset, key }, field, object) => {
    const declared = objects.get(dataset.object)
    return declared ? declared.fields.get(field)?.reference === object : key.length > 1
  }
}

/** An object's renamed keys: by each one's label, the label that it had. */
interface Renames {
  object: string
  labels: ReadonlyMap<string, string>
}

/** Pairs the records whose keys differ only in renamed targets. Each round reaches one level further down. */
export function followingTargets(all: readonly Twins[], refersTo: RefersTo): readonly Twins[] {
  if (!all.some(hasLeftOvers)) return all
  const renames = all.map(renamesIn).filter(({ labels }) => labels.size > 0)
  const next = all.map((twins) => ({ ...twins, pairing: follow(twins, renames, refersTo) }))
  const hasPaired = next.some(({ pairing }, at) => pairing.added.length !== all[at]?.pairing.added.length)
  return hasPaired ? followingTargets(next, refersTo) : all
}

function hasLeftOvers({ pairing: { added, removed } }: Twins): boolean {
  return added.length > 0 && removed.length > 0
}

function renamesIn({ before, after, pairing: { changed, changedFrom } }: Twins): Renames {
  const labels = changed.map((at, pair): [string, string] => [
    keyLabel(after.keys[at] as Key),
    keyLabel(before?.keys[changedFrom[pair] as number] as Key),
  ])
  return { object: after.dataset.object, labels: new Map(labels.filter(([to, from]) => to !== from)) }
}

function follow(twins: Twins, renames: readonly Renames[], refersTo: RefersTo): Pairing {
  const { before, after, pairing } = twins
  if (!before || !hasLeftOvers(twins) || goByContent(before, after)) return pairing
  const byPart = after.key.map((field) => renames.filter(({ object }) => refersTo(after, field, object)))
  if (byPart.every(({ length }) => length === 0)) return pairing
  const earlierKeys = (at: number): Key[] => {
    let keys: (string | null)[][] = [[]]
    for (const [position, part] of asList(after.keys[at] as Key).entries()) {
      const former = part === null ? [] : (byPart[position] ?? []).flatMap(({ labels }) => labels.get(part) ?? [])
      keys = keys.flatMap((start) => [...former, part].map((one) => [...start, one]))
    }
    return keys.map((key) => (key.length === 1 ? (key[0] as string) : key))
  }
  return pairLeftOvers(pairing, (old) => [before.keys[old] as Key], earlierKeys)
}
