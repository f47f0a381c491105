import type { Session } from '../database/dialect.js'
import { GLOBAL } from '../ledger/tables.js'
import { enrolled } from './coverage.js'
import type { Assignment } from './plan/cohorts.js'
import type { Survey } from './plan/plan.js'
import { type Member, newMember, readRoster } from './plan/tenants.js'
import type { Request } from './request.js'

/** Small enough that a sign-up or a customer's write never waits long behind a batch. */
const TENANTS_PER_BATCH = 250
const ROWS_PER_BATCH = 20_000

/** The tenants that have nothing coming, and the others in batches. A batch ends after the first `canary` of those. */
export async function batchesOf(
  session: Session,
  survey: Pick<Survey, 'assignments' | 'tenants' | 'enrolling'>,
  canary = 0,
): Promise<{ idle: Member[]; busy: Member[][] }> {
  const groups = await survey.assignments.group(session, survey.tenants)
  if (survey.enrolling.length === 0 && [...groups.keys()].every(({ isIdle }) => isIdle))
    return { idle: survey.tenants, busy: [] }
  const assigned = new Map<Member, Assignment>()
  for (const [assignment, members] of groups) for (const member of members) assigned.set(member, assignment)
  const [idle, busy, enrolling]: [Member[], Member[][], Set<Member>] = [[], [], new Set(survey.enrolling)]
  let rows = 0
  for (const [at, member] of survey.tenants.entries()) {
    const { isIdle, tasks } = assigned.get(member) as Assignment
    const last = at - idle.length === canary ? undefined : busy.at(-1)
    if (isIdle && !enrolling.has(member)) idle.push(member)
    else if (last && last.length < TENANTS_PER_BATCH && rows + tasks.length <= ROWS_PER_BATCH) {
      last.push(member)
      rows += tasks.length
    } else {
      busy.push([member])
      rows = tasks.length
    }
  }
  return { idle, busy }
}

export interface Reread {
  members: Member[]
  enrolling: Member[]
}

/** The members as they stand now, each with its whole row of the app's tenant table. One that is gone is left out. */
export async function reread(
  session: Session,
  survey: Survey,
  request: Request,
  members: readonly Member[],
  hasLedger: boolean,
): Promise<Reread> {
  const ids = members.map(({ id }) => id)
  const roster = await readRoster(
    session,
    survey.prepared.tables,
    hasLedger,
    ids.filter((id) => id !== GLOBAL),
  )
  const newcomers = survey.prepared.tables.context.settings.tenantSource
    ? []
    : roster.unknown.filter((id) => survey.enrolling.some((member) => member.id === id)).map((id) => newMember(id))
  const tenants = [...roster.tenants, ...newcomers]
  const globals = ids.includes(GLOBAL) ? [roster.global] : []
  return { members: [...globals, ...tenants], enrolling: enrolled(request, tenants, globals, newcomers) }
}

/** The global rows go first. A purge takes children first, though, and tenants' rows are the children of global ones. */
export function withGlobalRows({ coversGlobal, global }: Survey, { intent }: Request, batches: Member[][]): Member[][] {
  const globals = coversGlobal ? [[global]] : []
  return intent.kind === 'purge' ? [...batches, ...globals] : [...globals, ...batches]
}
