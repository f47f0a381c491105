import type { Session } from '../database/dialect.js'
import { DatabaseFailure } from '../database/failure.js'
import type { Context } from '../engine/context.js'
import type { QueuedBatch } from '../engine/handoff.js'
import type { Report } from '../engine/report/report.js'
import { SAMPLES } from '../engine/report/tally.js'
import { transaction } from '../engine/transaction.js'
import { messageOf } from '../errors/error.js'
import { count } from '../errors/wording.js'
import { deleteBatch, OPEN_STATES, putRollout, readBatch, type StoredRollout } from '../ledger/rollouts.js'
import { resumeApply } from '../operations/resume.js'
import { type Job, queueDue } from './queue.js'
import { storedRollouts } from './status.js'
import { contextFor, type Terms } from './terms.js'

type Rollout = StoredRollout<Terms>

/** Does one worker's jobs. A job that finds its batch done, or its rollout not running, does nothing. */
export class Jobs {
  /** The last rollout's context, which keeps its package read between batches. */
  #last: { rollout: string; context: Context } | undefined

  constructor(readonly own: Context) {}

  /** Throws what is worth trying again. Any other error halts the rollout. */
  async do(job: Job): Promise<Report | undefined> {
    try {
      return await this.#attempt(job)
    } catch (error) {
      if (error instanceof DatabaseFailure && error.kind !== 'rejected' && error.kind !== 'denied') throw error
      await this.#update(job, async (rollout) => halt(rollout, messageOf(error)))
      return undefined
    }
  }

  async #attempt(job: Job): Promise<Report | undefined> {
    const { position } = job
    const [rollout, batch] = await this.own.database.read(async (session) => {
      const rollout = await this.#ifRunning(session, job)
      const batch =
        rollout && position !== null ? await readBatch<QueuedBatch>(session, { ...job, position }) : undefined
      return [rollout, batch] as const
    })
    if (!rollout || (position !== null && !batch)) return undefined
    if (this.#last?.rollout !== rollout.id)
      this.#last = { rollout: rollout.id, context: await contextFor(this.own, rollout.terms) }
    const { context } = this.#last

    if (!batch || position === null) {
      const report = await resumeApply(context, rollout.terms)
      await this.#update(job, async (finished) => {
        addSamples(finished, report)
        finished.state = 'done'
      })
      return undefined
    }
    const mayGoOn = async (session: Session): Promise<boolean> => (await this.#ifRunning(session, job)) !== undefined
    const report = await resumeApply(context, rollout.terms, batch, mayGoOn)
    if (report.remaining) return undefined
    await this.#update(job, (current, session) => tickOff(session, current, position, batch, report))
    return report
  }

  async #ifRunning(session: Session, job: Job): Promise<Rollout | undefined> {
    return (await storedRollouts(session, { id: job.rollout })).find(({ state }) => state === 'running')
  }

  #update(job: Job, change: (rollout: Rollout, session: Session) => Promise<void>): Promise<void> {
    return transaction(this.own, async (session) => {
      const [rollout] = await storedRollouts(session, { id: job.rollout, lock: true })
      if (!rollout || !OPEN_STATES.includes(rollout.state)) return
      await change(rollout, session)
      await putRollout(session, rollout)
    })
  }
}

/** A batch counts once, however often it is done. */
async function tickOff(
  session: Session,
  rollout: Rollout,
  position: number,
  batch: QueuedBatch,
  report: Report,
): Promise<void> {
  const stage = await deleteBatch(session, { rollout: rollout.id, position })
  if (!stage) return
  const { progress, terms } = rollout
  progress.done += batch.tenants.length
  progress.failed += report.failures.length
  addSamples(rollout, report)
  const limit = terms.maxFailures ?? (stage.isCanary ? 0 : Number.POSITIVE_INFINITY)
  if (progress.failed - progress.accepted > limit && progress.done < terms.tenants)
    halt(rollout, `${count(progress.failed, 'tenant')} failed${stage.isCanary ? ' in the canary' : ''}.`)
  if (stage.isLast && rollout.state === 'running') await queueDue(session, rollout.id)
}

function halt(rollout: Rollout, reason: string): void {
  rollout.state = 'halted'
  rollout.progress.reason = reason
}

function addSamples({ progress }: Rollout, { failures, warnings }: Report): void {
  progress.failures = [...progress.failures, ...failures].slice(0, SAMPLES)
  progress.warnings = [...progress.warnings, ...warnings].slice(0, SAMPLES)
}
