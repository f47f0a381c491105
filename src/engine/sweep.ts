import type { Session } from '../database/dialect.js'
import { Assignments } from './plan/cohorts.js'
import type { Subject } from './plan/packages.js'
import type { Survey } from './plan/plan.js'
import type { Member } from './plan/tenants.js'
import type { Run } from './run.js'

// A dropped global row cannot go while tenants' rows refer to it, so a last pass comes back to it after the tenants.

export function isSweep({ assignments }: Survey): boolean {
  return assignments.brief.intent.kind === 'sweep'
}

/** The survey for that pass, if any row waits for it. */
export function sweepOf({ deferred }: Run, survey: Survey): Survey | undefined {
  if (deferred.size === 0) return undefined
  const brief = { intent: { kind: 'sweep', slots: deferred }, healing: [], lookAtAll: false } as const
  return { ...survey, assignments: new Assignments(survey.prepared, brief) }
}

/** The slots of the rows that an earlier run left waiting, if this one takes up tenants that it did not reach. */
export async function leftWaiting(session: Session, { request }: Run, survey: Survey): Promise<Set<number>> {
  const catchesUp =
    request.intent.kind === 'apply' &&
    !survey.prepared.subjects.some(({ arrival }) => arrival) &&
    survey.tenants.some((member) => survey.prepared.subjects.some((subject) => isOnOlderRelease(member, subject)))
  return catchesUp ? waitingRows(session, survey) : new Set()
}

function isOnOlderRelease({ standings }: Member, { release }: Subject): boolean {
  const own = standings.get(release.package)?.release
  return Boolean(own) && own !== release.id
}

export async function waitingRows(session: Session, { assignments, global }: Survey): Promise<Set<number>> {
  const { recordAt } = await assignments.of(session, global)
  const pending = [...global.standings.values()].flatMap(({ pending }) => (Array.isArray(pending) ? pending : []))
  return new Set(
    pending.filter((slot) => {
      const feed = recordAt(slot)?.feed
      return feed?.dropped && feed.onRemove === 'delete'
    }),
  )
}
