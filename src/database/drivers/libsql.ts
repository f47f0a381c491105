import { messageOf } from '../../errors/error.js'
import { type DriverPackage, notInTransaction, type Queryable, queryThrough } from '../driver.js'
import { DatabaseFailure, toFailure } from '../failure.js'
import type { SqliteTransaction } from '../sqlite/client.js'
import { diagnose } from '../sqlite/diagnose.js'
import { sqliteDriver } from '../sqlite/driver.js'
import { forbidWrites, withoutBigInts, withoutWaiting } from '../sqlite/session-settings.js'

type Mode = 'read' | 'write'

interface Transaction {
  closed: boolean
  execute(statement: { sql: string; args: readonly unknown[] }): Promise<unknown>
  executeMultiple(sql: string): Promise<void>
  commit(): Promise<void>
  close(): void
}

interface Client {
  protocol: string
  transaction(mode: Mode | 'deferred'): Promise<Transaction>
}

/** The client's own codes for a database that it cannot reach, which is no fault of a row's. */
const UNREACHABLE = /^(CLIENT_CLOSED|SERVER_ERROR|HRANA_|STREAM_EXPIRED|TRANSACTION_TIMEOUT|E[A-Z_]+$)/

export const libsql: DriverPackage = {
  owns: (handle) => 'executeMultiple' in handle && 'protocol' in handle,
  open: async (client, { lockTimeoutMs }) =>
    sqliteDriver(
      {
        begin: (access) => begin(client as Client, access === 'write' ? 'write' : 'read'),
        close: async () => undefined,
      },
      lockTimeoutMs,
    ),
  adopt(transaction) {
    if (!('executeMultiple' in transaction)) return undefined
    if (!('commit' in transaction) || (transaction as Transaction).closed) throw notInTransaction()
    return queryable(transaction as Transaction)
  },
}

async function begin(client: Client, access: Mode): Promise<SqliteTransaction | undefined> {
  const isLocal = client.protocol === 'file'
  // A database in memory has one connection, which the app's transaction may be holding.
  const transaction = await client
    .transaction(isLocal ? 'deferred' : access)
    .catch((error: unknown) => (codeOf(error) === 'TRANSACTION_ACTIVE' ? undefined : fail(error)))
  if (!transaction) return undefined
  const query = withoutBigInts(queryThrough(queryable(transaction), diagnose))
  try {
    if (isLocal && access === 'write') await withoutWaiting(query, () => takeWriteLock(transaction))
    const allowWrites = isLocal && access === 'read' ? await forbidWrites(query) : undefined
    return {
      query,
      // The client takes its connection back at the commit, so a read is left for `end`, which first restores it.
      commit: async () => (access === 'write' ? transaction.commit().catch(fail) : undefined),
      async end() {
        await allowWrites?.().catch(() => undefined)
        transaction.close()
      },
    }
  } catch (error) {
    transaction.close()
    throw error
  }
}

/**
 * `transaction('write')` will not do for a file: if that is busy, it blocks the event loop for the client's `timeout`, and
 * leaves a statement unfinished, on which the connection's next commit fails. Inside a transaction, `begin immediate`
 * takes the lock first, and only then complains that one is open.
 */
async function takeWriteLock(transaction: Transaction): Promise<void> {
  await transaction.executeMultiple('begin immediate').catch((error: unknown) => {
    if (!messageOf(error).includes('within a transaction')) fail(error)
  })
}

function queryable(transaction: Transaction): Queryable {
  return { query: (sql, args) => transaction.execute({ sql, args }).catch(fail) }
}

function fail(error: unknown): never {
  const isUnreachable = UNREACHABLE.test(codeOf(error)) || UNREACHABLE.test(codeOf((error as Error).cause))
  if (isUnreachable) throw new DatabaseFailure('unavailable', messageOf(error))
  // The client puts its code before SQLite's own words.
  const reason = messageOf(error).replace(/^(SQLITE_\w+: )+/, '')
  throw toFailure(Object.assign(new Error(reason), { code: codeOf(error) }), diagnose)
}

function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : ''
}
