import { type Key, keyLabel, quotedKey } from '../catalog/keys.js'
import { asList, getOrAdd } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { figure } from '../errors/wording.js'
import { type Dataset, type Definition, FORMER_KEYS, placeOfRecord } from '../package/definition.js'
import type { Outline } from './outline.js'
import { differingPart, likelyRenames } from './record-renames.js'
import type { Pairing } from './records.js'

/** A record that is dropped, and the very similar one that is added. */
export interface SuspectedRecordRename {
  from: Key
  to: Key
}

/** The same, with where the added record stands. */
export interface Suspect extends SuspectedRecordRename {
  dataset: Dataset
  record: number
}

/** All the datasets of each version. */
export interface Versions {
  installed: readonly Outline[]
  incoming: readonly Outline[]
  definition: Definition
}

const WARNINGS_SHOWN = 20

const keySets = new WeakMap<Outline, Set<string>>()

function ships(outline: Outline, key: Key): boolean {
  return getOrAdd(keySets, outline, () => new Set(outline.keys.map(keyLabel))).has(keyLabel(key))
}

/** The likely renames, less those that the rest of the package explains. */
export function suspectsIn(before: Outline, after: Outline, pairing: Pairing, versions: Versions): Suspect[] {
  const siblings = (all: readonly Outline[], own: Outline): Outline[] =>
    all.filter((one) => one !== own && one.dataset.object === own.dataset.object)
  const hasMoved = ({ from, to }: Suspect): boolean =>
    siblings(versions.incoming, after).some((one) => sameLocales(one, after) && ships(one, from)) ||
    siblings(versions.installed, before).some((one) => sameLocales(one, before) && ships(one, to))
  return likelyRenames(before, after, pairing)
    .map(([old, record]) => ({
      from: before.keys[old] as Key,
      to: after.keys[record] as Key,
      dataset: after.dataset,
      record,
    }))
    .filter((suspect) => !hasMoved(suspect) && !differsInAReference(suspect, after, versions))
}

function sameLocales(one: Outline, other: Outline): boolean {
  return String(one.dataset.locales.toSorted()) === String(other.dataset.locales.toSorted())
}

/**
 * A key that holds a reference follows its target's `$was`, and needs none of its own. Only a database knows an
 * existing table's references, so there a part of a composite key counts as one if it names another object's record.
 */
function differsInAReference({ from, to }: Suspect, { dataset, key }: Outline, versions: Versions): boolean {
  const declared = versions.definition.objects.get(dataset.object)
  const [olds, news] = [asList(from), asList(to)]
  if (declared) return key.some((field, at) => olds[at] !== news[at] && declared.fields.get(field)?.reference)
  const [, part] = differingPart(from, to) ?? []
  if (key.length === 1) return false
  return (
    part === undefined || versions.incoming.some((one) => one.dataset.object !== dataset.object && ships(one, part))
  )
}

/** What to write into the added record. */
export function formerKeyLine({ from }: SuspectedRecordRename): string {
  return `${FORMER_KEYS}: ${JSON.stringify(from)}`
}

export function renameWarnings(suspects: readonly Suspect[]): Problem[] {
  const warnings = suspects.slice(0, WARNINGS_SHOWN).map(renameWarning)
  const more = suspects.length - warnings.length
  return more > 0
    ? [...warnings, { code: 'SUSPECTED_RENAME', message: `…and ${figure(more)} more like that` }]
    : warnings
}

function renameWarning(suspect: Suspect): Problem {
  return {
    code: 'SUSPECTED_RENAME',
    ...placeOfRecord(suspect.dataset, suspect.record),
    message: `${quotedKey(suspect.to)} is much like ${quotedKey(suspect.from)}, which this version drops, and lands as another row`,
    hint: `If it is the same record, give it ${formerKeyLine(suspect)}.`,
  }
}
