import type { Query, ResultRow } from '../dialect.js'

/** Switches SQLite's own wait for a lock off during `work`, since it blocks the event loop. */
export async function withoutWaiting(query: Query, work: () => Promise<unknown>): Promise<void> {
  const timeout = (await query('pragma busy_timeout'))[0]?.timeout
  await query('pragma busy_timeout = 0')
  try {
    await work()
  } finally {
    await query(`pragma busy_timeout = ${timeout}`)
  }
}

/** Makes the connection refuse writes. Gives the function that puts it back as it was. */
export async function forbidWrites(query: Query): Promise<() => Promise<unknown>> {
  const before = (await query('pragma query_only'))[0]?.query_only
  await query('pragma query_only = 1')
  return () => query(`pragma query_only = ${before}`)
}

/** The app's connection may be set to give integers as BigInts. Those that need all their digits are read as text. */
export function withoutBigInts(query: Query): Query {
  const plain = (row: ResultRow): ResultRow =>
    Object.values(row).some((value) => typeof value === 'bigint')
      ? Object.fromEntries(
          Object.entries(row).map(([name, value]) => [name, typeof value === 'bigint' ? Number(value) : value]),
        )
      : row
  return async (sql, params) => (await query(sql, params)).map(plain)
}
