import { setTimeout as sleep } from 'node:timers/promises'
import { type Access, type Driver, queryThrough, type Work } from '../driver.js'
import { underSavepoint } from '../savepoint.js'
import { whenFree } from '../waiting.js'
import { locked, type SqliteClient, tryBegin, unlessBusy } from './client.js'
import { diagnose } from './diagnose.js'
import { PausingRead } from './pausing-read.js'
import { withoutBigInts } from './session-settings.js'

/**
 * After writing for `longestMs` on end, Seedkeep leaves a gap. SQLite has no queue for its lock: a waiting process
 * tries again every 100 ms, and by default gives up after 5 s.
 */
const TURN = { longestMs: 2000, gapMs: 110 }

export function sqliteDriver(client: SqliteClient, lockTimeoutMs: number): Driver {
  const givingWay = takingTurns()
  return {
    dialect: async (places) => (await import('./dialect.js')).sqliteDialect(places),
    async transact(access, work) {
      const run = () => transact(client, access, lockTimeoutMs, work)
      if (access === 'write') return givingWay(run)
      // A read finds the database busy only at its first statement, and the app's connection may be set not to wait.
      const attempt = () => unlessBusy(run().then((result) => ({ result })))
      return (await whenFree(attempt, lockTimeoutMs, locked)).result
    },
    within(transaction, work) {
      const query = withoutBigInts(queryThrough(transaction, diagnose))
      return underSavepoint({ query }, () => work({ query }))
    },
    diagnose,
    close: () => client.close(),
  }
}

/** Pauses after a long run of back-to-back writes, for long enough that a waiting process gets the lock. */
function takingTurns(): <T>(write: () => Promise<T>) => Promise<T> {
  let [began, ended] = [0, 0]
  return async (write) => {
    if (Date.now() - ended < TURN.gapMs && ended - began > TURN.longestMs) await sleep(TURN.gapMs + 1)
    if (Date.now() - ended >= TURN.gapMs) began = Date.now()
    try {
      return await write()
    } finally {
      ended = Date.now()
    }
  }
}

/**
 * The transaction begins on a fresh turn of the event loop and waits on nothing but settled promises, so none of the
 * app's code runs until it ends.
 */
async function transact<T>(client: SqliteClient, access: Access, timeoutMs: number, work: Work<T>): Promise<T> {
  const first = await whenFree(() => tryBegin(client, access), timeoutMs, locked)
  const read = access === 'read' ? new PausingRead(first, client, timeoutMs) : undefined
  const transaction = read ?? first
  try {
    const result = await work({ query: transaction.query, pause: read?.pause })
    await transaction.commit()
    return result
  } finally {
    await transaction.end()
  }
}
