import { messageOf, SeedkeepError } from '../../errors/error.js'
import type { Query, ResultRow } from '../dialect.js'
import { DatabaseFailure, toFailure } from '../failure.js'
import { diagnose, withoutValues } from './diagnose.js'
import type { Server } from './link.js'

/** Sends a statement, and gives whatever the npm package or the ORM makes of the answer. */
export type Send = (sql: string, params: readonly unknown[]) => unknown

/** Room for the packet's header. */
const PACKET_SLACK = 1024
const numbers = new WeakMap<object, number>()

/** The server's number for an error that a channel threw. */
export function errorNumber(error: unknown): number | undefined {
  return error instanceof Error ? numbers.get(error) : undefined
}

/** A `Query` whose results and errors are the same through every package. */
export function channel(send: Send, server: Server): Query {
  return async (sql, params = []) => {
    // The server would hang up, and take the caller's transaction with it.
    const limit = server.packetBytes - PACKET_SLACK
    if (limit > 0 && sql.length * 3 > limit && Buffer.byteLength(sql) > limit) throw tooLarge(server, sql)
    try {
      return rowsOf(await send(sql, params))
    } catch (error) {
      throw mysqlFailure(error)
    }
  }
}

function tooLarge(server: Server, sql: string): DatabaseFailure {
  const reason = `a statement of ${Buffer.byteLength(sql)} bytes is longer than the server's max_allowed_packet, ${server.packetBytes}`
  // The next transaction asks again, since the limit may have been raised by then.
  server.isKnown = false
  return new DatabaseFailure('rejected', reason, { hint: 'Raise max_allowed_packet, or ship less in one value.' })
}

/** An ORM wraps the package's error in one that quotes the statement. */
export function mysqlFailure(error: unknown): SeedkeepError {
  if (error instanceof SeedkeepError) return error
  let inner = error
  while (inner instanceof Error && !('errno' in inner || 'code' in inner) && inner.cause) inner = inner.cause
  const { errno, code } = (inner ?? {}) as { errno?: unknown; code?: unknown }
  const number = [errno, code].map(Number).find((candidate) => candidate >= 1000)
  const plain = Object.assign(new Error(withoutValues(messageOf(inner))), { code: number ?? code ?? '' })
  const failure = toFailure(plain, diagnose)
  // An app that retries its own transactions knows a lost race by these.
  if (failure.cause instanceof Error) Object.assign(failure.cause, { errno: number, code })
  if (number !== undefined) numbers.set(failure, number)
  return failure
}

/** An answer is the rows, `{ rows }` or `[rows, fields]`. That to a write has a summary in place of the rows. */
function rowsOf(answer: unknown): ResultRow[] {
  const isPair = Array.isArray(answer) && answer.length === 2 && (Array.isArray(answer[0]) || !answer[1])
  const rows: unknown = isPair ? answer[0] : ((answer as { rows?: unknown } | undefined)?.rows ?? answer)
  if (!Array.isArray(rows)) return []
  if (Array.isArray(rows[0]) || '' in (rows[0] ?? {}))
    throw new SeedkeepError(
      'INVALID_REQUEST',
      'The transaction must give each row as a plain object. Use a pool without rowsAsArray and nestTables.',
    )
  for (const row of rows as ResultRow[]) {
    for (const name in row) {
      const value = row[name]
      // Some packages take text with a binary collation for bytes.
      if (value instanceof Uint8Array) row[name] = Buffer.from(value.buffer, value.byteOffset, value.length).toString()
      else if (typeof value === 'bigint') row[name] = Number(value)
    }
  }
  return rows
}
