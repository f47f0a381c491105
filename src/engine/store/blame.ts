import type { Session } from '../../database/dialect.js'
import { isFailure } from '../../database/failure.js'
import type { Sender } from '../../database/row-writes.js'
import { underSavepoint } from '../../database/savepoint.js'

class Rehearsal extends Error {}

/**
 * A sender that finds out which row the database rejects. It bisects for the shortest prefix of the rows that fails for
 * the same reason, and blames its last row. That is slow, so it is used only on a second try.
 */
export function sendWithBlame<Item>(session: Session, blame: (item: Item, reason: string) => Error): Sender {
  return async (items, send) => {
    const reasonFor = async (count: number, keep: boolean): Promise<string | undefined> => {
      try {
        await underSavepoint(session, async () => {
          await send(items.slice(0, count))
          if (!keep) throw new Rehearsal()
        })
      } catch (error) {
        if (isFailure(error, 'rejected')) return error.reason
        if (!(error instanceof Rehearsal)) throw error
      }
      return undefined
    }
    const reason = await reasonFor(items.length, true)
    if (reason === undefined) return
    let [passing, failing] = [0, items.length]
    while (failing - passing > 1) {
      const middle = Math.floor((passing + failing) / 2)
      if ((await reasonFor(middle, false)) === reason) failing = middle
      else passing = middle
    }
    throw blame(items[failing - 1] as unknown as Item, reason)
  }
}
