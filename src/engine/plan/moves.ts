import type { BoundDataset } from '../../catalog/catalog.js'
import type { Problem } from '../../errors/problem.js'
import type { Inputs, Standing } from '../../ledger/tenants.js'
import type { Move } from '../../merge/linked-tasks.js'
import { exclusiveDatasets, type Revisit, type Task, tasksBetween } from '../../merge/tasks.js'
import { EMPTY_VIEW, type PackageViews } from '../../merge/view.js'
import type { ResolvedSettings } from '../../settings.js'
import type { Prospect } from './conditions.js'
import type { RunPackage } from './packages.js'
import type { Scope } from './tenants.js'
import type { Withdrawn } from './withdrawn.js'

/** Where a tenant, or the global rows, stand with one package. */
export interface Position extends PackageViews {
  package: string
  global: boolean
  standing: Standing
  /** The standing of a tenant that is up to date. */
  current: Standing
  /** The ledger lacks the release that the tenant is on, so `from` is the installed one. */
  isReleaseLost: boolean
  /** The version that the tenant has. */
  version: string | undefined
  /** Set where a rollback has yet to reach the tenant. Whichever run upgrades it next does that. */
  withdrawn: Withdrawn | undefined
  /** Why the tenant cannot be given the installed view. */
  failure: Problem | undefined
  /** For work that `keepsReleases`: the tenant's own release, under the conditions that it meets now. */
  own?: Prospect
}

/** One package's part in a cohort's work. */
export interface PackageMove extends Move, Position {
  tasks: Task[]
  /** The datasets whose tables are to hold no other rows. */
  exclusive: BoundDataset[]
  /** The standing afterwards, but for what is left pending. Undefined where it stays as it is. */
  next: Standing | undefined
}

/** Everything besides the release that decides what a tenant gets of a package. */
export function inputsOf(settings: ResolvedSettings, { release, installed }: RunPackage, { locale }: Scope): Inputs {
  const { layout, keys } = release
  return { env: settings.env, locale: locale || settings.locale, mode: installed.mode ?? null, layout, keys }
}

/** The tenant stays on its release. */
export function stay(position: Position, tasks: Task[] = [], next?: Standing): PackageMove {
  const { from = EMPTY_VIEW, standing } = position
  const isFrozen = standing.purged || standing.release === null
  return { ...position, to: from, isFrozen, tasks, exclusive: [], next }
}

/** The tenant goes to the installed release, unless the package was purged there. */
export function upgrade(position: Position, asked: Revisit = {}): PackageMove {
  const { from, installed: to, standing, current, global, withdrawn } = position
  const revisit = withdrawn ? { ...asked, enforce: false, isGentle: true } : asked
  if (standing.purged) return stay(position)
  const isSameRelease = standing.release === current.release
  const isBehind =
    !isSameRelease || standing.pending === 'all' || JSON.stringify(standing.inputs) !== JSON.stringify(current.inputs)
  // Where the settings have changed what the same records mean, all of them are looked at.
  const meansOther =
    (isSameRelease && standing.inputs?.layout !== current.inputs?.layout) ||
    standing.inputs?.keys !== current.inputs?.keys
  const waiting = meansOther || position.isReleaseLost ? 'all' : isBehind || revisit.retries ? standing.pending : null
  const pending = withdrawn && waiting !== 'all' ? [...(waiting ?? []), ...withdrawn.slots] : waiting
  return {
    ...position,
    to,
    revisit: { ...revisit, pending },
    isFrozen: false,
    tasks: tasksBetween(from, to, global, { ...revisit, pending, unfinished: standing.pending }),
    exclusive: (isBehind || revisit.enforce) && !revisit.isGentle ? exclusiveDatasets(to, global) : [],
    next: isBehind ? current : standing.failure ? { ...standing, failure: null } : undefined,
  }
}
