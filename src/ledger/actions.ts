import { sql } from 'kysely'
import type { Session } from '../database/dialect.js'
import { runBuilt } from '../database/run-built.js'
import { addPastTables, migrate } from './migrations.js'
import { timePart } from './runs.js'
import { readSite, writeSite } from './site.js'
import { ledger, parseSaved, readLedger } from './tables.js'

// An action is one press of a button in the console. Its row lets any replica refuse a second press, and show the run.

export interface StoredAction<Body> {
  /** Drawn for the page that has the button. */
  ticket: string
  run: string
  /** How long ago its server last said that it is at work. Null once it has ended. */
  silentSeconds: number | null
  body: Body
}

export interface ActionFilter {
  ticket?: string
  runs?: readonly string[]
  before?: string
  /** Only those that have left no run in this ledger's history. */
  isUnrecorded?: boolean
  limit?: number
}

/** Makes the tables that actions need, where no run has yet. False if the role may not. */
export async function prepareForActions(session: Session): Promise<boolean> {
  if ((await readSite(session)).state.keepsPast) return true
  await session.dialect.lockSite(session.query, 'exclusive')
  const { format, state } = await readSite(session)
  await migrate(session, format, 1)
  if (!(await addPastTables(session))) return false
  await writeSite(session, { ...state, keepsPast: true })
  return true
}

/** Adds the action unless its ticket has one. Either way, it gives the ticket's run. */
export async function claimAction(session: Session, { ticket, run, body }: StoredAction<object>): Promise<string> {
  const { upsert, epochNow: seen } = session.dialect.ledger
  const insert = ledger(session)
    .insertInto('action')
    .values({ id: ticket, run, seen, body: JSON.stringify(body) })
  await runBuilt(
    session,
    upsert(insert, () => ({ id: ticket })),
  )
  const [first] = await readLedger(session, ledger(session).selectFrom('action').select('run').where('id', '=', ticket))
  return first?.run ?? run
}

export async function updateAction(session: Session, action: StoredAction<object>): Promise<void> {
  const seen = action.silentSeconds === null ? null : session.dialect.ledger.epochNow
  const update = ledger(session).updateTable('action').where('id', '=', action.ticket)
  await runBuilt(session, update.set({ seen, body: JSON.stringify(action.body) }))
}

/** The newest first. Silence goes by the database's clock, since the servers' own may differ. */
export async function readActions<Body>(
  session: Session,
  { ticket, runs, before, isUnrecorded, limit }: ActionFilter,
): Promise<StoredAction<Body>[]> {
  if (!(await readSite(session)).state.keepsPast) return []
  let query = ledger(session)
    .selectFrom('action')
    .select(['id', 'run', 'body', sql<number | null>`${session.dialect.ledger.epochNow} - seen`.as('silence')])
    .orderBy('run', 'desc')
  if (ticket !== undefined) query = query.where('id', '=', ticket)
  if (runs) query = query.where(session.dialect.ledger.oneOf('run', runs))
  if (before !== undefined) query = query.where('run', '<', before)
  if (isUnrecorded)
    query = query.where((eb) =>
      eb.not(eb.exists(eb.selectFrom('run').select('id').whereRef('run.id', '=', 'action.run'))),
    )
  if (limit !== undefined) query = query.limit(limit)
  return (await readLedger(session, query)).map(({ id, run, body, silence }) => ({
    ticket: id,
    run,
    silentSeconds: silence === null ? null : Number(silence),
    body: parseSaved<Body>(body, 'an action'),
  }))
}

/** Deletes the actions that began before `time`. */
export async function expireActions(session: Session, time: number): Promise<void> {
  await runBuilt(session, ledger(session).deleteFrom('action').where('run', '<', timePart(time)))
}
