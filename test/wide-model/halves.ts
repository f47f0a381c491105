import { vi } from 'vitest'
import { either, expect, isSoak, it } from '../support/suite.js'
import { accountOf } from './account.js'
import { openDatabases } from './database.js'
import { historyOf } from './history.js'
import { play, playInFleet } from './play.js'
import { shrink } from './shrink.js'

const { SEEDKEEP_TEST_SEED, SEEDKEEP_TEST_RUNS, SEEDKEEP_TEST_HISTORIES } = process.env
const seed = Number(SEEDKEEP_TEST_SEED ?? 1)
const usual = isSoak
  ? either({ sqlite: 18_000, postgres: 1_000, mysql: 1_000 })
  : either({ sqlite: 16, postgres: 4, mysql: 4 })

/** SEEDKEEP_TEST_HISTORIES is one history's number, or a range such as `1-9000`. */
const [lowest, highest = lowest] = (SEEDKEEP_TEST_HISTORIES ?? `1-${SEEDKEEP_TEST_RUNS ?? usual}`)
  .split('-')
  .map(Number)

/** Plays the histories, and gives those that failed by check. Only a soak goes on past a failure. */
async function playAll(databases, first, last) {
  const failed = new Map()
  for (let number = first; number <= last && (isSoak || failed.size === 0); number++) {
    const history = historyOf(seed, number)
    const failure = await (number % 8 === 0 ? playInFleet : play)(history, databases)
    if (!failure) continue
    if (!failed.has(failure.check)) {
      failed.set(failure.check, [])
      console.log(accountOf(await shrink(history, failure, databases), seed))
    }
    failed.get(failure.check).push(number)
    if (isSoak)
      console.log(`History ${number} fails "${failure.check}": ${failure.detail.replaceAll('\n', ' ').slice(0, 200)}`)
  }
  return failed
}

/** Each half of the histories has a test file, so that two cores can play them. */
export function playHalf(half: 'first' | 'second') {
  const middle = Math.floor((lowest + highest) / 2)
  const [first, last] = half === 'first' ? [lowest, middle] : [middle + 1, highest]
  if (first > last) return
  it(`histories ${first} to ${last} of two packages, linked tables, lagging tenants and repairs keep every promise`, {
    timeout: 120_000 + (last - first) * 6_000,
  }, async ({ db, onTestFinished }) => {
    const warn = vi.spyOn(console, 'warn').mockReturnValue()
    onTestFinished(() => warn.mockRestore())
    const [databases, start] = [await openDatabases(db), performance.now()]
    const failed = await playAll(databases, first, last).finally(databases.close)
    const seconds = Math.round((performance.now() - start) / 1000)
    const failures = [...failed].map(
      ([check, numbers]) => `${numbers.length} × ${check}: ${numbers.slice(0, 20).join(' ')}`,
    )
    const count = [...failed.values()].flat().length
    if (isSoak)
      console.log([`${last - first + 1} histories in ${seconds} s, and ${count} failed`, ...failures].join('\n'))
    expect(failures).toEqual([])
  })
}
