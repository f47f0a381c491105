import type { Session } from '../database/dialect.js'
import { batchesOf } from './batches.js'
import type { Context } from './context.js'
import { Commit } from './execute.js'
import type { Deletion } from './gate.js'
import type { Survey } from './plan/plan.js'
import type { Member } from './plan/tenants.js'
import type { Report } from './report/report.js'
import { reportOf } from './reporting.js'
import { Run, warnOfOverwrites } from './run.js'
import { waitingRows } from './sweep.js'

/** All that another process needs to know of an `apply` to go on with it. It is plain JSON. */
export interface Handoff {
  run: string
  at: string
  actor?: string
  packages: { id: string; version: string; release: string }[]
  confirmsAll: boolean
  revived: number[]
  healing: readonly string[]
}

export interface QueuedBatch {
  tenants: string[]
  /** The customers' rows whose deletion was confirmed. */
  deletions: Deletion[]
}

export interface Queue {
  /** How many tenants go first, in batches of their own. */
  canary: number
  /** Called once the gate is passed, before any transaction. */
  open(): Promise<void>
  /** Called in the transaction that installs the version. */
  add(session: Session, handoff: Handoff, batches: QueuedBatch[]): Promise<void>
}

/** Gives the run's batches to its queue, if it has one. */
export async function handOff(session: Session, run: Run, survey: Survey, batches: Member[][]): Promise<void> {
  const { queue } = run.request
  if (!queue) return
  const deletionsOf = run.gate.deletionsByTenant()
  const handoff: Handoff = {
    run: run.id,
    at: run.began.toISOString(),
    actor: run.request.actor,
    packages: survey.prepared.subjects.map(({ installed: { id, version, release } }) => ({ id, version, release })),
    confirmsAll: run.gate.confirmsAll,
    revived: [...run.revived],
    healing: survey.assignments.brief.healing,
  }
  await queue.add(
    session,
    handoff,
    batches.map((members) => ({
      tenants: members.map(({ id }) => id),
      deletions: members.flatMap(({ id }) => deletionsOf.get(id) ?? []),
    })),
  )
}

/** Does one batch of a run that began elsewhere. Each of its transactions first asks `mayGoOn`. */
export async function runQueued(
  context: Context,
  handoff: Handoff,
  { tenants, deletions }: QueuedBatch,
  mayGoOn: (session: Session) => Promise<boolean>,
): Promise<Report> {
  const run = resumed(context, handoff, tenants)
  run.gate.allow(deletions)
  const [survey, { busy }] = await context.database.read(async (session) => {
    const survey = await run.survey(session)
    return [survey, await batchesOf(session, survey)] as const
  })
  await new Commit(run, survey, mayGoOn).batches(busy)
  const report = ownReport(run, survey)
  warnOfOverwrites(report)
  return report
}

/** Does what comes after the last batch. */
export async function finishQueued(context: Context, handoff: Handoff): Promise<Report> {
  const run = resumed(context, handoff, [])
  const survey = await context.database.read(async (session) => {
    const survey = await run.survey(session)
    run.deferred = await waitingRows(session, survey)
    return survey
  })
  await new Commit(run, survey).finish()
  return ownReport(run, survey)
}

/** What the survey warns of was said when the run began. */
function ownReport(run: Run, survey: Survey): Report {
  return reportOf(run, { ...survey, warnings: [] }, run.tally)
}

function resumed(context: Context, handoff: Handoff, tenants: string[]): Run {
  const { packages, confirmsAll: confirm, actor } = handoff
  return new Run(context, {
    intent: { kind: 'apply' },
    incoming: [],
    packages: packages.map(({ id }) => id),
    tenants,
    confirm,
    actor,
    resumes: handoff,
  })
}
