import assert from 'node:assert/strict'
import type { Site } from '../../dist/index.js'
import { startSite } from '../contenders/seedkeep.js'
import { connected } from '../databases.js'
import { against, duration, type Figure, inTurns, judged, type Line, number, timed } from '../line.js'
import { colorIn, countWithColor, STATUSES, seedStatuses, statusPackage } from '../statuses.js'

const LONGEST_PAUSE_MS = 250
const EDITED = '#edited'

/** The longest time between two ticks of a timer during `work`. */
async function longestPause(work: () => Promise<unknown>): Promise<number> {
  let [last, longest] = [performance.now(), 0]
  const tick = (): void => {
    longest = Math.max(longest, performance.now() - last)
    last = performance.now()
  }
  const timer = setInterval(tick, 1)
  await work().finally(() => clearInterval(timer))
  tick()
  return longest
}

/** An upgrade, a plan and a drift of very many tenants, one in a hundred of whom has edited the cell that changes. */
export const fleet: Line = async ({ target, rounds, size }) => {
  const tenants = size(100_000)
  const edited = tenants / 100
  await seedStatuses(target, tenants)
  await connected(target, ({ query }) =>
    query("update status set color = ? where name = 'Open' and organization_id like '%00'", [EDITED]),
  )
  const pauses = { plan: 0, drift: 0, upgrade: 0 }
  const onNewSite = async (name: keyof typeof pauses, work: (site: Site) => Promise<void>): Promise<number> => {
    const { site, close } = await startSite(target)
    await target.settle()
    globalThis.gc?.()
    return timed(async () => {
      pauses[name] = Math.max(pauses[name], await longestPause(() => work(site)))
    }).finally(close)
  }
  const byHand = (sql: string, values?: string[]): Promise<number> =>
    target.settle().then(() => connected(target, ({ query }) => timed(() => query(sql, values))))
  const recolor = (from: number, to: number): Promise<number> =>
    byHand("update status set color = ? where name = 'Open' and color = ?", [colorIn(to), colorIn(from)])

  await onNewSite('plan', async (site) =>
    assert.equal((await site.apply(statusPackage(2), { dryRun: true })).totals.updated, tenants - edited),
  )
  const upgrades = await inTurns(rounds, [
    async (round) => {
      const ms = await onNewSite('upgrade', async (site) => void (await site.apply(statusPackage(round + 2))))
      assert.equal(await countWithColor(target, colorIn(round + 2)), tenants - edited, 'the rows with the new color')
      assert.equal(await countWithColor(target, EDITED), edited, 'the edited rows')
      return ms
    },
    // The second update puts back what was shipped, so that the first is no edit.
    async (round) => ((await recolor(round + 2, 0)) + (await recolor(0, round + 2))) / 2,
  ])
  const drifts = await inTurns(rounds, [
    () => onNewSite('drift', async (site) => assert.equal((await site.drift()).summary[0]?.tenants, edited)),
    () => byHand('select * from status'),
  ])
  const pause = ([name, ms]: [string, number]): Figure => [
    `the longest pause of the event loop in that ${name}`,
    `under ${duration(LONGEST_PAUSE_MS)}`,
    judged(duration(ms), ms < LONGEST_PAUSE_MS),
  ]
  const limit = target.name === 'SQLite' ? 15 : 5
  return [
    against(`one record of five changes, ${number(tenants)} tenants`, 'one `UPDATE`', limit, ...upgrades),
    against(`\`drift\`, first page, ${number(tenants * STATUSES.length)} rows`, 'reading them', 20, ...drifts),
    ...Object.entries(pauses).map(pause),
  ]
}
