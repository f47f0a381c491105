import type { BoundDataset } from '../../catalog/catalog.js'
import { type Key, keyLabel } from '../../catalog/keys.js'
import { getOrAdd } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { type Counts, OUTCOMES, type Outcome, zeroCounts } from '../../merge/counts.js'
import type { Mode } from '../../package/modes.js'
import type { NamedRow } from '../handoff.js'
import type { DatasetReport, EditReport, Report } from './report.js'

/** A report stays small however large the fleet. */
export const SAMPLES = 20

/** Adds up what happens to rows. Each transaction has its own, which joins the run's when it commits. */
export class Tally {
  readonly #datasets = new Map<string, DatasetReport>()
  readonly #warnings = new Map<string, { samples: Problem[]; count: number }>()
  readonly failures: Report['failures'] = []
  /** By tenant, the objects whose rows changed. */
  readonly changedObjects = new Map<string, Set<string>>()
  /** By package, the version that the upgraded tenants were on. Null where there was none. */
  readonly formerVersions = new Map<string, string | null>()
  /** Something was written that belongs in the history. */
  historic = false
  changed = false
  /** How many tenants had a row or their standing changed. */
  reached = 0
  /** How many records took a row that was there: on the first install, and in place of a row that they had. */
  readonly matched = { first: 0, again: 0 }
  readonly deletions: NamedRow[] = []
  /** A digest of the customers' values that are overwritten or deleted. Only the console's previews work it out. */
  losses = 0n
  readonly ids: { object: string; key: string; id: string }[] = []
  /** Warnings that are given once for a column, however many rows they are about. */
  readonly suggestions = new Map<string, Problem>()

  /** That of a transaction which one tenant's failure has undone. */
  static ofFailure(tenant: string, error: Problem): Tally {
    const tally = new Tally()
    tally.failures.push({ tenant, error })
    return tally
  }

  dataset({ package: id, authored, table, dropped, isUnmet }: BoundDataset, mode: Mode): DatasetReport {
    const { index, locales, object } = authored
    return getOrAdd(this.#datasets, JSON.stringify([id, index, table.label]), () => {
      const keys = Object.fromEntries(OUTCOMES.map((outcome) => [outcome, [] as Key[]])) as DatasetReport['keys']
      return {
        package: id,
        object: dropped && !isUnmet ? table.label : object,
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
    for (const [name, suggestion] of other.suggestions) this.suggestions.set(name, suggestion)
    for (const id of other.ids) this.ids.push(id)
    this.historic ||= other.historic
    this.changed ||= other.changed
    this.reached += other.reached
    this.losses += other.losses
    this.matched.first += other.matched.first
    this.matched.again += other.matched.again
    for (const deletion of other.deletions) this.deletions.push(deletion)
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
