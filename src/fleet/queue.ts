import { Logger, type RunnerOptions, runMigrations } from 'graphile-worker'
import { escapeIdentifier, type Pool } from 'pg'
import type { Session } from '../database/dialect.js'
import { DatabaseFailure, toFailure } from '../database/failure.js'
import type { SiteContext } from '../engine/context.js'
import { SeedkeepError } from '../errors/error.js'
import { dueBatches } from '../ledger/rollouts.js'

export const TASK = 'rollout'

export interface Job {
  rollout: string
  /** The batch. Null for what comes after the last. */
  position: number | null
}

export function assertHasQueue({ database }: SiteContext): void {
  if (database.supportsRollouts) return
  throw new SeedkeepError(
    'INVALID_REQUEST',
    database.dialect.ledger.queueSchema === undefined
      ? 'Rollouts need PostgreSQL. On this database, use apply.'
      : 'Rollouts need a pg Pool for their job queue. Open the site with one or with a postgres:// URL, or use apply.',
  )
}

export function queueOptions(
  { database }: SiteContext,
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

export async function createQueue(context: SiteContext): Promise<void> {
  await context.database.read(assertOwnsQueue)
  await runMigrations(queueOptions(context, () => undefined)).catch((error: unknown) => {
    throw toFailure(error, context.database.driver.diagnose)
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
    `select count(*) from ${schemaOf(session)}.add_jobs(array(select json_populate_recordset(null::${schemaOf(session)}.job_spec, $1::json)))`,
    [JSON.stringify(jobs)],
  )
}

/** The workers that have held a job for some time, and are not among those `alive`. */
export async function deadHolders(session: Session, alive: readonly string[], heldSeconds: number): Promise<string[]> {
  const holders = await session.query(
    `select distinct locked_by from ${schemaOf(session)}.jobs where locked_by <> all($1::text[]) and locked_at < now() - $2 * interval '1 second'`,
    [alive, heldSeconds],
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
