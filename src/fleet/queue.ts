import { Logger, type RunnerOptions, runMigrations } from 'graphile-worker'
import { escapeIdentifier, type Pool } from 'pg'
import type { Session } from '../database/dialect.js'
import { DatabaseFailure, toFailure } from '../database/failure.js'
import { databaseName } from '../database/name.js'
import type { SiteDatabase } from '../database/open.js'
import { type Context, openContext, type SiteContext } from '../engine/context.js'
import { digestOf } from '../engine/plan/release.js'
import { SeedkeepError } from '../errors/error.js'
import { dueBatches } from '../ledger/rollouts.js'

const TASK = 'rollout'
/** The waits between them grow, and add up to about a minute and a half. */
const JOB_ATTEMPTS = 5
/** A worker that has not been heard of for this long counts as dead. */
export const SILENCE_SECONDS = 20

export interface Job {
  rollout: string
  /** The batch. Null for what comes after the last. */
  position: number | null
}

/** The database that holds a ledger's jobs: its own, or the one that the setting `queue` names. */
export interface JobQueue {
  database: SiteDatabase
  /** Tells this ledger's jobs from those of others in the same queue. */
  task: string
}

export function hasQueue({ database, settings }: SiteContext): boolean {
  return database.supportsRollouts || settings.queue !== undefined
}

export function assertHasQueue(context: SiteContext): void {
  if (hasQueue(context)) return
  const need =
    context.database.dialect.ledger.queueSchema === undefined
      ? 'PostgreSQL for their jobs'
      : 'a pg Pool for their job queue'
  throw new SeedkeepError('INVALID_REQUEST', `Rollouts need ${need}. Set queue to a postgres:// URL, or use apply.`)
}

/** Makes the queue's schema if it is missing. */
export async function withQueue<T>(context: SiteContext, work: (queue: JobQueue) => Promise<T>): Promise<T> {
  assertHasQueue(context)
  const { queue: source, database, schema, ledger, lockTimeoutMs } = context.settings
  const other = source && (await openContext({ database: source, ledger, lockTimeoutMs })).database
  const site = digestOf(`${databaseName(database)} ${schema}`).slice(0, 16)
  const queue = other ? { database: other, task: `${TASK}_${site}` } : { database: context.database, task: TASK }
  try {
    await createQueue(queue)
    return await work(queue)
  } finally {
    if (other) await other.close()
  }
}

