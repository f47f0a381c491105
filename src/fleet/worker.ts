import { EventEmitter } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { run, type WorkerEvents } from 'graphile-worker'
import { z } from 'zod'
import type { Session } from '../database/dialect.js'
import { messageOf } from '../errors/error.js'
import { withoutPassword } from '../errors/wording.js'
import { forgetWorker, noteWorker, workersSeen } from '../ledger/rollouts.js'
import { type SiteContext, warnOnStderr } from '../site/context.js'
import { callback, checked, writeOptions } from '../site/options.js'
import type { Report } from '../site/report.js'
import { Site } from '../site/site.js'
import { Jobs } from './job.js'
import { assertHasQueue, createQueue, freeJobs, type Job, queueOptions, TASK } from './queue.js'
import { currentRollouts, SILENCE_SECONDS } from './status.js'

const BEAT_MS = 1000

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
    const stop = AbortSignal.any([closing, ...(options.signal ? [options.signal] : [])])
    const warn = withoutRepeats()
    while (!stop.aborted) {
      if (await shift(context, options, stop, warn).catch((error: unknown) => warn(messageOf(error)))) return
      await pause(stop)
    }
  })
}

/** One life of the queue's runner, which ends if it cannot record a job's end. True if there is nothing more to do. */
async function shift(
  context: SiteContext,
  options: Options,
  stop: AbortSignal,
  warn: (message: string) => void,
): Promise<boolean> {
  const jobs = new Jobs(context)
  const events: WorkerEvents = new EventEmitter()
  let id = ''
  events.on('pool:create', ({ workerPool }) => {
    id = workerPool.id
  })
  const task = async (job: unknown): Promise<void> => {
    const report = await jobs.do(job as Job)
    if (report) options.onBatch?.(report, (job as Job).rollout)
  }
  const runner = await run({
    ...queueOptions(context, warn),
    concurrency: options.concurrency,
    events,
    taskList: { [TASK]: task },
    parsedCronItems: [],
  })
  const ended = new AbortController()
  const end = runner.promise.catch(() => undefined).then(() => ended.abort())
  const over = AbortSignal.any([stop, ended.signal])
  let isIdle = false
  while (!over.aborted && !isIdle) {
    const isBusy = await context.database.write((session) => beat(session, context, id)).catch(() => true)
    isIdle = options.untilIdle === true && !isBusy
    if (!isIdle) await pause(over)
  }
  await Promise.allSettled([runner.stop(), end])
  await context.database.write((session) => forgetWorker(session, id)).catch(() => undefined)
  return isIdle
}

/** Says that this worker lives, and frees the jobs of those that don't. Returns whether any rollout is running. */
async function beat(session: Session, context: SiteContext, id: string): Promise<boolean> {
  if (!(await session.dialect.hasLedger(session.query))) return false
  await noteWorker(session, id)
  await freeJobs(session, await workersSeen(session, SILENCE_SECONDS), SILENCE_SECONDS)
  return (await currentRollouts(session, context, { states: ['running'] })).some(({ state }) => state === 'running')
}

function pause(signal: AbortSignal): Promise<void> {
  return sleep(BEAT_MS, undefined, { signal }).catch(() => undefined)
}

/** An outage fails every poll in the same way. */
function withoutRepeats(): (message: string) => undefined {
  let last: string | undefined
  return (message) => {
    if (message !== last) warnOnStderr(withoutPassword(message))
    last = message
  }
}
