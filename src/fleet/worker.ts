import { EventEmitter } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { runTaskList, type WorkerEvents } from 'graphile-worker'
import { z } from 'zod'
import type { Session } from '../database/dialect.js'
import { type SiteContext, warnOnStderr } from '../engine/context.js'
import type { Report } from '../engine/report/report.js'
import { messageOf } from '../errors/error.js'
import { withoutPassword } from '../errors/wording.js'
import { forgetWorkers, noteWorker, workersSeen } from '../ledger/rollouts.js'
import { callback, checked, writeOptions } from '../operations/options.js'
import { Site } from '../site/site.js'
import { Jobs } from './job.js'
import { assertHasQueue, createQueue, deadHolders, freeJobs, type Job, queueOptions, TASK } from './queue.js'
import { SILENCE_SECONDS, storedRollouts } from './status.js'

const BEAT_MS = 1000
const SHUTDOWN_MS = 3000

export interface WorkerOptions {
  /** How many batches it does at once. Default: 2. */
  concurrency?: number
  /** Stop once no rollout is running. */
  untilIdle?: boolean
  /** Stops the worker, once the batches in hand are done. */
  signal?: AbortSignal
  /** Called with the report of each batch that it has done. */
  onBatch?: (report: Report, rollout: string) => void
}

const workerOptions = writeOptions.pick({ signal: true }).extend({
  concurrency: z.number().int().min(1).max(8).default(2),
  untilIdle: z.boolean().optional(),
  onBatch: callback<NonNullable<WorkerOptions['onBatch']>>().optional(),
})

type Options = z.output<typeof workerOptions>

/** Does the batches of the site's rollouts until it is stopped. Once it has started, it outlasts the database's outages. */
export async function runWorker(site: Site, given: WorkerOptions = {}): Promise<void> {
  const options = checked(workerOptions, given, 'options')
  return Site.use(site, async (context, closing) => {
    assertHasQueue(context)
    await createQueue(context)
    await new Worker(context, options, AbortSignal.any([closing, ...(options.signal ? [options.signal] : [])])).run()
  })
}

class Worker {
  readonly #jobs: Jobs
  readonly #inHand = new Set<Promise<void>>()
  /** The ids that it had in earlier shifts, under which jobs may still be locked. */
  #formerIds: string[] = []
  #lastWarning = ''

  constructor(
    readonly context: SiteContext,
    readonly options: Options,
    readonly stop: AbortSignal,
  ) {
    this.#jobs = new Jobs(context)
  }

  async run(): Promise<void> {
    while (!this.stop.aborted && !(await this.#shift())) {
      await pause(this.stop)
      await createQueue(this.context).catch((error: unknown) => this.#warn(messageOf(error)))
    }
    await this.context.database.write((session) => this.#retire(session)).catch(() => undefined)
  }

  /**
   * One life of the queue's pool. After a failed poll, a pool may hold a job that it knows nothing of, or never poll
   * again, so it is replaced. Returns true if there is nothing more to do.
   */
  async #shift(): Promise<boolean> {
    const { context, options } = this
    const failed = new AbortController()
    const events: WorkerEvents = new EventEmitter()
    events.on('worker:getJob:error', ({ error }) => failed.abort(this.#warn(messageOf(error))))
    events.on('pool:gracefulShutdown', () => failed.abort())
    const settings = {
      ...queueOptions(context, (message) => this.#warn(message)),
      concurrency: options.concurrency,
      events,
    }
    const pool = runTaskList(settings, { [TASK]: (job) => this.#track(this.#do(job as Job)) }, settings.pgPool)
    const ended = pool.promise.catch(() => undefined).then(() => failed.abort())
    const over = AbortSignal.any([this.stop, failed.signal])
    let isDone = false
    while (!over.aborted && !isDone) {
      const isBusy = await context.database.write((session) => this.#beat(session, pool.id)).catch(() => true)
      isDone = options.untilIdle === true && !isBusy
      if (!isDone) await pause(over)
    }
    const down = new AbortController()
    void Promise.allSettled([pool.gracefulShutdown(), ended]).then(() => down.abort())
    await Promise.allSettled(this.#inHand)
    // A pool that has twice failed to record a job's end never finishes shutting down.
    await pause(down.signal, SHUTDOWN_MS)
    this.#formerIds.push(pool.id)
    return isDone
  }

  #track(work: Promise<void>): Promise<void> {
    this.#inHand.add(work)
    return work.finally(() => this.#inHand.delete(work))
  }

  async #do(job: Job): Promise<void> {
    const report = await this.#jobs.do(job)
    if (report) this.options.onBatch?.(report, job.rollout)
  }

  /** Says that this worker lives, and frees the jobs of those that don't. Returns whether any rollout is running. */
  async #beat(session: Session, id: string): Promise<boolean> {
    if (!(await session.dialect.hasLedger(session.query))) return false
    await noteWorker(session, id)
    if (this.#formerIds.length > 0) await this.#retire(session)
    await freeJobs(session, await deadHolders(session, await workersSeen(session, SILENCE_SECONDS), SILENCE_SECONDS))
    const rollouts = await storedRollouts(session, { states: ['running'] })
    return rollouts.some(({ state }) => state === 'running')
  }

  async #retire(session: Session): Promise<void> {
    await freeJobs(session, this.#formerIds)
    await forgetWorkers(session, this.#formerIds)
    this.#formerIds = []
  }

  /** An outage fails every poll in the same way. */
  #warn(message: string): void {
    if (message !== this.#lastWarning) warnOnStderr(withoutPassword(message))
    this.#lastWarning = message
  }
}

function pause(signal: AbortSignal, ms = BEAT_MS): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => undefined)
}
