import type { EventEmitter } from 'node:events'
import type { DriverPackage } from '../driver.js'
import { DatabaseFailure } from '../failure.js'
import { type PostgresConnection, postgresDriver } from '../postgres/driver.js'
import { connectionInUse, whenFree } from '../waiting.js'
import { type PgClient, statementFor, watched } from './pg.js'

interface Client extends PgClient {
  query(...args: unknown[]): Promise<unknown>
  connection: EventEmitter
  _connected?: boolean
  _connecting?: boolean
}

/** The clients that are in a transaction of Seedkeep's, for whichever site. */
const taken = new WeakSet<Client>()

const owns = (handle: object): boolean => 'connectionParameters' in handle && 'connection' in handle

/** A single `pg` connection, which the app goes on using. */
export const pgClient: DriverPackage = {
  owns,
  async open(client, settings) {
    const connect = () => whenFree(() => take(client as Client), settings.lockTimeoutMs, connectionInUse)
    return postgresDriver({ connect, close: async () => undefined }, settings)
  },
  adopt(transaction) {
    const client = transaction as Client
    return owns(client) ? { query: (sql, params) => client.query(statementFor(client, sql, params)) } : undefined
  },
}

/** Undefined while the client is in another transaction. */
async function take(client: Client): Promise<PostgresConnection | undefined> {
  // It would queue the statements for ever.
  if (client._connected === false && client._connecting === false)
    throw new DatabaseFailure('unavailable', 'the pg Client is not connected', {
      hint: 'Await client.connect() first.',
    })
  if (taken.has(client)) return undefined
  const send = client.query.bind(client)
  const connection = watched(client, send, holdStatements(client))
  let isFree = false
  try {
    isFree = await isIdle(client, connection)
    return isFree ? connection : undefined
  } finally {
    if (!isFree) await connection.release(false)
  }
}

/** An empty statement does nothing, even to a failed transaction, and the server's answer says whether one is open. */
async function isIdle({ connection: socket }: Client, { query }: PostgresConnection): Promise<boolean> {
  let status = ''
  const listen = (message: { status: string }): void => {
    status = message.status
  }
  socket.on('readyForQuery', listen)
  await query('', []).finally(() => socket.off('readyForQuery', listen))
  return status === 'I'
}

/**
 * `pg` has no way to reserve a client. So `query` is stood in for by a function that only notes the app's statements.
 * The function that is returned puts `query` back, and sends them in their order.
 */
function holdStatements(client: Client): () => void {
  const own = Object.getOwnPropertyDescriptor(client, 'query')
  let held: (() => void)[] | undefined = []
  const standIn = (...args: unknown[]): unknown => {
    if (!held) return client.query(...args)
    const result = new Promise((resolve) => held?.push(() => resolve((async () => client.query(...args))())))
    // A cursor or a stream is handed back at once, as `pg` does.
    return typeof (args[0] as { submit?: unknown } | undefined)?.submit === 'function' ? args[0] : result
  }
  taken.add(client)
  Object.defineProperty(client, 'query', { value: standIn, configurable: true, writable: true })
  return () => {
    if (own) Object.defineProperty(client, 'query', own)
    else Reflect.deleteProperty(client, 'query')
    taken.delete(client)
    const statements = held ?? []
    held = undefined
    for (const send of statements) send()
  }
}
