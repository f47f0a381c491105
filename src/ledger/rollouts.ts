import { sql } from 'kysely'
import type { Session } from '../database/dialect.js'
import { runBuilt } from '../database/run-built.js'
import type { Problem } from '../errors/problem.js'
import type { Counts } from '../merge/counts.js'
import type { SiteState } from './site.js'
import { ledger, parseSaved, putRows, readLedger } from './tables.js'

export const ROLLOUT_STATES = ['running', 'paused', 'halted', 'done', 'cancelled', 'superseded'] as const
export type RolloutState = (typeof ROLLOUT_STATES)[number]

/** The states in which a rollout still has its batches. */
export const OPEN_STATES: readonly RolloutState[] = ['running', 'paused', 'halted']

/** The states in which what has failed may be tried again. */
export const RETRIABLE_STATES: readonly RolloutState[] = [...OPEN_STATES, 'done']

/** What is fixed when a rollout starts. Callers store more here; the ledger itself reads only these fields. */
interface Terms {
  packages: { release: string }[]
  /** It was started for named tenants. */
  isPartial: boolean
}

export interface StoredRollout<T extends Terms> {
  id: string
  state: RolloutState
  terms: T
  progress: {
    done: number
    failed: number
    /** How many failures an operator has accepted by resuming the rollout. */
    accepted: number
    failures: { tenant: string; error: Problem }[]
    warnings: Problem[]
    /** Only where no run in the history has them. */
    totals?: Counts
    /** In a fleet: it had ended, and another version has been applied since. */
    isOvertaken?: true
    /** Why it halted. */
    reason: string | null
  }
}

export interface RolloutFilter {
  id?: string
  ids?: readonly string[]
  before?: string
  states?: readonly RolloutState[]
  limit?: number
  /** Locks the rollouts' rows until the transaction ends. */
  lock?: boolean
}

/** The newest first. */
export async function readRollouts<T extends Terms>(
  session: Session,
  { id, ids, before, states, limit, lock }: RolloutFilter,
): Promise<StoredRollout<T>[]> {
  let query = ledger(session).selectFrom('rollout').selectAll().orderBy('id', 'desc')
  if (id !== undefined) query = query.where('id', '=', id)
  if (ids) query = query.where(session.dialect.ledger.oneOf('id', ids))
  if (before !== undefined) query = query.where('id', '<', before)
  if (states) query = query.where('state', 'in', states)
  if (limit !== undefined) query = query.limit(limit)
  return (await readLedger(session, lock ? query.forUpdate() : query)).map(({ id, state, terms, progress }) => ({
    id,
    state: state as RolloutState,
    terms: parseSaved(terms, 'a rollout'),
    progress: parseSaved(progress, 'a rollout'),
  }))
}

/** Whether a rollout of the release was started, and has yet to reach every tenant. */
export async function hasUnfinishedRollout(session: Session, release: string): Promise<boolean> {
  const all = await readRollouts(session, {})
  const rollouts = all.filter(({ terms }) => terms.packages.some((one) => one.release === release))
  const [latest] = rollouts
  if (!latest || latest.state === 'superseded') return false
  return latest.state !== 'done' || !rollouts.some(({ state, terms }) => state === 'done' && !terms.isPartial)
}

/** Ends the open rollouts of any release that is no longer installed. What failed in them can no longer be retried. */
export async function supersedeRollouts(session: Session, { packages }: SiteState): Promise<void> {
  const installed = packages.filter(({ uninstalled }) => !uninstalled).map(({ release }) => release)
  for (const { id, state, terms, progress } of await readRollouts(session, { states: RETRIABLE_STATES })) {
    const isOver = state === 'done' && progress.failed === 0
    if (isOver || terms.packages.every(({ release }) => installed.includes(release))) continue
    const [rollout] = await readRollouts(session, { id, lock: true })
    if (rollout && OPEN_STATES.includes(rollout.state)) await putRollout(session, { ...rollout, state: 'superseded' })
    await forgetFailed(session, id)
  }
}

/** Saves a rollout. If it has ended, its remaining batches are deleted. */
export async function putRollout(
  session: Session,
  { id, state, terms, progress }: StoredRollout<Terms>,
): Promise<void> {
  const changing = { state, progress: JSON.stringify(progress) }
  const insert = ledger(session)
    .insertInto('rollout')
    .values({ id, terms: JSON.stringify(terms), ...changing })
  await runBuilt(
    session,
    session.dialect.ledger.upsert(insert, () => changing),
  )
  if (!OPEN_STATES.includes(state))
    await runBuilt(session, ledger(session).deleteFrom('batch').where('rollout', '=', id))
}

export interface BatchId {
  rollout: string
  position: number
}

/** A part of a rollout that one job does. The canary's batches have the lowest positions. */
interface Batch {
  position: number
  isCanary: boolean
  work: object
}

