import { borrowed, inTurn, notInTransaction, queryThrough } from '../borrowed.js'
import type { Database, Session } from '../dialect.js'
import { DatabaseFailure, type FailureKind, toFailure } from '../failure.js'
import type { SiteDatabase } from '../open.js'
import { underSavepoint } from '../sql.js'
import { postgres as dialect } from './dialect.js'

const CONNECT_TIMEOUT_MS = 15_000

interface PgClient {
  release(discard?: boolean): void
  on(event: 'error', listener: () => void): unknown
  off(event: 'error', listener: () => void): unknown
}

export interface PgPool {
  connect(): Promise<PgClient>
  end(): Promise<void>
}

export async function openPostgres(source: string | PgPool, lockTimeoutMs: number): Promise<SiteDatabase> {
  const pool = typeof source === 'string' ? await createPool(source) : source
  const setUp = Object.entries(settingsFor(lockTimeoutMs))
    .map(([name, value]) => `set local ${name} = ${value}`)
    .join('; ')
  return {
    dialect,
    pool,
    read: (work) => transact(pool, `begin isolation level repeatable read read only; ${setUp}`, work),
    // Read committed, whatever the server's default: what is read after a lock must be the latest.
    write: (work) => transact(pool, `begin isolation level read committed; ${setUp}`, work),
    within: (transaction, work) => within(transaction, lockTimeoutMs, work),
    close: async () => (pool === source ? undefined : pool.end()),
  }
}

/** Compiling a query takes far longer than running any of Seedkeep's, but the planner overrates those on the catalog. */
function settingsFor(lockTimeoutMs: number): Record<string, unknown> {
  return { lock_timeout: lockTimeoutMs, jit: 'off' }
}

/** For the rest of the transaction. The values are Seedkeep's own or the server's, and plain words and numbers. */
function settingTo(settings: Record<string, unknown>): string {
  return Object.entries(settings)
    .map(([name, value]) => `set_config('${name}', '${value}', true) as ${name}`)
    .join(', ')
}

async function createPool(connectionString: string): Promise<PgPool> {
  const { default: pg } = await import('pg')
  const pool = new pg.Pool({
    connectionString,
    allowExitOnIdle: true,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    fallback_application_name: 'seedkeep',
  })
  // A connection that breaks fails its next statement, and is then replaced.
  const ignore = (): void => undefined
  return pool.on('error', ignore).on('connect', (client) => client.on('error', ignore))
}

async function transact<T>(pool: PgPool, begin: string, work: (session: Session) => Promise<T>): Promise<T> {
  const client = await connect(pool)
  const query = queryThrough(client, kindOf)
  let broken = false
  const onError = (): void => {
    broken = true
  }
  client.on('error', onError)
  try {
    await query(begin)
    const result = await work({ dialect, query })
    await query('commit')
    return result
  } catch (error) {
    await query('rollback').catch(onError)
    throw error
  } finally {
    client.release(broken)
    if (!broken) client.off('error', onError)
  }
}

async function connect(pool: PgPool): Promise<PgClient> {
  try {
    return await pool.connect()
  } catch (error) {
    throw toFailure(error, () => 'unavailable')
  }
}

function within<T>(transaction: object, lockTimeoutMs: number, work: (database: Database) => Promise<T>): Promise<T> {
  const query = queryThrough(transaction, (code) => (code === '' ? 'rejected' : kindOf(code)))
  const own = settingsFor(lockTimeoutMs)
  const names = Object.keys(own)
  return inTurn(transaction, async () => {
    let started = false
    try {
      return await underSavepoint({ query }, async () => {
        started = true
        const reading = names.map((name, at) => `current_setting('${name}') as c${at}`)
        const [callers = {}] = await query(`select ${reading.join(', ')}, ${settingTo(own)}`)
        const result = await work(borrowed({ dialect, query }))
        await query(`select ${settingTo(Object.fromEntries(names.map((name, at) => [name, callers[`c${at}`]])))}`)
        return result
      })
    } catch (error) {
      throw !started && error instanceof DatabaseFailure && /savepoint/i.test(error.reason) ? notInTransaction() : error
    }
  })
}

/** A code that is no SQLSTATE comes from the socket. */
export function kindOf(code: string): FailureKind {
  if (code === '40P01' || code === '40001') return 'deadlock'
  if (code === '55P03') return 'timeout'
  return /^(?!08|53|57P|58|28|3D|E)[0-9A-Z]{5}$/.test(code) ? 'rejected' : 'unavailable'
}
