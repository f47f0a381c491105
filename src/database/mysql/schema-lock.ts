import type { Query } from '../dialect.js'
import { DatabaseFailure } from '../failure.js'

// DDL commits, and so ends a transaction's locks. A run that sends any holds this lock, which is its connection's.

/** A named lock is server-wide and its name must be short, so the name holds a digest of the database's. */
const NAME = "concat('seedkeep ', left(sha2(database(), 256), 40))"

/** A condition: no other connection holds the lock. */
export const IS_SCHEMA_STEADY = `coalesce(is_used_lock(${NAME}), connection_id()) = connection_id()`

export async function takeSchemaLock(query: Query): Promise<void> {
  const [result] = await query(`select get_lock(${NAME}, @@lock_wait_timeout) as taken`)
  if (Number(result?.taken) !== 1) throw new DatabaseFailure('timeout', 'another run is changing tables')
}

export async function releaseSchemaLock(query: Query): Promise<void> {
  await query(`select release_lock(${NAME}) as released`)
}

export async function waitForSchemaLock(query: Query): Promise<void> {
  await takeSchemaLock(query)
  await releaseSchemaLock(query)
}
