import { SeedkeepError } from '../../errors/error.js'
import type { Query } from '../dialect.js'
import { type Access, type Driver, type DriverSettings, notInTransaction, senderOf, type Work } from '../driver.js'
import { DatabaseFailure, isFailure } from '../failure.js'
import { underSavepoint } from '../savepoint.js'
import { channel, errorNumber, mysqlFailure, type Send } from './channel.js'
import { DEADLOCK, diagnose, NO_SUCH_SAVEPOINT } from './diagnose.js'
import { type Link, linked, needsOwnTransaction, type Server } from './link.js'
import { releaseSchemaLock, takeSchemaLock, waitForSchemaLock } from './schema-lock.js'
import { settingStatements } from './session-settings.js'

export interface MysqlConnection {
  query: Send
  /** A broken connection must not be used again. */
  release(isBroken: boolean): void
}

/** What an npm package for MySQL has to supply. */
export interface MysqlClient extends Pick<Driver, 'close'> {
  /** A connection that nothing else uses until it is released. */
  connect(): Promise<MysqlConnection>
  /** The connections are the app's too, so their settings must be put back. */
  isShared: boolean
}

const BEGIN = {
  read: ['set transaction isolation level repeatable read', 'start transaction read only'],
  // What is read after a lock must be the latest. This level also takes no gap locks, which would hold up the app.
  write: ['set transaction isolation level read committed', 'start transaction'],
}
/** Makes a commit or a rollback only end the transaction, whatever the connection's `completion_type`. */
const PLAINLY = 'and no chain no release'

export function mysqlDriver(client: MysqlClient, settings: DriverSettings): Driver {
  const server: Server = { isKnown: false, isMariaDb: false, packetBytes: 0, database: '', grants: [] }
  const outside: Link['outside'] = (work) => transact('read', ({ query }) => work(query))

  async function transact<T>(access: Access, work: Work<T>): Promise<T> {
    const connection = await client.connect().catch((error: unknown) => {
      const failure = mysqlFailure(error)
      throw failure instanceof DatabaseFailure ? new DatabaseFailure('unavailable', failure.reason) : failure
    })
    const send = channel(connection.query, server)
    const cleanUps = new Set<() => Promise<unknown>>()
    let isBroken = false
    const begin = async (): Promise<void> => {
      for (const statement of BEGIN[access === 'write' ? 'write' : 'read']) await send(statement)
    }
    const unlock = (): Promise<void> => releaseSchemaLock(send)
    const link: Link = {
      isBorrowed: false,
      seesLatest: false,
      isImpatient: false,
      outside,
      async commitWith(sql) {
        await send(`commit ${PLAINLY}`)
        await send(sql).finally(begin)
      },
      async holdSchemaLock() {
        if (!cleanUps.has(unlock)) await takeSchemaLock(send)
        cleanUps.add(unlock)
      },
    }
    const attempt = async (): Promise<T> => {
      try {
        await begin()
        const query = linked(guarded(send), link)
        const result = await work({ query })
        await query(`commit ${PLAINLY}`)
        return result
      } catch (error) {
        await send(`rollback ${PLAINLY}`).catch(() => {
          isBroken = true
        })
        throw error
      }
    }
    try {
      const restore = await prepare(send, server, settings)
      if (client.isShared) cleanUps.add(restore)
      return await attempt().catch(async (error: unknown) => {
        if (access === 'write' || isBroken || !mayBeMidChange(error)) throw error
        await waitForSchemaLock(send)
        return attempt()
      })
    } catch (error) {
      isBroken ||= isFailure(error, 'unavailable')
      throw error
    } finally {
      for (const cleanUp of isBroken ? [] : cleanUps)
        await cleanUp().catch(() => {
          isBroken = true
        })
      connection.release(isBroken)
    }
  }

  async function within<T>(transaction: object, work: Work<T>): Promise<T> {
    const send = channel(senderOf(transaction), server)
    // Outside a transaction a savepoint is gone at once. Through a pool, the second statement may not even meet it.
    await send('savepoint seedkeep')
    await send('release savepoint seedkeep').catch((error: unknown) => {
      throw errorNumber(error) === NO_SUCH_SAVEPOINT ? notInTransaction() : error
    })
    const restore = await prepare(send, server, settings)
    const refuse = (): Promise<never> => Promise.reject(needsOwnTransaction())
    const link = { isBorrowed: true, seesLatest: false, isImpatient: false, outside }
    const query = linked(guarded(send), { ...link, commitWith: refuse, holdSchemaLock: refuse })
    const result = await underSavepoint({ query }, () => work({ query, hasSnapshot: true })).catch(
      async (error: unknown) => {
        await restore().catch(() => undefined)
        // An app that retries its own transactions knows a lost race by the server's code for one.
        if (isFailure(error, 'deadlock')) error.cause = Object.assign(new Error(error.reason), DEADLOCK)
        throw error
      },
    )
    await restore()
    return result
  }

  return {
    dialect: async (places) => (await import('./dialect.js')).mysqlDialect(places, server),
    transact,
    within,
    diagnose,
    close: () => client.close(),
  }
}

/** No snapshot covers DDL, so a read that fails may have met tables that another run is half way through changing. */
function mayBeMidChange(error: unknown): boolean {
  return (
    error instanceof SeedkeepError &&
    !(['timeout', 'unavailable', 'cancelled', 'denied'] as const).some((kind) => isFailure(error, kind))
  )
}

/** Applies Seedkeep's settings, and returns what puts the earlier ones back. */
async function prepare(send: Query, server: Server, settings: DriverSettings): Promise<() => Promise<unknown>> {
  if (!server.isKnown) Object.assign(server, await identify(send))
  const { change, restore } = settingStatements(server, settings)
  await send(change)
  return () => send(restore)
}

async function identify(send: Query): Promise<Server> {
  const [{ version, packet, db, folds } = {}] = await send(
    'select version() as version, @@max_allowed_packet as packet, database() as db, @@lower_case_table_names as folds limit 1',
  )
  const isMariaDb = /mariadb/i.test(String(version))
  const [major = 0, minor = 0, patch = 0] = String(version).split(/\D/).map(Number)
  if (major * 10_000 + minor * 100 + patch < (isMariaDb ? 101_100 : 80_023))
    throw new DatabaseFailure(
      'unavailable',
      `it is version ${version}, and Seedkeep needs MySQL 8.0.23 or MariaDB 10.11`,
    )
  if (!db) throw new SeedkeepError('INVALID_SETTINGS', 'The connection names no database, as mysql://HOST/NAME does.')
  const grants = (await send('show grants')).map((row) => String(Object.values(row)[0]))
  return {
    isKnown: true,
    foldsNames: Number(folds) === 1,
    isMariaDb,
    packetBytes: Number(packet),
    database: String(db),
    grants,
  }
}

/**
 * Where the server rolls a transaction back, as for a deadlock, it goes on to commit each later statement by itself.
 * So from then on none is sent.
 */
function guarded(send: Query): Query {
  let last: unknown
  let isLost = false
  return async (sql, params) => {
    if (isLost) throw last
    try {
      return await send(sql, params)
    } catch (error) {
      const isSavepointGone = errorNumber(error) === NO_SUCH_SAVEPOINT && /^(rollback to|release) savepoint/.test(sql)
      if (!isSavepointGone || !last) last = error
      isLost = isSavepointGone || isFailure(error, 'deadlock') || isFailure(error, 'unavailable')
      throw last
    }
  }
}
