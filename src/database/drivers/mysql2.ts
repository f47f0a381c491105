import { readFile } from 'node:fs/promises'
import { SeedkeepError } from '../../errors/error.js'
import { throughLoan } from '../connections.js'
import { type Driver, type DriverPackage, type DriverSettings, notInTransaction, type Queryable } from '../driver.js'
import type { MysqlConnection } from '../mysql/driver.js'

const CONNECT_TIMEOUT_MS = 15_000

// These are mysql2's objects with callbacks. Those of mysql2/promise wrap them, as `pool` and `connection`.

interface Field {
  string(encoding: 'utf8'): string | null
}

interface CoreConnection {
  query(options: object, values: readonly unknown[], done: (error: unknown, rows: unknown) => void): unknown
  stream: { ref(): void; unref(): void }
  release(): void
  destroy(): void
}

interface CorePool {
  getConnection(done: (error: unknown, connection: CoreConnection) => void): void
  end(done: () => void): void
}

/** Every value comes as text, whatever the app has set for its own results. */
const PLAIN_RESULTS = {
  typeCast: (field: Field) => field.string('utf8'),
  rowsAsArray: false,
  nestTables: false,
  namedPlaceholders: false,
}

const owns = (handle: object): boolean => 'getConnection' in handle && 'releaseConnection' in handle

export const mysql2: DriverPackage = {
  owns,
  open,
  adopt(transaction) {
    if (owns(transaction)) throw notInTransaction()
    const connection = (transaction as { connection?: object }).connection ?? transaction
    return 'beginTransaction' in connection && 'stream' in connection
      ? { query: senderOn(connection as unknown as CoreConnection) }
      : undefined
  },
}

/** `source` is a URL, or the app's own pool. */
async function open(source: string | object, settings: DriverSettings): Promise<Driver> {
  const { mysqlDriver } = await import('../mysql/driver.js')
  const [isShared, { connections }] = [typeof source !== 'string', settings]
  if (connections && !isShared) {
    const opener = { key: String(source), open: () => createPool(String(source)), close: end }
    const borrow = (): Promise<MysqlConnection> => throughLoan(connections, opener, (pool) => connect(pool, false))
    return mysqlDriver({ connect: borrow, isShared, close: async () => undefined }, settings)
  }
  const pool = isShared
    ? ((source as { pool?: CorePool }).pool ?? (source as CorePool))
    : await createPool(String(source))
  const close = async (): Promise<void> => (isShared ? undefined : end(pool))
  return mysqlDriver({ connect: () => connect(pool, isShared), isShared, close }, settings)
}

async function end(pool: CorePool): Promise<void> {
  // Idle connections don't keep the process alive, so it could end while this waits for them.
  const keepAlive = setInterval(() => undefined, 1000)
  await new Promise<void>((resolve) => pool.end(() => resolve()))
  clearInterval(keepAlive)
}

async function createPool(source: string): Promise<CorePool> {
  const mysql = await import('mysql2').catch((error: { code?: string }) => {
    if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error
    throw new SeedkeepError('INVALID_SETTINGS', 'A mysql:// URL needs the package mysql2. Run `npm install mysql2`.')
  })
  const url = URL.parse(source)
  if (!url)
    throw new SeedkeepError('INVALID_SETTINGS', 'The database URL is not well formed. Percent-encode its password.')
  const options = { connectTimeout: CONNECT_TIMEOUT_MS, ...(await optionsFrom(url.searchParams)) }
  return mysql.default.createPool({ uri: url.href, ...options }) as unknown as CorePool
}

/** Takes out of a URL's query what Prisma and the mysql client call by names of their own, which mysql2 would ignore. */
async function optionsFrom(query: URLSearchParams): Promise<object> {
  const take = (name: string): string | undefined => {
    const value = query.get(name) ?? undefined
    query.delete(name)
    return value
  }
  for (const name of ['connection_limit', 'pool_timeout', 'connect_timeout', 'socket_timeout']) take(name)
  const [socketPath, certificate, accept] = [take('socket'), take('sslcert'), take('sslaccept')]
  const mode = (take('ssl-mode') ?? take('sslmode'))?.toLowerCase()
  const isEncrypted = certificate ?? accept ?? (mode && /^(require|verify)/.test(mode))
  const ca = certificate && (await readFile(certificate))
  const rejectUnauthorized = accept !== 'accept_invalid_certs' && !mode?.startsWith('require')
  return { socketPath, ...(isEncrypted && { ssl: { ca, rejectUnauthorized } }) }
}

function connect(pool: CorePool, isShared: boolean): Promise<MysqlConnection> {
  return new Promise((resolve, reject) => {
    pool.getConnection((error, connection) => {
      if (error) return reject(error)
      if (!isShared) connection.stream.ref()
      const release = (isBroken: boolean): void => {
        // An idle connection of Seedkeep's own does not keep the process alive.
        if (!isShared) connection.stream.unref()
        if (isBroken) connection.destroy()
        else connection.release()
      }
      resolve({ query: senderOn(connection), release })
    })
  })
}

function senderOn(connection: CoreConnection): Queryable['query'] {
  return (sql, params) =>
    new Promise((resolve, reject) => {
      connection.query({ ...PLAIN_RESULTS, sql }, params, (error, rows) => (error ? reject(error) : resolve({ rows })))
    })
}
