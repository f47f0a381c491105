import type { Query } from '../dialect.js'
import { type Driver, notInTransaction, queryThrough } from '../driver.js'
import { DatabaseFailure, type FailureKind, toFailure } from '../failure.js'
import { underSavepoint } from '../savepoint.js'

export interface PostgresConnection {
  /** Without parameters, `sql` may be several statements. */
  query(sql: string, params: readonly unknown[]): Promise<unknown>
  /** A broken connection must not be used again. */
  release(isBroken: boolean): void
}

/** What an npm package for PostgreSQL has to supply. */
export interface PostgresClient extends Pick<Driver, 'queuePool' | 'close'> {
  /** A connection that nothing else uses until it is released. */
  connect(): Promise<PostgresConnection>
  /** Gives `query(sql, params)` to a caller's transaction, if this package's own have none. */
  adopt?(transaction: object): object | undefined
}

type Settings = Record<string, unknown>
type Work<T> = (query: Query) => Promise<T>

const BEGIN = {
  read: 'begin isolation level repeatable read read only',
  // Read committed, whatever the server's default: what is read after a lock must be the latest.
  write: 'begin isolation level read committed',
}

export function postgresDriver(client: PostgresClient, lockTimeoutMs: number): Driver {
  // The planner overrates the catalog queries and would JIT-compile them, which takes far longer than running them.
  const settings = { lock_timeout: lockTimeoutMs, jit: 'off' }
  const setUp = Object.entries(settings).map(([name, value]) => `set local ${name} = ${value}`)
  return {
    dialect: 'postgres',
    transact: (access, work) => transact(client, [BEGIN[access], ...setUp].join('; '), work),
    within: (transaction, work) => within(client.adopt?.(transaction) ?? transaction, settings, work),
    kindOf,
    queuePool: client.queuePool,
    close: () => client.close(),
  }
}

async function transact<T>(client: PostgresClient, begin: string, work: Work<T>): Promise<T> {
  const connection = await client.connect().catch((error: unknown) => {
    throw toFailure(error, () => 'unavailable')
  })
  const query = queryThrough(connection, kindOf)
  let isBroken = false
  try {
    await query(begin)
    const result = await work(query)
    await query('commit')
    return result
  } catch (error) {
    await query('rollback').catch(() => {
      isBroken = true
    })
    throw error
  } finally {
    connection.release(isBroken)
  }
}

async function within<T>(transaction: object, own: Settings, work: Work<T>): Promise<T> {
  const query = queryThrough(transaction, (code) => (code === '' ? 'rejected' : kindOf(code)))
  const names = Object.keys(own)
  let started = false
  try {
    return await underSavepoint({ query }, async () => {
      started = true
      const reading = names.map((name, at) => `current_setting('${name}') as c${at}`)
      const [callers = {}] = await query(`select ${reading.join(', ')}, ${settingTo(own)}`)
      const result = await work(query)
      await query(`select ${settingTo(Object.fromEntries(names.map((name, at) => [name, callers[`c${at}`]])))}`)
      return result
    })
  } catch (error) {
    throw !started && error instanceof DatabaseFailure && /savepoint/i.test(error.reason) ? notInTransaction() : error
  }
}

/** A select list that applies `settings` until the transaction ends. They are words and numbers, so need no escaping. */
function settingTo(settings: Settings): string {
  return Object.entries(settings)
    .map(([name, value]) => `set_config('${name}', '${value}', true) as ${name}`)
    .join(', ')
}

/** Classifies by SQLSTATE. Any other code, such as ECONNRESET, comes from the socket. */
function kindOf(code: string): FailureKind {
  if (code === '40P01' || code === '40001') return 'deadlock'
  if (code === '55P03') return 'timeout'
  return /^(?!08|53|57P|58|28|3D|E)[0-9A-Z]{5}$/.test(code) ? 'rejected' : 'unavailable'
}
