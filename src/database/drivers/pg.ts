import { throughLoan } from '../connections.js'
import type { Driver, DriverPackage, DriverSettings } from '../driver.js'
import { type PostgresConnection, postgresDriver } from '../postgres/driver.js'
import { PARSERS } from '../postgres/wire.js'

const CONNECT_TIMEOUT_MS = 15_000

export interface PgClient {
  query(statement: object): Promise<unknown>
  getTypeParser(type: number, format: 'text' | 'binary'): unknown
  on(event: 'error', listener: (error: Error) => void): unknown
  off(event: 'error', listener: (error: Error) => void): unknown
}

interface PgPool {
  connect(): Promise<PgClient & { release(isBroken: boolean): void }>
  end(): Promise<void>
}

export const pgPool: DriverPackage = {
  owns: (handle) => 'totalCount' in handle,
  open,
}

/** `source` is a URL, or the app's own Pool. */
async function open(source: string | object, settings: DriverSettings): Promise<Driver> {
  const { connections } = settings
  if (connections && typeof source === 'string') {
    const opener = { key: withoutSchema(source), open: () => createPool(source), close: (pool: PgPool) => pool.end() }
    return postgresDriver(
      { connect: () => throughLoan(connections, opener, connect), close: async () => undefined },
      settings,
    )
  }
  const pool = typeof source === 'string' ? await createPool(source) : (source as PgPool)
  const close = async (): Promise<void> => (pool === source ? undefined : pool.end())
  return postgresDriver({ connect: () => connect(pool), queuePool: pool, close }, settings)
}

/** The URL without Prisma's `schema`, which makes no difference to a connection. */
export function withoutSchema(url: string): string {
  return url.replace(/(?<=[?&])schema=[^&]*&?/, '').replace(/[?&]$/, '')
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

async function connect(pool: PgPool): Promise<PostgresConnection> {
  const client = await pool.connect()
  return watched(
    client,
    (statement) => client.query(statement),
    (isBroken) => client.release(isBroken),
  )
}

/** A client that loses its socket emits an error, which would end the process if nothing listened. */
export function watched(
  client: PgClient,
  send: PgClient['query'],
  release: (isBroken: boolean) => void,
): PostgresConnection {
  // It says why the server hung up, which the next statement's own error would not.
  let lost: Error | undefined
  const onError = (error: Error): void => {
    lost ??= error
  }
  client.on('error', onError)
  return {
    query: (sql, params) => (lost ? Promise.reject(lost) : send(statementFor(client, sql, params)).then(lastResult)),
    release(isBroken) {
      release(isBroken || lost !== undefined)
      if (!isBroken && !lost) client.off('error', onError)
    },
  }
}

const lastResult = (result: unknown): unknown => (Array.isArray(result) ? result.at(-1) : result)

/** A statement whose results go round the app's parsers, for the types that Seedkeep reads. */
export function statementFor(client: PgClient, text: string, values: readonly unknown[]): object {
  const getTypeParser = (type: number, format: 'text' | 'binary'): unknown =>
    (format === 'text' && PARSERS[type]) || client.getTypeParser(type, format)
  return { text, values, types: { getTypeParser } }
}