export function queueOptions(
  { database }: JobQueue,
  onError: (message: string) => void,
): RunnerOptions & { pgPool: Pool } {
  return {
    pgPool: database.driver.queuePool as Pool,
    // A schema of its own, so that an app's own graphile-worker never meets these jobs.
    schema: database.dialect.ledger.queueSchema,
    // A pooler may hand each statement to another connection.
    noPreparedStatements: true,
    noHandleSignals: true,
    // Unless jobs' ends are recorded in batches, an outage there is an unhandled rejection.
    preset: { worker: { completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
    logger: new Logger(() => (level, message) => {
      if (level === 'error') onError(message.split('\n')[0] ?? '')
    }),
  }
}

export async function createQueue(queue: JobQueue): Promise<void> {
  await queue.database.read(assertOwnsQueue)
  await runMigrations(queueOptions(queue, () => undefined)).catch((error: unknown) => {
    throw toFailure(error, queue.database.driver.diagnose)
  })
}

/** The queue's tables have row-level security and no policy, so any role but their owner would see no job, and wait for ever. */
async function assertOwnsQueue({ dialect, query }: Session): Promise<void> {
  const [hidden] = await query(
    `select c.relowner::regrole::text as owner, quote_ident(current_user) as role from pg_class c join pg_namespace n on n.oid = c.relnamespace
     where n.nspname = $1 and c.relkind = 'r' and (row_security_active(c.oid) or not has_schema_privilege(n.oid, 'usage'))`,
    [dialect.ledger.queueSchema],
  )
  if (!hidden) return
  const hint = `Connect as that role, or GRANT ${hidden.owner} TO ${hidden.role}.`
  throw new DatabaseFailure('denied', `only the queue's owner, ${hidden.owner}, can see its jobs`, { hint })
}

/**
 * Queues what a rollout is to do next, in the ledger's transaction. A queue in another database cannot share that, and is
 * left to the workers, which fill any queue that has run dry from the ledger.
 */
export async function queueDue({ settings }: Context, session: Session, rollout: string): Promise<void> {
  if (settings.queue === undefined) await addJobs(session, TASK, rollout, await dueBatches(session, rollout))
}

/**
 * Queues a job for each batch or, with none, the job that ends the rollout. The job's key keeps any from being queued
 * twice.
 */
export async function addJobs(
  session: Session,
  task: string,
  rollout: string,
  positions: readonly number[],
): Promise<void> {
  const jobs = (positions.length > 0 ? positions : [null]).map((position) => ({
    identifier: task,
    payload: { rollout, position } satisfies Job,
    job_key: `${rollout} ${position}${task.slice(TASK.length)}`,
    priority: 0,
    max_attempts: JOB_ATTEMPTS,
  }))
  await session.query(
    `select count(*) from ${schemaOf(session)}.add_jobs(array(select json_populate_recordset(null::${schemaOf(session)}.job_spec, $1::json)))`,
    [JSON.stringify(jobs)],
  )
}

export interface QueueState {
  /** The rollouts that have jobs. */
  queued: Set<string>
  /** The jobs that have run out of attempts. One whose workers all died has no error. */
  spent: { id: string; rollout: string; error: string | null }[]
}

/** Leaves out the jobs without a key: graphile-worker takes it from a running job when the same is queued again. */
export async function readQueue(session: Session, task: string): Promise<QueueState> {
  const groups = await session.query(
    `select split_part(key, ' ', 1) as rollout, case when attempts >= max_attempts and locked_at is null then id::text end as spent,
       max(last_error) as error
     from ${schemaOf(session)}.jobs where task_identifier = $1 and key is not null group by 1, 2`,
    [task],
  )
  return {
    queued: new Set(groups.map(({ rollout }) => String(rollout))),
    spent: groups.flatMap(({ rollout, spent, error }) =>
      spent === null ? [] : [{ id: String(spent), rollout: String(rollout), error: error as string | null }],
    ),
  }
}

export async function dropJobs(session: Session, ids: readonly string[]): Promise<void> {
  await session.query(`select count(*) from ${schemaOf(session)}.complete_jobs($1::bigint[])`, [ids])
}

/** Whether one of `workers` has a job of one of these rollouts. */
export async function isInHand(
  session: Session,
  rollouts: readonly string[],
  workers: readonly string[],
): Promise<boolean> {
  const jobs = await session.query(
    `select 1 from ${schemaOf(session)}.jobs where locked_by = any($2::text[]) and (key is null or split_part(key, ' ', 1) = any($1::text[])) limit 1`,
    [rollouts, workers],
  )
  return jobs.length > 0
}

/** The workers that have held a job for some time, and are not among those `alive`. */
export async function deadHolders(
  session: Session,
  task: string,
  alive: readonly string[],
  heldSeconds: number,
): Promise<string[]> {
  const holders = await session.query(
    `select distinct locked_by from ${schemaOf(session)}.jobs
     where task_identifier = $1 and locked_by <> all($2::text[]) and locked_at < now() - $3 * interval '1 second'`,
    [task, alive, heldSeconds],
  )
  return holders.map(({ locked_by }) => String(locked_by))
}

/** On its own, the queue waits four hours before it frees the jobs of a worker that has died. */
export async function freeJobs(session: Session, workers: readonly string[]): Promise<void> {
  if (workers.length > 0)
    await session.query(`select ${schemaOf(session)}.force_unlock_workers($1::text[])::text`, [workers])
}

function schemaOf({ dialect }: Session): string {
  return escapeIdentifier(dialect.ledger.queueSchema as string)
}
