import { tasksAmong } from '../merge/tasks.js'
import { merging } from './batch/decide.js'
import type { Work } from './operation.js'
import { stay } from './plan/moves.js'
import type { Target } from './plan/target.js'
import type { Scope } from './plan/tenants.js'

// A dropped global row cannot go while tenants' rows refer to it, so a last pass comes back to it after the tenants.

export function sweeping(slots: ReadonlySet<number>): Work {
  return {
    decide: merging.decide,
    move(position) {
      const { installed } = position
      return stay(
        { ...position, from: installed },
        tasksAmong(installed, true, 'drop', ({ identity }) => slots.has(identity.slot)),
      )
    },
  }
}

/** The slots of the rows that an earlier run left for its sweep, and that are still there. */
export function waitingRows({ packages }: Target, global: Scope): Set<number> {
  const pending = new Set(
    [...global.standings.values()].flatMap(({ pending }) => (Array.isArray(pending) ? pending : [])),
  )
  const deleting = packages
    .flatMap(({ release }) => release.catalog.datasets)
    .filter(({ dropped, onRemove }) => dropped && onRemove === 'delete')
  return new Set(
    deleting.flatMap(({ records }) => records.map(({ identity }) => identity.slot)).filter((slot) => pending.has(slot)),
  )
}
