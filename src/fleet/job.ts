import type { Session } from '../database/dialect.js'
import { DatabaseFailure } from '../database/failure.js'
import type { Context } from '../engine/context.js'
import type { Report } from '../engine/report/report.js'
import { SAMPLES } from '../engine/report/tally.js'
import { transaction } from '../engine/transaction.js'
import { messageOf } from '../errors/error.js'
import { count, withoutPassword } from '../errors/wording.js'
import { deleteBatch, keepFailed, OPEN_STATES, putRollout, readBatch, type StoredRollout } from '../ledger/rollouts.js'
import { addCounts, type Counts, zeroCounts } from '../merge/counts.js'
import { type Job, queueDue } from './queue.js'
import { storedRollouts } from './status.js'
import type { Terms } from './terms.js'

type Rollout = StoredRollout<Terms>
type Samples = Pick<Report, 'failures' | 'warnings'>

/** What came of a batch. It counts tenants or, in a fleet's rollout, sites. */
export interface Result extends Samples {
  size: number
  failed: number
  /** The work of those that failed, for another try. */
  again: object
  /** Only where the history does not add them up. */
  totals?: Counts
  /** Tells the worker's caller. */
  announce(): void
}

export interface Turn {
  isRunning(session: Session): Promise<boolean>
  /** From 1. */
  attempt: number
}

/** Does the batches of one kind of rollout. */
export interface Batches<Work> {
  /** Undefined if the rollout stopped running before the batch was done. */
  do(rollout: Rollout, work: Work, turn: Turn): Promise<Result | undefined>
  /** What comes after the last batch. */
  finish(rollout: Rollout): Promise<Samples>
}

/** Does one worker's jobs. A job that finds its batch done, or its rollout not running, does nothing. */
export class Jobs<Work> {
  constructor(
    readonly home: Context,
    readonly batches: Batches<Work>,
  ) {}

  /** Throws what is worth trying again. Any other error halts the rollout. */
  async do(job: Job, attempt: number): Promise<void> {
    const result = await this.#attempt(job, attempt).catch(async (error: unknown) => {
      if (mayPass(error)) throw error
      await this.halt(job.rollout, messageOf(error))
    })
    result?.announce()
  }

  halt(id: string, reason: string): Promise<void> {
    return this.#update(id, async (rollout) => halt(rollout, withoutPassword(reason)))
  }

  async #attempt({ rollout: id, position }: Job, attempt: number): Promise<Result | undefined> {
    const running = async (session: Session): Promise<Rollout | undefined> =>
      (await storedRollouts(session, { id })).find(({ state }) => state === 'running')
    const [rollout, work] = await this.home.database.read(async (session) => {
      const rollout = await running(session)
      return [
        rollout,
        rollout && position !== null ? await readBatch<Work>(session, { rollout: id, position }) : undefined,
      ] as const
    })
    if (rollout && position === null) await this.#finish(rollout)
    if (!rollout || position === null || !work) return undefined
    const isRunning = async (session: Session): Promise<boolean> => (await running(session)) !== undefined
    const result = await this.batches.do(rollout, work, { isRunning, attempt })
    if (result) await this.#update(id, (current, session) => this.#tickOff(session, current, position, result))
    return result
  }

  /** Ends the rollout, unless a retry has put failed tenants back in the queue since this job was queued. */
  async #finish(rollout: Rollout): Promise<void> {
    const isThrough = ({ progress, terms }: Rollout): boolean => progress.done >= terms.tenants
    if (!isThrough(rollout)) return
    const samples = await this.batches.finish(rollout)
    await this.#update(rollout.id, async (current) => {
      addSamples(current, samples)
      if (isThrough(current)) current.state = 'done'
    })
  }

  #update(id: string, change: (rollout: Rollout, session: Session) => Promise<void>): Promise<void> {
    return transaction(this.home, async (session) => {
      const [rollout] = await storedRollouts(session, { id, lock: true })
      if (!rollout || !OPEN_STATES.includes(rollout.state)) return
      await change(rollout, session)
      await putRollout(session, rollout)
    })
  }

  /** Adds a batch's result to the rollout's progress. A batch that is done twice counts only once. */
  async #tickOff(session: Session, rollout: Rollout, position: number, result: Result): Promise<void> {
    const stage = await deleteBatch(session, { rollout: rollout.id, position })
    if (!stage) return
    const { progress } = rollout
    progress.done += result.size
    progress.failed += result.failed
    if (result.totals) progress.totals = addCounts(progress.totals ?? zeroCounts(), result.totals)
    addSamples(rollout, result)
    if (result.failed > 0)
      await keepFailed(session, rollout.id, [{ position, isCanary: stage.isCanary, work: result.again }])
    brake(rollout, stage.isCanary)
    if (stage.isLast && rollout.state === 'running') await queueDue(this.home, session, rollout.id)
  }
}

/** Whether an error is transient, such as a lost connection or a deadlock, so that the job is worth another try. */
export function mayPass(error: unknown): boolean {
  return error instanceof DatabaseFailure && error.kind !== 'rejected' && error.kind !== 'denied'
}

/** Halts a rollout that has had too many failures, unless it is through. */
export function brake(rollout: Rollout, isCanary: boolean): void {
  const { progress, terms } = rollout
  const limit = terms.maxFailures ?? (isCanary ? 0 : Number.POSITIVE_INFINITY)
  if (progress.failed - progress.accepted > limit && progress.done < terms.tenants)
    halt(
      rollout,
      `${count(progress.failed, terms.sites ? 'site' : 'tenant')} failed${isCanary ? ' in the canary' : ''}.`,
    )
}

function halt(rollout: Rollout, reason: string): void {
  rollout.state = 'halted'
  rollout.progress.reason = reason
}

export function addSamples({ progress }: Rollout, { failures, warnings }: Samples): void {
  const known = new Set(progress.warnings.map((warning) => JSON.stringify(warning)))
  progress.failures = [...progress.failures, ...failures].slice(0, SAMPLES)
  progress.warnings = [...progress.warnings, ...warnings.filter((one) => !known.has(JSON.stringify(one)))].slice(
    0,
    SAMPLES,
  )
}
