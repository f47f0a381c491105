import { EventEmitter } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { runTaskList, type Task, type WorkerEvents } from 'graphile-worker'
import * as z from 'zod'
import { type SiteContext, warnOnStderr } from '../engine/context.js'
import type { Report } from '../engine/report/report.js'
import { messageOf } from '../errors/error.js'
import { withoutPassword } from '../errors/wording.js'
import { dueBatches, forgetWorkers, noteWorker, workersSeen } from '../ledger/rollouts.js'
import { callback, checked, writeOptions } from '../operations/options.js'
import type { Site } from '../site/site.js'
import { Jobs } from './job.js'
import { atHome, type Owner } from './owner.js'
import {
  addJobs,
  createQueue,
  deadHolders,
  dropJobs,
  freeJobs,
  type Job,
  type JobQueue,
  queueOptions,
  readQueue,
  SILENCE_SECONDS,
  withQueue,
} from './queue.js'
import { siteBatches } from './site-batches.js'
import type { Fleet } from './sites/fleet.js'
import type { FleetReport } from './sites/report.js'
import { storedRollouts } from './status.js'
import { tenantBatches } from './tenant-batches.js'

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

export interface FleetWorkerOptions extends Omit<WorkerOptions, 'onBatch'> {
  /** Called with the report of each site that it has done. */
  onBatch?: (report: FleetReport, rollout: string, site: string) => void
}

const workerOptions = writeOptions.pick({ signal: true }).extend({
  concurrency: z.number().int().min(1).max(8).default(2),
  untilIdle: z.boolean().optional(),
  onBatch: callback<(report: Report | FleetReport, rollout: string, site?: string) => void>().optional(),
})

type Options = z.output<typeof workerOptions>

/** Does the batches of rollouts until it is stopped. Once it has started, it outlasts the database's outages. */
export function runWorker(fleet: Fleet, given?: FleetWorkerOptions): Promise<void>
export function runWorker(site: Site, given?: WorkerOptions): Promise<void>
export function runWorker(owner: Owner, given: object = {}): Promise<void> {
  return work(owner, given)
}

export async function work(owner: Owner, given: object): Promise<void> {
  const options = checked(workerOptions, given, 'options')
  const { onBatch, signal, concurrency } = options
  return atHome(owner, ({ context, members, closing }) =>
    withQueue(context, (queue) => {
      const jobs = members
        ? new Jobs(context, siteBatches(context, members, onBatch))
        : new Jobs(context, tenantBatches(context, onBatch))
      const worker = new Worker(context, queue, jobs, options, AbortSignal.any([closing, ...(signal ? [signal] : [])]))
      return members ? members.within(concurrency, () => worker.run()) : worker.run()
    }),
  )
}

class Worker {
  readonly #inHand = new Set<Promise<void>>()
  /** The ids that it had in earlier shifts, under which jobs may still be locked. */
  #formerIds: string[] = []
  #lastWarning = ''

  constructor(
    readonly context: SiteContext,
    readonly queue: JobQueue,
    readonly jobs: Pick<Jobs<unknown>, 'do' | 'halt'>,
    readonly options: Options,
    readonly stop: AbortSignal,
  ) {}

  async run(): Promise<void> {
    while (!this.stop.aborted && !(await this.#shift())) {
      await pause(this.stop)
      await createQueue(this.queue).catch((error: unknown) => this.#warn(messageOf(error)))
    }
    await this.#retire().catch(() => undefined)
  }

  /**
   * One life of the queue's pool. After a failed poll, a pool may hold a job that it knows nothing of, or never poll
   * again, so it is replaced. Returns true if there is nothing more to do.
   */
  async #shift(): Promise<boolean> {
    const { queue, options } = this
    const failed = new AbortController()
    const events: WorkerEvents = new EventEmitter()
    events.on('worker:getJob:error', ({ error }) => failed.abort(this.#warn(messageOf(error))))
    events.on('pool:gracefulShutdown', () => failed.abort())
    const settings = {
      ...queueOptions(queue, (message) => this.#warn(message)),
      concurrency: options.concurrency,
      events,
    }
    const task: Task = (job, { job: { attempts } }) => this.#track(this.jobs.do(job as Job, attempts))
    const pool = runTaskList(settings, { [queue.task]: task }, settings.pgPool)
    const ended = pool.promise.catch(() => undefined).then(() => failed.abort())
    const over = AbortSignal.any([this.stop, failed.signal])
    let isDone = false
    while (!over.aborted && !isDone) {
      const isBusy = await this.#beat(pool.id).catch(() => true)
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

  /** Says that this worker lives, and frees the jobs of those that don't. Returns whether any rollout is running. */
  async #beat(id: string): Promise<boolean> {
    const { context, queue } = this
    const ledger = await context.database.write(async (session) => {
      if (!(await session.dialect.hasLedger(session.query))) return undefined
      await noteWorker(session, id)
      const alive = await workersSeen(session, SILENCE_SECONDS)
      return { alive, running: await storedRollouts(session, { states: ['running'] }) }
    })
    if (!ledger) return false
    if (this.#formerIds.length > 0) await this.#retire()
    await queue.database.write(async (session) =>
      freeJobs(session, await deadHolders(session, queue.task, ledger.alive, SILENCE_SECONDS)),
    )
    await this.#reconcile(ledger.running.map((rollout) => rollout.id))
    return ledger.running.length > 0
  }

  /** The ledger says what is left to do, and the queue only hands it out. So a crash between the two loses nothing. */
  async #reconcile(running: readonly string[]): Promise<void> {
    const { context, queue, jobs } = this
    const { queued, spent } = await queue.database.read((session) => readQueue(session, queue.task))
    for (const { rollout, error } of spent)
      await jobs.halt(rollout, `A batch ran out of attempts: ${error ?? 'each of its workers died.'}`)
    if (spent.length > 0)
      await queue.database.write((session) =>
        dropJobs(
          session,
          spent.map(({ id }) => id),
        ),
      )
    for (const rollout of running.filter((id) => !queued.has(id))) {
      const positions = await context.database.read((session) => dueBatches(session, rollout))
      await queue.database.write((session) => addJobs(session, queue.task, rollout, positions))
    }
  }

  async #retire(): Promise<void> {
    await this.queue.database.write((session) => freeJobs(session, this.#formerIds))
    await this.context.database.write((session) => forgetWorkers(session, this.#formerIds))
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
