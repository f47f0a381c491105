import type { Feed } from '../../catalog/catalog.js'
import { type Key, keyLabel } from '../../catalog/keys.js'
import { getOrAdd } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { type Counts, OUTCOMES, type Outcome, zeroCounts } from '../../merge/counts.js'
import type { Mode } from '../../package/modes.js'
import type { DatasetReport, EditReport, Report } from './report.js'

/** A report stays small however large the fleet. */
export const SAMPLES = 20

/** A dataset as reports know it. Dropped records count with a dataset of their object. */
export interface Heading {
  package: string
  feed: Feed
  mode: Mode
}

/** Adds up what happens to rows. Each transaction has its own, which joins the run's when it commits. */
export class Tally {
  readonly #datasets = new Map<string, DatasetReport>()
  readonly #warnings = new Map<string, { samples: Problem[]; count: number }>()
  readonly failures: Report['failures'] = []
  /** By tenant, the objects whose rows changed. */
  readonly changedObjects = new Map<string, Set<string>>()
  /** Something was written that belongs in the history. */
  historic = false
  changed = false
  matched = 0

  dataset({ package: id, feed, mode }: Heading): DatasetReport {
    const { index, locales } = feed.dataset
    return getOrAdd(this.#datasets, JSON.stringify([id, index, feed.table.label]), () => {
      const keys = Object.fromEntries(OUTCOMES.map((outcome) => [outcome, [] as Key[]])) as DatasetReport['keys']
      return {
        package: id,
        object: feed.dropped ? feed.table.label : feed.dataset.object,
        mode,
        locales,
        ...zeroCounts(),
        keys,
        edits: [],
      }
    })
  }

  warn(warning: Problem): void {
    const kind = getOrAdd(this.#warnings, `${warning.code} ${warning.object}`, () => ({ samples: [], count: 0 }))
    if (kind.count++ < SAMPLES) kind.samples.push(warning)
  }

  absorb(other: Tally): void {
    for (const [id, theirs] of other.#datasets) {
      const ours = this.#datasets.get(id)
      if (ours) addDataset(ours, theirs)
      else this.#datasets.set(id, structuredClone(theirs))
    }
    for (const [id, { samples, count }] of other.#warnings) {
      const kind = getOrAdd(this.#warnings, id, () => ({ samples: [], count: 0 }))
      kind.samples = [...kind.samples, ...samples].slice(0, SAMPLES)
      kind.count += count
    }
    for (const failure of other.failures) this.failures.push(failure)
    this.historic ||= other.historic
    this.changed ||= other.changed
    this.matched += other.matched
  }

  datasets(): DatasetReport[] {
    return [...this.#datasets.values()]
  }

  totals(): Counts {
    const totals = zeroCounts()
    for (const dataset of this.#datasets.values()) for (const outcome of OUTCOMES) totals[outcome] += dataset[outcome]
    return totals
  }

  warnings(): Problem[] {
    return [...this.#warnings.values()].flatMap(({ samples, count }) => {
      const [{ code, object }] = samples as [Problem]
      return count > samples.length
        ? [...samples, { code, object, message: `…and ${count - samples.length} more like that` }]
        : samples
    })
  }
}

export function countRow(dataset: DatasetReport, outcome: Outcome, key?: () => Key): void {
  dataset[outcome]++
  if (key && dataset.keys[outcome].length < SAMPLES) addKey(dataset.keys[outcome], key())
}

export function noteEdit({ edits }: DatasetReport, edit: EditReport): void {
  if (edits.filter(({ outcome }) => outcome === edit.outcome).length < SAMPLES) edits.push(edit)
}

function addKey(keys: Key[], key: Key): void {
  const isKnown = typeof key === 'string' ? keys.includes(key) : keys.some((known) => keyLabel(known) === keyLabel(key))
  if (!isKnown && keys.length < SAMPLES) keys.push(key)
}

function addDataset(ours: DatasetReport, theirs: DatasetReport): void {
  for (const outcome of OUTCOMES) {
    ours[outcome] += theirs[outcome]
    for (const key of theirs.keys[outcome]) addKey(ours.keys[outcome], key)
  }
  for (const edit of theirs.edits) noteEdit(ours, edit)
  if (theirs.landedIds) ours.landedIds = (ours.landedIds ?? []).concat(theirs.landedIds)
  if (!theirs.adopted) return
  ours.adopted ??= { unedited: 0, edited: 0, missing: 0 }
  for (const finding of ['unedited', 'edited', 'missing'] as const) ours.adopted[finding] += theirs.adopted[finding]
}
