import { Logger, type RunnerOptions, runMigrations } from 'graphile-worker'
import type { Pool } from 'pg'
import type { Session } from '../database/dialect.js'
import { toFailure } from '../database/failure.js'
import { kindOf } from '../database/postgres/database.js'
import type { SiteContext } from '../engine/context.js'
import { SeedkeepError } from '../errors/error.js'
import { dueBatches } from '../ledger/rollouts.js'

/** A schema of its own, so that an app's own graphile-worker never meets these jobs. */
const SCHEMA = 'seedkeep_queue'

export const TASK = 'rollout'

export interface Job {
  rollout: string
  /** The batch. Null for what comes after the last. */
  position: number | null
}

export function assertHasQueue({ database }: SiteContext): void {
  if (!database.pool)
    throw new SeedkeepError('INVALID_REQUEST', 'Rollouts need PostgreSQL. SQLite has one writer at a time: use apply.')
}

export function queueOptions(
  { database }: SiteContext,
  onError: (message: string) => void,
): RunnerOptions & { pgPool: Pool } {
  return {
    pgPool: database.pool as unknown as Pool,
    schema: SCHEMA,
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

export function createQueue(context: SiteContext): Promise<void> {
  return runMigrations(queueOptions(context, () => undefined)).catch((error: unknown) => {
    throw toFailure(error, kindOf)
  })
}

/** Queues what a rollout is to do next. The jobs commit with the caller's transaction, and none is queued twice. */
export async function queueDue(session: Session, rollout: string): Promise<void> {
  const positions = await dueBatches(session, rollout)
  const jobs = (positions.length > 0 ? positions : [null]).map((position) => ({
    identifier: TASK,
    payload: { rollout, position } satisfies Job,
    job_key: `${rollout} ${position}`,
    priority: 0,
  }))
  await session.query(
    `select count(*) from ${SCHEMA}.add_jobs(array(select json_populate_recordset(null::${SCHEMA}.job_spec, $1::json)))`,
    [JSON.stringify(jobs)],
  )
}

/** The workers that have held a job for some time, and are not among those `alive`. */
export async function deadHolders(
  { query }: Session,
  alive: readonly string[],
  heldSeconds: number,
): Promise<string[]> {
  const holders = await query(
    `select distinct locked_by from ${SCHEMA}.jobs where locked_by <> all($1::text[]) and locked_at < now() - $2 * interval '1 second'`,
    [alive, heldSeconds],
  )
  return holders.map(({ locked_by }) => String(locked_by))
}

/** On its own, the queue waits four hours before it frees the jobs of a worker that has died. */
export async function freeJobs({ query }: Session, workers: readonly string[]): Promise<void> {
  if (workers.length > 0) await query(`select ${SCHEMA}.force_unlock_workers($1::text[])::text`, [workers])
}
