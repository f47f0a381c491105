import { randomFillSync } from 'node:crypto'
import { v7 } from 'uuid'

const ID_BYTES = 16
const LAST_SEQUENCE = 2 ** 32 - 1

/** Random bytes are drawn for many ids at once, since a draw costs more than all else in an id. */
const pool = Buffer.alloc(ID_BYTES * 256)
let used = pool.length
let msecs = 0
let seq = 0

/** A version 7 UUID that is greater than the one before it. */
export function timeOrderedId(): string {
  if (used === pool.length) {
    randomFillSync(pool)
    used = 0
  }
  const random = pool.subarray(used, used + ID_BYTES)
  used += ID_BYTES
  const now = Date.now()
  if (now > msecs || seq === LAST_SEQUENCE) {
    msecs = Math.max(now, msecs + 1)
    seq = random.readUInt32BE(0) >>> 1
  } else seq++
  return v7({ msecs, seq, random })
}
