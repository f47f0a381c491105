import { setImmediate as freshTurn, setTimeout as sleep } from 'node:timers/promises'
import { DatabaseFailure } from './failure.js'

const LONGEST_PAUSE_MS = 50

/**
 * Repeats `attempt` until it gives something. Each try starts on a fresh turn of the event loop, when none of the app's
 * promises is about to go on. In between it waits on timers, so that the app can finish what it holds.
 */
export async function whenFree<T>(
  attempt: () => Promise<T | undefined>,
  timeoutMs: number,
  timedOut: () => DatabaseFailure,
): Promise<T> {
  const deadline = Date.now() + timeoutMs
  for (let pause = 1; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    await freshTurn()
    const result = await attempt()
    if (result !== undefined) return result
    if (Date.now() >= deadline) throw timedOut()
    await sleep(pause * Math.random())
  }
}

/** For a connection that Seedkeep shares with the app. */
export function connectionInUse(): DatabaseFailure {
  return new DatabaseFailure('timeout', 'the connection is in another transaction', {
    hint: 'To work inside a transaction of your own, pass it as the transaction option.',
  })
}
