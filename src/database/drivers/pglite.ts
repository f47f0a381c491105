import type { DriverPackage, Queryable } from '../driver.js'
import { type PostgresConnection, postgresDriver } from '../postgres/driver.js'
import { isScalar, PARSERS } from '../postgres/wire.js'
import { connectionInUse, whenFree } from '../waiting.js'

interface Session {
  query(sql: string, params: readonly unknown[], options: object): Promise<unknown>
  exec(sql: string, options: object): Promise<unknown[]>
}

interface PGlite extends Session {
  waitReady: Promise<void>
  closed: boolean
  isInTransaction?(): boolean
  transaction(work: (transaction: Session) => Promise<void>): Promise<void>
}

/** PGlite picks a serializer by the parameter's type. This has one for every type, so that the app's are never used. */
const AS_SPELLED = new Proxy({}, { get: () => String })

export const pglite: DriverPackage = {
  owns: (handle) => 'waitReady' in handle && 'exec' in handle,
  open: async (database, settings) =>
    postgresDriver(
      { connect: () => connect(database as PGlite, settings.lockTimeoutMs), close: async () => undefined },
      settings,
    ),
  adopt: (transaction) =>
    'exec' in transaction && 'sql' in transaction && 'query' in transaction
      ? queryable(transaction as Session)
      : undefined,
}

/** PGlite's own queue knows nothing of a transaction that the app opened with a plain `begin`, so that is waited for. */
async function connect(database: PGlite, timeoutMs: number): Promise<PostgresConnection> {
  await database.waitReady
  const attempt = async () => (!database.closed && database.isInTransaction?.() ? undefined : hold(database))
  return whenFree(attempt, timeoutMs, connectionInUse)
}

/** PGlite holds other statements back for as long as the callback of `transaction` runs, which here is until `release`. */
function hold(database: PGlite): Promise<PostgresConnection> {
  return new Promise((resolve, reject) => {
    const ended: Promise<void> = database
      .transaction(
        (session) =>
          new Promise((finish) => {
            const release = (): Promise<void> => {
              finish()
              return ended
            }
            resolve({ ...queryable(session), release })
          }),
      )
      .catch(reject)
  })
}

function queryable(session: Session): Queryable {
  return {
    async query(sql, params) {
      if (params.length === 0) return (await session.exec(sql, { parsers: PARSERS })).at(-1)
      return session.query(sql, params, {
        parsers: PARSERS,
        serializers: params.every(isScalar) ? AS_SPELLED : undefined,
      })
    },
  }
}
