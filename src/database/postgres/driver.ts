import { type Driver, type DriverSettings, notInTransaction, queryThrough, type Work } from '../driver.js'
import { DatabaseFailure, isFailure, toFailure } from '../failure.js'
import { underSavepoint } from '../savepoint.js'
import { diagnose } from './diagnose.js'
import { eachAfter, writingLater } from './round-trips.js'
import { BorrowedSettings, ownSettings, type SessionSettings, settingTo } from './session-settings.js'

export interface PostgresConnection {
  /** Without parameters, `sql` may be several statements. The result is the last one's. */
  query(sql: string, params: readonly unknown[]): Promise<unknown>
  /** A broken connection must not be used again. */
  release(isBroken: boolean): void | Promise<void>
}

/** What an npm package for PostgreSQL has to supply. */
export interface PostgresClient extends Pick<Driver, 'queuePool' | 'close'> {
  /** A connection that nothing else uses until it is released. */
  connect(): Promise<PostgresConnection>
}

const BEGIN = {
  read: 'begin isolation level repeatable read read only',
  // Read committed, whatever the server's default: what is read after a lock must be the latest.
  write: 'begin isolation level read committed',
}

export function postgresDriver(client: PostgresClient, given: DriverSettings): Driver {
  const settings = ownSettings(given)
  const setting = `select ${settingTo(settings)}`
  return {
    dialect: async (places) => (await import('./dialect.js')).postgresDialect(places),
    transact: (access, work) =>
      access === 'glance' ? glance(client, setting, work) : transact(client, `${BEGIN[access]}; ${setting}`, work),
    within: (transaction, work) => within(transaction, settings, work),
    diagnose,
    queuePool: client.queuePool,
    close: () => client.close(),
  }
}

function connect(client: PostgresClient): Promise<PostgresConnection> {
  return client.connect().catch((error: unknown) => {
    throw toFailure(error, (code, reason) => ({ ...diagnose(code, reason), kind: 'unavailable' }))
  })
}

async function glance<T>(client: PostgresClient, setting: string, work: Work<T>): Promise<T> {
  const connection = await connect(client)
  let isBroken = false
  try {
    return await work({ query: eachAfter(setting, queryThrough(connection, diagnose)) })
  } catch (error) {
    isBroken = isFailure(error, 'unavailable')
    throw error
  } finally {
    await connection.release(isBroken)
  }
}

async function transact<T>(client: PostgresClient, begin: string, work: Work<T>): Promise<T> {
  const connection = await connect(client)
  const { query, later } = writingLater(queryThrough(connection, diagnose))
  let isBroken = false
  try {
    await query(begin)
    const result = await work({ query, later })
    await query('commit')
    return result
  } catch (error) {
    await query('rollback').catch(() => {
      isBroken = true
    })
    throw error
  } finally {
    await connection.release(isBroken)
  }
}

async function within<T>(transaction: object, own: SessionSettings, work: Work<T>): Promise<T> {
  const { query, later } = writingLater(
    queryThrough(transaction, (code, reason) => (code ? diagnose(code, reason) : { kind: 'rejected' })),
  )
  const settings = new BorrowedSettings(query)
  let started = false
  try {
    return await underSavepoint({ query }, async () => {
      started = true
      const { isolation } = await settings.change(own, "current_setting('transaction_isolation') as isolation")
      const result = await work({
        query,
        later,
        appQuery: settings.appQuery,
        hasSnapshot: !String(isolation).startsWith('read'),
      })
      await settings.restore()
      return result
    })
  } catch (error) {
    throw !started && error instanceof DatabaseFailure && /savepoint/i.test(error.reason) ? notInTransaction() : error
  }
}