export function putBatches(session: Session, rollout: string, batches: readonly Batch[]): Promise<void> {
  const rows = batches.map(({ position, isCanary, work }) => [
    rollout,
    String(position),
    isCanary ? '1' : '0',
    JSON.stringify(work),
  ])
  return putRows(session, 'batch', rows)
}

/** Failed work is kept for a retry in the table of batches, under the rollout's id with this suffix. */
const FAILED = ' failed'

export function keepFailed(session: Session, rollout: string, batches: readonly Batch[]): Promise<void> {
  return putBatches(session, `${rollout}${FAILED}`, batches)
}

/** Makes what failed due again, and gives the work of each such batch. */
export async function restoreFailed<Work>(session: Session, rollout: string): Promise<Work[]> {
  const kept = `${rollout}${FAILED}`
  const batches = await readLedger(
    session,
    ledger(session).selectFrom('batch').select('work').where('rollout', '=', kept),
  )
  await runBuilt(session, ledger(session).updateTable('batch').set({ rollout }).where('rollout', '=', kept))
  return batches.map(({ work }) => parseSaved<Work>(work, "a rollout's batch"))
}

export async function hasFailedWork(session: Session, rollout: string): Promise<boolean> {
  const kept = ledger(session).selectFrom('batch').select('position').where('rollout', '=', `${rollout}${FAILED}`)
  return (await readLedger(session, kept.limit(1))).length > 0
}

export async function forgetFailed(session: Session, rollout: string): Promise<void> {
  await runBuilt(session, ledger(session).deleteFrom('batch').where('rollout', '=', `${rollout}${FAILED}`))
}

/** Forgets what failed in all rollouts but these. */
export async function dropFailed(session: Session, open: readonly string[]): Promise<void> {
  let deletion = ledger(session).deleteFrom('batch').where('rollout', 'like', `%${FAILED}`)
  for (const id of open) deletion = deletion.where('rollout', '<>', `${id}${FAILED}`)
  await runBuilt(session, deletion)
}

/** A batch's work, or undefined if the batch is done. */
export async function readBatch<Work>(session: Session, { rollout, position }: BatchId): Promise<Work | undefined> {
  const query = ledger(session)
    .selectFrom('batch')
    .select('work')
    .where('rollout', '=', rollout)
    .where('position', '=', position)
  const [batch] = await readLedger(session, query)
  return batch && parseSaved<Work>(batch.work, "a rollout's batch")
}

/**
 * Marks a batch as done; undefined if it was already. `isLast`: its stage (the canary, or the rest) has no batch left.
 * The caller has locked the rollout.
 */
export async function deleteBatch(
  session: Session,
  { rollout, position }: BatchId,
): Promise<{ isCanary: boolean; isLast: boolean } | undefined> {
  const others = ledger(session).selectFrom('batch').select('canary').where('rollout', '=', rollout)
  const [deleted] = await readLedger(session, others.where('position', '=', position))
  if (!deleted) return undefined
  await runBuilt(
    session,
    ledger(session).deleteFrom('batch').where('rollout', '=', rollout).where('position', '=', position),
  )
  const left = await readLedger(session, others.where('canary', '=', deleted.canary).limit(1))
  return { isCanary: Number(deleted.canary) === 1, isLast: left.length === 0 }
}

/** The positions of the canary's batches or, once those are done, of the rest. */
export async function dueBatches(session: Session, rollout: string): Promise<number[]> {
  const query = ledger(session).selectFrom('batch').select(['position', 'canary']).where('rollout', '=', rollout)
  const batches = await readLedger(session, query.orderBy('position'))
  return batches.filter(({ canary }) => canary === batches[0]?.canary).map(({ position }) => Number(position))
}

export async function hasCanaryLeft(session: Session, rollout: string): Promise<boolean> {
  const batches = ledger(session).selectFrom('batch').select('position').where('rollout', '=', rollout)
  return (await readLedger(session, batches.where('canary', '=', 1).limit(1))).length > 0
}

/** Notes that a worker is alive now. The time is the database's, since the workers' clocks may differ. */
export async function noteWorker(session: Session, id: string): Promise<void> {
  const seen = session.dialect.ledger.epochNow
  const insert = ledger(session).insertInto('worker').values({ id, seen })
  await runBuilt(
    session,
    session.dialect.ledger.upsert(insert, () => ({ seen })),
  )
}

export async function workersSeen(session: Session, withinSeconds: number): Promise<string[]> {
  const query = ledger(session)
    .selectFrom('worker')
    .select('id')
    .where('seen', '>=', sql<number>`${session.dialect.ledger.epochNow} - ${withinSeconds}`)
  return (await readLedger(session, query)).map(({ id }) => id)
}

/** Deletes these workers, and any that were last seen over a day ago. */
export async function forgetWorkers(session: Session, ids: readonly string[]): Promise<void> {
  const deletion = ledger(session).deleteFrom('worker')
  await runBuilt(
    session,
    deletion.where((eb) =>
      eb('id', 'in', ids).or('seen', '<', sql<number>`${session.dialect.ledger.epochNow} - 86400`),
    ),
  )
}
