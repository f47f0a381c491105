import type { Driver, DriverSettings } from '../driver.js'
import { type PostgresConnection, postgresDriver } from '../postgres/driver.js'

const CONNECT_TIMEOUT_MS = 15_000

interface PgClient extends PostgresConnection {
  on(event: 'error', listener: (error: Error) => void): unknown
  off(event: 'error', listener: (error: Error) => void): unknown
}

interface PgPool {
  connect(): Promise<PgClient>
  end(): Promise<void>
}

/** `source` is a URL, or the app's own Pool. */
export async function openPg(source: string | object, settings: DriverSettings): Promise<Driver> {
  const pool = typeof source === 'string' ? await createPool(source) : (source as PgPool)
  const close = async (): Promise<void> => (pool === source ? undefined : pool.end())
  return postgresDriver({ connect: () => connect(pool), queuePool: pool, close }, settings)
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

/** A client that loses its socket emits an error, which would end the process if nothing listened. */
async function connect(pool: PgPool): Promise<PostgresConnection> {
  const client = await pool.connect()
  // It says why the server hung up, which the next statement's own error would not.
  let lost: Error | undefined
  const onError = (error: Error): void => {
    lost ??= error
  }
  client.on('error', onError)
  return {
    query: (sql, params) => (lost ? Promise.reject(lost) : client.query(sql, params)),
    release(isBroken) {
      client.release(isBroken || lost !== undefined)
      if (!isBroken && !lost) client.off('error', onError)
    },
  }
}
