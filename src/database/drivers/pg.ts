import type { Driver } from '../driver.js'
import { type PostgresConnection, postgresDriver } from '../postgres/driver.js'

const CONNECT_TIMEOUT_MS = 15_000

interface PgClient extends PostgresConnection {
  on(event: 'error', listener: () => void): unknown
  off(event: 'error', listener: () => void): unknown
}

interface PgPool {
  connect(): Promise<PgClient>
  end(): Promise<void>
}

/** `source` is a URL, or the app's own Pool. */
export async function openPg(source: string | object, lockTimeoutMs: number): Promise<Driver> {
  const pool = typeof source === 'string' ? await createPool(source) : (source as PgPool)
  const close = async (): Promise<void> => (pool === source ? undefined : pool.end())
  return postgresDriver({ connect: () => connect(pool), queuePool: pool, close }, lockTimeoutMs)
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
  let hasFailed = false
  const onError = (): void => {
    hasFailed = true
  }
  client.on('error', onError)
  return {
    query: (sql, params) => client.query(sql, params),
    release(isBroken) {
      client.release(isBroken || hasFailed)
      if (!isBroken && !hasFailed) client.off('error', onError)
    },
  }
}
